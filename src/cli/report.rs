//! `report`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use clap::Args;
use rayon::prelude::*;

use super::arguments::{Running, pattern};
use super::output::{Output, print};
use super::shader_db::ShaderDb;
use crate::harness::selection::{Pattern, Selection};
use crate::harness::side::Source;
use crate::report::{Outcome, write_extremes};
use crate::results::Side;
use crate::workflow;

const TWO_SIDES: &str = "`report` needs two files or folders, BEFORE and AFTER";

#[derive(Args)]
#[command(mut_arg("stats", |stats| stats.num_args(0..)))]
pub struct Arguments {
    /// BEFORE, then each AFTER: files of results, or folders of shards
    #[arg(value_name = "RESULTS")]
    files: Vec<PathBuf>,
    /// BEFORE was saved earlier: compare only the shaders that were not edited since
    #[arg(long)]
    baseline: bool,
    /// Only the pipelines with this name, hash, file or folder
    #[arg(long, value_name = "GLOB", value_parser = pattern)]
    filter: Vec<Pattern>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    running: Running,
    #[command(flatten)]
    shader_db: ShaderDb,
}

impl Arguments {
    pub fn execute(mut self) -> Result<Outcome> {
        self.take_files_from_stats();
        let mut session = self.running.start()?;
        let mut judge = self.output.judge()?;
        judge.options.baseline = self.baseline;
        self.shader_db.narrow(&mut judge.options);
        self.shader_db.arrange(&mut judge.view);
        if judge.is_gated {
            workflow::obey_request_base(&mut session, None)?;
        }
        let selection = Selection { patterns: self.filter, ..Selection::default() };
        let read =
            |path: &Path, role| session.read_results(path, role).map(|it| selection.narrow(it));

        if let [file] = &self.files[..]
            && self.shader_db.ranks_one_side()
            && !judge.is_gated
        {
            ensure!(
                self.output.is_plain_text(),
                "the ranking of one file can only be printed as text"
            );
            let results = read(file, Side::After)?;
            judge.options.better.clone_from(&session.config.better);
            print(|out| write_extremes(&results, &judge.options, &judge.view, out))?;
            return Ok(Outcome::Pass);
        }
        // The folder that `compare` wrote, or one of such folders, holds both sides.
        if let [folder] = &self.files[..]
            && holds(folder, "before.csv")
        {
            ensure!(holds(folder, "after.csv"), "{} has no after.csv", folder.display());
            self.files.push(folder.clone());
        }
        let [first, others @ ..] = &self.files[..] else { bail!(TWO_SIDES) };
        ensure!(!others.is_empty(), TWO_SIDES);
        let judge = judge.between(
            &session,
            &Source::Saved(first.clone()),
            &Source::Saved(others[0].clone()),
        )?;
        let (before, afters) = rayon::join(
            || read(first, Side::Before),
            || others.par_iter().map(|file| read(file, Side::After)).collect::<Vec<_>>(),
        );
        let (before, afters) = (before?, afters.into_iter().collect::<Result<Vec<_>>>()?);
        self.output.deliver(&judge.report(&session, &before, &afters)?)
    }

    /// `--stats` takes several words, so in `--stats Instrs a.csv b.csv` it has taken the files too.
    fn take_files_from_stats(&mut self) {
        while self.files.len() < 2
            && self.output.stats.len() > 1
            && let Some(file) = self
                .output
                .stats
                .pop_if(|word| word.contains(['.', '/']) || Path::new(word).exists())
        {
            self.files.insert(0, file.into());
        }
    }
}

fn holds(folder: &Path, name: &str) -> bool {
    let mut files = walkdir::WalkDir::new(folder).min_depth(1).into_iter().flatten();
    files.any(|file| file.file_name() == name)
}
