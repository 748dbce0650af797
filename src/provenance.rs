//! The command and the hashes that let others get the same results.

use crate::failure::Failure;
use evictlab_results::{Input, Provenance};
use ring::digest::{Context, SHA256};
use std::io::{self, Write};
use std::path::Path;

struct Hasher(Context);

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn sha256(mut bytes: impl io::Read) -> io::Result<String> {
    let mut hasher = Hasher(Context::new(&SHA256));
    io::copy(&mut io::BufReader::with_capacity(1 << 18, &mut bytes), &mut hasher)?;
    Ok(hasher.0.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// An AOF's manifest, or its folder, stands for all the files there. `name` is what the user typed.
pub fn hashed(name: &Path, path: &Path) -> Result<Vec<Input>, Failure> {
    let one = |name: &Path, path: &Path| {
        let sha256 = (path != "-" && path.is_file()).then(|| sha256(std::fs::File::open(path)?)).transpose()?;
        Ok(Input { name: name.display().to_string(), sha256 })
    };
    let all = |name: &Path, folder: &Path| {
        let files = std::fs::read_dir(Path::new(".").join(folder))?.collect::<io::Result<Vec<_>>>()?;
        files.iter().filter(|it| it.path().is_file()).map(|it| one(&name.join(it.file_name()), &it.path())).collect()
    };
    let inputs: io::Result<Vec<_>> = match name.parent().zip(path.parent()) {
        _ if path.is_dir() => all(name, path),
        Some((name, folder)) if crate::output::extension(path) == "manifest" => all(name, folder),
        _ => one(name, path).map(|input| vec![input]),
    };
    inputs.map_err(|error| Failure::input(format!("{}: cannot be read: {error}; check the path", name.display())))
}

/// For a POSIX shell.
pub fn quoted<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let is_plain = |word: &str| word.chars().all(|it| it.is_ascii_alphanumeric() || "-_./,=%:+".contains(it));
    let quote = |word: &'a str| match word {
        _ if is_plain(word) && !word.is_empty() => word.into(),
        _ => shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default(),
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

pub fn of<'a>(arguments: impl IntoIterator<Item = &'a str>, mut inputs: Vec<Input>) -> Provenance {
    inputs.sort();
    inputs.dedup();
    let command = crate::console::without_logins(&quoted(["evictlab"].into_iter().chain(arguments)));
    Provenance { command, version: env!("CARGO_PKG_VERSION").into(), inputs }
}

pub fn of_this_command(files: &[&Path]) -> Result<Provenance, Failure> {
    let arguments: Vec<_> = std::env::args_os().skip(1).map(|it| it.to_string_lossy().into_owned()).collect();
    let inputs = files.iter().map(|path| hashed(path, path)).collect::<Result<Vec<_>, _>>()?;
    Ok(of(arguments.iter().map(String::as_str), inputs.concat()))
}
