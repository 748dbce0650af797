//! `run`: a saved experiment, whole, in parts or on Slurm.

mod cells;
mod fields;
mod file;
mod journal;
mod replay;
mod slurm;

use super::options::Machine;
use crate::console::{self, write_failure};
use crate::failure::Failure;
use crate::output::ResultOptions;
use crate::provenance;
use evictlab_render::{STUDIES, grid};
use evictlab_results::Study;
use evictlab_traces::{Format, Options, Source};
use fields::Document;
use file::{StudyFile, Workload};
use replay::{check_traces, replay};
use std::path::{Path, PathBuf};

const EXAMPLES: &str = "\
Examples:
  evictlab run                                  # list the ready studies
  evictlab run redis-policies                   # writes redis-policies.html
  evictlab run lfu-settings --trace live.evl    # the same study, on your workload
  evictlab run hz --print > mine.toml           # a start for your own
  evictlab run mine.toml --slurm --sbatch=--mem=16G";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// A study file, or the name of a ready study
    #[arg(value_name = "STUDY.toml")]
    study: Option<PathBuf>,
    /// Replay this instead of the study's workloads; may be repeated
    #[arg(long, value_name = "FILE", requires = "study")]
    trace: Vec<PathBuf>,
    /// Print the study's file, and run nothing
    #[arg(long, requires = "study")]
    print: bool,
    #[command(flatten)]
    machine: Machine,
    /// Do share K of N, and save it for `evictlab report` to merge, in STUDY.runs unless --out is given
    #[arg(long, value_name = "K/N", value_parser = cells::parse_part, requires = "study", help_heading = "Several machines")]
    part: Option<(u32, u32)>,
    #[command(flatten)]
    slurm: slurm::Options,
    #[command(flatten)]
    output: ResultOptions,
}

fn list_ready() -> Result<(), Failure> {
    let row = |&(name, text): &(&str, &str)| Ok(vec![name.into(), StudyFile::read_title(Document { name, text })?]);
    let rows = STUDIES.iter().map(row).collect::<Result<Vec<_>, Failure>>()?;
    console::print(&grid(vec!["study".into(), "question".into()], rows, 2))
}

/// A file wins over a ready study of the same name.
fn text_of(study: &Path) -> Result<String, Failure> {
    match STUDIES.iter().find(|(name, _)| study == *name && !study.is_file()) {
        Some((_, text)) => Ok((*text).into()),
        None if !study.exists() => Err(Failure::input(format!(
            "{}: there is no such file or ready study; `evictlab run` lists the ready ones",
            study.display()
        ))),
        None => Ok(Source::open(study, Options { format: Some(Format::Conf), ..Options::default() })?.text()?),
    }
}

fn absolute(path: &Path) -> Result<PathBuf, Failure> {
    std::path::absolute(path).map_err(|error| Failure::input(format!("{}: {error}; check the path", path.display())))
}

pub fn run(arguments: Arguments) -> Result<(), Failure> {
    let Arguments { study, trace, machine, part, slurm, mut output, .. } = arguments;
    let Some(typed) = study else { return list_ready() };
    let (name, text) = (typed.display().to_string(), text_of(&typed)?);
    if arguments.print {
        return console::print(&text);
    }
    machine.budget.enforce();
    // The study's paths are relative to its own folder, and the command's to where it was typed.
    let (start_folder, path) = (absolute(Path::new("."))?, absolute(&typed)?);
    output.out = output.out.iter().map(|path| absolute(path)).collect::<Result<_, _>>()?;
    let traces = trace
        .iter()
        .map(|it| Ok(Workload::of_trace(it.clone(), absolute(it)?)))
        .collect::<Result<Vec<_>, Failure>>()?;
    traces.iter().try_for_each(|workload| workload.open().map(drop))?;
    std::env::set_current_dir(path.parent().unwrap_or(&start_folder))
        .map_err(|error| Failure::input(format!("{name}: {error}")))?;
    let study = StudyFile::read(Document { name: &name, text: &text }, traces)?;

    let work_folder = path.with_extension("runs");
    if output.out.is_empty() {
        output.out = part.map_or(study.outputs.iter().map(|it| absolute(it)).collect(), |part| {
            Ok(vec![cells::part_file(&work_folder, part)])
        })?;
    }
    if part.is_some() || slurm.is_wanted {
        std::fs::create_dir_all(&work_folder)
            .map_err(|error| write_failure(&work_folder.display().to_string(), &error))?;
    }
    output.check(&[study.files(), vec![&path]].concat())?;
    let words = |study: &Path| {
        let traces = trace.iter().map(|it| format!("--trace={}", it.display()));
        ["run".into(), study.display().to_string()].into_iter().chain(traces).collect::<Vec<_>>()
    };
    if slurm.is_wanted {
        check_traces(&study, &cells::share(&study, (1, 1)))?;
        let key_names = Vec::from_iter(output.key_names.then(|| "--key-names".into()));
        let run = [words(if path.is_file() { &path } else { &typed }), machine.words(), key_names].concat();
        let submission = slurm::Submission {
            options: &slurm,
            start_folder: &start_folder,
            run,
            work_folder: &work_folder,
            output: &output,
        };
        return submission.submit(cells::count(&study));
    }

    let journal =
        work_folder.join(part.map_or("finished".into(), |(part, parts)| format!("finished-{part}-of-{parts}")));
    let (mut results, inputs) = replay(&study, part.unwrap_or((1, 1)), &machine, &journal)?;
    if results.runs.is_empty() && results.failures.is_empty() && part.is_none() {
        console::notes(&results.notes);
        return Err(Failure::input(format!(
            "{name}: every limit is too small for its workloads; use a larger one, or change the limits (--print gives the file)"
        )));
    }
    let command = words(Path::new(path.file_name().unwrap_or_default()));
    results.provenance = vec![provenance::of(command.iter().map(String::as_str), inputs)];
    results.study = Some(Study { title: study.title, about: study.about, text, part });
    results.baseline = study.baseline;
    output.write(&results)?;
    _ = std::fs::remove_dir_all(&journal);
    // This fails, rightly, if parts or logs are in it.
    if part.is_none() {
        _ = std::fs::remove_dir(&work_folder);
    }
    output.print(&results)
}
