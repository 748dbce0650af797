//! A plan's answer in plain sentences. The first is the headline, and any danger comes before the answer.

use super::contenders::{is_native, is_protective, role};
use super::finalists::Finalists;
use super::goal::{Goal, broken_limits};
use super::search::Search;
use crate::sweep::Outcome;
use evictlab_config::format_bytes;
use evictlab_results::text::{bytes, count, names, percent, points, seconds};
use evictlab_results::{Plan, Role, Run, SETTLED_GAP, Score};

/// Said in place of advice when the replay does not match the recorded server.
pub(super) const NOT_FROM_A_MISMATCH: &str = "No limit or policy is advised from this recording. Look in the server's \
    INFO for what else takes its memory (mem_clients_normal, mem_replication_backlog), remove that cause, and record again.";

/// The policy, and the settings in which it differs from some other set-up that was tried.
fn name(outcome: &Outcome, searches: &[Search]) -> String {
    let spec = &outcome.spec;
    let differs = |own: &(&str, &str)| searches.iter().any(|it| it.spec.settings.listed().all(|other| other != *own));
    let mut settings: Vec<_> =
        spec.settings.listed().filter(differs).map(|(name, value)| format!("{name}={value}")).collect();
    if searches.iter().any(|it| it.spec.expiry.label != spec.expiry.label) {
        settings.push(format!("expiry={}", spec.expiry.label));
    }
    if settings.is_empty() {
        spec.eviction.label.clone()
    } else {
        format!("{} ({})", spec.eviction.label, settings.join(", "))
    }
}

fn against(own: u64, other: u64) -> String {
    let change = 100.0 * (own as f64 / other as f64 - 1.0);
    format!("{:.*}% {}", if change < -99.0 { 2 } else { 0 }, change.abs(), if change < 0.0 { "less" } else { "more" })
}

fn out_of_reach(goal: &Goal, unlimited: &Run) -> [String; 2] {
    let (causes, reads) = (unlimited.misses_by_cause, (unlimited.hits + unlimited.misses) as f64);
    let mut reasons = [
        (causes.never_stored, "are of keys that had never been stored"),
        (causes.expired, "come after a TTL ran out"),
        (causes.deleted, "come after a delete"),
        (causes.refused, "are of keys whose write was refused"),
    ];
    reasons.sort_by_key(|(misses, _)| std::cmp::Reverse(*misses));
    let listed: Vec<_> = reasons
        .iter()
        .filter(|it| it.0 > 0)
        .map(|(misses, why)| format!("{} {why}", percent(*misses as f64 / reads)))
        .collect();
    // Where first uses are the trouble and are dying down, a longer recording would have fewer.
    let ratios: Vec<_> = unlimited.timeline.iter().filter_map(|moment| moment.hit_ratio).collect();
    let mean = |part: &[f64]| part.iter().sum::<f64>() / part.len() as f64;
    let (early, late) = (mean(&ratios[..ratios.len() / 4]), mean(&ratios[ratios.len() - ratios.len() / 4..]));
    let remedy = match reasons[0].0 {
        most if most == causes.never_stored && 1.0 - late < 0.9 * (1.0 - early) => format!(
            " The recording is too short to be sure: the hit ratio was still rising, from {} to {}. Record for longer.",
            percent(early),
            percent(late)
        ),
        most if most == causes.expired => " Longer TTLs would help; memory would not.".into(),
        _ => String::new(),
    };
    [
        format!(
            "{} is out of reach: with no limit on memory, the hit ratio is {}.",
            percent(goal.hit_ratio),
            percent(unlimited.hit_ratio.unwrap_or(0.0))
        ),
        format!("Of all reads, {}.{remedy}", listed.join("; ")),
    ]
}

