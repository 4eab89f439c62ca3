//! Runs compiled code against its SPIR-V.

#[cfg(test)]
mod answers;
mod choices;
mod effort;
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
    effort::run_trials(&mut subjects, &mut search);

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
