//! What the reader of the numbers must be told.
//!
//! These are the sentences that go with a result: about how the trace was read, and about single runs.

use evictlab_replay::feed::Workload;
use evictlab_replay::run::Run;
use evictlab_results::text::{bytes, count, list, percent};
use evictlab_results::{self as results, PatternNote, Results};
use evictlab_traces::Summary;
use std::collections::BTreeMap;

pub(crate) fn of_summary(summary: &Summary) -> Vec<String> {
    let tally = |what: &str, counts: &BTreeMap<String, u64>| {
        let mut counts: Vec<_> = counts.iter().collect();
        counts.sort_by_key(|&(_, times)| std::cmp::Reverse(times));
        let items: Vec<_> = counts.iter().map(|(name, times)| format!("{name} ({})", count(**times))).collect();
        (!items.is_empty()).then(|| format!("{what}: {}.", list(&items)))
    };
    let counted = |what: &str, number: u64| (number > 0).then(|| format!("{what}: {}.", count(number)));
    let notes = [
        counted("Requests that step back in time, replayed in file order", summary.steps_back),
        counted("Lines that are not commands, skipped", summary.skipped_lines),
        tally("Only approximated", &summary.approximated),
        tally("Ignored, as unsupported or malformed", &summary.ignored),
    ];
    summary.notes.iter().cloned().chain(notes.into_iter().flatten()).collect()
}

pub(super) fn about_reading(summary: &Summary, workload: &Workload, results: &mut Results) {
    let mut notes = of_summary(summary);
    match &workload.refills {
        None if workload.source.is_recording() => {
            notes.push(
                "Writes are replayed verbatim (on-miss=recorded): a key that only this run misses is not refilled."
                    .into(),
            );
        }
        None => {}
        Some(refills) => {
            let named = |refilled| {
                refills.patterns.iter().filter(|it| it.1 == refilled).map(|it| it.0.clone()).collect::<Vec<_>>()
            };
            notes.extend(PatternNote::REFILLED.about(&named(true)));
            notes.extend(PatternNote::NOT_REFILLED.about(&named(false)));
            notes.extend(
                refills
                    .idle_globs
                    .iter()
                    .map(|glob| format!("No key matches the pattern {glob} of refill or no-refill.")),
            );
            let (keys, unknown) = (count(refills.starting_key_count), count(refills.unknown_sizes));
            notes.push(match refills.starting_key_count {
                0 if workload.source.lists_starting_keys() => "The starting keys are listed. Unknown sizes: 0.".into(),
                0 => "The server is taken to have started empty; if it did not, give --snapshot or --set starting-keys=inferred. Unknown sizes: 0.".into(),
                _ => format!(
                    "The starting keys are not listed; {keys} that were read without a fill are taken to have been there. Unknown sizes, drawn from similar keys: {unknown}. `evictlab record` or --snapshot would know."
                ),
            });
        }
    }
    notes.into_iter().for_each(|note| results.note(format!("{}: {note}", workload.source.name)));
}

pub(super) fn about_run(run: &Run, result: &results::Run, results: &mut Results) {
    let name = format!(
        "{} at {}",
        result.policy,
        if result.max_keys > 0 { format!("{} keys", result.max_keys) } else { bytes(result.maxmemory) }
    );
    if result.rejected_writes > 0 {
        let cause = match () {
            () if run.spec.settings.disk_fails_at > 0 => "the disk has failed, or the server is full",
            () if result.memory.server > result.maxmemory / 10 * 9 && result.maxmemory > 0 => {
                "the server's own overhead fills it, with 24 kB of statistics for each distinct command (latency-tracking)"
            }
            () if run.spec.eviction.policy.manifest.passive => "it evicts nothing",
            () if run.spec.eviction.volatile => "keys without a TTL hold the memory, and it may not evict them",
            () => "they are larger than the room for keys",
        };
        results.note(format!("{name} refuses writes: {cause}."));
    }
    if result.costs.as_ref().is_some_and(|costs| costs.thread_utilization > 1.0) && result.seconds >= 1.0 {
        results.note("Modelled: in some runs the load saturates the server's one thread, so it falls behind and latency grows without bound. Check clients, pipeline and the calibration.");
    }
    if let Some(application) = &result.application {
        if application.shed_requests > 0 {
            results.note("In some runs the backend is overloaded: requests that could not wait for it were shed.");
        }
        if application.outage_is_lasting {
            results.note("In some runs the cache is still down when the trace ends, so the outage is longer than shown. A failover needs the quorum, and a majority of all Sentinels, to be alive.");
        }
    }
    if run.keys_that_did_not_fit > 0 {
        results.note(format!(
            "Starting keys that do not fit in {} are left out before the first request, and not counted as evicted.",
            bytes(result.maxmemory)
        ));
    }
    if run.assumed_sizes() {
        results.note(format!(
            "The trace has no sizes, so every value is taken as {} bytes (value-size).",
            run.spec.settings.value_size
        ));
    }
    let Some(recording) = &result.recording else { return };
    if let Some(observed) = recording.observed_hit_ratio {
        results.note(format!(
            "{}: The server itself measured a hit ratio of {} over this period.",
            result.trace,
            percent(observed)
        ));
    }
    if recording.settled_hit_ratio.is_none() && result.hit_ratio.is_some() && !recording.as_recorded {
        results.note(
            "Too short: the recording is too short to know some runs' lasting hit ratio. In its second half they were still filling or changing, or had few reads. Record for longer.",
        );
    }
}
