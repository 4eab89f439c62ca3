//! `compare`.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Args;

use super::arguments::{Corpus, Running, SideTunings, Verification};
use super::output::Output;
use super::shader_db::ShaderDb;
use crate::harness::cleanup::{check_writable, write_whole};
use crate::harness::measure::{Measurement, Plan};
use crate::harness::side::Side;
use crate::harness::workload::Workload;
use crate::harness::{config, console};
use crate::report::{Format, Outcome};
use crate::workflow::{self, Comparison};

#[derive(Args)]
pub struct Arguments {
    /// A compiler, or a range A..B [default: the merge base with the default branch]
    before: Option<String>,
    /// [default: the working tree, or `builtin` after `builtin`]
    after: Option<String>,
    /// Where before.csv, after.csv and diff.csv go [default: a new folder under reports/]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    tunings: SideTunings,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    verification: Verification,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    shader_db: ShaderDb,
}

impl Arguments {
    pub fn execute(self) -> Result<Outcome> {
        let mut session = self.running.start()?;
        let (mut judge, wish) = (self.output.judge()?, self.corpus.wish());
        self.shader_db.narrow(&mut judge.options);
        self.shader_db.arrange(&mut judge.view);
        let is_shard = wish.selection.shard.is_some_and(|shard| shard.count > 1);
        anyhow::ensure!(
            !(is_shard && judge.is_gated),
            "a shard cannot be gated alone: run `report --gate` on the folder of all shards"
        );
        let names = self.tunings.sides(self.before, self.after);
        let sources = names.resolve(&mut session, wish.is_split())?;
        if judge.is_gated || is_shard {
            workflow::obey_request_base(&mut session, sources[0].commit())?;
        }
        let workload = Workload::new(&session, wish)?;
        if let Some(out) = &self.out {
            check_writable(&out.join("after.csv"))?;
        }
        self.output.check_files()?;
        let sides = names.open(&session, sources)?;

        let plan = Plan::new(&session, &workload, self.verification.seed());
        let measurement = plan.measure(Some(&sides[0]), &sides[1])?;
        let folder = self.out.map_or_else(|| new_folder(&sides), Ok)?;
        save(&measurement, &folder)?;
        let comparison =
            Comparison { plan, judge: &judge, with_assembly: self.output.wants_assembly() };
        let report = comparison.report(sides.each_ref(), &measurement)?;
        write_whole(&folder.join("diff.csv"), |out| report.write(Format::Csv, out))?;
        let outcome = self.output.deliver(&report)?;
        console::note(format!("Results are in {}", folder.display()));

        // The gate over all shards will refuse this one, so its own job says why.
        Ok(match measurement.after.provenance.damage.first() {
            Some(damage) if is_shard => {
                outcome.gravest(Outcome::NoAnswer(format!("the corpus is damaged: {damage}")))
            }
            _ => outcome,
        })
    }
}

fn save(measurement: &Measurement, folder: &Path) -> Result<()> {
    // It belongs to an earlier run, and this one may end without one.
    let _ = fs::remove_file(folder.join("diff.csv"));
    let write = |name, results: &crate::results::Results| {
        write_whole(&folder.join(name), |out| results.write_csv(out))
    };
    let (before, after) = rayon::join(
        || write("before.csv", &measurement.before),
        || write("after.csv", &measurement.after),
    );
    before.and(after)
}

/// `reports/0007-BEFORE-AFTER`, at the top of the current repository.
fn new_folder(sides: &[Side; 2]) -> Result<PathBuf> {
    let here = std::env::current_dir()?;
    let levels = config::search_path(&here).len() - 1;
    let reports = PathBuf::from("../".repeat(levels)).join("reports");
    let failed = || format!("cannot write to {} (--out names another folder)", reports.display());
    fs::create_dir_all(&reports).with_context(failed)?;
    let numbers = fs::read_dir(&reports)
        .with_context(failed)?
        .flatten()
        .filter_map(|entry| entry.file_name().to_str()?.split_once('-')?.0.parse::<u32>().ok());
    let [before, after] = sides.each_ref().map(|side| word_for(&side.source.name()));
    let mut number = numbers.max().map_or(0, u64::from);
    loop {
        number += 1;
        let folder = reports.join(format!("{number:04}-{before}-{after}"));
        match fs::create_dir(&folder) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => continue,
            created => created.with_context(failed)?,
        }
        write_whole(&folder.join(".gitignore"), |out| out.write_all(b"*\n"))?;
        return Ok(folder);
    }
}

fn word_for(compiler: &str) -> String {
    let file = compiler.rsplit('/').next().unwrap_or_default();
    let mut words = file.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    format!("{:.16}", words.next().unwrap_or("worktree"))
}
