//! Diffs and their verdicts to what people and programs read, one file for each format.

mod assembly;
mod csv;
mod helped_hurt;
mod html;
mod json;
mod junit;
mod markdown;
mod rankings;
mod series;
mod summary;
mod tables;
#[cfg(test)]
mod tests;
mod text;

use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::Result;

pub use assembly::{Listing, write_assembly_diff};
pub use rankings::{Rankings, write_extremes};
pub use series::Series;
pub use text::write_run_summary;

use crate::compare::{Diff, Fate, Finding, Gate, Measure, Pair, Verdict, find_statistic};
use crate::results::{Results, Statistic, printable};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// The summary, tables and the verdict
    #[default]
    Text,
    /// Only the block for a commit message
    Commit,
    /// A row for each shader that changed
    Csv,
    /// Everything, for programs
    Json,
    /// For a comment or a step summary
    Markdown,
    /// One self-contained page, with plots and assembly
    Html,
    /// A test case for each rule of the gate
    Junit,
}

/// What to show. None of it reaches the gate.
#[derive(Clone, Default)]
pub struct View {
    /// If any are given, only these statistics are shown.
    pub stats: Vec<String>,
    pub color: bool,
    /// The line above a commit message's block. `{target}` stands for the target.
    pub heading: Option<String>,
    pub hide_tables: bool,
    pub rankings: Rankings,
    /// Given for logs even if it is not asked for.
    pub helped_hurt: Option<HelpedHurt>,
}

/// The view of shader-db's `report.py`.
#[derive(Clone, Copy, Default)]
pub struct HelpedHurt {
    pub summary_only: bool,
    pub changes_only: bool,
    /// Count shaders whose number of loops changed, too.
    pub ignore_loops: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    #[default]
    Pass,
    /// The gate failed, or AFTER made code wrong.
    Fail,
    NoAnswer(String),
}

impl Outcome {
    pub fn gravest(self, other: Self) -> Self {
        match (self, other) {
            (Self::Pass, outcome) | (_, outcome @ Self::Fail) | (outcome, _) => outcome,
        }
    }
}

pub struct Report<'a> {
    pub before_label: String,
    pub after_label: String,
    pub notes: Vec<String>,
    /// A command that shows one shader, with `{}` in its place.
    pub reproduce: Option<String>,
    blocks: Vec<Block<'a>>,
    view: View,
    listings: BTreeMap<ShaderId, [Listing; 2]>,
}

/// One target of one pair of results.
struct Block<'a> {
    diff: Diff<'a>,
    /// AFTER's label, where the first file is compared with several.
    file: Option<String>,
    verdict: Option<Verdict>,
    /// The keys of the statistics to show. Empty for all.
    shown: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShaderId {
    block: usize,
    after_row: u32,
}

/// A shader whose assembly the page would show.
pub struct Wanted {
    pub id: ShaderId,
    pub target: String,
    pub database: String,
    pub pipeline_hash: u64,
    pub executable: String,
}

impl<'a> Report<'a> {
    /// There is at least one diff, and all have the same BEFORE.
    pub fn new(diffs: Vec<Diff<'a>>, gate: Option<&Gate>, view: View) -> Result<Self> {
        let mut sides: Vec<&Results> = diffs.iter().map(|diff| diff.after).collect();
        sides.dedup_by(|one, other| std::ptr::eq(*one, *other));
        let after_label = sides.iter().map(|side| label(side)).collect::<Vec<_>>().join(", ");
        let (before_label, has_several) = (label(diffs[0].before).into(), sides.len() > 1);
        sides.push(diffs[0].before);
        for name in view.rankings.statistics() {
            find_statistic(name, &sides)?;
        }
        let shown = view.stats.iter().map(|name| Ok(find_statistic(name, &sides)?.key));
        let shown: Vec<String> = shown.collect::<Result<_>>()?;
        let blocks = diffs.into_iter().map(|diff| {
            let verdict = gate.map(|gate| gate.judge(&diff)).transpose()?;
            let file = has_several.then(|| label(diff.after).into());
            Ok(Block { diff, file, verdict, shown: shown.clone() })
        });
        Ok(Self {
            before_label,
            after_label,
            notes: Vec::new(),
            reproduce: None,
            blocks: blocks.collect::<Result<_>>()?,
            view,
            listings: BTreeMap::new(),
        })
    }

    pub fn write(&self, format: Format, out: &mut dyn Write) -> io::Result<()> {
        match format {
            Format::Text => out.write_all(text::render(self).as_bytes()),
            Format::Commit => out.write_all(text::commit_message(self).as_bytes()),
            Format::Csv => csv::write(self, out),
            Format::Json => json::write(&json::Document::new(self, json::Detail::Shaders), out),
            Format::Markdown => out.write_all(markdown::render(self, None).as_bytes()),
            Format::Html => out.write_all(html::render(self, None).as_bytes()),
            Format::Junit => junit::write(&junit::suites(self, "shaderdiff"), out),
        }
    }

    /// What is suspect about the input, for stderr.
    pub fn warnings(&self) -> Vec<String> {
        let all = self.blocks.iter().flat_map(|block| &block.diff.warnings);
        let mut warnings: Vec<String> = all.cloned().collect();
        warnings.sort();
        warnings.dedup();
        warnings
    }

    /// The gate's verdicts as text. Empty unless it was asked for.
    pub fn verdicts(&self) -> String {
        let titled = |block: &Block| match text::verdict(self, block, false) {
            verdict if verdict.is_empty() || self.blocks.len() == 1 => verdict,
            verdict => format!("{}: {verdict}", block.title()),
        };
        self.blocks.iter().map(titled).collect()
    }

