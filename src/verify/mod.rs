//! Runs compiled code against its SPIR-V.

#[cfg(test)]
mod answers;
mod choices;
mod emulator;
mod evidence;
mod formats;
mod interpreter;
mod launch;
#[cfg(test)]
mod lavapipe;
pub mod random;
mod search;
mod shaders;
mod stages;
mod texture;
mod trial;
mod verdict;
mod world;

pub use verdict::{Coverage, Report, Verdict};

use self::interpreter::program::Operation;
use self::search::Search;
use self::shaders::Shaders;
use self::stages::fragment::Routing;
use self::trial::{Subject, Subjects};
use crate::isa::abi::{Binary, HardwareStage};
use crate::pipeline::Pipeline;

/// When to stop: after this many trials, or this many scalar operations of the interpreter.
#[derive(Clone, Copy)]
struct Effort {
    trials: u32,
    work: u64,
}

impl Effort {
    fn is_below(self, limit: Effort) -> bool {
        self.trials < limit.trials && self.work < limit.work
    }
}

/// What any pipeline gets, what one with blocks that have not run gets, and what one gets whose
/// verdict is still open.
const ROUTINE: Effort = Effort { trials: 4, work: 150_000 };
const COVERING: Effort = Effort { trials: 48, work: 1_200_000 };
const SETTLING: Effort = Effort { trials: 24, work: 12_000_000 };
/// What is added to follow up a difference that a tipped decision could explain.
const PROBING: Effort = Effort { trials: 24, work: 6_000_000 };
const LEAST_TRIALS: u32 = 2;
/// A trial is given up after this much work. Until one ends, the limit grows up to the last.
const FIRST_LIMIT: u64 = 2_000_000;
const LAST_LIMIT: u64 = 256_000_000;

/// Judges all the executables of a pipeline, in the order given. The same arguments give the same
/// reports.
pub fn check(pipeline: &Pipeline, executables: &[(&str, &Binary)], seed: u64) -> Vec<Report> {
    let shaders = Shaders::new(pipeline);
    let is_wrong = |report: &Report| matches!(report.verdict, Verdict::Wrong(_));
    let coarse = check_with(&shaders, executables, seed, false);
    let has_choice = |operation: &Operation| matches!(operation, Operation::QuadRead([fine, coarse]) if fine != coarse);
    if coarse.iter().any(is_wrong)
        && shaders.all().flat_map(|program| program.steps()).any(|step| has_choice(&step.operation))
    {
        let fine = check_with(&shaders, executables, seed, true);
        if fine.iter().all(|report| report.verdict == Verdict::Verified) {
            return fine;
        }
    }
    coarse
}

fn check_with(
    shaders: &Shaders,
    executables: &[(&str, &Binary)],
    seed: u64,
    fine_derivatives: bool,
) -> Vec<Report> {
    let subject = |is_wanted: fn(&HardwareStage) -> bool| {
        let (_, binary) = executables.iter().find(|(_, binary)| is_wanted(&binary.abi.stage))?;
        Some(Subject::new(shaders, binary, seed))
    };
    let ngg = subject(|stage| matches!(stage, HardwareStage::Ngg(_)));
    let fragment =
        subject(|stage| matches!(stage, HardwareStage::Fragment(_))).and_then(|subject| {
            Routing::new(subject.binary, ngg.as_ref().and_then(Subject::ngg))
                .map(|routing| (subject, routing))
        });
    let compute = subject(|stage| matches!(stage, HardwareStage::Compute { .. }));
    let hull = subject(|stage| matches!(stage, HardwareStage::Hull { .. }));
    let mut subjects = Subjects { shaders, compute, hull, ngg, fragment, fine_derivatives };
    let mut search = Search::new(shaders, seed);
    run_trials(&mut subjects, &mut search);

    let report = |&(name, binary): &(&str, &Binary)| {
        let subject = subjects.all().find(|subject| std::ptr::eq(subject.binary, binary));
        let verdict = match subject {
            Some(subject) => subjects.verdict(subject),
            None => Verdict::Skipped("a second executable for one hardware stage".to_owned()),
        };
        let stages = subject.iter().flat_map(|subject| &subject.stages).map(|&kind| kind as usize);
        Report { executable: name.to_owned(), verdict, coverage: search.coverage(stages) }
    };
    executables.iter().map(report).collect()
}

fn run_trials(subjects: &mut Subjects, search: &mut Search) {
    let mut spent = Effort { trials: 0, work: 0 };
    let mut limit = FIRST_LIMIT;
    let mut has_finished = false;
    // The last inputs on which a result was far off, though not provably wrong.
    let (mut suspect, mut probed) = (None, Effort { trials: 0, work: 0 });
    let suspicions =
        |subjects: &Subjects| -> u32 { subjects.all().map(|it| it.evidence.suspicions).sum() };
    while subjects.all().any(|subject| subject.evidence.conclusion.is_none()) {
        let is_open = subjects
            .all()
            .any(|subject| matches!(subject.evidence.verdict(), Verdict::Inconclusive(_)));
        let settles = is_open
            && (spent.is_below(SETTLING)
                || spent.trials < 4
                || !has_finished && limit <= LAST_LIMIT);
        let covers = !search.is_complete() && spent.is_below(COVERING);
        let is_routine = spent.is_below(ROUTINE) || spent.trials < LEAST_TRIALS && has_finished;
        let probes = !(settles || covers || is_routine);
        let choices = match &suspect {
            Some(suspect) if probes && probed.is_below(PROBING) => search.propose_near(suspect),
            _ if probes => break,
            // The first overrun may only mean that the shader is a long one.
            _ if !has_finished && spent.trials >= 2 && spent.trials % 2 == 0 => {
                search.propose_brief()
            }
            _ => search.propose(!covers || spent.trials % if settles { 2 } else { 4 } == 0),
        };
        let trial = subjects.interpret(&choices, limit);
        has_finished |= !trial.ran_out_of_work;
        limit *= if has_finished { 1 } else { 2 };
        let account = if probes { &mut probed } else { &mut spent };
        *account = Effort { trials: account.trials + 1, work: account.work + trial.work };
        let before = suspicions(subjects);
        let visited = subjects.emulate(trial);
        if suspicions(subjects) > before {
            suspect = Some(choices.clone());
        }
        if search.finds_more(&visited) {
            search.keep(choices, visited);
        }
    }
}
