use crate::console::{self, with_progress, write_failure};
use crate::failure::Failure;
use evictlab_core::settings::parse_duration;
use evictlab_record::{Address, Credentials, Options, Outcome, Recorder, TlsFiles};
use evictlab_reports::text::{bytes, count, inert, percent, seconds};
use std::fs::File;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use std::time::Duration;

const HELP: &str = "\
The password may come from REDISCLI_AUTH or REDIS_PASSWORD, and the user from REDIS_USERNAME, which keeps
them out of the process list.

Examples:
  evictlab record redis://localhost live.evl --duration 10m
  evictlab record rediss://cache.internal:6380 live.evl --user recorder --cacert ca.pem --anonymize
  evictlab record redis://localhost live.evl --proxy 6380";

const MONITOR_COST: &str = "MONITOR makes the server format and send every command, values included. A busy server can lose half \
    its peak throughput, and the stream is as large as all that clients send. --proxy avoids that.";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub struct Arguments {
    /// redis://[USER:PASSWORD@]HOST[:PORT], rediss://… for TLS, or unix:///PATH. Any node of a cluster stands for all
    url: String,
    /// The recording, such as live.evl
    out: PathBuf,
    /// How long to record, after the keys are listed, such as 90s or 1h [default: until Ctrl-C]
    #[arg(long, value_parser = duration)]
    duration: Option<Duration>,
    /// Hide key names and keep their lengths
    #[arg(long)]
    anonymize: bool,
    /// Instead of MONITOR, record the clients that connect to this port, on 127.0.0.1 unless an address is given
    #[arg(long, value_name = "[ADDRESS:]PORT", value_parser = listening_address)]
    proxy: Option<SocketAddr>,
    /// Starting keys listed a second; 0 leaves them out
    #[arg(long, default_value_t = 20_000, value_name = "KEYS")]
    scan_rate: u64,
    /// The ACL user
    #[arg(long)]
    user: Option<String>,
    /// Trust this certificate authority instead of the system's
    #[arg(long, value_name = "PEM", help_heading = "TLS")]
    cacert: Option<PathBuf>,
    /// The client's certificate
    #[arg(long, value_name = "PEM", requires = "key", help_heading = "TLS")]
    cert: Option<PathBuf>,
    /// The client's private key
    #[arg(long, value_name = "PEM", requires = "cert", help_heading = "TLS")]
    key: Option<PathBuf>,
}

/// A bare number is seconds.
fn duration(text: &str) -> Result<Duration, String> {
    let micros = parse_duration(text).or_else(|problem| parse_duration(&format!("{text}s")).map_err(|_| problem))?;
    (micros > 0).then(|| Duration::from_micros(micros)).ok_or("leave the option out to record until Ctrl-C".into())
}

fn listening_address(text: &str) -> Result<SocketAddr, &'static str> {
    text.parse()
        .map(|port| (Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "write a port, or an IP address and a port")
}

fn options(arguments: &Arguments) -> Result<Options, Failure> {
    let (address, in_url) = Address::parse(&arguments.url).map_err(Failure::input)?;
    let from_environment = |names: &[&str]| {
        names
            .iter()
            .find_map(|name| std::env::var_os(name).filter(|value| !value.is_empty()))
            .map(OsStringExt::into_vec)
    };
    let credentials = Credentials {
        user: arguments
            .user
            .clone()
            .map(String::into_bytes)
            .or(in_url.user)
            .or_else(|| from_environment(&["REDIS_USERNAME"])),
        password: in_url.password.or_else(|| from_environment(&["REDISCLI_AUTH", "REDIS_PASSWORD"])),
    };
    // Carrying on without TLS would send the password in the clear.
    if (arguments.cacert.is_some() || arguments.cert.is_some()) && !matches!(address, Address::Tcp { tls: true, .. }) {
        return Err(Failure::input("--cacert and --cert are for TLS; start the URL with rediss://"));
    }
    let listen = |place| {
        TcpListener::bind(place)
            .map_err(|error| Failure::input(format!("cannot listen on {place}: {error}; choose another port")))
    };
    Ok(Options {
        address,
        credentials,
        tls: TlsFiles {
            authority: arguments.cacert.clone(),
            identity: arguments.cert.clone().zip(arguments.key.clone()),
        },
        duration: arguments.duration,
        anonymize: arguments.anonymize,
        scan_rate: arguments.scan_rate,
        proxy: arguments.proxy.map(listen).transpose()?,
        stop: console::stop_flag()?,
    })
}

/// A killed recorder must leave a readable file, and must not have spoilt an older one.
fn create(out: &Path) -> Result<(File, PathBuf), Failure> {
    if out.exists() && !out.is_file() {
        return Err(Failure::input(format!("{}: this is not a regular file; name one", out.display())));
    }
    let names = (1..).map(|number| out.with_added_extension(format!("partial{number}")));
    let path =
        std::iter::once(out.to_owned()).chain(names).find(|path| path.symlink_metadata().is_err()).unwrap_or_default();
    let file = File::options().write(true).create_new(true).mode(0o600).open(&path);
    Ok((
        file.map_err(|error| {
            Failure::input(format!("{}: cannot be written: {error}; check its folder", out.display()))
        })?,
        path,
    ))
}

pub fn run(arguments: &Arguments) -> Result<(), Failure> {
    let options = options(arguments)?;
    let (address, listening) =
        (options.address.clone(), options.proxy.as_ref().and_then(|listener| listener.local_addr().ok()));
    let recorder = Recorder::connect(options)?;
    let (file, path) = create(&arguments.out)?;
    console::notes(&recorder.facts().notes);
    match listening {
        Some(place) => {
            console::say("note", &format!("Point clients at {place}. Their connections end with the recording."))
        }
        None => console::say("note", MONITOR_COST),
    }
    console::say("recording", &format!("{address} to {}; Ctrl-C ends it", path.display()));

    let Outcome { starting_keys, commands, seconds: period, observed, notes } =
        with_progress(|progress| recorder.record(&file, progress))?;
    let name = arguments.out.display().to_string();
    let saved = file.sync_all().and_then(|()| std::fs::rename(&path, &arguments.out)).and_then(|()| file.metadata());
    let size = saved.map_err(|error| write_failure(&name, &error))?.len();
    console::notes(&notes);
    let ratio = observed
        .and_then(|it| it.hit_ratio())
        .map_or(String::new(), |ratio| format!("; the server measured {} hits", percent(ratio)));
    let (keys, commands, period) = (count(starting_keys), count(commands), seconds(period));
    console::print(&format!(
        "{}: {keys} starting keys and {commands} commands over {period}, in {}{ratio}.\n",
        inert(&name),
        bytes(size)
    ))
}

impl From<evictlab_record::Error> for Failure {
    fn from(error: evictlab_record::Error) -> Self {
        match error {
            evictlab_record::Error::Usage(message) => Self::input(message),
            evictlab_record::Error::Failed(message) => Self::Other(message),
        }
    }
}
