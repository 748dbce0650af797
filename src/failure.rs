use crate::console;
use std::process::ExitCode;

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

    pub fn report(self) -> ExitCode {
        let (messages, code) = match self {
            Self::Input(messages) => (messages, 2),
            Self::Other(message) => (vec![message], 1),
            Self::ClosedPipe => (Vec::new(), 0),
        };
        messages.iter().for_each(|message| console::say("error", message));
        ExitCode::from(code)
    }
}

impl From<evictlab_replay::Error> for Failure {
    fn from(error: evictlab_replay::Error) -> Self {
        Self::input(error.0)
    }
}

impl From<evictlab_workloads::Error> for Failure {
    fn from(error: evictlab_workloads::Error) -> Self {
        Self::input(error.to_string())
    }
}