fn nothing_fits(goal: &Goal, searches: &[Search]) -> String {
    let largest = searches.iter().filter_map(|search| search.probes.values().next_back());
    let nearest = largest.min_by_key(|it| (it.lost_data, broken_limits(goal, &it.result).len()));
    match nearest.map(|it| (it, broken_limits(goal, &it.result))) {
        None => "No set-up could be replayed.".into(),
        Some((it, broken)) if !broken.is_empty() => {
            format!(
                "No set-up meets the limits. Even with all the memory it can use, {} has {}.",
                name(it, searches),
                broken.join(", and ")
            )
        }
        Some((it, _)) if it.lost_data => {
            "No set-up is recommended: each refuses writes, however much memory it has.".into()
        }
        Some((it, _)) => format!(
            "No set-up reaches the target. The most memory that {} can use gives {}.",
            name(it, searches),
            percent(it.hit_ratio())
        ),
    }
}

fn dangers(chosen: &Outcome, unlimited: &Run, present_policy: Option<&str>) -> Vec<String> {
    let (label, without_ttl) = (&chosen.spec.eviction.label, unlimited.keys - unlimited.keys_with_ttl);
    let present = present_policy
        .filter(|present| evictlab_config::is_protective(present) && !is_protective(&chosen.spec) && without_ttl > 0);
    let dangers = [
        chosen
            .lost_data
            .then(|| "With another seed this set-up refuses writes, so give it more memory than this.".into()),
        present.map(|present| {
            format!(
                "{label} evicts keys without a TTL, which the present {present} protects. The workload has {} of them.",
                count(without_ttl)
            )
        }),
        (!is_native(&chosen.spec))
            .then(|| format!("{} cannot run this set-up; only evictlab's own server can.", chosen.result.server)),
    ];
    dangers.into_iter().flatten().collect()
}

fn answer(goal: &Goal, plan: &Plan, chosen: &Outcome, is_reached: bool, searches: &[Search]) -> Vec<String> {
    let run = &chosen.result;
    let grown =
        if plan.growth > 1.0 { format!(" at {} times the keys and requests", plan.growth) } else { String::new() };
    let shards = if plan.shards > 1 { format!("{} shards, each with ", plan.shards) } else { String::new() };
    let set_up =
        format!("{shards}a maxmemory of {}, with {} on {}", bytes(run.maxmemory), name(chosen, searches), run.server);
    let mut sentences = vec![match is_reached {
        true => format!("A hit ratio of {}{grown} takes {set_up}.", percent(goal.hit_ratio)),
        false => format!("The best there is{grown}, to a tenth of a point, takes {set_up}."),
    }];
    let range = Score::of(&[run]).map_or(String::new(), |score| format!(" ({})", score.range()));
    let warmup = match run.warmup_requests {
        0 => "with no warm-up left out".into(),
        skipped => format!(
            "after a warm-up of {} requests, {:.0}% of the trace",
            count(skipped),
            100.0 * skipped as f64 / (skipped + run.requests) as f64
        ),
    };
    sentences.push(format!(
        "This gives {}{range} over {}, {warmup}.",
        percent(chosen.hit_ratio()),
        seconds(run.seconds)
    ));
    if is_reached && Score::of(&[run]).is_some_and(|score| score.low < goal.hit_ratio) {
        sentences.push("With some seeds it falls just short of the target, so leave a margin.".into());
    }
    sentences
        .extend(run.recording.as_ref().and_then(|recording| settling(recording.settled_hit_ratio, chosen.hit_ratio())));
    if plan.ram_total > 0 {
        let price = plan.price.map_or(String::new(), |price| format!(", which costs {price:.2} at the given price"));
        let each =
            if chosen.spec.nodes() > 1 { format!(" on each of {} nodes", chosen.spec.nodes()) } else { String::new() };
        sentences.push(format!("Provision {} of RAM{each}{price}.", bytes(plan.ram_total)));
    }
    sentences.extend(
        run.sample.map(|it| {
            format!("This is from one key in {}, and may be off by {}.", it.one_in, points(it.hit_ratio_error))
        }),
    );
    let without_ttl = run.keys - run.keys_with_ttl;
    if is_protective(&chosen.spec) && without_ttl > 0 {
        sentences.push(format!(
            "It holds the workload's {} keys without a TTL, and will refuse writes if those outgrow it.",
            count(without_ttl)
        ));
    }
    sentences
}

