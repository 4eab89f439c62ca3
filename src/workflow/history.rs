//! A range of commits: what each one did, and which one made the gate fail.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};

use super::{Comparison, sides};
use crate::compare::{self, count};
use crate::harness::measure::{Measurement, Plan};
use crate::harness::selection::Selection;
use crate::harness::side::{Side, Tuning};
use crate::harness::{Commit, Hopeless, Session, Unusable, console};
use crate::report::{Outcome, Report, Series};
use crate::results;

pub struct History {
    pub start: Commit,
    /// By first parents, oldest first. There is at least one.
    commits: Vec<Commit>,
    tuning: Tuning,
}

/// Two compilers, and what they made of the corpus.
pub struct Measured {
    sides: [Side; 2],
    pub measurement: Measurement,
}

impl Measured {
    pub fn report(&self, comparison: &Comparison) -> Result<Report<'_>> {
        comparison.report(self.sides.each_ref(), &self.measurement)
    }
}

/// What a bisection came to.
pub struct Culprit {
    pub conclusion: String,
    /// The start of the range against the commit that the conclusion names. `None` if that
    /// commit's compiler is too broken to give results.
    pub evidence: Option<Measured>,
}

enum Trial {
    Passes,
    Fails(Option<Box<Measured>>),
    Untestable,
}

impl History {
    /// A lone revision stands for the range from there to `HEAD`.
    pub fn resolve(session: &Session, range: &str, tuning: Tuning) -> Result<Self> {
        let repository = session.repository()?;
        let [start, end] = match sides::range(session, range)? {
            Some(ends) => ends,
            None => [repository.commit(range)?, repository.commit("HEAD")?],
        };
        let commits = repository.commits(&start, &end)?;
        ensure!(!commits.is_empty(), "the range `{range}` holds no commit");
        // What happened on the other branch since the fork is not the doing of these commits.
        let start = repository.merge_base(&start, &end)?;
        console::note(format!("{} after {start}", count(commits.len(), "commit")));
        Ok(Self { start, commits, tuning })
    }

    fn open(&self, session: &Session, commit: &Commit) -> Result<Side> {
        Side::open(session, commit.clone().into(), &self.tuning, results::Side::After)
    }

    fn measure(&self, plan: &Plan, [before, after]: [&Commit; 2]) -> Result<Measured> {
        let sides = [self.open(plan.session, before)?, self.open(plan.session, after)?];
        let measurement = plan.measure(Some(&sides[0]), &sides[1])?;
        Ok(Measured { sides, measurement })
    }

    /// Each commit against the last one before it that works, and then the whole range.
    pub fn series(&self, comparison: &Comparison) -> Result<(Series, Measured)> {
        let plan = &comparison.plan;
        self.open(plan.session, &self.start)?;
        let step = Comparison { with_assembly: false, ..*comparison };
        let mut series = Series::default();
        let mut previous = &self.start;
        for commit in &self.commits {
            let label = commit.to_string();
            match self.measure(plan, [previous, commit]) {
                Ok(measured) => {
                    series.push(&label, &measured.report(&step)?);
                    previous = commit;
                }
                Err(error) if error.is::<Unusable>() || is_hopeless(&error) => {
                    let why = format!("{label} gave no results");
                    let outcome =
                        if is_hopeless(&error) { Outcome::Fail } else { Outcome::NoAnswer(why) };
                    series.push_failure(&label, &format!("{error:#}"), outcome);
                }
                Err(error) => return Err(error),
            }
        }
        Ok((series, self.measure(plan, [&self.start, previous])?))
    }

    /// Takes for granted that the gate, once it fails, does so to the end of the range.
    pub fn bisect(&self, comparison: &Comparison) -> Result<Culprit> {
        let plan = &comparison.plan;
        let last = self.commits.last().context("no commit")?;
        // A trade is accepted throughout, wherever in the range its trailer stands.
        let mut judge = comparison.judge.clone();
        judge.accept_trailers(plan.session, &self.start, last)?;
        let comparison = Comparison { judge: &judge, with_assembly: false, ..*comparison };

        let mut evidence = match self.measure(plan, [&self.start, last]) {
            Err(error) if is_hopeless(&error) => None,
            measured => Some(measured?),
        };
        let mut selection = plan.selection.clone();
        if let Some(whole) = &evidence {
            let finding = match whole.report(&comparison)?.outcome() {
                Outcome::Fail => None,
                Outcome::Pass => Some("does not fail the gate"),
                Outcome::NoAnswer(_) => Some("cannot be judged"),
            };
            if let Some(finding) = finding {
                let conclusion = format!("{last} {finding} against {}.", self.start);
                return Ok(Culprit { conclusion, evidence });
            }
            selection = only_affected(selection, &whole.measurement, &judge.options)?;
        }
        let narrow = Comparison { plan: Plan { selection: &selection, ..*plan }, ..comparison };

        // Commits before `first` pass, and `failing` fails.
        let (mut first, mut failing) = (0, self.commits.len() - 1);
        let mut untestable = HashSet::new();
        loop {
            let candidates: Vec<_> =
                (first..failing).filter(|it| !untestable.contains(it)).collect();
            let Some(&middle) = candidates.get(candidates.len() / 2) else { break };
            match self.try_commit(&narrow, &self.commits[middle])? {
                Trial::Passes => first = middle + 1,
                Trial::Fails(measured) => (failing, evidence) = (middle, measured.map(|it| *it)),
                Trial::Untestable => drop(untestable.insert(middle)),
            }
        }
        let mut conclusion =
            format!("The first commit that fails the gate is {}.", self.commits[failing]);
        if first < failing {
            let others: Vec<_> =
                self.commits[first..failing].iter().map(Commit::to_string).collect();
            conclusion += &format!(
                " The cause may lie just before it, in what could not be tested: {}.",
                others.join(", ")
            );
        }
        if evidence.is_none() {
            conclusion += " Its compiler crashes or hangs on one shader after another.";
        }
        Ok(Culprit { conclusion, evidence })
    }

    fn try_commit(&self, comparison: &Comparison, commit: &Commit) -> Result<Trial> {
        let (trial, verdict) = match self.measure(&comparison.plan, [&self.start, commit]) {
            Ok(measured) => match measured.report(comparison).map(|report| report.outcome())? {
                Outcome::Pass => (Trial::Passes, "passes".into()),
                Outcome::Fail => (Trial::Fails(Some(Box::new(measured))), "fails".into()),
                Outcome::NoAnswer(why) => (Trial::Untestable, format!("is stepped over: {why}")),
            },
            Err(error) if is_hopeless(&error) => (Trial::Fails(None), "fails".into()),
            Err(error) if error.is::<Unusable>() => {
                (Trial::Untestable, "is stepped over: it does not build or start".into())
            }
            Err(error) => return Err(error),
        };
        console::note(format!("{commit} {verdict}"));
        Ok(trial)
    }
}

fn only_affected(
    selection: Selection,
    measurement: &Measurement,
    options: &compare::Options,
) -> Result<Selection> {
    let diffs = compare::diff(&measurement.before, &measurement.after, options)?;
    let rows = diffs.iter().flat_map(|diff| diff.affected_rows());
    let affected: HashSet<u64> = rows.map(|row| row.pipeline_hash).collect();
    if affected.is_empty() {
        return Ok(selection);
    }
    console::note(format!("Bisecting with the {}", count(affected.len(), "affected pipeline")));
    Ok(Selection { only: Some(affected), ..selection })
}

fn is_hopeless(error: &anyhow::Error) -> bool {
    error.downcast_ref::<Hopeless>().is_some_and(|hopeless| hopeless.only_after)
}
