//! A capacity plan's answer.

use crate::Run;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Planned {
    /// `None` unless the target is met. Where it is out of reach, the run whose role is `chosen` is the best there is.
    pub best: Option<Run>,
    pub plan: Plan,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// Results saved before release 0.4 have none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verdict: Option<Verdict>,
    pub target_hit_ratio: f64,
    pub growth: f64,
    /// The first sentence is the headline.
    pub finding: Vec<String>,
    /// Lines for redis.conf.
    pub conf: Vec<String>,
    pub changes: Vec<Change>,
    pub shards: u64,
    /// Of each node. The price is that of all.
    pub ram: Vec<RamItem>,
    pub ram_total: u64,
    pub price: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Met,
    /// This input cannot tell.
    Unknown,
    /// No memory would do.
    OutOfReach,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub name: String,
    pub from: String,
    pub to: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RamItem {
    pub name: String,
    pub bytes: u64,
    /// Starts with counted, modelled, measured, given or assumed.
    pub basis: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Chosen,
    /// As good as the chosen set-up, at its limit.
    Tied,
    /// Another set-up of the server's, at the least limit that it needs.
    Rival,
    /// One that evicts keys which the present policy protects.
    Unprotected,
    Plugin,
    Present,
    Unlimited,
}
