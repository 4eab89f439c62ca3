//! What every format says first, in plain words: the totals, and the shaders that are not in them.

use super::{Block, Outcome};
use crate::compare::{Event, Failure, Fate, Level, Measure, Totals, count, number, percent};

const NAMED_DAMAGE: usize = 5;

/// Colours a figure by whether it is good.
pub type Paint<'a> = &'a dyn Fn(String, bool) -> String;

pub fn plain(text: String, _: bool) -> String {
    text
}

fn line(measure: &Measure, totals: &Totals, paint: Paint) -> String {
    let mut change = percent(totals.percent());
    if totals.change() != 0.0 {
        change = paint(change, measure.statistic.is_improved_by(totals.change()));
    }
    let split = totals.split().map(|[better, worse]| {
        format!("; split: {}, {}", paint(percent(better), true), paint(percent(worse), false))
    });
    let (before, after) = (number(totals.before), number(totals.after));
    format!(
        "{}: {before} -> {after} ({change}){}\n",
        measure.statistic.name,
        split.unwrap_or_default()
    )
}

/// The block over all shaders. Empty if no statistic moved.
pub fn totals(block: &Block, paint: Paint) -> String {
    let lines: String = block.moved().map(|measure| line(measure, &measure.all, paint)).collect();
    if lines.is_empty() { lines } else { format!("Totals:\n{lines}") }
}

/// The block for a commit message.
pub fn affected(block: &Block, paint: Paint) -> String {
    let diff = &block.diff;
    let (affected, all) = (diff.affected.len(), diff.pairs.len());
    if affected == 0 {
        let are_quiet = diff
            .events
            .iter()
            .all(|event| matches!(event.fate, Fate::Uncompiled | Fate::StillWrong));
        return match all {
            0 => "No shader has statistics on both sides.\n".into(),
            _ if are_quiet => format!("No changes in {}.\n", count(all, "shader")),
            _ => {
                format!("Unchanged: the {} with statistics on both sides.\n", count(all, "shader"))
            }
        };
    }
    let target = if diff.target.is_empty() { String::new() } else { format!(" ({})", diff.target) };
    let share = affected as f64 / all as f64 * 100.0;
    let mut lines: String =
        block.moved().map(|measure| line(measure, &measure.affected, paint)).collect();
    if lines.is_empty() {
        let any_moved = diff.measures.iter().any(|measure| measure.all.moved());
        lines += if any_moved {
            "None of the chosen statistics moved.\n"
        } else {
            "The code changed, and no statistic did.\n"
        };
    }
    format!("Totals from {affected} ({share:.2}% of {all}) affected shaders{target}:\n{lines}")
}

/// Shaders that are out of the sums for one kind of reason.
pub struct Group<'a> {
    pub title: &'static str,
    pub events: Vec<&'a Event>,
}

const WRONG: [(&str, &[Fate]); 2] =
    [("WRONG", &[Fate::Wrong]), ("WRONG ON BOTH SIDES", &[Fate::StillWrong])];
const OTHERS: [(&str, &[Fate]); 5] = [
    ("LOST", &[Fate::Lost, Fate::Dropped]),
    ("GAINED", &[Fate::Gained]),
    ("FIXED", &[Fate::Fixed]),
    ("NEWLY FAILING", &[Fate::NewlyFailing]),
    ("NOT COMPARED", &[Fate::Edited, Fate::OnlyInBaseline]),
];

fn groups<'a>(block: &'a Block, kinds: &[(&'static str, &'static [Fate])]) -> Vec<Group<'a>> {
    let groups = kinds
        .iter()
        .map(|&(title, fates)| Group { title, events: block.diff.events_of(fates).collect() });
    groups.filter(|group| !group.events.is_empty()).collect()
}

/// These head a report.
pub fn wrong<'a>(block: &'a Block) -> Vec<Group<'a>> {
    groups(block, &WRONG)
}

pub fn unmatched<'a>(block: &'a Block) -> Vec<Group<'a>> {
    groups(block, &OTHERS)
}

/// The shaders without code: a heading for each side, or one if the sides agree, and the reasons.
pub fn failures(block: &Block) -> Vec<(String, Vec<String>)> {
    let [before, after] = block.diff.failures().map(|failures| reasons(&failures));
    let sides = if before == after {
        vec![("either side", after)]
    } else {
        vec![("BEFORE", before), ("AFTER", after)]
    };
    let failing = sides.into_iter().filter(|(_, (shaders, _))| *shaders > 0);
    failing
        .map(|(side, (shaders, reasons))| {
            (format!("{} did not compile on {side}", count(shaders, "shader")), reasons)
        })
        .collect()
}

