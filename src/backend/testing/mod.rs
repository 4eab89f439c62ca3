//! Machine IR for the tests of the register passes: a builder, and the passes in their order.

mod builder;
pub mod random;

pub use builder::{Builder, read};

use super::counters::Counters;
use super::liveness::Demand;
use super::mir::{Instr, Program};
use super::{Options, allocate, check, copies, liveness, refetch, schedule, spill};

pub struct Allocated {
    pub program: Program,
    pub expected: check::Expected,
    pub counters: Counters,
    pub spilled: Demand,
    pub used: allocate::Allocation,
}

/// `settings` is a list like `ra.force=evict ra.max-vgprs=24`. Panics if the checker objects.
pub fn allocate(mut program: Program, settings: &str) -> Allocated {
    let mut options = Options::default();
    for (key, value) in settings.split_whitespace().map(|setting| setting.split_once('=').unwrap())
    {
        options.set(key, value).unwrap();
    }
    let mut counters = Counters::default();
    let mut liveness = liveness::analyze(&mut program);
    if options.refetch {
        refetch::run(&mut program, &mut liveness, &options, &mut counters);
    }
    let expected = check::Expected::of(&program);
    if options.schedule {
        schedule::run(&mut program, &mut liveness, &options);
    }
    let spilled = spill::run(&mut program, &mut liveness, &options, &mut counters);
    let used = allocate::run(&mut program, &liveness, &options, &mut counters);
    if let Err(fault) = expected.verify(&program) {
        panic!("with `{settings}`: {fault}");
    }
    Allocated { program, expected, counters, spilled, used }
}

impl Allocated {
    pub fn instrs(&self) -> impl Iterator<Item = &Instr> {
        self.program.blocks.iter().flat_map(|block| &block.instrs)
    }

    /// The `Copies` statistic.
    pub fn copies(&self) -> u32 {
        let copies = self.instrs().filter(|instr| instr.is_parallel_copy());
        copies.map(|copy| copies::lower(copy, &self.program, &mut Vec::new())).sum()
    }
}
