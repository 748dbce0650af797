//! The error that every reader of a file returns.
//!
//! It prints as `file: place: problem`. A parser knows the place and the problem, and its caller adds the file.

use std::fmt;

/// Bad input: the file, the place, and the cause with its remedy.
#[derive(Clone, Debug)]
pub struct Error {
    /// The input's name; empty until [`Self::in_file`] sets it.
    pub file: String,
    /// Such as `line 3` or `offset 120`; `None` if the problem has no one place.
    pub place: Option<String>,
    /// What is wrong and, where known, what to do about it.
    pub problem: String,
}

impl Error {
    /// A problem with the input as a whole.
    pub fn new(problem: impl Into<String>) -> Self {
        Self { file: String::new(), place: None, problem: problem.into() }
    }

    /// A problem on a line of text, counted from 1.
    pub fn at_line(line: u64, problem: impl Into<String>) -> Self {
        Self { place: Some(format!("line {line}")), ..Self::new(problem) }
    }

    /// A problem `offset` bytes from the start of the input.
    pub fn at_offset(offset: u64, problem: impl Into<String>) -> Self {
        Self { place: Some(format!("offset {offset}")), ..Self::new(problem) }
    }

    /// Names the file, unless a file inside it has been named.
    pub fn in_file(self, file: impl fmt::Display) -> Self {
        if self.file.is_empty() { Self { file: file.to_string(), ..self } } else { self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for part in [Some(&self.file), self.place.as_ref()].into_iter().flatten().filter(|part| !part.is_empty()) {
            write!(f, "{part}: ")?;
        }
        f.write_str(&self.problem)
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(error.to_string())
    }
}

/// A field for a message: quoted, escaped and short.
pub fn quoted(bytes: &[u8]) -> String {
    /// How many bytes of the field are shown.
    const SHOWN: usize = 40;
    let more = if bytes.len() > SHOWN { "…" } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]))
}
