//! A set-up as lines of redis.conf, and how they differ from the present ones.

use evictlab_config::{format_bytes, parse_bytes};
use evictlab_replay::run::Spec;
use evictlab_results::{Change, Run};
use std::collections::BTreeMap;

/// `present` has the settings of the user's conf or server, and is empty if there is neither. With
/// `may_save`, the plan has room for any save points, and leaves them alone.
pub(super) fn lines(
    spec: &Spec,
    run: &Run,
    present: &BTreeMap<String, String>,
    may_save: bool,
) -> (Vec<String>, Vec<Change>) {
    let limit_now = present.get("maxmemory").and_then(|text| parse_bytes(text).ok()).map(format_bytes);
    let cluster_now = (!present.is_empty()).then(|| present.get("cluster-enabled").cloned().unwrap_or("no".into()));
    let mut settings = vec![
        ("maxmemory", format_bytes(run.maxmemory), limit_now),
        ("maxmemory-policy", spec.eviction.name(), present.get("maxmemory-policy").cloned()),
    ];
    settings.extend((spec.shards() > 1).then(|| ("cluster-enabled", "yes".into(), cluster_now)));
    for declared in evictlab_config::Spec::all_in_replay().filter(|declared| declared.reach.in_redis) {
        let now = present.get(declared.name).and_then(|text| declared.check(text).ok()).map(|checked| checked.text);
        let (now, planned) = (now.unwrap_or(declared.default.into()), spec.settings.text(declared));
        if declared.name == "save" && !may_save && !present.contains_key("save") {
            settings.push((declared.name, planned.into(), None));
        } else if now != planned {
            settings.push((declared.name, planned.into(), Some(now).filter(|_| !present.is_empty())));
        }
    }
    let line = |(name, value, _): &(&str, String, _)| match (*name, &**value) {
        ("save", "") => vec!["save \"\"".into()],
        // Save lines add up, so the earlier ones must be cleared.
        ("save", _) => vec!["save \"\"".into(), format!("save {value}")],
        _ => vec![format!("{name} {value}")],
    };
    let lines = settings.iter().flat_map(line).collect();
    let changed =
        settings.into_iter().filter_map(|(name, to, from)| Some(Change { name: name.into(), from: from?, to }));
    (lines, changed.filter(|change| change.from != change.to).collect())
}
