//! How a study is shared out. A job is one workload under one sweep at one limit, since the runs of a job are
//! ranked against each other and so decide together which of them need more seeds.

use super::file::Study;
use crate::options::Options;
use std::str::FromStr;

/// The most parts that a study can be split into.
pub const MAX_PARTS: u32 = 10_000;

/// One machine's share of a study, from a text such as `3/8`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Part {
    number: u32,
    count: u32,
}

impl Part {
    /// The only part of a study that is not split.
    pub(super) const WHOLE: Self = Self { number: 1, count: 1 };

    /// `None` unless `number` is from 1 to `count`, and that is at most [`MAX_PARTS`].
    pub fn new(number: u32, count: u32) -> Option<Self> {
        ((1..=count).contains(&number) && count <= MAX_PARTS).then_some(Self { number, count })
    }

    /// As in `3-of-8`, for a file's name.
    pub fn label(self) -> String {
        format!("{}-of-{}", self.number, self.count)
    }

    pub(super) fn as_pair(self) -> (u32, u32) {
        (self.number, self.count)
    }
}

impl FromStr for Part {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = |(number, count): (&str, &str)| Self::new(number.trim().parse().ok()?, count.trim().parse().ok()?);
        let remedy = format!("write K/N with K from 1 to N, as in 3/8; N is at most {MAX_PARTS}");
        text.split_once('/').and_then(parse).ok_or(remedy)
    }
}

/// One job, or neighbouring ones that share a pass over the trace.
pub(super) struct Job {
    pub workload: usize,
    pub sweep: usize,
    /// The sweep's, with the limits of these jobs alone.
    pub options: Options,
}

/// Without named policies, the limits decide which are compared, so they stay together.
fn split_by_limit(sweep: &Options) -> Vec<Options> {
    match (&sweep.maxmemory[..], &sweep.max_keys[..]) {
        _ if sweep.policies.is_empty() => vec![sweep.clone()],
        (limits @ [_, ..], []) => limits.iter().map(|&it| Options { maxmemory: vec![it], ..sweep.clone() }).collect(),
        ([], limits @ [_, ..]) => limits.iter().map(|&it| Options { max_keys: vec![it], ..sweep.clone() }).collect(),
        _ => vec![sweep.clone()],
    }
}

impl Study {
    /// More parts than this would leave some empty.
    pub fn jobs(&self) -> usize {
        self.workloads.len() * self.sweeps.iter().map(|sweep| split_by_limit(sweep).len()).sum::<usize>()
    }

    /// A part gets neighbouring jobs, so that it reads few traces.
    pub(super) fn share(&self, part: Part) -> Vec<Job> {
        let jobs_before = |parts: u32| self.jobs() * parts as usize / part.count as usize;
        let of_workload = |workload| {
            self.sweeps.iter().enumerate().flat_map(move |(sweep, options)| {
                split_by_limit(options).into_iter().map(move |options| Job { workload, sweep, options })
            })
        };
        let all = (0..self.workloads.len()).flat_map(of_workload);
        let mut joined = Vec::<Job>::new();
        for job in all.take(jobs_before(part.number)).skip(jobs_before(part.number - 1)) {
            match joined.last_mut().filter(|last| (last.workload, last.sweep) == (job.workload, job.sweep)) {
                Some(last) => {
                    last.options.maxmemory.extend(job.options.maxmemory);
                    last.options.max_keys.extend(job.options.max_keys);
                }
                None => joined.push(job),
            }
        }
        joined
    }
}
