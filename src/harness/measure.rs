//! Compiles a workload with one side or two, verifies what is asked for, and fills in the results.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use anyhow::{Result, ensure};

use super::cache::Digest;
use super::compiler::{Answer, Compiler, Hopeless};
use super::selection::Selection;
use super::side::Side;
use super::verifier::{Tally, Verifier};
use super::workload::{Input, Workload};
use super::{Session, console, quote};
use crate::corpus;
use crate::protocol::{self, Executable, Want};
use crate::results::{Results, Row, Shard, Status, Value, Verification};
use crate::verify::{Report, Verdict};

const BEFORE: usize = 0;
const AFTER: usize = 1;

#[derive(Clone, Copy)]
pub struct Plan<'a> {
    pub session: &'a Session,
    pub workload: &'a Workload,
    pub selection: &'a Selection,
    /// With a seed, the code that differs from BEFORE's is verified: all of it, if there is none.
    pub verify: Option<u64>,
}

#[derive(Default)]
pub struct Measurement {
    pub before: Results,
    pub after: Results,
    /// Of AFTER's code.
    pub tally: Tally,
    /// How many answers came from the cache, and how many there were.
    cached: usize,
    answers: usize,
}

/// What one compiler made of one pipeline.
struct Outcome<'a> {
    compiler: &'a Compiler,
    input: &'a Input,
    /// `None` if the pipeline could not be read.
    answer: Option<Answer>,
    reports: Vec<Report>,
}

impl<'a> Plan<'a> {
    pub fn new(session: &'a Session, workload: &'a Workload, verify: Option<u64>) -> Self {
        Self { session, workload, selection: workload.selection(), verify }
    }

    pub fn measure(&self, before: Option<&Side>, after: &Side) -> Result<Measurement> {
        let sides = [before, Some(after)];
        let measurement = Mutex::new(Measurement {
            before: before.map(|side| self.starting_results(side)).unwrap_or_default(),
            after: self.starting_results(after),
            ..Measurement::default()
        });
        if sides.iter().flatten().all(|side| side.saved.is_some()) {
            return Ok(measurement.into_inner().unwrap_or_else(PoisonError::into_inner));
        }
        let verifier = self.verify.map(|seed| Verifier::new(self.session, seed)).transpose()?;
        let saved_code = sides.iter().flatten().find_map(|side| side.saved.as_ref()).map(code_of);
        let task = if verifier.is_some() { "Compiling and verifying" } else { "Compiling" };

        let survey = self.workload.sweep(self.selection, task, |inputs| {
            let mut outcomes = [BEFORE, AFTER].map(|_| Vec::new());
            for (role, side) in sides.iter().enumerate() {
                let (Some(side), Some(input)) = (side, inputs[role]) else { continue };
                for compiler in &side.compilers {
                    let outcome = Outcome::of(compiler, input, verifier.is_some());
                    outcomes[role].push(outcome.map_err(|error| blame(error, role, before))?);
                }
            }
            if let Some(verifier) = &verifier {
                verify_changes(verifier, &mut outcomes, saved_code.as_ref())?;
            }
            let mut measurement = measurement.lock().unwrap_or_else(PoisonError::into_inner);
            for (role, side) in sides.iter().enumerate() {
                for (side, outcome) in
                    side.iter().flat_map(|it| outcomes[role].iter().map(move |o| (it, o)))
                {
                    self.record(&mut measurement, role, side, outcome);
                }
            }
            Ok(())
        })?;

        let filter = self.selection.filter();
        if survey.selected == 0 && self.selection.shard.is_none() {
            ensure!(filter.is_empty(), "nothing compiled: no pipeline matches {filter}");
            anyhow::bail!("nothing compiled: the corpus has no pipeline that can be read");
        }
        let mut measurement = measurement.into_inner().unwrap_or_else(PoisonError::into_inner);
        if measurement.cached > 0 {
            let Measurement { cached, answers, .. } = measurement;
            console::note(format!("{cached} of {answers} compilations were in the cache"));
        }
        for results in [&mut measurement.before, &mut measurement.after] {
            results.provenance.damage.extend(survey.damage.iter().cloned());
            if let Some(shard) = self.selection.shard {
                results.shard =
                    Some(Shard { index: shard.index, count: shard.count, corpus: survey.digest });
            }
        }
        Ok(measurement)
    }

