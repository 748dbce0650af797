//! Output files. One that exists is replaced only by a whole one.

use crate::console::{self, write_failure};
use crate::failure::Failure;
use evictlab_reports::{Results, to_csv, to_table};
use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// A file that takes its name when it is committed.
pub struct Pending {
    file: NamedTempFile,
    path: PathBuf,
}

impl Pending {
    /// Fails early if `path` cannot be written, or is one of the `inputs`.
    pub fn create(path: &Path, inputs: &[&Path]) -> Result<Self, Failure> {
        let refuse = |problem: &str| Failure::input(format!("{}: {problem}", path.display()));
        let existing = path.metadata().ok();
        let identity = |metadata: &std::fs::Metadata| (metadata.dev(), metadata.ino());
        if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
            return Err(refuse("this is not a regular file; name one"));
        }
        if inputs
            .iter()
            .filter_map(|input| input.metadata().ok())
            .any(|input| Some(identity(&input)) == existing.as_ref().map(identity))
        {
            return Err(refuse("this is also an input, which would be lost; name another file"));
        }
        let path = path.canonicalize().unwrap_or(path.into());
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let permissions = existing.map_or(Permissions::from_mode(0o666), |existing| existing.permissions());
        let file = tempfile::Builder::new().prefix(".evictlab-").permissions(permissions).tempfile_in(folder);
        Ok(Self {
            file: file.map_err(|error| refuse(&format!("cannot be written: {}; check its folder", error.kind())))?,
            path,
        })
    }

    pub fn file(&self) -> &File {
        self.file.as_file()
    }

    pub fn commit(self) -> Result<File, Failure> {
        let name = self.path.display().to_string();
        self.file()
            .sync_all()
            .and_then(|()| Ok(self.file.persist(&self.path)?))
            .map_err(|error| write_failure(&name, &error))
    }
}

pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[derive(clap::Args)]
pub struct ResultOptions {
    /// Print JSON instead of the table
    #[arg(long, help_heading = "Output")]
    json: bool,
    /// Also write the results to a .json or .csv file; may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    out: Vec<PathBuf>,
}

type Form = fn(&Results) -> String;

impl ResultOptions {
    fn form(path: &Path) -> Result<Form, Failure> {
        match &*extension(path) {
            "json" => Ok(Results::to_json),
            "csv" => Ok(to_csv),
            _ => Err(Failure::input(format!(
                "{}: the extension picks the form; end the name with .json or .csv",
                path.display()
            ))),
        }
    }

    /// Call before the work, so that a wrong name does not waste it.
    pub fn check(&self, inputs: &[&Path]) -> Result<(), Failure> {
        self.out.iter().try_for_each(|path| Self::form(path).and_then(|_| Pending::create(path, inputs)).map(drop))
    }

    pub fn show(&self, results: &Results) -> Result<(), Failure> {
        for path in self.out.iter().filter(|_| !results.runs.is_empty()) {
            let pending = Pending::create(path, &[])?;
            pending
                .file()
                .write_all(Self::form(path)?(results).as_bytes())
                .map_err(|error| write_failure(&path.display().to_string(), &error))?;
            pending.commit()?;
        }
        let printed = console::print(&if self.json { results.to_json() } else { to_table(results) });
        if printed.is_ok() {
            console::notes(&results.notes);
            for run in results.runs.iter().filter(|_| !self.json) {
                run.log.iter().for_each(|line| console::say("log", line));
            }
        }
        if results.failures.is_empty() { printed } else { Err(Failure::Input(results.failures.clone())) }
    }
}
