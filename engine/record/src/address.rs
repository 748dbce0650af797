//! Redis URLs. Errors never repeat one, since it may hold a password.
//!
//! Client libraries have each added parameters of their own. Those that say how to connect are honoured and any other
//! is refused: passing over `ssl=true` would send the password in the clear.

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::PathBuf;

/// Redis's default TCP port.
const DEFAULT_PORT: u16 = 6379;
/// The remedy that ends an error about a URL's form.
const FORMS: &str = "write redis://[USER:PASSWORD@]HOST[:PORT], rediss://… for TLS, or unix:///PATH";
/// The query parameters that an error lists as accepted.
const PARAMETERS: &str = "username, password, sentinel_username, sentinel_password, db, protocol, ssl, ssl_ca_certs, \
    ssl_certfile, ssl_keyfile and ssl_cert_reqs=required";

/// Where a server listens.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Address {
    /// A TCP port.
    Tcp {
        /// A name or an IP address, without the brackets of IPv6.
        host: String,
        /// 6379 if the URL gives none.
        port: u16,
        /// Whether connections are encrypted.
        tls: bool,
    },
    /// The path of a Unix socket.
    Unix(PathBuf),
}

/// What AUTH is given.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Credentials {
    /// The ACL user, or `None` for the default one.
    pub user: Option<Vec<u8>>,
    /// The password, percent-decoded. `None` if it is absent or empty.
    pub password: Option<Vec<u8>>,
}

/// PEM files. Without `authority`, the system's certificates are trusted.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TlsFiles {
    /// The certificates by which the server's is checked.
    pub authority: Option<PathBuf>,
    /// The client's own certificate, for a server that asks for one.
    pub certificate: Option<PathBuf>,
    /// The private key of `certificate`.
    pub key: Option<PathBuf>,
}

/// All that a URL can say.
#[derive(Clone)]
pub struct Url {
    /// The server to connect to first.
    pub address: Address,
    /// The login, from before the `@` or from parameters.
    pub credentials: Credentials,
    /// For a Sentinel whose login is not that of its primary.
    pub sentinel_credentials: Credentials,
    /// The files that the `ssl_` parameters name.
    pub tls: TlsFiles,
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Tcp { host, port, .. } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port, .. } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

impl Address {
    /// Whether connections to it are encrypted.
    pub fn is_tls(&self) -> bool {
        matches!(self, Self::Tcp { tls: true, .. })
    }

    /// From `HOST[:PORT][/DB]`. Every database is recorded, so the number only has to be one.
    fn of_host(text: &str, tls: bool) -> Option<Self> {
        let (text, database) = text.split_once('/').unwrap_or((text, ""));
        let (host, port) = match text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')) {
            Some((host, port)) => (host, port.parse().ok()?),
            None => (text, DEFAULT_PORT),
        };
        let is_valid = !host.is_empty() && database.bytes().all(|byte| byte.is_ascii_digit());
        is_valid.then(|| Self::Tcp { host: host.trim_matches(['[', ']']).into(), port, tls })
    }
}

fn decoded(text: &str) -> Option<Vec<u8>> {
    Some(percent_decode_str(text).collect::<Vec<_>>()).filter(|bytes| !bytes.is_empty())
}

fn decoded_path(text: &str) -> PathBuf {
    percent_decode_str(text).decode_utf8_lossy().into_owned().into()
}

/// Splits off the parameters. A password may hold a `?` too, but hardly one that `NAME=` follows.
fn split_query(text: &str) -> (&str, &str) {
    let starts_query = |&(at, _): &(usize, &str)| {
        let rest = &text[at + 1..];
        let after_name = rest.trim_start_matches(|letter: char| letter.is_ascii_alphabetic() || "_-".contains(letter));
        after_name.starts_with('=') || !rest.contains('@')
    };
    text.match_indices('?').find(starts_query).map_or((text, ""), |(at, _)| (&text[..at], &text[at + 1..]))
}

/// Splits off the login. A socket's path may hold an `@` too.
fn split_login(text: &str, is_socket: bool) -> (&str, &str) {
    match text.rsplit_once('@') {
        Some(parts) if !is_socket => parts,
        Some(_) if text.starts_with(['/', '.']) => ("", text),
        Some(parts) => text.find("@/").map_or(parts, |at| (&text[..at], &text[at + 1..])),
        None => ("", text),
    }
}

