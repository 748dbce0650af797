//! How a study is shared out. A cell is one workload under one sweep at one limit, since the runs of a cell are
//! ranked against each other and so decide together which of them need more seeds.

use super::file::{StudyFile, SweepFields};
use crate::commands::options::Limits;
use std::path::{Path, PathBuf};

pub const MOST_PARTS: u32 = 10_000;

pub fn parse_part(text: &str) -> Result<(u32, u32), String> {
    let part = text.split_once('/').and_then(|(part, count)| part.trim().parse().ok().zip(count.trim().parse().ok()));
    let is_valid = |&(part, count): &(u32, u32)| (1..=count).contains(&part) && count <= MOST_PARTS;
    part.filter(is_valid).ok_or(format!("write K/N with K from 1 to N, as in 3/8; N is at most {MOST_PARTS}"))
}

/// Without named policies, the limits decide which are compared, so they stay together.
fn cells_of(sweep: &SweepFields) -> Vec<Limits> {
    let Limits { maxmemory, max_keys } = &sweep.limits;
    match (&maxmemory[..], &max_keys[..]) {
        _ if sweep.choices.policy.is_empty() => vec![sweep.limits.clone()],
        ([_, ..], []) => {
            maxmemory.iter().map(|it| Limits { maxmemory: vec![it.clone()], ..Limits::default() }).collect()
        }
        ([], [_, ..]) => max_keys.iter().map(|&it| Limits { max_keys: vec![it], ..Limits::default() }).collect(),
        _ => vec![sweep.limits.clone()],
    }
}

pub fn count(study: &StudyFile) -> usize {
    study.workloads.len() * study.sweeps.iter().map(|sweep| cells_of(sweep).len()).sum::<usize>()
}

/// Cells that share a pass over the trace.
pub struct Job {
    pub workload: usize,
    pub sweep: usize,
    pub limits: Limits,
}

/// A part gets neighbouring cells, so that it reads few traces.
pub fn share(study: &StudyFile, (part, parts): (u32, u32)) -> Vec<Job> {
    let (bound, mut jobs) = (|part: u32| count(study) * part as usize / parts as usize, Vec::<Job>::new());
    let of_workload = |workload| {
        let sweeps = study.sweeps.iter().enumerate();
        sweeps.flat_map(move |(sweep, fields)| {
            cells_of(fields).into_iter().map(move |limits| Job { workload, sweep, limits })
        })
    };
    for cell in (0..study.workloads.len()).flat_map(of_workload).take(bound(part)).skip(bound(part - 1)) {
        match jobs.last_mut().filter(|job| (job.workload, job.sweep) == (cell.workload, cell.sweep)) {
            Some(job) => {
                job.limits.maxmemory.extend(cell.limits.maxmemory);
                job.limits.max_keys.extend(cell.limits.max_keys);
            }
            None => jobs.push(cell),
        }
    }
    jobs
}

pub fn part_file(work_folder: &Path, (part, parts): (u32, u32)) -> PathBuf {
    work_folder.join(format!("part-{part}-of-{parts}.json"))
}
