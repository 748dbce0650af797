//! Why a replay cannot be made.

/// Bad usage, input or plugin, in words: the cause and the remedy.
#[derive(Clone, Debug)]
pub struct Error(pub String);

impl std::fmt::Display for Error {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self(message)
    }
}

impl From<evictlab_traces::Error> for Error {
    fn from(error: evictlab_traces::Error) -> Self {
        Self(error.to_string())
    }
}
