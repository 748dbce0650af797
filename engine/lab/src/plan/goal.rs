//! What a plan must reach, and whether a run does.

use super::search::ratio;
use crate::sweep::Outcome;
use evictlab_results::Run;
use evictlab_results::text::{count, percent, seconds};

#[derive(Clone, Debug, Default)]
pub struct Goal {
    pub hit_ratio: f64,
    pub most_p99_us: Option<f64>,
    /// Of one core.
    pub most_cpu: Option<f64>,
    /// In a crash at the worst moment.
    pub most_lost_writes: Option<u64>,
    pub fragmentation: Option<f64>,
    pub price_per_gb: Option<f64>,
    /// The RAM of one node, if the plan is to choose the number of shards.
    pub node_size: Option<u64>,
}

impl Goal {
    pub(super) fn is_met(&self, outcome: &Outcome) -> bool {
        ratio(outcome) >= self.hit_ratio && !outcome.lost_data && broken_limits(self, &outcome.result).is_empty()
    }
}

/// The busiest shard's share of the requests.
fn busiest_share(run: &Run) -> f64 {
    run.around.as_ref().and_then(|around| Some(around.load_skew? / around.shards.len() as f64)).unwrap_or(1.0)
}

/// Each of the goal's limits that the run is over, in words.
pub(super) fn broken_limits(goal: &Goal, run: &Run) -> Vec<String> {
    let Some(costs) = &run.costs else { return Vec::new() };
    let (p99, cpu) = (costs.latency_us.p99, costs.cpu_seconds_total / run.seconds.max(1e-6) * busiest_share(run));
    let broken = [
        goal.most_p99_us.filter(|&most| p99 > most).map(|most| {
            format!("a modelled p99 of {} against the limit of {}", seconds(p99 / 1e6), seconds(most / 1e6))
        }),
        goal.most_cpu
            .filter(|&most| cpu > most)
            .map(|most| format!("a modelled {} of a core against the limit of {}", percent(cpu), percent(most))),
        goal.most_lost_writes.filter(|&most| costs.crash_loss_max > most).map(|most| {
            format!("{} writes lost in a crash against the limit of {}", count(costs.crash_loss_max), count(most))
        }),
    ];
    broken.into_iter().flatten().collect()
}
