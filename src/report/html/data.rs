//! What the page's script reads: the affected shaders column by column, and their assembly.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::compare::Pair;
use crate::report::assembly::{self, Kind, Line};
use crate::report::json::Number;
use crate::report::{Block, Report, ShaderId};
use crate::results::Better;

/// More would make the page slow to open.
pub const MOST_SHADERS: usize = 250_000;
/// Of one shader's assembly.
const MOST_LINES: usize = 20_000;

#[derive(Serialize)]
struct Data<'a> {
    applications: &'a [String],
    stages: Vec<String>,
    /// These have an entry for each shader. The first two index the lists above.
    application: Vec<u32>,
    stage: Vec<usize>,
    pipeline: Vec<String>,
    statistics: Vec<Statistic<'a>>,
    /// The statistic to start with.
    lead: usize,
    /// Titled lists of shaders that have assembly.
    highlights: Vec<(&'static str, Vec<usize>)>,
    assembly: BTreeMap<usize, Assembly>,
}

#[derive(Serialize)]
struct Statistic<'a> {
    name: &'a str,
    better: Better,
    before: Vec<Number>,
    after: Vec<Number>,
}

/// A line's text and its pressure.
type Side = Option<(String, Option<u16>)>;

#[derive(Serialize)]
struct Assembly {
    pass: Option<String>,
    rows: Vec<(Kind, Side, Side)>,
    cut: usize,
}

/// JSON that cannot end the script element that it stands in.
pub fn json(report: &Report, index: usize, block: &Block) -> String {
    let diff = &block.diff;
    let pairs = &diff.affected[..diff.affected.len().min(MOST_SHADERS)];
    let shaders = || pairs.iter().map(|&pair| diff.shader(pair));
    let executables: BTreeMap<&str, _> =
        shaders().map(|shader| (shader.row.executable, shader)).collect();
    let mut stages: Vec<String> = executables.values().map(|shader| shader.executable()).collect();
    stages.sort();
    stages.dedup();

    let statistics = block.moved().map(|measure| {
        let values = pairs.iter().map(|&pair| measure.values(pair).unwrap_or((f64::NAN, f64::NAN)));
        let (before, after) = values.map(|(old, new)| (Number(old), Number(new))).unzip();
        Statistic { name: &measure.statistic.name, better: measure.statistic.better, before, after }
    });
    let lead =
        block.lead().and_then(|lead| block.moved().position(|measure| std::ptr::eq(measure, lead)));

    let mut listings = BTreeMap::new();
    let mut with_assembly = |pair: Pair| {
        let [before, after] =
            report.listings.get(&ShaderId { block: index, after_row: pair.after })?;
        let shader = pairs.iter().position(|other| other.after == pair.after)?;
        listings.entry(shader).or_insert_with(|| {
            let rows = assembly::align(before, after);
            let side = |line: Option<Line>| line.map(|line| (line.text, line.pressure));
            let cut = rows.len().saturating_sub(MOST_LINES);
            let rows = rows
                .into_iter()
                .take(MOST_LINES)
                .map(|row| (row.kind, side(row.before), side(row.after)));
            Assembly {
                pass: assembly::first_differing_pass(before, after),
                rows: rows.collect(),
                cut,
            }
        });
        Some(shader)
    };
    let highlights = block
        .highlights()
        .map(|(title, pairs)| (title, pairs.into_iter().filter_map(&mut with_assembly).collect()));

    let data = Data {
        applications: &diff.applications,
        application: pairs.iter().map(|pair| pair.application).collect(),
        stage: shaders()
            .map(|shader| stages.partition_point(|stage| *stage < shader.executable()))
            .collect(),
        stages,
        pipeline: shaders().map(|shader| shader.pipeline()).collect(),
        statistics: statistics.collect(),
        lead: lead.unwrap_or(0),
        highlights: highlights.into(),
        assembly: listings,
    };
    serde_json::to_string(&data).expect("plain data").replace('<', "\\u003c")
}
