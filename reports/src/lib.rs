//! Results, and the forms that they are shown in. Nothing here knows how they were made.

mod around;
mod chart;
mod columns;
mod csv_form;
mod figures;
mod findings;
mod form;
mod html;
mod inspection;
mod markdown;
mod merge;
mod names;
mod plan;
mod provenance;
mod ranking;
mod report;
mod results;
mod score;
mod setups;
mod shards;
mod sheet;
mod table;
pub mod text;
mod verification;
mod warning;

pub use around::{Around, FullSync, HotKey, Shard};
pub use csv_form::to_csv;
pub use form::Form;
pub use html::to_html;
pub use inspection::{Inspection, PatternRow, Spread};
pub use markdown::to_markdown;
pub use merge::{from_json, merge};
pub use names::{PatternNote, fixed_words};
pub use plan::{Change, Plan, Planned, RamItem, Role, Verdict};
pub use provenance::{Input, Provenance, Study};
pub use report::to_figures;
pub use results::*;
pub use score::{Score, chance_margin};
pub use table::to_table;
pub use warning::{Warning, WarningKind};

/// The ready studies: each name, and its file.
pub const STUDIES: &[(&str, &str)] = &[
    ("redis-policies", include_str!("../studies/redis-policies.toml")),
    ("samples", include_str!("../studies/samples.toml")),
    ("lfu-settings", include_str!("../studies/lfu-settings.toml")),
    ("research-policies", include_str!("../studies/research-policies.toml")),
    ("hz", include_str!("../studies/hz.toml")),
    ("persistence", include_str!("../studies/persistence.toml")),
    ("hot-rows", include_str!("../studies/hot-rows.toml")),
    ("penetration", include_str!("../studies/penetration.toml")),
    ("breakdown", include_str!("../studies/breakdown.toml")),
    ("avalanche", include_str!("../studies/avalanche.toml")),
    ("restart", include_str!("../studies/restart.toml")),
    ("dual-writes", include_str!("../studies/dual-writes.toml")),
    ("cluster", include_str!("../studies/cluster.toml")),
    ("failover", include_str!("../studies/failover.toml")),
];
