//! A study's finished runs, kept until the study ends so that an interrupted one can resume.

use crate::files::sha256;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

/// A run's file is named by a hash of all that decides its result, so a run of anything else is never found.
pub struct Folder {
    pub path: PathBuf,
    /// The program, the workload and the hashes of the files.
    pub context: String,
    pub reused: AtomicU64,
}

impl Folder {
    fn file(&self, run: &str) -> io::Result<PathBuf> {
        Ok(self.path.join(sha256(format!("{}\n{run}", self.context).as_bytes())?))
    }
}

impl crate::sweep::Journal for Folder {
    fn recall(&self, run: &str) -> Option<String> {
        let text = std::fs::read_to_string(self.file(run).ok()?).ok()?;
        self.reused.fetch_add(1, Ordering::Relaxed);
        Some(text)
    }

    fn keep(&self, run: &str, text: &str) -> io::Result<()> {
        std::fs::create_dir_all(&self.path)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.path)?;
        file.write_all(text.as_bytes())?;
        Ok(file.persist(self.file(run)?).map(drop)?)
    }
}
