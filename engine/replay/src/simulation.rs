//! One set-up under replay: a bare server, or servers behind the application model.
//!
//! A pass drives both kinds through this one type, a chunk at a time, and gets the same kind of result from each.

use crate::application::{self, Application, Survey};
use crate::chunk::Chunk;
use crate::prefixes::Prefixes;
use crate::run::{Purpose, Run, Spec, Tally};
use evictlab_results as results;
use std::sync::Arc;

/// A run as a pass sees it, with or without the application model.
pub enum Simulation {
    /// One server, which takes each request at once.
    Plain(Box<Run>),
    /// Shards behind an application and its backend.
    WithApplication(Box<Application>),
}

impl Simulation {
    /// `survey` is there if any spec has the application model on.
    pub fn new(spec: &Spec, survey: Option<&Arc<Survey>>) -> Result<Self, String> {
        Ok(match survey.filter(|_| application::is_on(&spec.settings)) {
            Some(survey) => Self::WithApplication(Box::new(Application::new(spec, survey.clone())?)),
            None => Self::Plain(Box::new(Run::new(spec.clone(), Purpose::Replay)?)),
        })
    }

    /// Whether batches must carry the keys' names, by which a cluster routes them.
    pub fn needs_names(&self) -> bool {
        matches!(self, Self::WithApplication(application) if application.has_shards())
    }

    /// Whether it takes its reads as columns. A run with the application model never does.
    pub fn is_on_fast_path(&self) -> bool {
        matches!(self, Self::Plain(run) if run.is_on_fast_path())
    }

    /// False once more requests would be of no use, as after a policy's failure.
    pub fn wants_more(&self) -> bool {
        match self {
            Self::Plain(run) => run.wants_more(),
            Self::WithApplication(application) => application.wants_more(),
        }
    }

    /// What has been counted so far.
    pub fn tally(&self) -> &Tally {
        match self {
            Self::Plain(run) => &run.tally,
            Self::WithApplication(application) => &application.tally,
        }
    }

    /// Replays the chunk's requests, from its columns while on the fast path.
    pub fn replay(&mut self, chunk: &Chunk) {
        match self {
            Self::Plain(run) if run.is_on_fast_path() => {
                run.replay_columns(&chunk.columns, chunk.warmup_end_in_columns);
                if !chunk.batch_is_in_columns {
                    run.replay(&chunk.batch, chunk.warmup_end_in_batch);
                }
            }
            Self::Plain(run) => run.replay(&chunk.batch, chunk.warmup_end_in_batch),
            Self::WithApplication(application) => application.replay(&chunk.batch, chunk.warmup_end_in_batch),
        }
    }

    /// The result, and a run whose tally and flags are those of the whole.
    pub fn finish(self, trace: &str, prefixes: Option<&Prefixes>) -> Result<(Run, results::Run), String> {
        match self {
            Self::Plain(mut run) => {
                run.leave_fast_path();
                let mut result = run.finish(trace)?;
                result.prefixes = prefixes.map_or(Vec::new(), |it| run.tally.prefix_rows(it, run.stored()));
                Ok((*run, result))
            }
            Self::WithApplication(application) => application.finish(trace, prefixes),
        }
    }
}