fn settling(settled: Option<f64>, planned: f64) -> Option<String> {
    let Some(settled) = settled else {
        return Some("The recording is too short to know the lasting hit ratio at this size. Record for longer before you rely on it.".into());
    };
    let (way, memory) = if settled > planned { ("rising", "less") } else { ("falling", "more") };
    ((settled - planned).abs() > SETTLED_GAP).then(|| {
        format!(
            "After the warm-up the hit ratio was still {way}. It settles at {}, so the target takes {memory} memory than this in the long run; --warmup 50% plans for that.",
            percent(settled)
        )
    })
}

/// A larger limit at which the chosen set-up misses the target again.
fn dip(chosen: &Outcome, searches: &[Search], goal: &Goal) -> Option<String> {
    let search = searches.iter().find(|search| search.spec.is_same_but_for_limit(&chosen.spec))?;
    let has_grown = |probe: &&Outcome| probe.result.memory.tables > chosen.result.memory.tables / 4 * 5;
    let mut larger = search.probes.range(chosen.result.maxmemory..).map(|(_, probe)| probe).filter(has_grown);
    let worse = larger.find(|probe| probe.hit_ratio() < goal.hit_ratio.min(chosen.hit_ratio()))?;
    Some(format!(
        "Do not round this limit up a little: at {} a hash table has doubled, and the hit ratio falls to {}.",
        format_bytes(worse.result.maxmemory),
        percent(worse.hit_ratio())
    ))
}

fn comparisons(chosen: &Outcome, finalists: &Finalists, searches: &[Search]) -> Vec<String> {
    let limit = chosen.result.maxmemory;
    let tied: Vec<_> = finalists.all(Role::Tied).map(|it| name(it, searches)).collect();
    let saving = |role| finalists.with_role(role).filter(|it| (it.result.maxmemory as f64) < 0.97 * limit as f64);
    let needs = |it: &Outcome| {
        format!(
            "{} would need {}, {}",
            name(it, searches),
            bytes(it.result.maxmemory),
            against(it.result.maxmemory, limit)
        )
    };
    let tried_plugins = is_native(&chosen.spec) && searches.iter().any(|it| role(&it.spec, false) == Role::Plugin);
    let sentences = [
        (!tied.is_empty()).then(|| format!("It ties with {}: over three seeds, it is no better.", names(&tied))),
        finalists.with_role(Role::Present).map(|present| {
            let (run, refusals) = (&present.result, if present.lost_data { ", and refuses writes" } else { "" });
            let room = match run.maxmemory {
                0 => "no limit".into(),
                now => {
                    let subject = if chosen.spec.shards() > 1 {
                        "the shards' limits together are"
                    } else {
                        "the plan's limit is"
                    };
                    format!("{}; {subject} {}", bytes(now), against(limit * chosen.spec.shards(), now))
                }
            };
            format!(
                "On the same server and load, the present {} gives {}{refusals}, with {room}.",
                run.policy,
                percent(present.hit_ratio())
            )
        }),
        saving(Role::Unprotected).map(|it| format!("If keys without a TTL may be evicted, {}.", needs(it))),
        match saving(Role::Plugin) {
            Some(plugin) => Some(format!("As a plugin in evictlab's own server, {}.", needs(plugin))),
            None => tried_plugins.then(|| "No plugin that was tried would save 3% of the memory.".into()),
        },
    ];
    sentences.into_iter().flatten().collect()
}

pub(super) fn sentences(
    goal: &Goal,
    plan: &Plan,
    finalists: &Finalists,
    unlimited: &Run,
    searches: &[Search],
    present_policy: Option<&str>,
) -> Vec<String> {
    let is_reached = unlimited.hit_ratio >= Some(goal.hit_ratio);
    let why_not = (!is_reached).then(|| out_of_reach(goal, unlimited)).into_iter().flatten();
    let Some(chosen) = finalists.with_role(Role::Chosen) else {
        return why_not.chain([nothing_fits(goal, searches)]).collect();
    };
    let mut sentences = dangers(chosen, unlimited, present_policy);
    sentences.extend(why_not.chain(answer(goal, plan, chosen, is_reached, searches)));
    sentences.extend(dip(chosen, searches, goal).into_iter().chain(comparisons(chosen, finalists, searches)));
    sentences
}
