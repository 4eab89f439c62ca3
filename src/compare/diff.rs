//! What changed between two sets of results, on one target.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::matching::{self, Matching};
use super::scan::{self, Scan};
use super::{Event, Fate, Measure, Options, Pair, Totals, count, keys, stage};
use crate::results::{Column, Results, Role, Row, Statistic, Status, Value, one_line, printable};

pub struct Diff<'a> {
    pub before: &'a Results,
    pub after: &'a Results,
    /// Empty if nobody named it.
    pub target: String,
    pub applications: Vec<String>,
    /// Ordered by application, pipeline hash and executable, like `affected` and `events`.
    pub pairs: Vec<Pair>,
    pub affected: Vec<Pair>,
    pub events: Vec<Event>,
    /// The numbers that both sides have, in the order of a summary.
    pub measures: Vec<Measure<'a>>,
    pub gaps: Vec<Gap>,
    /// What narrowed the comparison.
    pub filters: Vec<String>,
    /// What a reader has to know to take the figures rightly.
    pub notes: Vec<String>,
    /// Why the input cannot be trusted.
    pub damage: Vec<String>,
    /// What is suspect about the input, and has not been said yet.
    pub warnings: Vec<String>,
    pub(super) common_pipelines: usize,
}

/// A statistic that one side lacks, for some shaders or for all.
pub struct Gap {
    pub statistic: Statistic,
    pub only_before: usize,
    pub only_after: usize,
}

/// A shader as reports name it.
#[derive(Clone, Copy)]
pub struct Shader<'a> {
    pub application: &'a str,
    pub row: Row<'a>,
}

impl Shader<'_> {
    /// An archive's pipeline is named `application/hash`, and the application is said already.
    pub fn pipeline(&self) -> String {
        let hash = format!("{:016x}", self.row.pipeline_hash);
        let name = self.row.name;
        if name.is_empty() || name.ends_with(&hash) { hash } else { name.into() }
    }

    pub fn executable(&self) -> String {
        stage::executable_name(self.row.executable)
    }

    /// What `show` takes.
    pub fn address(&self) -> String {
        format!("{}/{}:{}", self.row.database, self.pipeline(), self.executable())
    }
}

impl fmt::Display for Shader<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}/{}:{}", self.application, self.pipeline(), self.executable())
    }
}

/// Shaders of one side that did not compile, for one reason.
pub struct Failure<'a> {
    pub status: Status,
    pub error: &'a str,
    pub count: usize,
    pub example: Shader<'a>,
}

impl<'a> Diff<'a> {
    pub(super) fn new(
        before: &'a Results,
        after: &'a Results,
        target: String,
        options: &Options,
    ) -> Result<Self> {
        let Matching { applications, pairs, events, common_pipelines, repeated } =
            matching::match_rows([before, after], &target, options)?;
        let mut diff = Self {
            before,
            after,
            target,
            applications,
            pairs,
            affected: Vec::new(),
            events,
            measures: Vec::new(),
            gaps: Vec::new(),
            filters: filters([before, after], options),
            notes: Vec::new(),
            damage: damage([before, after]),
            // A run that has just ended told of its damage as it met it.
            warnings: damage(
                [before, after].into_iter().filter(|side| !side.provenance.source.is_empty()),
            ),
            common_pipelines,
        };
        let by_row = scan::in_row_order(&diff.pairs, before.len());
        diff.compare_columns(&by_row, options)?;
        diff.note_identities(&by_row, &repeated);
        diff.check_last_cells();
        Ok(diff)
    }

