//! One set-up under replay: a bare server, or servers with the layer around them.

use crate::around::{self, Application, Survey};
use crate::prefixes::Prefixes;
use crate::run::{Purpose, Run, Spec, Tally};
use crate::turn::Turn;
use evictlab_results as results;
use std::sync::Arc;

pub enum Simulation {
    Plain(Box<Run>),
    Layered(Box<Application>),
}

impl Simulation {
    /// `survey` is there if any spec has the layer on.
    pub fn new(spec: &Spec, survey: Option<&Arc<Survey>>) -> Result<Self, String> {
        Ok(match survey.filter(|_| around::is_on(&spec.settings)) {
            Some(survey) => Self::Layered(Box::new(Application::new(spec, survey.clone())?)),
            None => Self::Plain(Box::new(Run::new(spec.clone(), Purpose::Replay)?)),
        })
    }

    pub fn needs_names(&self) -> bool {
        matches!(self, Self::Layered(application) if application.has_shards())
    }

    pub fn is_on_short_path(&self) -> bool {
        matches!(self, Self::Plain(run) if run.is_on_short_path())
    }

    pub fn wants_more(&self) -> bool {
        match self {
            Self::Plain(run) => run.wants_more(),
            Self::Layered(application) => application.wants_more(),
        }
    }

    pub fn tally(&self) -> &Tally {
        match self {
            Self::Plain(run) => &run.tally,
            Self::Layered(application) => &application.tally,
        }
    }

    pub fn replay(&mut self, turn: &Turn) {
        match self {
            Self::Plain(run) if run.is_on_short_path() => {
                run.replay_columns(&turn.columns, turn.warmup_end_in_columns);
                if !turn.batch_is_in_columns {
                    run.replay(&turn.batch, turn.warmup_end_in_batch);
                }
            }
            Self::Plain(run) => run.replay(&turn.batch, turn.warmup_end_in_batch),
            Self::Layered(application) => application.replay(&turn.batch, turn.warmup_end_in_batch),
        }
    }

    /// The result, and a run whose tally and flags are those of the whole.
    pub fn finish(self, trace: &str, prefixes: Option<&Prefixes>) -> Result<(Run, results::Run), String> {
        match self {
            Self::Plain(mut run) => {
                run.leave_short_path();
                let mut result = run.finish(trace)?;
                result.prefixes = prefixes.map_or(Vec::new(), |it| run.tally.prefix_rows(it, run.stored()));
                Ok((*run, result))
            }
            Self::Layered(application) => application.finish(trace, prefixes),
        }
    }
}
