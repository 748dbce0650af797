//! A logged-in connection that sends commands and reads their replies.

use crate::transport::{PATIENCE, Transport};
use crate::{Address, Credentials, Error};
use evictlab_workloads::info::Info;
use evictlab_workloads::resp::{Reply, write_command};
use rustls::ClientConfig;
use std::io::{self, BufReader, ErrorKind, Write};
use std::sync::Arc;

/// What it takes to connect to one server.
#[derive(Clone)]
pub(crate) struct Endpoint {
    pub address: Address,
    pub credentials: Credentials,
    pub tls: Option<Arc<ClientConfig>>,
}

impl Endpoint {
    pub fn transport(&self) -> io::Result<Transport> {
        Transport::open(&self.address, self.tls.as_ref())
    }

    pub fn connect(&self) -> Result<Connection, Error> {
        let address = &self.address;
        let unreachable = |error: io::Error| {
            let remedy = match (&self.tls, error.kind()) {
                (_, ErrorKind::ConnectionRefused | ErrorKind::NotFound) => {
                    "check the address, and that the server runs"
                }
                (Some(_), _) => "check that it speaks TLS, and --cacert, --cert and --key",
                (None, _) => "check the address; if the server wants TLS, write rediss://",
            };
            let cause =
                if error.kind() == ErrorKind::WouldBlock { "no answer in 10 s".into() } else { error.to_string() };
            Error::Usage(format!("cannot talk to {address}: {cause}; {remedy}"))
        };
        let transport =
            self.transport().and_then(|transport| transport.wait_at_most(Some(PATIENCE)).map(|()| transport));
        let mut connection = Connection {
            input: BufReader::with_capacity(1 << 16, transport.map_err(unreachable)?),
            address: address.clone(),
        };
        let Credentials { user, password } = &self.credentials;
        let login: Vec<&[u8]> = match (user, password) {
            (None, None) => vec![b"PING"],
            (None, Some(password)) => vec![b"AUTH", password],
            (Some(user), password) => vec![b"AUTH", user, password.as_deref().unwrap_or_default()],
        };
        // The server's words are not passed on: an unknown command's error repeats its arguments.
        match connection.call(&login).map_err(unreachable)? {
            Reply::Error(text) if text.starts_with("NOAUTH") => {
                Err(Error::Usage(format!("{address} needs a password; put it in REDISCLI_AUTH, or in the URL")))
            }
            Reply::Error(text) if text.starts_with("DENIED") => {
                Err(Error::Usage(format!("{address} is in protected mode; record from its own machine")))
            }
            Reply::Error(text) if login.len() > 1 && !text.contains("without any password configured") => {
                Err(Error::Usage(format!("{address} refused the user name or the password; check them")))
            }
            _ => Ok(connection),
        }
    }
}

pub(crate) struct Connection {
    pub input: BufReader<Transport>,
    pub address: Address,
}

impl Connection {
    pub fn call<W: AsRef<[u8]>>(&mut self, words: &[W]) -> io::Result<Reply> {
        let mut command = Vec::new();
        write_command(&mut command, words);
        self.input.get_mut().write_all(&command)?;
        Reply::read(&mut self.input)
    }

    /// Sends the `count` commands in `commands` at once.
    pub fn pipeline(&mut self, commands: &[u8], count: usize) -> io::Result<Vec<Reply>> {
        self.input.get_mut().write_all(commands)?;
        (0..count).map(|_| Reply::read(&mut self.input)).collect()
    }

    /// `None` if the server refuses the command.
    pub fn text(&mut self, words: &[&str]) -> io::Result<Option<String>> {
        Ok(self.call(words)?.bytes().map(|bytes| String::from_utf8_lossy(bytes).into()))
    }

    pub fn info(&mut self) -> io::Result<Option<Info>> {
        Ok(self.text(&["INFO"])?.map(|text| Info::parse(&text)))
    }

    pub fn lost(&self, error: &io::Error) -> Error {
        Error::Failed(format!("the connection to {} was lost: {error}", self.address))
    }
}
