//! Output files. One that exists is replaced only by a whole one.

use crate::console::{self, write_failure};
use crate::failure::Failure;
use evictlab_reports::{Results, to_csv, to_figures, to_html, to_markdown, to_table};
use std::borrow::Cow;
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
    /// Also write a .html report, .md, .json, .csv, or the main figure as .svg (each figure, with {} in the name); may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    pub out: Vec<PathBuf>,
    /// The policy that others are measured against [default: allkeys-lru, lru, or the first]
    #[arg(long, value_name = "POLICY", help_heading = "Output")]
    pub baseline: Option<String>,
}

/// Gives each file's path and content.
type Form = fn(&Path, &Results) -> Vec<(PathBuf, String)>;

fn figures(path: &Path, results: &Results) -> Vec<(PathBuf, String)> {
    let (name, figures) = (path.file_name().unwrap_or_default().to_string_lossy(), to_figures(results).into_iter());
    match name.contains("{}") {
        true => figures.map(|(figure, svg)| (path.with_file_name(name.replace("{}", &figure)), svg)).collect(),
        false => figures.take(1).map(|(_, svg)| (path.into(), svg)).collect(),
    }
}

fn form(path: &Path) -> Result<Form, Failure> {
    match &*extension(path) {
        "json" => Ok(|path, results| vec![(path.into(), results.to_json())]),
        "csv" => Ok(|path, results| vec![(path.into(), to_csv(results))]),
        "html" | "htm" => Ok(|path, results| vec![(path.into(), to_html(results))]),
        "md" => Ok(|path, results| vec![(path.into(), to_markdown(results))]),
        "svg" => Ok(figures),
        _ => Err(Failure::input(format!(
            "{}: the extension picks the form; end the name with .html, .md, .svg, .json or .csv",
            path.display()
        ))),
    }
}

impl ResultOptions {
    /// Whether the results need what only a report shows, now or later.
    pub fn is_detailed(&self) -> bool {
        self.out.iter().any(|path| extension(path) != "csv")
    }

    /// Call before the work, so that a wrong name does not waste it.
    pub fn check(&self, inputs: &[&Path]) -> Result<(), Failure> {
        Self::check_files(&self.out, inputs)
    }

    pub fn check_files(outputs: &[PathBuf], inputs: &[&Path]) -> Result<(), Failure> {
        outputs.iter().try_for_each(|path| form(path).and_then(|_| Pending::create(path, inputs)).map(drop))
    }

    fn with_baseline<'a>(&self, results: &'a Results) -> Cow<'a, Results> {
        match &self.baseline {
            Some(name) => Cow::Owned(Results { baseline: Some(name.clone()), ..results.clone() }),
            None => Cow::Borrowed(results),
        }
    }

    pub fn write(&self, results: &Results) -> Result<(), Failure> {
        let results = self.with_baseline(results);
        // A study's part may have no runs, and the merge must still find it.
        let is_part = results.study.as_ref().is_some_and(|study| study.part.is_some());
        for path in self.out.iter().filter(|it| !results.runs.is_empty() || (is_part && extension(it) == "json")) {
            let files = form(path)?(path, &results);
            if files.is_empty() {
                console::say("note", &format!("{} is not written: these runs have nothing to chart", path.display()));
            }
            for (path, content) in files {
                let (pending, name) = (Pending::create(&path, &[])?, path.display().to_string());
                pending.file().write_all(content.as_bytes()).map_err(|error| write_failure(&name, &error))?;
                pending.commit()?;
                console::say("wrote", &name);
            }
        }
        Ok(())
    }

    pub fn print(&self, results: &Results) -> Result<(), Failure> {
        let results = self.with_baseline(results);
        let printed = console::print(&if self.json { results.to_json() } else { to_table(&results) });
        if printed.is_ok() {
            console::notes(&results.notes);
            if let Some(name) = results.baseline.as_ref().filter(|_| !results.has_baseline()) {
                console::say(
                    "note",
                    &format!("no ranked run is {name}, so there is no baseline; `report --baseline` can name another"),
                );
            }
            for run in results.runs.iter().filter(|_| !self.json) {
                run.log.iter().for_each(|line| console::say("log", line));
            }
        }
        if results.failures.is_empty() { printed } else { Err(Failure::Input(results.failures.clone())) }
    }

    pub fn show(&self, results: &Results) -> Result<(), Failure> {
        self.write(results).and_then(|()| self.print(results))
    }
}