    fn compare_columns(&mut self, by_row: &[Pair], options: &Options) -> Result<()> {
        let mut columns: BTreeMap<_, (Statistic, [Option<&Column>; 2])> = BTreeMap::new();
        for (side, results) in [self.before, self.after].into_iter().enumerate() {
            for column in
                results.columns().iter().filter(|column| column.statistic.role != Role::Noise)
            {
                let statistic = &column.statistic;
                let entry = columns
                    .entry((statistic.rank, &statistic.key))
                    .or_insert((statistic.clone(), [None; 2]));
                entry.1[side] = Some(column);
                // Other tools' files do not say that more is better, and either side may be one.
                entry.0.better = entry.0.better.max(statistic.better);
            }
        }
        for (statistic, _) in columns.values_mut() {
            statistic.better = options.direction(statistic);
        }
        let columns: Vec<_> = columns.into_values().collect();
        let scans: Vec<Scan> = columns
            .par_iter()
            .map(|(statistic, sides)| Scan::of(by_row, statistic, *sides, self.applications.len()))
            .collect();

        let mut is_affected = vec![false; self.before.len()];
        for &row in scans.iter().flat_map(|scan| &scan.changed) {
            is_affected[row as usize] = true;
        }
        let pairs = self.pairs.iter().copied();
        self.affected = pairs.filter(|pair| is_affected[pair.before as usize]).collect();
        let mut any_shared = self.pairs.is_empty();
        for ((statistic, sides), scan) in columns.into_iter().zip(scans) {
            let Scan { only_before, only_after, by_application, .. } = scan;
            any_shared |= scan.shared > 0 && statistic.key != "subgroupsize";
            if only_before + only_after > 0 {
                self.gaps.push(Gap { statistic: statistic.clone(), only_before, only_after });
            }
            if let [Some(before), Some(after)] = sides
                && scan.numbers > 0
            {
                let all = by_application.iter().fold(Totals::default(), Totals::merge);
                let mut measure =
                    Measure { statistic, before, after, all, affected: all, by_application };
                measure.affected = measure.totals(self.affected.iter().copied());
                self.measures.push(measure);
            }
        }
        ensure!(any_shared, "the two sides have no statistic in common");
        Ok(())
    }

    fn note_identities(&mut self, by_row: &[Pair], repeated: &[Vec<u32>; 2]) {
        for ((side, results), rows) in
            [("BEFORE", self.before), ("AFTER", self.after)].into_iter().zip(repeated)
        {
            if let Some(&first) = rows.first() {
                let row = results.row(first as usize);
                self.notes.push(format!(
                    "{side} repeats an identity in {}, such as {}. \
                     All are kept, and matched in the order of the files.",
                    count(rows.len(), "row"),
                    Shader { application: row.database, row },
                ));
            }
        }
        if 2 * repeated[0].len().abs_diff(repeated[1].len()) > self.pairs.len()
            && !self.before.provenance.is_log
        {
            let side = if repeated[0].len() > repeated[1].len() { "BEFORE" } else { "AFTER" };
            let cause = format!("{side} has most shaders twice, as if it held two runs");
            self.damage.push(cause.clone());
            self.warnings.push(cause);
        }
        let sides = [self.before, self.after];
        let edited = by_row.iter().filter(|&&pair| matching::is_edited(sides, pair)).count();
        if edited > 0 {
            self.notes.push(format!(
                "The input of {} differs between the sides.",
                count(edited, "shader")
            ));
        }
    }

    /// Losing a digit divides a number by ten, which a compiler change hardly ever does.
    fn check_last_cells(&mut self) {
        for (side, results) in [self.before, self.after].into_iter().enumerate() {
            for cell in &results.provenance.unended {
                let rows =
                    self.pairs.iter().map(|pair| [pair.before as usize, pair.after as usize]);
                let Some(rows) = rows.into_iter().find(|rows| rows[side] == cell.row) else {
                    continue;
                };
                let column = &results.columns()[cell.column];
                let mut others = [self.after, self.before][side].columns().iter();
                let other = others.find(|other| other.statistic.key == column.statistic.key);
                let Some(other) = other.and_then(|other| other.get(rows[1 - side])) else {
                    continue;
                };
                let value = column.get(cell.row).unwrap_or(Value::Text(""));
                if value == other || column.statistic.role == Role::Noise {
                    continue;
                }
                let message = format!(
                    "{}: the last line may be cut off: it has no line break, and `{}` is `{value}` \
                     where the other side has `{other}`. If it is whole, end it with a line break",
                    cell.place, column.heading
                );
                let is_far_less = value
                    .number()
                    .zip(other.number())
                    .is_some_and(|(value, other)| value * 3.0 < other);
                let is_cut = is_far_less || other.to_string().starts_with(&value.to_string());
                self.damage.extend(is_cut.then(|| message.clone()));
                self.warnings.push(message);
            }
        }
    }

