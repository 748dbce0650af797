//! Why a command ends early, and with which exit code. The libraries' errors are sorted here into bad input and
//! everything else, so that scripts can tell the two apart.

/// Why a command ends early.
pub enum Failure {
    /// Bad usage, input or plugin: a message for each thing that is wrong.
    Input(Vec<String>),
    Other(String),
    /// Whoever was reading standard output has seen enough.
    ClosedPipe,
}

impl Failure {
    pub fn input(message: impl Into<String>) -> Self {
        Self::Input(vec![message.into()])
    }

    /// With `place` in front of each message about the input.
    pub fn at(self, place: &str) -> Self {
        match self {
            Self::Input(messages) => Self::Input(messages.iter().map(|it| format!("{place}{it}")).collect()),
            other => other,
        }
    }

    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Other(_) => 1,
            Self::ClosedPipe => 0,
        }
    }
}

impl From<evictlab::Error> for Failure {
    fn from(error: evictlab::Error) -> Self {
        match error {
            evictlab::Error::System(message) => Self::Other(message),
            _ => Self::input(error.to_string()),
        }
    }
}

impl From<evictlab_traces::Error> for Failure {
    fn from(error: evictlab_traces::Error) -> Self {
        Self::input(error.to_string())
    }
}
