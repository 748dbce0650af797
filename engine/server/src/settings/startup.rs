//! The conf file and the command line, read as `redis-server` reads them. No error repeats a password.

use super::foreign::{Foreign, classify};
use super::{all, check, defaults, named};
use evictlab_config::{Settings, is_name, nearest};
use evictlab_protocol::conf::{self, Directive};
use evictlab_protocol::glob;
use evictlab_traces::{Format, Options, Source};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const MOST_FILES: usize = 100;
/// The settings that take several words.
const LISTS: [&str; 6] =
    ["save", "bind", "shadow-policies", "client-output-buffer-limit", "shutdown-on-sigterm", "shutdown-on-sigint"];

/// Something that can be checked only once the modules are loaded, and where it was written.
pub struct Later {
    pub place: String,
    pub name: String,
    pub value: String,
}

#[derive(Default)]
pub struct Startup {
    pub settings: Settings,
    pub conf_file: String,
    /// `loadmodule` and `POLICY.NAME`.
    pub later: Vec<Later>,
    pub ignored: BTreeSet<String>,
    has_save_points: bool,
    files: usize,
}

impl Startup {
    pub fn read(arguments: &[String]) -> Result<Self, String> {
        let mut startup = Self { settings: defaults(), ..Self::default() };
        let mut options = arguments.chunk_by(|_, next| !next.starts_with("--")).peekable();
        match options.next_if(|first| !first[0].starts_with("--")) {
            Some([path]) => {
                startup.conf_file = std::path::absolute(path).map_or(path.clone(), |path| path.display().to_string());
                startup.read_file(path.as_ref())?;
            }
            Some(_) => return Err("only one conf file can be given; write settings as --NAME VALUE".into()),
            None => {}
        }
        for option in options {
            let (name, attached) =
                option[0][2..].split_once(['=', ' ']).map_or((&option[0][2..], None), |it| (it.0, Some(it.1)));
            let arguments = attached.map(String::from).into_iter().chain(option[1..].iter().cloned()).collect();
            let directive = Directive { line: 0, name: name.to_lowercase(), arguments };
            startup.apply(directive, "the command line", Path::new(""))?;
        }
        let dir = check(named("dir").expect("a declared setting").1, startup.settings.text("dir"), "")?;
        startup.settings.0.insert("dir".into(), dir);
        Ok(startup)
    }

    fn read_file(&mut self, path: &Path) -> Result<(), String> {
        self.files += 1;
        if self.files > MOST_FILES {
            return Err(format!("over {MOST_FILES} files are included; look for one that includes itself"));
        }
        let source = Source::open(path, Options { format: Some(Format::Conf), ..Options::default() });
        let directives = source.and_then(|source| source.text()).and_then(|text| conf::parse(&text));
        for directive in directives.map_err(|error| error.in_file(path.display()).to_string())? {
            let place = format!("{}: line {}", path.display(), directive.line);
            self.apply(directive, &place, path.parent().unwrap_or(path))?;
        }
        Ok(())
    }

    fn apply(&mut self, directive: Directive, place: &str, folder: &Path) -> Result<(), String> {
        let Directive { name, arguments, .. } = directive;
        let outcome = match (name.as_str(), &arguments[..]) {
            ("include", [path]) => {
                let files = included(&folder.join(path))
                    .map_err(|error| format!("{place}: {path}: {error}; check the folder"))?;
                return files.iter().try_for_each(|file| self.read_file(file));
            }
            ("loadmodule", [_, _, ..]) => Err("a module takes no arguments; give its settings as POLICY.NAME".into()),
            (_, [value])
                if name == "loadmodule" || name.split_once('.').is_some_and(|it| is_name(it.0) && is_name(it.1)) =>
            {
                self.later.push(Later { place: place.into(), name, value: value.clone() });
                Ok(())
            }
            ("include" | "loadmodule", _) => Err(format!("{name} takes one path")),
            _ => self.set(&name, &arguments),
        };
        outcome.map_err(|problem| format!("{place}: {problem}"))
    }

    fn set(&mut self, name: &str, arguments: &[String]) -> Result<(), String> {
        let mut value = arguments.join(" ");
        let Some((_, spec)) = named(name) else { return self.pass_over(name, &value) };
        if arguments.len() != 1 && !(LISTS.contains(&name) && (name == "save" || !arguments.is_empty())) {
            return Err(format!("{name} takes one value; write `{name} VALUE`, and any comment on a line of its own"));
        }
        let old = self.settings.text(spec.name);
        // Save points add up, and an empty one clears them.
        if name == "save" && std::mem::replace(&mut self.has_save_points, true) && !value.is_empty() {
            value = format!("{old} {value}");
        }
        // A later line may name another folder.
        let checked = if name == "dir" { value } else { check(spec, &value, old)? };
        self.settings.0.insert(spec.name.into(), checked);
        Ok(())
    }

    fn pass_over(&mut self, name: &str, value: &str) -> Result<(), String> {
        match classify(name, value, self.settings.text("requirepass")) {
            Foreign::Harmless => Ok(_ = self.ignored.insert(name.into())),
            Foreign::Restricting => Err(format!(
                "{name} restricts what clients may do, and this server cannot honour it; remove it if they need not be"
            )),
            // The line may be a password that has slipped from the one above.
            Foreign::Unknown => Err(match nearest(name, all().map(|(_, spec)| spec.name)).filter(|_| name.len() > 2) {
                Some(close) => format!("this is not a setting; did you mean {close}?"),
                None => "this is not a setting; docs/server.md lists them".into(),
            }),
        }
    }
}

/// As in Redis, a pattern gives its files in the order of their names, and may give none.
fn included(path: &Path) -> std::io::Result<Vec<PathBuf>> {
    let pattern = path.file_name().unwrap_or_default().as_encoded_bytes();
    if !pattern.iter().any(|byte| b"*?[".contains(byte)) {
        return Ok(vec![path.into()]);
    }
    let (folder, mut files) = (Path::new(".").join(path).with_file_name(""), Vec::new());
    for entry in folder.read_dir()? {
        let name = entry?.file_name();
        let is_hidden = name.as_encoded_bytes().starts_with(b".") && !pattern.starts_with(b".");
        if !is_hidden && glob::matches(pattern, name.as_encoded_bytes()) {
            files.push(path.with_file_name(name));
        }
    }
    files.sort();
    Ok(files)
}
