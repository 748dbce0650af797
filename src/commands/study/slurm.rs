//! Submits a study's parts as a Slurm job array, and their merge as a job that follows it.

use crate::failure::Failure;
use crate::provenance::quoted;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

pub struct Submission<'a> {
    /// Where the command was typed, and its words up to `--part`.
    pub start_folder: &'a Path,
    pub run: Vec<String>,
    /// For the parts and the logs; it must exist. This and the paths below are absolute.
    pub work_folder: &'a Path,
    pub parts: Vec<PathBuf>,
    pub outputs: &'a [PathBuf],
    pub baseline: Option<&'a str>,
    pub sbatch_options: &'a [String],
}

fn text(path: &Path) -> Result<&str, Failure> {
    path.to_str()
        .ok_or_else(|| Failure::input(format!("{}: a job script needs paths in UTF-8; rename it", path.display())))
}

impl Submission<'_> {
    /// Returns the job's id.
    fn sbatch(&self, options: &[String], arguments: &str) -> Result<String, Failure> {
        let failed = |error: io::Error| {
            Failure::Other(format!("cannot run sbatch: {error}; use --slurm on a cluster's login node"))
        };
        let program = std::env::current_exe().map_err(failed)?;
        let script = format!(
            "#!/bin/sh\ncd {} || exit\nexec {} {arguments}\n",
            quoted([text(self.start_folder)?]),
            quoted([text(&program)?])
        );
        let mut command = Command::new("sbatch");
        command
            .args(["--parsable", "--job-name=evictlab"])
            .args(self.sbatch_options)
            .args(options)
            .current_dir(self.work_folder);
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failed)?;
        // If sbatch refuses its options it reads nothing, and its own words say why.
        _ = child.stdin.take().map(|mut input| input.write_all(script.as_bytes()));
        let output = child.wait_with_output().map_err(failed)?;
        let id = String::from_utf8_lossy(&output.stdout).split([';', '\n']).next().unwrap_or_default().to_owned();
        if !output.status.success() || id.parse::<u64>().is_err() {
            return Err(Failure::Other(format!(
                "sbatch refused the job: {}",
                String::from_utf8_lossy(&output.stderr).trim()
            )));
        }
        Ok(id)
    }

    /// Returns the ids of the array and the merge.
    pub fn submit(&self) -> Result<[String; 2], Failure> {
        let unwritable = |error| crate::console::write_failure(&self.work_folder.display().to_string(), &error);
        // The merge must not take an earlier submission's part for that of a job that failed.
        self.parts.iter().filter(|part| part.exists()).try_for_each(std::fs::remove_file).map_err(unwritable)?;
        let mut merge = vec!["report".to_owned()];
        merge.extend(self.baseline.map(|name| format!("--baseline={name}")));
        for path in self.outputs {
            merge.push(format!("--out={}", text(path)?));
        }
        for path in &self.parts {
            merge.push(text(path)?.into());
        }
        let count = self.parts.len();
        let run = format!("{} --part \"$SLURM_ARRAY_TASK_ID/{count}\"", quoted(self.run.iter().map(String::as_str)));
        let array = self.sbatch(&[format!("--array=1-{count}"), "--output=part-%a.log".into()], &run)?;
        // After any ending, so that the merge's log names the parts that are missing.
        let after = [format!("--dependency=afterany:{array}"), "--output=merge.log".into()];
        Ok([array, self.sbatch(&after, &quoted(merge.iter().map(String::as_str)))?])
    }
}
