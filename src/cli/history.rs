//! `series` and `bisect`.

use anyhow::{Result, ensure};
use clap::Args;

use super::arguments::{Corpus, Running, Tunings, Verification};
use super::output::{Output, print};
use crate::harness::console;
use crate::harness::measure::Plan;
use crate::harness::workload::Workload;
use crate::report::{Format, Outcome};
use crate::results::printable;
use crate::workflow::history::{Culprit, History};
use crate::workflow::{self, Comparison};

#[derive(Args)]
pub struct Arguments {
    /// The commits after A, up to B
    #[arg(value_name = "A..B")]
    range: String,
    #[command(flatten)]
    corpus: Corpus,
    #[command(flatten)]
    tunings: Tunings,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    verification: Verification,
    #[command(flatten)]
    running: Running,
}

impl Arguments {
    pub fn series(self) -> Result<Outcome> {
        self.execute(|history, comparison, output| {
            let (series, whole) = history.series(comparison)?;
            let report = whole.report(comparison)?;
            let verdicts = series.verdicts(&report);
            output.deliver_with(&report, &verdicts, |format, out| {
                series.write(format, &report, out)
            })?;
            Ok(series.outcome(&report))
        })
    }

    pub fn bisect(mut self) -> Result<Outcome> {
        self.output.gate = true;
        self.execute(|history, comparison, output| {
            let Culprit { conclusion, evidence } = history.bisect(comparison)?;
            if output.format == Format::Text {
                print(|out| Ok(writeln!(out, "{}\n", printable(&conclusion))?))?;
            } else {
                console::tell(printable(&conclusion));
            }
            let Some(evidence) = evidence else { return Ok(Outcome::Fail) };
            let mut report = evidence.report(comparison)?;
            if output.format != Format::Text {
                report.notes.push(conclusion);
            }
            output.deliver(&report)
        })
    }

    fn execute(
        self,
        job: impl FnOnce(&History, &Comparison, &Output) -> Result<Outcome>,
    ) -> Result<Outcome> {
        let mut session = self.running.start()?;
        let (judge, wish) = (self.output.judge()?, self.corpus.wish());
        ensure!(!wish.is_split(), "all commits of a range get one corpus: use --corpus");
        ensure!(!judge.is_gated || wish.selection.shard.is_none(), "a shard cannot be gated alone");
        let history = History::resolve(&session, &self.range, self.tunings.tuning())?;
        if judge.is_gated {
            workflow::obey_request_base(&mut session, Some(&history.start))?;
        }
        let workload = Workload::new(&session, wish)?;
        self.output.check_files()?;
        let plan = Plan::new(&session, &workload, self.verification.seed());
        let with_assembly = self.output.wants_assembly();
        job(&history, &Comparison { plan, judge: &judge, with_assembly }, &self.output)
    }
}