    pub fn shader(&self, pair: Pair) -> Shader<'_> {
        let (before, after) = (Some(pair.before), Some(pair.after));
        self.shader_at(pair.application, before, after)
    }

    pub fn shader_of(&self, event: &Event) -> Shader<'_> {
        self.shader_at(event.application, event.before, event.after)
    }

    fn shader_at(&self, application: u32, before: Option<u32>, after: Option<u32>) -> Shader<'_> {
        let old = before.map(|row| self.before.row(row as usize));
        let mut row =
            after.map(|row| self.after.row(row as usize)).or(old).expect("a shader has a side");
        if row.name.is_empty() {
            row.name = old.map_or("", |old| old.name);
        }
        Shader { application: &self.applications[application as usize], row }
    }

    pub fn events_of(&self, fates: &'static [Fate]) -> impl Iterator<Item = &Event> + Clone {
        self.events.iter().filter(move |event| fates.contains(&event.fate))
    }

    /// Why an event's shader is out of the sums, where there is more to say than its fate.
    pub fn reason(&self, event: &Event) -> String {
        let describe = |results: &Results, index: u32| match results.row(index as usize) {
            Row { status: Status::Ok, .. } => "no statistics".into(),
            Row { status, error: "", .. } => status.name().into(),
            Row { status: Status::Wrong, error, .. } => error.into(),
            Row { status, error, .. } => format!("{}: {error}", status.name()),
        };
        match (event.fate, event.cause, event.before) {
            (_, Some(cause), _) => describe(self.after, cause),
            (Fate::Dropped, ..) => "dropped from a pipeline that still compiles".into(),
            (Fate::Edited, ..) => "edited since the baseline".into(),
            (Fate::OnlyInBaseline, ..) => "only in the baseline".into(),
            (Fate::Lost, ..) => "not in AFTER".into(),
            (Fate::Fixed, _, Some(before)) => {
                format!("was wrong: {}", describe(self.before, before))
            }
            (_, _, Some(before)) => format!("was {}", describe(self.before, before)),
            (_, _, None) => "not in BEFORE".into(),
        }
    }

    /// For BEFORE and AFTER, the shaders without code, by reason, the commonest first.
    pub fn failures(&self) -> [Vec<Failure<'_>>; 2] {
        [(self.before, 0), (self.after, 1)].map(|(results, side)| {
            let status = keys::statuses(results);
            let rows = self.events.iter().filter_map(|event| {
                let index = [event.before, event.cause][side]?;
                let row = Row { status: status(index), ..results.row(index as usize) };
                Some((row, self.shader_of(event)))
            });
            Failure::group(rows)
        })
    }

    /// The shaders whose figures or status differ between the sides.
    pub fn affected_rows(&self) -> impl Iterator<Item = Row<'_>> {
        let changed = self
            .events
            .iter()
            .filter(|event| !matches!(event.fate, Fate::Uncompiled | Fate::StillWrong));
        let pairs = self.affected.iter().map(|&pair| self.shader(pair).row);
        pairs.chain(changed.map(|event| self.shader_of(event).row))
    }

    /// One word for how an affected shader changed.
    pub fn direction(&self, pair: Pair) -> &'static str {
        let any_went = |better: bool| {
            self.measures.iter().any(|measure| {
                measure
                    .changed_values(pair)
                    .is_some_and(|(old, new)| measure.statistic.is_improved_by(new - old) == better)
            })
        };
        match (any_went(true), any_went(false)) {
            (true, false) => "helped",
            (false, true) => "hurt",
            (true, true) => "mixed",
            (false, false) => "code_only",
        }
    }

    pub fn measure(&self, name: &str) -> Option<&Measure<'a>> {
        let key = Statistic::named(name).key;
        self.measures.iter().find(|measure| measure.statistic.key == key)
    }
}

impl<'a> Failure<'a> {
    /// Of rows, each with its shader, those without code.
    pub fn group(rows: impl Iterator<Item = (Row<'a>, Shader<'a>)>) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for (Row { status, error, .. }, example) in rows.filter(|(row, _)| !row.status.has_code()) {
            groups
                .entry((status, error))
                .or_insert(Self { status, error, count: 0, example })
                .count += 1;
        }
        let mut groups: Vec<Self> = groups.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.count));
        groups
    }
}

fn filters(sides: [&Results; 2], options: &Options) -> Vec<String> {
    let mut filters: Vec<String> = sides.iter().map(|side| side.filter.clone()).collect();
    filters.dedup();
    if !options.applications.is_empty() {
        filters.push(format!("--apps {}", options.applications.join(" ")));
    }
    filters.extend(options.stage.iter().map(|stage| format!("--stage {stage}")));
    filters
        .iter()
        .filter(|filter| !filter.is_empty())
        .map(|filter| printable(filter).into_owned())
        .collect()
}

/// A line for each cause, although the sides share a corpus.
fn damage<'a>(sides: impl IntoIterator<Item = &'a Results>) -> Vec<String> {
    let causes = sides.into_iter().flat_map(|side| &side.provenance.damage);
    let line = |cause: &String| printable(one_line(cause).trim_end_matches('.')).into_owned();
    Vec::from_iter(BTreeSet::from_iter(causes.map(line)))
}
