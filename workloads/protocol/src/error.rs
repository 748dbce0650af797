use std::fmt;

/// Bad input: the file, the place, and the cause with its remedy.
#[derive(Clone, Debug)]
pub struct Error {
    pub file: String,
    pub place: Option<String>,
    pub problem: String,
}

impl Error {
    pub fn new(problem: impl Into<String>) -> Self {
        Self { file: String::new(), place: None, problem: problem.into() }
    }

    pub fn at_line(line: u64, problem: impl Into<String>) -> Self {
        Self { place: Some(format!("line {line}")), ..Self::new(problem) }
    }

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
    const SHOWN: usize = 40;
    let more = if bytes.len() > SHOWN { "…" } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]))
}
