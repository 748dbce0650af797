//! Records a live server: its starting keys, its settings, its requests and its own counts. No value is stored.

mod address;
mod connection;
mod describe;
mod monitor;
mod proxy;
mod scan;
mod session;
mod sizing;
mod transcript;
mod transport;

pub use address::{Address, Credentials};
pub use session::{Options, Outcome, Recorder};
pub use transport::TlsFiles;

/// Why a recording could not be made. No message holds a password.
#[derive(Debug)]
pub enum Error {
    /// The address, the credentials or the options are wrong, or the server forbids what is needed.
    Usage(String),
    Failed(String),
}

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Self::Usage(message) | Self::Failed(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for Error {}
