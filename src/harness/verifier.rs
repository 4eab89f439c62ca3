//! Runs the verifier in child processes, so that nothing in a binary can take the run down.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Session;
use super::cache::{Digest, Key};
use super::compiler::key_of_this_program;
use super::process::{Budget, Idle, Process};
use super::program::this_program;
use super::store::Store;
use crate::pipeline::Pipeline;
use crate::protocol::{self, Executable, PackedBinary};
use crate::results::printable;
use crate::verify::{self, Coverage, Report, Verdict};
use crate::worker;

/// The command that starts a child.
pub const COMMAND: &str = "verifier";
/// `--timeout` is about the compiler; a short one must not make shaders inconclusive.
const LEAST_TIME: Duration = Duration::from_secs(60);
/// How many reasons of each kind are listed.
const SHOWN_REASONS: usize = 20;

#[derive(Serialize, Deserialize)]
struct Question<'a> {
    pipeline: Cow<'a, Pipeline>,
    binaries: Vec<(Cow<'a, str>, Cow<'a, PackedBinary>)>,
    seed: u64,
}

/// The child's side.
pub fn main() -> ExitCode {
    worker::with_channel(|channel| {
        while let Some(question) = channel.receive::<Question>()? {
            channel.send(&question.answer())?;
        }
        Ok(())
    })
}

impl Question<'_> {
    fn answer(&self) -> Vec<Report> {
        let names = || self.binaries.iter().map(|(name, _)| &**name);
        let binaries = self.binaries.iter().map(|(_, binary)| binary.unpack());
        match binaries.collect::<io::Result<Vec<_>>>() {
            Ok(binaries) => verify::check(
                &self.pipeline,
                &names().zip(&binaries).collect::<Vec<_>>(),
                self.seed,
            ),
            Err(error) => for_all(names(), Verdict::Skipped(format!("unknown ABI: {error}"))),
        }
    }
}

fn for_all<'a>(names: impl Iterator<Item = &'a str>, verdict: Verdict) -> Vec<Report> {
    let report = |name: &str| Report {
        executable: name.into(),
        verdict: verdict.clone(),
        coverage: Coverage::default(),
    };
    names.map(report).collect()
}

pub struct Verifier {
    seed: u64,
    budget: Budget,
    idle: Idle,
    store: Option<Store>,
}

impl Verifier {
    pub fn new(session: &Session, seed: u64) -> Result<Self> {
        let store = session
            .caches_results()
            .then(|| Store::open(&session.cache, key_of_this_program()?.with(COMMAND)))
            .transpose()?;
        Ok(Self { seed, budget: session.budget()?, idle: Idle::default(), store })
    }

    /// One report for each executable.
    pub(super) fn check(
        &self,
        pipeline: &Pipeline,
        input: &Digest,
        executables: &[Executable],
    ) -> Result<Vec<Report>> {
        let names = || executables.iter().map(|executable| executable.name.as_str());
        let binaries = executables.iter().map(|it| it.binary.as_ref().map(Cow::Borrowed));
        let Some(binaries) = binaries.collect::<Option<Vec<_>>>() else {
            return Ok(for_all(
                names(),
                Verdict::Skipped("the compiler's ABI is not known".into()),
            ));
        };
        let binaries: Vec<_> = names().map(Cow::Borrowed).zip(binaries).collect();
        let key =
            Key::default().with(input).with(rmp_serde::to_vec(&(&binaries, self.seed))?).digest();
        let cached = self.store.as_ref().and_then(|store| store.get(&key));
        if let Some(Ok(reports)) = cached.map(|payload| protocol::decode(&payload)) {
            return Ok(reports);
        }

        let mut frame = Vec::new();
        let question = Question { pipeline: Cow::Borrowed(pipeline), binaries, seed: self.seed };
        protocol::encode(&question, &mut frame)?;
        let mut process = self.idle.take().map_or_else(|| self.spawn(), Ok)?;
        Ok(match process.exchange(&frame, self.budget.time.max(LEAST_TIME)) {
            Ok(reports) => {
                if let Some(store) = &self.store {
                    store.put(&key, process.answer());
                }
                self.idle.put(process);
                reports
            }
            Err(breakdown) => {
                let cause = format!("the verifier gave no answer: {}", breakdown.cause);
                for_all(names(), Verdict::Inconclusive(cause))
            }
        })
    }

    fn spawn(&self) -> Result<Process> {
        let mut command = Command::new(this_program());
        command.arg(COMMAND);
        Process::spawn(command, self.budget.memory_mib).context("cannot start the verifier")
    }
}

/// The verdicts of a whole run.
#[derive(Default)]
pub struct Tally {
    verified: usize,
    /// Each shader, and what is wrong with it.
    wrong: Vec<(String, String)>,
    /// The shaders, by reason.
    inconclusive: BTreeMap<String, Vec<String>>,
    skipped: BTreeMap<String, Vec<String>>,
    executed_blocks: u64,
    blocks: u64,
}

impl Tally {
    /// `command` shows the verdict again.
    pub(super) fn add(&mut self, shader: String, report: &Report, command: &str) {
        self.executed_blocks += u64::from(report.coverage.executed);
        self.blocks += u64::from(report.coverage.blocks);
        match &report.verdict {
            Verdict::Verified => self.verified += 1,
            Verdict::Wrong(mismatch) => self.wrong.push((shader, format!("{mismatch}\n{command}"))),
            Verdict::Inconclusive(why) => {
                self.inconclusive.entry(why.clone()).or_default().push(shader)
            }
            Verdict::Skipped(why) => self.skipped.entry(why.clone()).or_default().push(shader),
        }
    }

    pub fn found_wrong(&self) -> bool {
        !self.wrong.is_empty()
    }

    /// With `in_full`, names every shader that was not verified.
    pub fn write(mut self, in_full: bool, out: &mut dyn Write) -> io::Result<()> {
        let mut counts = [0; 2];
        let kinds = [("skipped", self.skipped), ("inconclusive", self.inconclusive)];
        for (count, (kind, reasons)) in counts.iter_mut().zip(kinds) {
            let mut reasons: Vec<_> = reasons.into_iter().collect();
            reasons.sort_by_key(|(_, shaders)| std::cmp::Reverse(shaders.len()));
            *count = reasons.iter().map(|(_, shaders)| shaders.len()).sum();
            let shown = if in_full { reasons.len() } else { reasons.len().min(SHOWN_REASONS) };
            for (reason, shaders) in &mut reasons[..shown] {
                writeln!(out, "{} {kind}: {}", shaders.len(), printable(reason))?;
                shaders.sort();
                for shader in shaders.iter().take(if in_full { usize::MAX } else { 1 }) {
                    writeln!(out, "    {}", printable(shader))?;
                }
            }
            if shown < reasons.len() {
                writeln!(out, "... and {} more reasons (--all lists them)", reasons.len() - shown)?;
            }
        }
        self.wrong.sort();
        for (shader, message) in &self.wrong {
            writeln!(out, "WRONG: {}", printable(shader))?;
            message.lines().try_for_each(|line| writeln!(out, "    {}", printable(line)))?;
        }
        if self.blocks > 0 {
            let (executed, blocks) = (self.executed_blocks, self.blocks);
            let share = 100.0 * executed as f64 / blocks as f64;
            writeln!(out, "{executed} of {blocks} blocks executed ({share:.1}%)")?;
        }
        let ([skipped, inconclusive], wrong) = (counts, self.wrong.len());
        writeln!(
            out,
            "{} verified, {wrong} wrong, {inconclusive} inconclusive, {skipped} skipped",
            self.verified
        )
    }
}
