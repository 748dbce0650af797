//! What it takes to get the same results again: the command, the release, the inputs' hashes and the study file. Replay
//! is deterministic, so saved results carry these for others to check them.

use serde::{Deserialize, Serialize};

/// One invocation that produced results.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Provenance {
    /// The command line, quoted for a shell.
    pub command: String,
    /// The release of evictlab that ran it.
    pub version: String,
    /// The files that it read.
    pub inputs: Vec<Input>,
}

/// A file that results depend on.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    /// The name by which the file is shown.
    pub name: String,
    /// The SHA-256 of the file as stored. A pipe has none.
    pub sha256: Option<String>,
}

/// The saved experiment that results come from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Study {
    /// The heading of its report.
    pub title: String,
    /// Its author's description, which a report shows under the title.
    pub about: String,
    /// The text of the study file.
    pub text: String,
    /// `(K, N)` if these results are only part K of N. `None` for a whole study.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<(u32, u32)>,
}
