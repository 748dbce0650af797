//! Why work ends without results.

use std::fmt;

/// Each message gives the cause and the remedy.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Error {
    /// A file cannot be read as what it should be. The file and the place in it are fields of their own.
    Input(evictlab_traces::Error),
    /// Options that are wrong, contradict each other or do not suit the workload.
    Usage(String),
    /// A policy cannot be found or loaded, or has failed where its run is needed.
    Policy(String),
    /// This machine has failed, as with a full disk.
    System(String),
    /// The observer of the progress asked for it.
    Cancelled,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Input(error) => error.fmt(f),
            Self::Usage(message) | Self::Policy(message) | Self::System(message) => f.write_str(message),
            Self::Cancelled => f.write_str("the work was cancelled"),
        }
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self::Usage(message)
    }
}

impl From<evictlab_traces::Error> for Error {
    fn from(error: evictlab_traces::Error) -> Self {
        Self::Input(error)
    }
}