    fn starting_results(&self, side: &Side) -> Results {
        self.selection.narrow(side.saved.clone().unwrap_or_else(|| Results::new(&side.label)))
    }

    fn record(&self, measurement: &mut Measurement, role: usize, side: &Side, outcome: &Outcome) {
        let Measurement { before, after, tally, cached, answers } = measurement;
        let results = if role == BEFORE { before } else { after };
        let Input { entry, pipeline, digest } = outcome.input;
        let row = Row {
            target: &outcome.compiler.greeting.target,
            database: &entry.database,
            pipeline_type: entry.kind.name(),
            pipeline_hash: entry.hash,
            name: &entry.name,
            input_hash: *digest,
            ..Row::default()
        };
        let elapsed = outcome.answer.as_ref().and_then(|answer| answer.elapsed);
        *answers += usize::from(outcome.answer.is_some());
        *cached += usize::from(outcome.answer.is_some() && elapsed.is_none());
        let executables = match outcome.executables() {
            Ok(executables) => executables,
            Err((status, error)) => {
                let names =
                    pipeline.as_ref().map_or(vec!["pipeline".into()], corpus::executable_names);
                for executable in &names {
                    results.push(&Row { executable, status, error, ..row });
                }
                return;
            }
        };
        for (position, executable) in executables.iter().enumerate() {
            let index = results.push(&Row { executable: &executable.name, ..row });
            record_statistics(results, executable);
            if let Some(elapsed) = elapsed.filter(|_| self.session.settings.timings) {
                let nanoseconds = Value::Integer(elapsed.as_nanos() as u64);
                results.record("PSO wall duration (ns)", nanoseconds, false);
            }
            let Some(report) = outcome.reports.get(position) else { continue };
            let mut command = String::new();
            match &report.verdict {
                Verdict::Verified => results.set_verification(index, Ok(Verification::Verified)),
                Verdict::Inconclusive(_) => {
                    results.set_verification(index, Ok(Verification::Inconclusive))
                }
                Verdict::Skipped(_) => results.set_verification(index, Ok(Verification::Skipped)),
                Verdict::Wrong(mismatch) => {
                    command = self.verify_command(role, side, outcome.input, mismatch.seed);
                    results.set_verification(
                        index,
                        Err(&format!("{mismatch}. To see it again: {command}")),
                    );
                }
            }
            if role == AFTER {
                let shader = format!("{}:{}", outcome.input.address(), executable.name);
                tally.add(shader, report, &command);
            }
        }
    }

    fn verify_command(&self, role: usize, side: &Side, input: &Input, seed: u64) -> String {
        format!(
            "shaderdiff verify {}{}{}{} --filter {} --seed {seed}",
            side.source.quoted(),
            side.tuning.flags(""),
            self.session.flags(),
            self.workload.flags_of_side(role),
            quote(&input.address())
        )
    }
}

impl<'a> Outcome<'a> {
    fn of(compiler: &'a Compiler, input: &'a Input, binary: bool) -> Result<Self> {
        let want = Want { binary, ..Want::default() };
        let pipeline = input.pipeline.as_ref().ok();
        let answer = pipeline.map(|it| compiler.compile(it, &input.digest, want)).transpose()?;
        Ok(Self { compiler, input, answer, reports: Vec::new() })
    }

    fn executables(&self) -> Result<&[Executable], (Status, &str)> {
        match (&self.answer, &self.input.pipeline) {
            (Some(answer), _) => answer.executables(),
            (None, pipeline) => {
                Err((Status::Failed, pipeline.as_ref().err().map_or("", |it| &it.cause)))
            }
        }
    }

