//! Warnings: what undermines an answer. A note only states an assumption, but a warning says that the figures cannot be
//! relied on, so every output format shows warnings before any figure.

use crate::Results;
use crate::text::percent;
use serde::{Deserialize, Serialize};

/// The cause of a warning, for programs to act on. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WarningKind {
    /// The recorded set-up does not replay as the server measured it.
    Mismatch,
    /// A sample of the keys is too small to stand for them all.
    Sample,
}

/// A reason not to rely on the results.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Warning {
    /// Its cause.
    pub kind: WarningKind,
    /// The explanation, in sentences for people.
    pub text: String,
}

impl Warning {
    /// The warning that the server measured the hit ratio `observed` over `trace`, while its own set-up replays at
    /// `replayed`. Both are fractions.
    pub fn mismatch(trace: &str, observed: f64, replayed: f64) -> Self {
        let (observed, replayed) = (percent(observed), percent(replayed));
        let text = format!(
            "Unknown: the server measured a hit ratio of {observed} over {trace}, but its own set-up replays at \
             {replayed}. Something that the recording or the model lacks decided its hits, such as clients' buffers, \
             other clients or keys that were not listed, so no figure from it can be relied on."
        );
        Self { kind: WarningKind::Mismatch, text }
    }
}

impl Results {
    /// Adds a warning unless it is there. The gravest come first.
    pub fn warn(&mut self, warning: Warning) {
        if let Err(place) = self.warnings.binary_search(&warning) {
            self.warnings.insert(place, warning);
        }
    }

    /// All the warnings as one text, if there are any.
    pub fn warnings_text(&self) -> Option<String> {
        self.warnings.iter().map(|warning| warning.text.clone()).reduce(|all, text| format!("{all} {text}"))
    }
}
