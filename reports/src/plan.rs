//! A capacity plan's answer.

use crate::Run;
use crate::sheet::{Cell, Sheet};
use crate::text::bytes;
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

impl Role {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Chosen => "the plan",
            Self::Tied => "ties",
            Self::Rival => "also tried",
            Self::Unprotected => "evicts any key",
            Self::Plugin => "plugin",
            Self::Present => "present",
            Self::Unlimited => "no limit",
        }
    }
}

impl Plan {
    pub(crate) fn changes_sheet(&self) -> Option<Sheet> {
        let shown = |value: &String| Cell::text(if value.is_empty() { "\"\"" } else { value });
        let rows = self.changes.iter().map(|change| [&change.name, &change.from, &change.to].map(shown).into());
        (!self.changes.is_empty()).then(|| Sheet::new(&["changes", "from", "to"], rows, 3))
    }

    pub(crate) fn ram_sheet(&self) -> Option<Sheet> {
        let row = |name: &str, basis: &str, size: u64| {
            vec![Cell::text(name), Cell::text(basis), Cell::number(size as f64, bytes(size))]
        };
        let rows = self.ram.iter().map(|item| row(&item.name, &item.basis, item.bytes));
        let rows = rows.chain([row("total", "", self.ram_total)]);
        (!self.ram.is_empty()).then(|| Sheet::new(&["RAM", "basis", "size"], rows, 2))
    }
}
