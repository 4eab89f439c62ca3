//! Each commit of a range against its parent, then the whole range.

use std::io::{self, Write};

use serde_json::json;

use super::json::{self, Detail, Document};
use super::junit::{self, Case, Suite};
use super::tables::{Cell, Grid};
use super::text::{self, BOLD, paragraphs, styled};
use super::{Format, Outcome, Report, html, markdown};
use crate::compare::{Totals, number, percent};
use crate::results::{Statistic, printable, spreadsheet_safe};

/// Holds only what is shown of each commit, so that its results can be dropped.
#[derive(Default)]
pub struct Series {
    pub(super) commits: Vec<Commit>,
    /// The gravest of any commit's.
    outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Commit {
    pub label: String,
    /// Its block for a commit message, or why there is none.
    pub block: String,
    pub verdict: String,
    /// `ok`, `fails` or `no answer`.
    pub outcome: &'static str,
    affected: usize,
    moves: Vec<Move>,
    json: serde_json::Value,
    suites: Vec<Suite>,
}

struct Move {
    target: String,
    statistic: Statistic,
    all: Totals,
    affected: Totals,
}

/// One statistic over the range.
pub(super) struct Curve {
    pub name: String,
    pub statistic: Statistic,
    /// The change since the start, over all shaders, in percent: 0, then one for each commit.
    pub points: Vec<f64>,
    target: String,
}

impl Series {
    pub fn push(&mut self, label: &str, report: &Report) {
        self.outcome = self.outcome.clone().gravest(report.outcome());
        let label = printable(label).into_owned();
        let moves = report.blocks.iter().flat_map(|block| {
            block.moved().map(|measure| Move {
                target: block.diff.target.clone(),
                statistic: measure.statistic.clone(),
                all: measure.all,
                affected: measure.affected,
            })
        });
        self.commits.push(Commit {
            block: text::commit_message(report),
            verdict: report.blocks.iter().map(|block| text::verdict(report, block, false)).collect(),
            outcome: match report.outcome() {
                Outcome::Pass => "ok",
                Outcome::Fail => "fails",
                Outcome::NoAnswer(_) => "no answer",
            },
            affected: report.blocks.iter().map(|block| block.diff.affected.len()).sum(),
            moves: moves.collect(),
            json: json!({ "commit": label, "report": Document::new(report, Detail::Totals), "error": null }),
            suites: junit::suites(report, &label),
            label,
        });
    }

    /// A commit that gave no results, such as one that does not build.
    pub fn push_failure(&mut self, label: &str, why: &str, outcome: Outcome) {
        self.outcome = self.outcome.clone().gravest(outcome);
        let label = printable(label).into_owned();
        let why: String = why.lines().map(|line| printable(line).into_owned() + "\n").collect();
        let case = Case {
            error: Some("the commit gave no results".into()),
            ..Case::new("the comparison", why.clone())
        };
        self.commits.push(Commit {
            block: format!("Skipped: {why}"),
            outcome: "no answer",
            json: json!({ "commit": label, "report": null, "error": why.trim_end() }),
            suites: vec![Suite { name: label.clone(), cases: vec![case] }],
            label,
            ..Commit::default()
        });
    }

    pub fn outcome(&self, range: &Report) -> Outcome {
        self.outcome.clone().gravest(range.outcome())
    }

    /// Those of the commits that did not pass, and then the whole range's.
    pub fn verdicts(&self, range: &Report) -> String {
        let commits = self.commits.iter().filter(|commit| commit.outcome != "ok");
        let verdicts = commits.map(|commit| (commit.label.as_str(), commit.verdict.clone()));
        let verdicts = verdicts.chain([("The whole range", range.verdicts())]);
        let given = verdicts.filter(|(_, verdict)| !verdict.is_empty());
        given.map(|(title, verdict)| format!("{title}: {verdict}")).collect()
    }

    pub fn write(&self, format: Format, range: &Report, out: &mut dyn Write) -> io::Result<()> {
        let color = range.view.color && format == Format::Text;
        let titled = |title: &str, body: String| format!("{}\n{body}", styled(title, BOLD, color));
        let text = match format {
            Format::Text => {
                let commits = self
                    .commits
                    .iter()
                    .map(|commit| titled(&commit.label, commit.block.clone() + &commit.verdict));
                let overview = [self.table().to_text(color), self.plot().to_text(color)];
                paragraphs(
                    commits.chain(overview).chain([titled("The whole range", text::render(range))]),
                )
            }
            Format::Commit => paragraphs(
                self.commits.iter().map(|commit| titled(&commit.label, commit.block.clone())),
            ),
            Format::Markdown => markdown::render(range, Some(self)),
            Format::Html => html::render(range, Some(self)),
            Format::Csv => return self.write_csv(out),
            Format::Json => {
                #[derive(serde::Serialize)]
                struct Whole<'a> {
                    version: u32,
                    outcome: &'static str,
                    commits: Vec<&'a serde_json::Value>,
                    range: Document<'a>,
                }
                let commits = self.commits.iter().map(|commit| &commit.json).collect();
                let outcome = json::outcome_name(&self.outcome(range));
                let range = Document::new(range, Detail::Shaders);
                return json::write(
                    &Whole { version: json::VERSION, outcome, commits, range },
                    out,
                );
            }
            Format::Junit => {
                let commits = self.commits.iter().flat_map(|commit| commit.suites.clone());
                return junit::write(
                    &Vec::from_iter(commits.chain(junit::suites(range, "the whole range"))),
                    out,
                );
            }
        };
        out.write_all(text.as_bytes())
    }

