//! For each hardware stage: the work that it is given, what the interpreter makes of that work,
//! and the comparison with what the machine did.

pub mod colors;
pub mod compute;
pub mod exports;
pub mod fragment;
pub mod geometry;
mod rasterizer;
pub mod stores;
pub mod tessellation;
pub mod vertex;

use spirv::BuiltIn;

use super::evidence::Actual;
use super::interpreter::cell::Cell;
use super::interpreter::program::Meaning;
use super::launch::{Outcome, Output};

fn builtin(builtin: BuiltIn) -> Meaning {
    Meaning::BuiltIn(builtin, 0)
}

fn word(value: u32) -> Option<Cell> {
    Some(Cell::exact(value.into()))
}

fn exported(outcome: &Outcome, target: u8, lane: usize, channel: usize) -> Output {
    let lanes = outcome.exports.get(&target).and_then(|exported| exported.lanes.get(lane));
    lanes.map_or(Output::Missing, |channels| channels[channel])
}

/// A channel of an export that must hold whole registers.
fn exported_word(outcome: &Outcome, target: u8, lane: usize, channel: usize) -> Actual {
    match outcome.exports.get(&target) {
        Some(exported) if exported.compressed => Actual::Garbage,
        _ => exported(outcome, target, lane, channel).into(),
    }
}