    fn has_code_of(&self, other: &Self) -> bool {
        let (Ok(ours), Ok(theirs)) = (self.executables(), other.executables()) else {
            return false;
        };
        let is_same =
            |(ours, theirs): (&Executable, &Executable)| match (&ours.binary, &theirs.binary) {
                (Some(ours), Some(theirs)) => ours == theirs,
                _ => ours.lasting_statistics().eq(theirs.lasting_statistics()),
            };
        self.input.digest == other.input.digest
            && ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(is_same)
    }

    fn is_among(&self, saved: &SavedCode) -> bool {
        let is_saved = |executable: &Executable| {
            executable.statistics.iter().any(|statistic| match statistic.value {
                protocol::Value::Unsigned(hash) if statistic.name == "Hash" => {
                    saved.contains(&(self.input.digest, hash))
                }
                _ => false,
            })
        };
        self.executables().is_ok_and(|executables| executables.iter().all(is_saved))
    }
}

impl Executable {
    /// Those that are the same whenever the code is.
    pub fn lasting_statistics(&self) -> impl Iterator<Item = &protocol::Statistic> {
        let statistics = self.statistics.iter();
        statistics.filter(|it| !it.name.ends_with("(ns)") && it.name != "Driver pipeline hash")
    }
}

fn record_statistics(results: &mut Results, executable: &Executable) {
    results.record("Subgroup size", Value::Integer(executable.subgroup_size.into()), false);
    for statistic in &executable.statistics {
        let value = match statistic.value {
            protocol::Value::Unsigned(number) => Value::Integer(number),
            protocol::Value::Signed(number) => Value::Float(number as f64),
            protocol::Value::Float(number) => Value::Float(number),
            protocol::Value::Bool(truth) => Value::Integer(truth.into()),
        };
        results.record(&statistic.name, value, statistic.more_is_better);
    }
}

/// The input and the code's hash of each saved shader that is not known to be wrong.
type SavedCode = HashSet<(Digest, u64)>;

fn code_of(results: &Results) -> SavedCode {
    let Some(hashes) = results.columns().iter().find(|column| column.heading == "Hash") else {
        return SavedCode::new();
    };
    let code = results.rows().enumerate().filter_map(|(index, row)| match hashes.get(index)? {
        Value::Integer(hash) if row.status == Status::Ok => Some((row.input_hash, hash)),
        _ => None,
    });
    code.collect()
}

/// Verifies each side's code, unless the other side has the same or, for BEFORE, none at all.
fn verify_changes(
    verifier: &Verifier,
    outcomes: &mut [Vec<Outcome>; 2],
    saved: Option<&SavedCode>,
) -> Result<()> {
    let [before, after] = outcomes;
    let after_has_code = after.iter().any(|outcome| outcome.executables().is_ok());
    let check = |ours: &mut [Outcome], theirs: &[Outcome]| {
        for outcome in ours {
            if !theirs.iter().any(|other| outcome.has_code_of(other))
                && !saved.is_some_and(|saved| outcome.is_among(saved))
                && let (Ok(executables), Ok(pipeline)) =
                    (outcome.executables(), &outcome.input.pipeline)
            {
                outcome.reports = verifier.check(pipeline, &outcome.input.digest, executables)?;
            }
        }
        anyhow::Ok(())
    };
    if after_has_code || saved.is_some() {
        check(before, after)?;
    }
    check(after, before)
}

fn blame(mut error: anyhow::Error, role: usize, before: Option<&Side>) -> anyhow::Error {
    if let Some(hopeless) = error.downcast_mut::<Hopeless>() {
        let works = |side: &Side| !side.compilers.iter().any(Compiler::is_failing);
        hopeless.only_after = role == AFTER && before.is_some_and(works);
    }
    error
}
