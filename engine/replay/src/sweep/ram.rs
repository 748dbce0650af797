//! How much memory this process may take, and has taken.

use crate::Error;
use evictlab_reports::text::bytes;

pub(super) const WAY_ROUND: &str =
    "use --sample, a smaller limit, or a larger machine (--max-ram sets what may be used)";

/// For a pipe, which cannot be counted beforehand: better to say so than to be killed by the kernel.
pub(super) fn check_resident(budget: u64) -> Result<(), Error> {
    match figure_in("/proc/self/status", "VmRSS:").is_some_and(|kib| kib << 10 > budget) {
        true => Err(Error(format!(
            "the runs have outgrown the {} that there is; save the trace to a file, which can be read in several passes, or {WAY_ROUND}",
            bytes(budget)
        ))),
        false => Ok(()),
    }
}

fn figure_in(path: &str, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    text.lines().find_map(|line| line.strip_prefix(label))?.split_whitespace().next()?.parse().ok()
}

/// Most of what the machine has free, or of what a container or a Slurm job is allowed.
pub(super) fn available() -> u64 {
    let own_group = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_group = std::path::Path::new(own_group.lines().find_map(|line| line.strip_prefix("0::")).unwrap_or("/"));
    let limits = own_group
        .ancestors()
        .filter_map(|group| figure_in(&format!("/sys/fs/cgroup{}/memory.max", group.display()), ""));
    limits
        .chain(figure_in("/proc/meminfo", "MemAvailable:").map(|kib| kib << 10))
        .min()
        .map_or(1 << 62, |bytes| bytes / 10 * 9)
}
