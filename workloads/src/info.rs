//! The text of INFO, whole or in part, however it was pasted.

use crate::{Error, Facts, Observed};
use std::collections::BTreeMap;

const SECTIONS: &str = "server clients memory persistence threads stats replication cpu modules commandstats errorstats \
    latencystats cluster keyspace keysizes";
/// Enough of its fields to know it by, where the sections' titles were not copied.
const TELLING_FIELDS: [&str; 4] = ["redis_version:", "used_memory:", "keyspace_hits:", "connected_clients:"];

/// Whether the lines, none of them empty, are INFO or a part of it.
pub(crate) fn recognises(lines: &[&[u8]]) -> bool {
    let is_title = |line: &[u8]| {
        let title = line.strip_prefix(b"# ").unwrap_or_default();
        SECTIONS.split(' ').any(|section| title.eq_ignore_ascii_case(section.as_bytes()))
    };
    let is_field = |line: &[u8]| line.iter().find(|byte| b": ".contains(byte)) == Some(&b':');
    lines.array_windows().any(|[first, second]| is_title(first) && is_field(second))
        || lines.iter().any(|line| TELLING_FIELDS.iter().any(|field| line.starts_with(field.as_bytes())))
}

#[derive(Clone, Debug, Default)]
pub struct Info(BTreeMap<String, String>);

impl Info {
    pub fn parse(text: &str) -> Self {
        let fields = text.split(['\n', '\r']).filter_map(|line| line.split_once(':'));
        Self(fields.map(|(name, value)| (name.trim().to_lowercase(), value.trim().to_owned())).collect())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// `None` if the field is absent.
    pub fn number(&self, name: &str) -> Result<Option<u64>, Error> {
        let wrong = |_| {
            Error::new(format!("{name} is not a whole number; save INFO again, as in `redis-cli info all > info.txt`"))
        };
        self.text(name).map(|text| text.parse().map_err(wrong)).transpose()
    }

    /// The databases that hold keys, each with how many.
    pub fn databases(&self) -> Vec<(u16, u64)> {
        self.per_database("keys=")
    }

    /// The commands that have a latency histogram.
    pub fn tracked_commands(&self) -> impl Iterator<Item = &str> {
        self.0.keys().filter_map(|name| name.strip_prefix("latency_percentiles_usec_"))
    }

    fn per_database(&self, field: &str) -> Vec<(u16, u64)> {
        let database = |(name, value): (&String, &String)| {
            let keys = value.split(',').find_map(|part| part.trim().strip_prefix(field))?;
            Some((name.strip_prefix("db")?.parse().ok()?, keys.parse().ok()?))
        };
        self.0.iter().filter_map(database).collect()
    }

    /// The counts since the server started.
    pub fn observed(&self) -> Option<Observed> {
        let count = |name| self.number(name).ok().flatten();
        let (evicted_keys, expired_keys) = (count("evicted_keys").unwrap_or(0), count("expired_keys").unwrap_or(0));
        Some(Observed { hits: count("keyspace_hits")?, misses: count("keyspace_misses")?, evicted_keys, expired_keys })
    }

    /// The mean over the commands that work on keys.
    fn command_us(&self) -> Option<f64> {
        let statistics =
            self.0.iter().filter(|(name, _)| name.strip_prefix("cmdstat_").is_some_and(crate::commands::works_on_keys));
        let total = |field: &str| -> f64 {
            statistics
                .clone()
                .filter_map(|(_, value)| {
                    value.split(',').find_map(|part| part.strip_prefix(field)?.parse::<u64>().ok())
                })
                .map(|count| count as f64)
                .sum()
        };
        (total("calls=") >= 1000.0).then(|| total("usec=") / total("calls="))
    }

    pub fn facts(&self) -> Result<Facts, Error> {
        // Valkey also gives a `redis_version`, for old clients.
        let release = ["valkey", "redis"]
            .iter()
            .find_map(|product| Some(format!("{product}-{}", self.text(&format!("{product}_version"))?)));
        let uncounted = self.number("mem_not_counted_for_evict")?.unwrap_or(0);
        let used_memory = self.number("used_memory")?.map(|used| used.saturating_sub(uncounted));
        if release.is_none() && used_memory.is_none() {
            return Err(Error::new(
                "it has neither redis_version nor used_memory; save INFO with `redis-cli info all > info.txt`",
            ));
        }
        let count = |name| self.number(name).map(|count| count.filter(|&count| count > 0));
        let clients = count("connected_clients")?.map(|clients| clients.min(1_000_000).to_string());
        let per_read = count("total_commands_processed")?.zip(count("total_reads_processed")?);
        let pipeline = per_read
            .map(|(commands, reads)| (commands.saturating_add(reads / 2) / reads).clamp(1, 100_000).to_string());
        let settings = [
            ("clients", clients.as_deref()),
            ("pipeline", pipeline.as_deref()),
            ("appendonly", self.text("aof_enabled").filter(|&on| on == "1").map(|_| "yes")),
            ("maxmemory", self.text("maxmemory")),
            ("maxmemory-policy", self.text("maxmemory_policy")),
            ("hz", self.text("configured_hz").or(self.text("hz"))),
            ("allocator", self.text("mem_allocator").filter(|name| *name == "libc")),
        ];
        let settings = settings.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        let [keys, keys_with_ttl] = ["keys=", "expires="]
            .map(|field| self.per_database(field).iter().map(|(_, keys)| *keys).reduce(u64::saturating_add));
        let (fork_us, command_us) = (count("latest_fork_usec")?.map(|us| us as f64), self.command_us());
        let fragmentation = self
            .text("mem_fragmentation_ratio")
            .and_then(|text| text.parse().ok())
            .filter(|ratio: &f64| ratio.is_finite());
        Ok(Facts {
            release,
            settings,
            used_memory,
            fork_us,
            command_us,
            fragmentation,
            keys,
            keys_with_ttl,
            ..Facts::default()
        })
    }
}