/// How many shaders, and a line for each reason.
pub fn reasons(failures: &[Failure]) -> (usize, Vec<String>) {
    let line = |Failure { status, error, count, example }: &Failure| {
        let error =
            if error.is_empty() { String::new() } else { format!(": {}", shortened(error, 300)) };
        format!(
            "{count} {}{error} ({}{example})",
            status.name(),
            if *count > 1 { "such as " } else { "" }
        )
    };
    (failures.iter().map(|failure| failure.count).sum(), failures.iter().map(line).collect())
}

pub fn shortened(text: &str, characters: usize) -> String {
    text.char_indices().nth(characters).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
}

pub fn notes(block: &Block) -> Vec<String> {
    let diff = &block.diff;
    let mut notes = Vec::new();
    if !diff.filters.is_empty() {
        notes.push(format!("The comparison is filtered: {}.", diff.filters.join(", ")));
    }
    if let Some(shard) = diff.after.shard.or(diff.before.shard).filter(|shard| shard.count > 1) {
        notes.push(format!("This is only shard {} of {}.", shard.index, shard.count));
    }
    for (side, index) in [("BEFORE", 0), ("AFTER", 1)] {
        let names =
            diff.gaps.iter().filter_map(|gap| match [gap.only_before, gap.only_after][index] {
                0 => None,
                all if all == diff.pairs.len() => Some(gap.statistic.name.clone()),
                some => Some(format!("{} (in {})", gap.statistic.name, count(some, "shader"))),
            });
        let names: Vec<String> = names.collect();
        if !names.is_empty() {
            notes.push(format!("Only in {side}, so not compared: {}.", names.join(", ")));
        }
    }
    notes.extend(diff.notes.iter().cloned());
    notes.extend(verification(block));
    let (named, more) = diff.damage.split_at(diff.damage.len().min(NAMED_DAMAGE));
    notes.extend(named.iter().map(|damage| format!("Damaged input: {}.", shortened(damage, 500))));
    if !more.is_empty() {
        notes.push(format!("Damaged input in {}.", count(more.len(), "more place")));
    }
    notes.extend(block.verdict.iter().flat_map(|verdict| verdict.notes.clone()));
    notes
}

/// What running AFTER's changed and new code showed, if any was run.
fn verification(block: &Block) -> Option<String> {
    use crate::results::Verification::{Inconclusive, NotRun, Skipped, Verified};
    let diff = &block.diff;
    let new = diff.events_of(&[Fate::Gained, Fate::Fixed]).filter_map(|event| event.after);
    let rows = diff.affected.iter().map(|pair| pair.after).chain(new);
    let outcomes: Vec<_> =
        rows.map(|row| diff.after.stored_rows()[row as usize].verification).collect();
    let counted = [
        (Verified, "verified"),
        (Inconclusive, "inconclusive"),
        (Skipped, "not verified"),
        (NotRun, "not run"),
    ]
    .map(|(kind, name)| (outcomes.iter().filter(|&&outcome| outcome == kind).count(), name));
    let parts: Vec<String> = counted
        .iter()
        .filter(|(shaders, _)| *shaders > 0)
        .map(|(shaders, name)| format!("{shaders} {name}"))
        .collect();
    outcomes
        .iter()
        .any(|&outcome| outcome != NotRun)
        .then(|| format!("Changed code in AFTER: {}.", parts.join(", ")))
}

/// `Gate: FAILED (Instrs, lost)`, if the gate was asked for.
pub fn verdict(block: &Block) -> Option<String> {
    let verdict = block.verdict.as_ref()?;
    let rules = |level| verdict.rules_at(level).join(", ");
    let words = match block.outcome() {
        Outcome::Fail => format!("FAILED ({})", rules(Level::Fail)),
        Outcome::NoAnswer(why) => format!("no verdict: {why}"),
        Outcome::Pass if rules(Level::Accepted).is_empty() => "passed".into(),
        Outcome::Pass => format!("passed, with {} accepted", rules(Level::Accepted)),
    };
    let filters = &block.diff.filters;
    let filtered = if filters.is_empty() {
        String::new()
    } else {
        format!(", filtered by {}", filters.join(", "))
    };
    Some(format!("Gate: {words}{filtered}"))
}

pub fn level_name(level: Level) -> &'static str {
    match level {
        Level::Fail => "fail",
        Level::Accepted => "accepted",
        Level::Warn => "warn",
    }
}
