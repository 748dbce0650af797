//! Charts of hit ratios.

use super::Focus;
use crate::Run;
use crate::chart::{Axis, Chart, MOST_LINES, Point, Series, Shape, Spacing, Style, Unit};
use crate::ranking::Ranking;
use crate::setups::{Choice, Comparison, Setup, grouped};

const MOST_BARS: usize = 24;

/// Set-ups without an `x` are left out.
fn curve<'a>(setups: impl IntoIterator<Item = &'a Setup<'a>>, x: impl Fn(&Run) -> Option<f64>) -> Vec<Point> {
    let point = |setup: &Setup| {
        let (score, x) = (setup.hit_ratio?, x(setup.run())?);
        let range = (score.high > score.low).then_some((score.low, score.high));
        setup.run().is_working_cache().then(|| Point { range, ..Point::at(x, score.mean) })
    };
    let mut points: Vec<_> = setups.into_iter().filter_map(point).collect();
    points.sort_by(|a, b| a.x.total_cmp(&b.x));
    points
}

pub(super) fn against_memory(
    comparison: &Comparison,
    focus: &Focus,
    references: &[&Run],
    target: Option<f64>,
) -> Option<Chart> {
    let in_keys = comparison.runs.iter().all(|run| run.maxmemory == 0);
    let limit = |run: &Run| Some(if in_keys { run.max_keys } else { run.maxmemory } as f64).filter(|&it| it > 0.0);
    let of_label = |label: &str| curve(comparison.setups.iter().filter(|setup| setup.label == label), limit);
    let mut series: Vec<_> = (focus.styled.iter().enumerate())
        .map(|(index, &label)| Series { name: label.into(), style: Style::Numbered(index), points: of_label(label) })
        .collect();
    if series.iter().all(|series| series.points.len() < 2) {
        return None;
    }
    let clairvoyant = comparison.runs.iter().chain(references).copied().filter(|run| run.clairvoyant);
    for runs in grouped(clairvoyant, |run| (run.policy.clone(), run.server.clone())) {
        let server =
            if comparison.swept.contains(&Choice::Server) { format!(", {}", runs[0].server) } else { String::new() };
        let (name, mut points) =
            (format!("clairvoyant ({}{server})", runs[0].policy), curve(&Comparison::of(runs).setups, limit));
        points.dedup_by_key(|point| point.x);
        series.push(Series { name, style: Style::Reference, points });
    }
    series.retain(|series| !series.points.is_empty());
    let captions = [
        (
            series.iter().any(|it| it.style == Style::Reference),
            "The dashed line knows the future, so no server can run it.",
        ),
        (series.iter().flat_map(|it| &it.points).any(|it| it.range.is_some()), "Whiskers span the seeds."),
        (comparison.runs.iter().any(|it| !it.is_working_cache()), "Runs that refuse writes are not drawn."),
        (
            comparison
                .setups
                .iter()
                .any(|it| it.run().limit() != (0, 0) && !it.run().clairvoyant && !focus.styled.contains(&&*it.label)),
            "Not every set-up is drawn; the table has the others.",
        ),
    ];
    let (title, unit) = if in_keys { ("capacity in keys", Unit::Count) } else { ("maxmemory", Unit::Bytes) };
    Some(Chart {
        name: "hit-ratio",
        title: "Hit ratio against memory".into(),
        caption: captions.into_iter().filter(|it| it.0).map(|it| it.1).collect::<Vec<_>>().join(" "),
        shape: Shape::Lines {
            x: Axis::new(title, unit, Spacing::Wide),
            y: Axis::new("hit ratio", Unit::Ratio, Spacing::Tight),
            target,
        },
        series,
    })
}

/// For runs at one limit that sweep a number, with a line for each combination of their other choices.
pub(super) fn against_setting(comparison: &Comparison) -> Option<Chart> {
    if comparison.swept.contains(&Choice::Limit) || !comparison.setups.iter().any(|setup| setup.is_best) {
        return None;
    }
    let mut settings = comparison.swept.iter().filter(|choice| matches!(choice, Choice::Setting(_)));
    let (setting, lines) = settings.find_map(|setting| {
        let number = |run: &Run| setting.value(run).parse().ok().filter(|it: &f64| it.is_finite() && *it >= 0.0);
        let label = |setup: &Setup| setup.run().label(comparison.swept.iter().filter(|other| *other != setting));
        let groups = grouped(&comparison.setups, |setup| label(setup)).into_iter();
        let lines: Vec<_> = groups.map(|group| (label(group[0]), curve(group, number))).collect();
        let drawn: usize = lines.iter().map(|(_, points)| points.len()).sum();
        let is_whole = drawn == comparison.setups.len() && lines.len() <= MOST_LINES;
        (is_whole && lines.iter().all(|(_, points)| points.len() > 2)).then_some((setting.name(), lines))
    })?;
    let series = |(index, (name, points))| Series { name, style: Style::Numbered(index), points };
    let (x, y) = (Axis::new(setting, Unit::Plain, Spacing::Wide), Axis::new("hit ratio", Unit::Ratio, Spacing::Tight));
    Some(Chart {
        name: "hit-ratio",
        title: format!("Hit ratio against {setting}"),
        caption: String::new(),
        shape: Shape::Lines { x, y, target: None },
        series: lines.into_iter().enumerate().map(series).collect(),
    })
}

pub(super) fn bars(
    name: &'static str,
    title: &str,
    (axis, unit): (&str, Unit),
    mut rows: Vec<(String, f64)>,
) -> Option<Chart> {
    let caption =
        if rows.len() > MOST_BARS { format!("The first {MOST_BARS} of {}.", rows.len()) } else { String::new() };
    rows.truncate(MOST_BARS);
    let points = rows.iter().enumerate().map(|(row, (_, value))| Point::at(row as f64, *value)).collect();
    let series = vec![Series { name: axis.into(), style: Style::Numbered(0), points }];
    let (rows, length) =
        (rows.into_iter().map(|(name, _)| name).collect::<Vec<_>>(), Axis::new(axis, unit, Spacing::FromZero));
    (rows.len() > 1).then(|| Chart { name, title: title.into(), caption, shape: Shape::Bars { rows, length }, series })
}

/// For runs at one limit, if chance does not explain all that separates them.
pub(super) fn side_by_side(comparison: &Comparison) -> Option<Chart> {
    let name = |setup: &Setup| match setup.run() {
        run if run.clairvoyant => format!("{} (clairvoyant)", setup.label),
        run if run.rejected_writes > 0 => format!("{} (refuses writes)", setup.label),
        run if comparison.swept.contains(&Choice::Limit) => {
            format!("{}, {}", setup.label, Choice::Limit.named_value(run))
        }
        _ => setup.label.clone(),
    };
    let mut rows: Vec<_> =
        comparison.setups.iter().filter_map(|setup| Some((name(setup), setup.hit_ratio?.mean))).collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    let differ = comparison.setups.iter().any(|setup| setup.is_best) || !comparison.is_about_costs();
    bars("hit-ratio", "Hit ratio", ("hit ratio", Unit::Ratio), rows).filter(|_| differ)
}

pub(crate) fn miss_reduction(ranking: &Ranking) -> Option<Chart> {
    let mut rows: Vec<_> =
        ranking.entries.iter().filter_map(|it| Some((it.label.to_owned(), it.miss_reduction?[1]))).collect();
    rows.sort_by(|a, b| b.1.total_cmp(&a.1));
    bars(
        "miss-reduction",
        &format!("Fewer misses than {}", ranking.baseline),
        ("mean reduction in misses", Unit::Ratio),
        rows,
    )
}