impl Url {
    /// The error gives the cause and the remedy.
    pub fn parse(text: &str) -> Result<Self, String> {
        let wrong = |problem: &str| format!("the server's URL {problem}; {FORMS}");
        let (scheme, rest) = text.split_once("://").ok_or_else(|| wrong("has no scheme"))?;
        let scheme = scheme.to_ascii_lowercase();
        let is_socket = matches!(&*scheme, "unix" | "redis+unix");
        let (rest, query) = split_query(rest);
        let (login, place) = split_login(rest, is_socket);
        let address = match &*scheme {
            _ if is_socket => (!place.is_empty()).then(|| Address::Unix(decoded_path(place))),
            "redis" | "valkey" => Address::of_host(place, false),
            "rediss" | "valkeys" => Address::of_host(place, true),
            _ => return Err(wrong("has an unknown scheme")),
        };
        // As for redis-cli, a login without a colon is a password.
        let (user, password) = login.split_once(':').unwrap_or(("", login));
        let mut url = Self {
            address: address.ok_or_else(|| wrong("has no valid host, port or path (in a password, write ? as %3F)"))?,
            credentials: Credentials { user: decoded(user), password: decoded(password) },
            sentinel_credentials: Credentials::default(),
            tls: TlsFiles::default(),
        };
        for (number, pair) in (1..).zip(query.split('&').filter(|pair| !pair.is_empty())) {
            let (name, value) = pair.split_once('=').unwrap_or((pair, ""));
            url.apply(&name.to_ascii_lowercase(), value).map_err(|problem| {
                // What looks like a name may be a piece of a password.
                let is_safe = !query.contains('@') && !query.to_ascii_lowercase().contains("pass");
                let name = if is_safe { format!("{name:?}") } else { number.to_string() };
                format!("parameter {name} of the server's URL {problem}")
            })?;
        }
        Ok(url)
    }

    fn apply(&mut self, name: &str, value: &str) -> Result<(), String> {
        match (name, &*value.to_ascii_lowercase()) {
            ("user" | "username", _) => self.credentials.user = decoded(value),
            ("pass" | "password", _) => self.credentials.password = decoded(value),
            ("sentinel_username", _) => self.sentinel_credentials.user = decoded(value),
            ("sentinel_password", _) => self.sentinel_credentials.password = decoded(value),
            ("ssl_ca_certs", _) => self.tls.authority = Some(decoded_path(value)),
            ("ssl_certfile", _) => self.tls.certificate = Some(decoded_path(value)),
            ("ssl_keyfile", _) => self.tls.key = Some(decoded_path(value)),
            ("ssl" | "tls", "true" | "yes" | "1") | ("ssl_cert_reqs", "required" | "cert_required") => {
                let Address::Tcp { tls, .. } = &mut self.address else {
                    return Err("asks for TLS, which a Unix socket does not have; remove it".into());
                };
                *tls = true;
            }
            ("ssl" | "tls", "false" | "no" | "0") if !self.address.is_tls() => {}
            ("ssl" | "tls", _) => return Err("must be true, or false in a URL that does not ask for TLS".into()),
            ("ssl_cert_reqs", _) => {
                return Err("would not check the server's certificate; give --cacert instead".into());
            }
            // Every database is recorded, and both protocols give the same recording.
            ("db", number) if number.parse::<u32>().is_ok() => {}
            ("protocol", "2" | "3" | "resp2" | "resp3") => {}
            _ => return Err(format!("cannot be honoured; remove it. Those that can are {PARAMETERS}")),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(text: &str) -> String {
        let Url { address, credentials: Credentials { user, password }, .. } = Url::parse(text).unwrap();
        let [user, password] = [user, password].map(|part| String::from_utf8(part.unwrap_or_default()).unwrap());
        format!("{address} tls={} user={user} password={password}", address.is_tls())
    }

    #[test]
    fn logins_and_paths_may_hold_anything() {
        for (text, wanted) in [
            ("redis://cache", "cache:6379 tls=false user= password="),
            ("rediss://me:p@s?s/%3A@[::1]:7000/2", "[::1]:7000 tls=true user=me password=p@s?s/:"),
            ("redis://cache/0?password=p@ss&SSL=True", "cache:6379 tls=true user= password=p@ss"),
            ("unix:///run/r.sock?password=x&db=2", "/run/r.sock tls=false user= password=x"),
            ("unix:///run/redis@6379/r.sock", "/run/redis@6379/r.sock tls=false user= password="),
            ("unix://me:x@/run/redis@6379/r.sock", "/run/redis@6379/r.sock tls=false user=me password=x"),
        ] {
            assert_eq!(parsed(text), wanted);
        }
    }

    #[test]
    fn a_wrong_url_is_refused_and_not_repeated() {
        for text in [
            "http://:hunter2@cache",
            "redis://me:hunter2",
            "hunter2",
            "redis://:hunter2@cache?timeout=5",
            "redis://:hunter2@cache?ssl",
            "redis://cache?password=a&hunter2",
            "redis://a?x=hunter2@cache",
            "rediss://:hunter2@cache?ssl=false",
            "rediss://:hunter2@cache?ssl_cert_reqs=none",
            "unix://:hunter2@/r.sock?tls=true",
        ] {
            assert!(Url::parse(text).is_err_and(|message| !message.contains("hunter2")), "{text}");
        }
    }
}
