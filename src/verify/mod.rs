//! Runs compiled code against its SPIR-V.

mod emulator;
mod launch;
pub mod random;
mod texture;
mod verdict;
mod world;

pub use verdict::{Coverage, Mismatch, Report, Verdict};

use crate::isa::abi::Binary;
use crate::pipeline::Pipeline;

/// Judges all the executables of a pipeline, in the order given. The same arguments give the same
/// reports.
pub fn check(_pipeline: &Pipeline, executables: &[(&str, &Binary)], _seed: u64) -> Vec<Report> {
    let report = |&(name, _): &(&str, &Binary)| Report {
        executable: name.to_owned(),
        verdict: Verdict::Skipped("no executor for this stage".to_owned()),
        coverage: Coverage::default(),
    };
    executables.iter().map(report).collect()
}
