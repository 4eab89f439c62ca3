//! `run` and `verify`: the corpus through one compiler.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::arguments::{Corpus, OneCompiler, Running};
use super::output::print;
use crate::harness::cleanup::{check_writable, write_whole};
use crate::harness::console;
use crate::harness::measure::{Measurement, Plan};
use crate::harness::workload::Workload;
use crate::report::{Outcome, write_run_summary};
use crate::results::{Results, Status};

#[derive(Args)]
pub struct Run {
    /// Where the results go [default: standard output]
    #[arg(short, long, value_name = "FILE.csv", alias = "out")]
    output: Option<PathBuf>,
    /// Also run the code, and record each verdict
    #[arg(long)]
    verify: bool,
    #[command(flatten)]
    job: Job,
}

#[derive(Args)]
pub struct Verify {
    /// Name every shader that was not verified, not just one for each reason
    #[arg(long)]
    all: bool,
    /// Also save the results, with each shader's verdict
    #[arg(short, long, value_name = "FILE.csv")]
    output: Option<PathBuf>,
    #[command(flatten)]
    job: Job,
}

#[derive(Args)]
struct Job {
    /// Chooses the inputs that the code is run on
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    compiler: OneCompiler,
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    running: Running,
}

impl Job {
    fn measure(self, verify: bool, file: Option<&PathBuf>) -> Result<Measurement> {
        let session = self.running.start()?;
        let workload = Workload::new(&session, self.corpus.wish())?;
        file.map_or(Ok(()), |file| check_writable(file))?;
        let side = self.compiler.open(&session)?;
        let measurement =
            Plan::new(&session, &workload, verify.then_some(self.seed)).measure(None, &side)?;
        if let Some(file) = file {
            write_whole(file, |out| measurement.after.write_csv(out))?;
        }
        Ok(measurement)
    }
}

impl Run {
    pub fn execute(self) -> Result<Outcome> {
        let results = self.job.measure(self.verify, self.output.as_ref())?.after;
        if self.output.is_some() {
            print(|out| Ok(write_run_summary(&results, out)?))?;
        } else {
            print(|out| Ok(results.write_csv(out)?))?;
            let mut summary = Vec::new();
            write_run_summary(&results, &mut summary)?;
            console::note(String::from_utf8_lossy(&summary));
        }
        let is_bad = |status: Status| status.is_failure() || status == Status::Wrong;
        let failed = results.rows().any(|row| is_bad(row.status));
        Ok(outcome(&results, failed || !results.provenance.damage.is_empty()))
    }
}

impl Verify {
    pub fn execute(self) -> Result<Outcome> {
        let Measurement { after: results, tally, .. } =
            self.job.measure(true, self.output.as_ref())?;
        let found_wrong = tally.found_wrong();
        print(|out| {
            write_run_summary(&results, out)?;
            Ok(tally.write(self.all, out)?)
        })?;
        Ok(outcome(&results, found_wrong))
    }
}

fn outcome(results: &Results, failed: bool) -> Outcome {
    // One shard may well draw nothing that compiles.
    let is_shard = results.shard.is_some_and(|shard| shard.count > 1);
    if !is_shard && !results.rows().any(|row| row.status.has_code()) {
        return Outcome::NoAnswer("nothing compiled".into());
    }
    if failed { Outcome::Fail } else { Outcome::Pass }
}
