//! A redis.conf and the files that it includes, read as Redis reads them. A replay and the live server both start here.

use crate::spec::{Kind, Spec};
use evictlab_protocol::conf::{Directive, parse};
use evictlab_protocol::{Error, glob};
use std::path::{Path, PathBuf};

/// Those of a server whose conf has no `save` line.
pub const DEFAULT_SAVE_POINTS: &str = "3600 1 300 100 60 10000";
const MAX_FILES: usize = 100;

/// A directive other than `include`.
pub struct ConfLine {
    /// The file and the line, for a message.
    pub place: String,
    /// In lower case.
    pub name: String,
    /// Without their quotes.
    pub arguments: Vec<String>,
}

impl ConfLine {
    /// The value that this line gives the setting. `earlier` is what earlier lines gave it.
    pub fn value(&self, spec: &Spec, earlier: Option<&str>) -> Result<String, String> {
        let value = self.arguments.join(" ");
        match (spec.kind, self.arguments.len()) {
            // Save points add up, and an empty one clears them.
            (Kind::SavePoints, _) if value.is_empty() => Ok(value),
            (Kind::SavePoints, _) => Ok(format!("{} {value}", earlier.unwrap_or_default()).trim().into()),
            (Kind::Words | Kind::OutputLimit | Kind::Shutdown, 1..) | (_, 1) => Ok(value),
            _ => {
                Err(format!("{0} takes one value; write `{0} VALUE`, and any comment on a line of its own", spec.name))
            }
        }
    }
}

/// Gathers directives in the order in which Redis applies them. No error repeats a value, which may be a password.
pub struct ConfReader {
    /// What has been read so far.
    pub lines: Vec<ConfLine>,
    text_of: fn(&Path) -> Result<String, Error>,
    files: usize,
}

impl ConfReader {
    /// `text_of` reads a file.
    pub fn new(text_of: fn(&Path) -> Result<String, Error>) -> Self {
        Self { lines: Vec::new(), text_of, files: 0 }
    }

    /// Adds a whole file.
    pub fn add_file(&mut self, path: &Path) -> Result<(), String> {
        let text = (self.text_of)(path).map_err(|error| error.in_file(path.display()).to_string())?;
        self.add_text(&text, path)
    }

    /// Adds the text of the file at `path`.
    pub fn add_text(&mut self, text: &str, path: &Path) -> Result<(), String> {
        let directives = parse(text).map_err(|error| error.in_file(path.display()).to_string())?;
        for Directive { line, name, arguments } in directives {
            let place = format!("{}: line {line}", path.display());
            self.add(ConfLine { place, name, arguments }, path.parent().unwrap_or(path))?;
        }
        Ok(())
    }

    /// Adds one directive. What it includes is looked for in `folder`.
    pub fn add(&mut self, line: ConfLine, folder: &Path) -> Result<(), String> {
        if line.name != "include" {
            self.lines.push(line);
            return Ok(());
        }
        let at_line = |problem: String| format!("{}: {problem}", line.place);
        let [pattern] = &line.arguments[..] else { return Err(at_line("include takes one path".into())) };
        let files = included(&folder.join(pattern));
        for file in files.map_err(|error| at_line(format!("{pattern}: {error}; check the folder")))? {
            self.files += 1;
            if self.files > MAX_FILES {
                return Err(at_line(format!("over {MAX_FILES} files are included; look for one that includes itself")));
            }
            let text =
                (self.text_of)(&file).map_err(|error| at_line(format!("{error}, or paste its settings here")))?;
            self.add_text(&text, &file)?;
        }
        Ok(())
    }
}

/// As in Redis, a pattern gives its files in the order of their names, and may give none.
fn included(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let pattern = path.file_name().unwrap_or_default().as_encoded_bytes();
    if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    for entry in Path::new(".").join(path).with_file_name("").read_dir()? {
        let name = entry?.file_name();
        let is_hidden = name.as_encoded_bytes().starts_with(b".") && !pattern.starts_with(b".");
        if !is_hidden && glob::matches(pattern, name.as_encoded_bytes()) {
            files.push(path.with_file_name(name));
        }
    }
    files.sort();
    Ok(files)
}
