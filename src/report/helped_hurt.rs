//! For each statistic, the helped and hurt shaders and the spread of their changes.
//!
//! The lines keep the labels of shader-db's `report.py`, which Mesa's commit messages and
//! scripts go by.

use super::{Block, HelpedHurt};
use crate::compare::{
    Conclusion, Measure, Pair, Sizes, Spread, count, movement, number, percent_change,
};

pub fn paragraphs(block: &Block, options: HelpedHurt) -> Vec<String> {
    let diff = &block.diff;
    // Unrolling a loop multiplies instructions without being a loss.
    let loops = diff.measure("Loops").filter(|_| !options.ignore_loops);
    let (unrolled, steady): (Vec<Pair>, Vec<Pair>) = diff
        .pairs
        .iter()
        .partition(|&&pair| loops.is_some_and(|loops| loops.changed_values(pair).is_some()));
    let (mut lists, mut figures) = (Vec::new(), Vec::new());
    for measure in block.measures() {
        let pairs = if measure.statistic.name == "Loops" { &diff.pairs } else { &steady };
        let changed: Vec<Pair> =
            pairs.iter().copied().filter(|&pair| measure.changed_values(pair).is_some()).collect();
        if !options.summary_only {
            lists.extend([true, false].map(|helped| shaders(block, measure, &changed, helped)));
        }
        if !(options.changes_only && changed.is_empty()) {
            figures.push(statistic(measure, pairs, &changed));
        }
    }
    if !unrolled.is_empty() {
        let shaders = count(unrolled.len(), "shader");
        figures.push(format!(
            "Set aside above, as the loop count changed: {shaders}. --ignore-loops counts them.\n"
        ));
    }
    let seconds = (diff.before.provenance.cpu_seconds, diff.after.provenance.cpu_seconds);
    if seconds != (0.0, 0.0) {
        figures.push(format!("Total CPU time (seconds): {}\n", movement(seconds)));
    }
    lists.into_iter().chain(figures).collect()
}

fn name(measure: &Measure) -> String {
    measure.after.heading.to_lowercase()
}

/// The largest relative change comes last, next to the prompt.
fn shaders(block: &Block, measure: &Measure, changed: &[Pair], helped: bool) -> String {
    let mut changes: Vec<_> =
        changed.iter().filter_map(|&pair| Some((pair, measure.values(pair)?))).collect();
    changes.retain(|(_, (old, new))| measure.statistic.is_improved_by(new - old) == helped);
    let size = |(old, new)| f64::abs(percent_change(old, new));
    changes.sort_by(|one, other| size(one.1).total_cmp(&size(other.1)));
    let label = format!("{} {}", name(measure), if helped { "helped" } else { "HURT" });
    changes
        .into_iter()
        .map(|(pair, values)| {
            format!("{label}:   {}: {}\n", block.diff.shader(pair), movement(values))
        })
        .collect()
}

fn statistic(measure: &Measure, pairs: &[Pair], changed: &[Pair]) -> String {
    let name = name(measure);
    let [all, affected] = [pairs, changed].map(|pairs| measure.totals(pairs.iter().copied()));
    let mut lines = vec![
        format!("total {name} in shared programs: {}", movement((all.before, all.after))),
        format!("{name} in affected programs: {}", movement((affected.before, affected.after))),
        format!("helped: {}", all.helped),
        format!("HURT: {}", all.hurt),
    ];
    let spread = Spread::new(measure, changed.iter().copied());
    for (label, group) in [("helped", &spread.helped), ("HURT", &spread.hurt)] {
        let Some(group) = group else { continue };
        let Sizes { min, max, mean, median } = group.absolute;
        let [min, max, median] = [min, max, median].map(number);
        lines.push(format!(
            "{label} stats (abs) min: {min} max: {max} mean: {mean:.2} median: {median}"
        ));
        let Sizes { min, max, mean, median } = group.percent;
        let [min, max, mean, median] = [min, max, mean, median].map(|size| format!("{size:.2}%"));
        lines.push(format!(
            "{label} stats (rel) min: {min} max: {max} mean: {mean} median: {median}"
        ));
    }
    if let Some(([low, high], [low_percent, high_percent])) =
        spread.interval.zip(spread.interval_percent)
    {
        lines.push(format!("95% mean confidence interval for {name} value: {low:.2} {high:.2}"));
        lines.push(format!(
            "95% mean confidence interval for {name} %-change: {low_percent:.2}% {high_percent:.2}%"
        ));
        lines.push(match spread.conclusion {
            Conclusion::Helped => format!("On the whole, {name} are helped."),
            Conclusion::Hurt => format!("On the whole, {name} are HURT."),
            _ => "Inconclusive: the two intervals are not both on one side of 0.".into(),
        });
    }
    lines.join("\n") + "\n"
}
