//! The server's log, in Redis's layout and in UTC. It never gets a password or a value.

use evictlab_config::LogLevel;
use evictlab_results::text::inert;
use std::cell::Cell;
use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub struct Log {
    /// Opened for each line, so that it can be rotated. Without one, lines go to standard output.
    file: Option<PathBuf>,
    level: Cell<LogLevel>,
}

fn append(path: &Path, text: &str) -> io::Result<()> {
    OpenOptions::new().create(true).append(true).open(path)?.write_all(text.as_bytes())
}

impl Log {
    pub fn open(file: Option<PathBuf>, level: LogLevel) -> Result<Self, String> {
        if let Some(path) = &file {
            append(path, "")
                .map_err(|error| format!("{}: cannot be written: {error}; change logfile", path.display()))?;
        }
        Ok(Self { file, level: Cell::new(level) })
    }

    pub fn set_level(&self, level: LogLevel) {
        self.level.set(level);
    }

    pub fn notice(&self, message: impl AsRef<str>) {
        if !matches!(self.level.get(), LogLevel::Warning | LogLevel::Nothing) {
            self.write('*', message.as_ref());
        }
    }

    pub fn warn(&self, message: impl AsRef<str>) {
        if self.level.get() != LogLevel::Nothing {
            self.write('#', message.as_ref());
        }
    }

    /// A log that cannot be written is no reason to stop serving.
    fn write(&self, mark: char, message: &str) {
        let time = jiff::Timestamp::now().strftime("%d %b %Y %H:%M:%S%.3f").to_string();
        let line = format!("{}:M {time} {mark} {}\n", std::process::id(), inert(message));
        _ = match &self.file {
            Some(path) => append(path, &line),
            None => io::stdout().write_all(line.as_bytes()),
        };
    }
}