    /// Steps are multiplied, not summed, so that a shader which comes or goes does not bend the curve.
    pub(super) fn curves(&self) -> Vec<Curve> {
        let mut all: Vec<&Move> = self.commits.iter().flat_map(|commit| &commit.moves).collect();
        all.sort_by_key(|found| (&found.target, found.statistic.rank, &found.statistic.key));
        all.dedup_by_key(|found| (&found.target, &found.statistic.key));
        let one_target = all.iter().all(|found| found.target == all[0].target);
        let curve = |found: &&Move| {
            let Move { target, statistic, .. } = found;
            let name = if one_target {
                statistic.name.clone()
            } else {
                format!("{} ({target})", statistic.name)
            };
            let mut curve = Curve {
                name,
                statistic: statistic.clone(),
                points: vec![0.0],
                target: target.clone(),
            };
            let (mut ratio, mut start, mut sum) = (1.0, None, 0.0);
            for commit in &self.commits {
                if let Some(Move { all, .. }) = commit.move_of(&curve) {
                    let start = *start.get_or_insert(all.before);
                    sum += all.change();
                    ratio *= all.after / all.before;
                    // A total that passes through 0 has no ratio.
                    if !f64::is_finite(ratio) {
                        ratio = if sum == 0.0 { 1.0 } else { 1.0 + sum / start };
                    }
                }
                curve.points.push((ratio - 1.0) * 100.0);
            }
            curve
        };
        all.iter().map(curve).collect()
    }

    /// Each commit's change over the shaders that it affects, as in its block.
    pub(super) fn table(&self) -> Grid {
        let curves = self.curves();
        let rows = self.commits.iter().map(|commit| {
            let changes = curves.iter().map(|curve| match commit.move_of(curve) {
                Some(found) => curve.cell(found.affected.percent()),
                None => Cell::new("."),
            });
            let label = super::summary::shortened(&commit.label, 60);
            [Cell::new(label), Cell::new(commit.outcome), Cell::new(commit.affected)]
                .into_iter()
                .chain(changes)
                .collect()
        });
        Grid::new(
            ["Commit", "Result", "Affected"]
                .into_iter()
                .chain(curves.iter().map(|curve| curve.name.as_str())),
            rows,
        )
    }

    fn plot(&self) -> Grid {
        const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
        let rows = self.curves().into_iter().map(|curve| {
            let bars: String =
                curve.heights().map(|height| BARS[(height * 7.0).round() as usize]).collect();
            vec![
                Cell::new(&curve.name),
                Cell::new(bars),
                curve.cell(curve.points[curve.points.len() - 1]),
            ]
        });
        Grid::new(["Over all shaders", "From first to last", "Change"], rows)
    }

    fn write_csv(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut csv = csv::Writer::from_writer(out);
        csv.write_record([
            "Commit",
            "Result",
            "Target",
            "Statistic",
            "Before",
            "After",
            "Affected before",
            "Affected after",
            "Helped",
            "Hurt",
        ])?;
        for commit in &self.commits {
            let start = [spreadsheet_safe(&commit.label).into_owned(), commit.outcome.into()];
            if commit.moves.is_empty() {
                csv.write_record(start.iter().map(String::as_str).chain([""; 8]))?;
            }
            for Move { target, statistic, all, affected } in &commit.moves {
                let names =
                    [target, &statistic.name].map(|name| spreadsheet_safe(name).into_owned());
                let figures = [
                    all.before,
                    all.after,
                    affected.before,
                    affected.after,
                    all.helped as f64,
                    all.hurt as f64,
                ];
                csv.write_record(start.iter().chain(&names).chain(&figures.map(number)))?;
            }
        }
        csv.flush()
    }
}

impl Commit {
    fn move_of(&self, curve: &Curve) -> Option<&Move> {
        self.moves.iter().find(|found| {
            found.target == curve.target && found.statistic.key == curve.statistic.key
        })
    }
}

impl Curve {
    /// Each point between 0 for the lowest and 1 for the highest.
    pub fn heights(&self) -> impl Iterator<Item = f64> {
        let points = || self.points.iter().map(|point| point.clamp(-1e6, 1e6));
        let (low, high) = (points().fold(0.0, f64::min), points().fold(0.0, f64::max));
        points().map(move |point| if high > low { (point - low) / (high - low) } else { 0.5 })
    }

    fn cell(&self, change: f64) -> Cell {
        Cell {
            text: percent(change),
            is_good: (change != 0.0).then(|| self.statistic.is_improved_by(change)),
        }
    }
}
