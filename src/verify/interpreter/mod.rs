//! A SPIR-V interpreter that computes, with every value, how far a legal implementation may stray.

mod access;
pub mod cell;
mod decode;
pub mod float;
mod flow;
pub mod hints;
pub mod integer;
mod machine;
pub mod memory;
pub mod program;
mod resources;
mod shortcuts;
mod subgroup;

pub use decode::decode;

use self::cell::{Cell, Trust};
use self::memory::Memory;
use self::program::{Meaning, Port, Program};
use super::choices::Choices;
use super::random::AddressMap;
use super::world::World;
use crate::pipeline::StageKind;

/// The kinds of stage up to the last that the interpreter runs.
pub const STAGES: usize = StageKind::Compute as usize + 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Visit {
    Never,
    /// The block ran, but only in invocations whose results are too vague to show a fault.
    Vague,
    Telling,
}

/// For each kind of stage, how each block of its program ran.
pub type Visited = [Vec<Visit>; STAGES];

/// What lasts through all the stages of one run of a pipeline.
pub struct Environment<'a> {
    pub world: World,
    pub choices: &'a Choices,
    pub robust_buffer_access: bool,
    pub samples: u32,
    /// How to take the derivatives for which SPIR-V leaves the choice.
    pub fine_derivatives: bool,
    /// The sizes of the sines and cosines that the hardware gave on these inputs, in order.
    pub hardware_sines: &'a [f32],
    /// Counted in scalar operations.
    pub work_left: u64,
    pub visited: Visited,
    pub effects: Effects,
}

/// What the stages of one executable did besides writing their outputs.
#[derive(Default)]
pub struct Effects {
    pub memory: Memory,
    /// The least trusted of all the branch conditions, addresses and descriptors.
    pub doubt: Trust,
    /// Steps of whole subgroups.
    pub steps: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    OutOfWork,
    Unknown(String),
}

/// The invocations that run together: a workgroup, a patch, or some vertices or fragments.
#[derive(Clone, Copy, Debug)]
pub struct Group {
    pub lanes: u32,
    pub subgroup_size: u32,
    pub helpers: u64,
    /// Whether the machine puts these invocations in the same lanes of its waves.
    pub same_lanes: bool,
}

impl Group {
    pub fn new(lanes: usize, subgroup_size: u32) -> Self {
        Self { lanes: lanes as u32, subgroup_size, helpers: 0, same_lanes: true }
    }
}

/// The scalars of one side of a stage's interface, for one vertex, patch or fragment.
#[derive(Clone, Debug, Default)]
pub struct Values(AddressMap<Cell>);

impl Values {
    pub fn get(&self, meaning: Meaning) -> Cell {
        self.0.get(&meaning.key()).copied().unwrap_or(Cell::UNSET)
    }

    pub fn set(&mut self, meaning: Meaning, cell: Cell) {
        self.0.insert(meaning.key(), cell);
    }
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub outputs: Values,
    pub discarded: bool,
    /// A geometry stage's strips.
    pub strips: Vec<Vec<Values>>,
    /// How sure it is that the invocation is discarded or not, and emits these strips.
    pub fate: Trust,
}

pub struct Finished {
    pub invocations: Vec<Invocation>,
    /// What the shared scalars hold in the end.
    pub shared: Vec<Cell>,
}

/// Gives an input's value in a lane, or `None` if the stage has no such input.
pub type Inputs<'a> = &'a dyn Fn(&mut Environment, &Port, usize) -> Option<Cell>;

/// Each attempt finds the races that the one before it could not yet know of.
const RACE_ATTEMPTS: u32 = 2;

impl<'a> Environment<'a> {
    pub fn new(world: World, choices: &'a Choices, work: u64) -> Self {
        Self {
            world,
            choices,
            robust_buffer_access: false,
            samples: 1,
            fine_derivatives: false,
            hardware_sines: &[],
            work_left: work,
            visited: Visited::default(),
            effects: Effects::default(),
        }
    }

    /// Runs the stages of one executable. That a load races with a store may only show at the
    /// store, and then `stages` runs again, with that load known to be unsure.
    pub fn executable<T>(
        &mut self,
        programs: &[&Program],
        stages: impl Fn(&mut Self) -> Result<T, Stop>,
    ) -> Result<(T, Effects), Stop> {
        let mut memory = Memory::new(programs);
        let mut attempt = 1;
        loop {
            self.effects = Effects { memory, ..Effects::default() };
            let result = stages(self)?;
            let effects = std::mem::take(&mut self.effects);
            if attempt == RACE_ATTEMPTS || !effects.memory.found_races() {
                return Ok((result, effects));
            }
            memory = effects.memory.again();
            attempt += 1;
        }
    }

    pub fn run(
        &mut self,
        program: &Program,
        group: Group,
        inputs: Inputs,
    ) -> Result<Finished, Stop> {
        machine::run(self, program, group, inputs)
    }
}