    pub fn outcome(&self) -> Outcome {
        let titled = |block: &Block| match block.outcome() {
            Outcome::NoAnswer(why) if self.blocks.len() > 1 => {
                Outcome::NoAnswer(format!("{}: {why}", block.title()))
            }
            outcome => outcome,
        };
        self.blocks.iter().map(titled).fold(Outcome::Pass, Outcome::gravest)
    }

    /// The most helped, the most hurt and the smallest changed shaders.
    pub fn wanted_listings(&self) -> Vec<Wanted> {
        let mut wanted = BTreeMap::new();
        for (index, block) in self.blocks.iter().enumerate() {
            for pair in block.highlights().into_iter().flat_map(|(_, pairs)| pairs) {
                let (id, row) =
                    (ShaderId { block: index, after_row: pair.after }, block.diff.shader(pair).row);
                let (target, database, executable) =
                    (block.diff.target.clone(), row.database.into(), row.executable.into());
                wanted.insert(
                    id,
                    Wanted { id, target, database, pipeline_hash: row.pipeline_hash, executable },
                );
            }
        }
        wanted.into_values().collect()
    }

    pub fn add_listings(&mut self, id: ShaderId, before: Listing, after: Listing) {
        self.listings.insert(id, [before, after]);
    }

    fn labels(&self) -> [String; 2] {
        [&self.before_label, &self.after_label].map(|label| printable(label).into_owned())
    }

    /// The report's notes, then the block's.
    fn notes_on(&self, block: &Block) -> Vec<String> {
        self.notes
            .iter()
            .map(|note| printable(note).into_owned())
            .chain(summary::notes(block))
            .collect()
    }

    /// The command that shows the first of the shaders that a verdict names.
    fn command_for(&self, verdict: &Verdict) -> Option<String> {
        verdict.findings.iter().find_map(|finding| self.command_for_finding(finding))
    }

    fn command_for_finding(&self, finding: &Finding) -> Option<String> {
        let address = shlex::try_quote(&finding.shaders.first()?.address).ok()?;
        Some(printable(self.reproduce.as_ref()?).replacen("{}", &address, 1))
    }
}

fn label(side: &Results) -> &str {
    let source = &side.provenance.source;
    if source.is_empty() { &side.compiler } else { source }
}

/// How many shaders each list of highlights has.
const HIGHLIGHTS: usize = 10;

impl<'a> Block<'a> {
    /// What tells the block from the others.
    fn title(&self) -> String {
        match (&self.file, self.diff.target.as_str()) {
            (Some(file), "") => file.clone(),
            (Some(file), target) => format!("{file} ({target})"),
            (None, target) => target.into(),
        }
    }

    fn outcome(&self) -> Outcome {
        let diff = &self.diff;
        let shard = diff.before.shard.or(diff.after.shard).filter(|shard| shard.count > 1);
        if diff.events_of(&[Fate::Wrong]).next().is_some() {
            return Outcome::Fail;
        }
        if let Some(verdict) = &self.verdict {
            if let Some(damage) = diff.damage.first() {
                return Outcome::NoAnswer(format!("the gate cannot trust its input: {damage}"));
            }
            if let Some(shard) = shard {
                return Outcome::NoAnswer(format!(
                    "shard {} of {} cannot be gated alone: run `report --gate` on the folder of all shards",
                    shard.index, shard.count
                ));
            }
            if !verdict.passed() {
                return Outcome::Fail;
            }
        }
        let is_broken = diff.events_of(&[Fate::Lost]).next().is_some();
        match diff.pairs.is_empty()
            && shard.is_none()
            && diff.events_of(&[Fate::Fixed]).next().is_none()
        {
            true if is_broken => Outcome::NoAnswer("nothing compiled in AFTER".into()),
            true => Outcome::NoAnswer("no shader has statistics on both sides".into()),
            false => Outcome::Pass,
        }
    }

    fn shows(&self, statistic: &Statistic) -> bool {
        self.shown.is_empty() || self.shown.contains(&statistic.key)
    }

    fn measures(&self) -> impl Iterator<Item = &Measure<'a>> + Clone {
        self.diff.measures.iter().filter(|measure| self.shows(&measure.statistic))
    }

    fn moved(&self) -> impl Iterator<Item = &Measure<'a>> + Clone {
        self.measures().filter(|measure| measure.all.moved())
    }

    /// The statistic by which shaders are called helped or hurt.
    fn lead(&self) -> Option<&Measure<'a>> {
        self.moved()
            .find(|measure| measure.statistic.name == "Instrs")
            .or_else(|| self.moved().next())
    }

    /// The affected shaders in which no statistic moved.
    fn code_only(&self) -> impl Iterator<Item = Pair> {
        let moved =
            |pair| self.diff.measures.iter().any(|measure| measure.changed_values(pair).is_some());
        self.diff.affected.iter().copied().filter(move |&pair| !moved(pair))
    }

    fn highlights(&self) -> [(&'static str, Vec<Pair>); 4] {
        let most = |helped| {
            let ranked = |lead| {
                rankings::changes(&self.diff, lead, helped, rankings::Order::Relative, HIGHLIGHTS)
            };
            self.lead().map(ranked).unwrap_or_default()
        };
        [
            ("Most helped", most(true)),
            ("Most hurt", most(false)),
            (
                "Smallest changed",
                rankings::smallest(&self.diff, self.diff.affected.iter().copied(), HIGHLIGHTS),
            ),
            (
                "Changed with equal statistics",
                rankings::smallest(&self.diff, self.code_only(), HIGHLIGHTS),
            ),
        ]
    }
}
