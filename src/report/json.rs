//! The report for programs. `docs/report.schema.json` describes it, and a test holds it to that.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::{Block, Outcome, Report, tables};
use crate::compare::{Finding, Measure, Pair, Shader, Spread, Totals};
use crate::results::{Better, Status};

/// Raised only when a field goes or changes its meaning.
pub const VERSION: u32 = 1;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Totals,
    Shaders,
}

pub fn write(document: &impl Serialize, out: &mut dyn Write) -> io::Result<()> {
    let mut out = io::BufWriter::new(out);
    serde_json::to_writer(&mut out, document)?;
    writeln!(out)?;
    out.flush()
}

/// A count is written as an integer. What is not finite becomes `null`.
#[derive(Clone, Copy)]
pub struct Number(pub f64);

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let whole = self.0 as i64;
        if whole as f64 == self.0 {
            whole.serialize(serializer)
        } else {
            self.0.serialize(serializer)
        }
    }
}

/// An object whose keys keep their order.
struct Object<'a, T>(Vec<(&'a str, T)>);

impl<T: Serialize> Serialize for Object<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

#[derive(Serialize)]
pub struct Document<'a> {
    version: u32,
    before: String,
    after: String,
    outcome: &'static str,
    targets: Vec<Target<'a>>,
}

#[derive(Serialize)]
struct Target<'a> {
    target: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<&'a str>,
    outcome: &'static str,
    shaders: usize,
    affected: usize,
    filters: &'a [String],
    notes: Vec<String>,
    gate: Option<Gate<'a>>,
    statistics: Vec<Statistic<'a>>,
    gaps: Vec<Gap<'a>>,
    not_compiled: Sides<Vec<Failure<'a>>>,
    applications: Vec<Application<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    changes: Option<Changes<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unmatched: Option<Vec<Unmatched<'a>>>,
}

#[derive(Serialize)]
struct Sides<T> {
    before: T,
    after: T,
}

#[derive(Serialize)]
struct Gate<'a> {
    passed: bool,
    findings: &'a [Finding],
    reproduce: Option<String>,
}

#[derive(Serialize)]
struct Statistic<'a> {
    name: &'a str,
    better: Better,
    all: Sums,
    affected: Sums,
    helped: usize,
    hurt: usize,
    spread: Spread,
}

#[derive(Serialize)]
struct Sums {
    before: Number,
    after: Number,
    percent: f64,
    better_by: Number,
    worse_by: Number,
}

#[derive(Serialize)]
struct Gap<'a> {
    statistic: &'a str,
    only_before: usize,
    only_after: usize,
}

#[derive(Serialize)]
struct Failure<'a> {
    status: Status,
    error: &'a str,
    shaders: usize,
}

#[derive(Serialize)]
struct Application<'a> {
    name: &'a str,
    shaders: usize,
    affected: usize,
    statistics: Object<'a, Sides<Number>>,
}

#[derive(Serialize)]
struct Identity<'a> {
    application: &'a str,
    database: &'a str,
    pipeline_hash: String,
    executable: String,
    name: &'a str,
}

#[derive(Serialize)]
struct Unmatched<'a> {
    shader: Identity<'a>,
    change: &'static str,
    reason: String,
}

/// Written one at a time, since every shader of a database may have changed.
struct Changes<'a>(&'a Block<'a>);

#[derive(Serialize)]
struct Change<'a> {
    shader: Identity<'a>,
    change: &'static str,
    statistics: Object<'a, Sides<Number>>,
}

impl Serialize for Changes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let diff = &self.0.diff;
        serializer.collect_seq(diff.affected.iter().map(|&pair: &Pair| Change {
            shader: diff.shader(pair).into(),
            change: diff.direction(pair),
            statistics: by_statistic(self.0, |measure| measure.changed_values(pair)),
        }))
    }
}

fn by_statistic<'a>(
    block: &'a Block,
    values: impl Fn(&Measure) -> Option<(f64, f64)>,
) -> Object<'a, Sides<Number>> {
    let entries = block.moved().filter_map(|measure| {
        let (before, after) = values(measure)?;
        Some((
            measure.statistic.name.as_str(),
            Sides { before: Number(before), after: Number(after) },
        ))
    });
    Object(entries.collect())
}

impl<'a> From<Shader<'a>> for Identity<'a> {
    fn from(shader: Shader<'a>) -> Self {
        let Shader { application, row } = shader;
        let (pipeline_hash, executable) =
            (format!("{:016x}", row.pipeline_hash), shader.executable());
        Self { application, database: row.database, pipeline_hash, executable, name: row.name }
    }
}

impl From<Totals> for Sums {
    fn from(totals: Totals) -> Self {
        let [before, after, better_by, worse_by] =
            [totals.before, totals.after, totals.better, totals.worse].map(Number);
        Self { before, after, percent: totals.percent(), better_by, worse_by }
    }
}

pub fn outcome_name(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Pass => "pass",
        Outcome::Fail => "fail",
        Outcome::NoAnswer(_) => "no_answer",
    }
}

impl<'a> Document<'a> {
    pub fn new(report: &'a Report, detail: Detail) -> Self {
        let [before, after] = report.labels();
        let targets =
            report.blocks.iter().map(|block| Target::new(report, block, detail)).collect();
        Self { version: VERSION, before, after, outcome: outcome_name(&report.outcome()), targets }
    }
}

impl<'a> Target<'a> {
    fn new(report: &Report, block: &'a Block, detail: Detail) -> Self {
        let (diff, outcome) = (&block.diff, block.outcome());
        let gate = block.verdict.as_ref().map(|verdict| Gate {
            passed: outcome == Outcome::Pass,
            findings: &verdict.findings,
            reproduce: report.command_for(verdict),
        });
        let statistics = block.measures().map(|measure| Statistic {
            name: &measure.statistic.name,
            better: measure.statistic.better,
            all: measure.all.into(),
            affected: measure.affected.into(),
            helped: measure.all.helped,
            hurt: measure.all.hurt,
            spread: Spread::new(measure, diff.affected.iter().copied()),
        });
        let gaps = diff.gaps.iter().map(|gap| Gap {
            statistic: &gap.statistic.name,
            only_before: gap.only_before,
            only_after: gap.only_after,
        });
        let [before, after] = diff.failures().map(|failures| {
            failures
                .iter()
                .map(|failure| Failure {
                    status: failure.status,
                    error: failure.error,
                    shaders: failure.count,
                })
                .collect()
        });
        let applications = tables::application_sizes(block).into_iter().enumerate().map(
            |(index, [shaders, affected])| {
                let sums = |measure: &Measure| {
                    Some(measure.by_application[index]).map(|totals| (totals.before, totals.after))
                };
                Application {
                    name: &diff.applications[index],
                    shaders,
                    affected,
                    statistics: by_statistic(block, sums),
                }
            },
        );
        let unmatched = diff.events.iter().map(|event| Unmatched {
            shader: diff.shader_of(event).into(),
            change: event.fate.name(),
            reason: diff.reason(event),
        });
        Self {
            target: Some(diff.target.as_str()).filter(|target| !target.is_empty()),
            file: block.file.as_deref(),
            outcome: outcome_name(&outcome),
            shaders: diff.pairs.len(),
            affected: diff.affected.len(),
            filters: &diff.filters,
            notes: report.notes_on(block),
            gate,
            statistics: statistics.collect(),
            gaps: gaps.collect(),
            not_compiled: Sides { before, after },
            applications: applications.collect(),
            changes: (detail == Detail::Shaders).then_some(Changes(block)),
            unmatched: (detail == Detail::Shaders).then(|| unmatched.collect()),
        }
    }
}
