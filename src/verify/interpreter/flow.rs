//! What may differ when a branch goes the other way.

use std::collections::BTreeSet;

use super::memory::Region;
use super::program::{Exit, Operation, Program, Slot};

/// All that can run between a branch and the block where its sides meet again.
#[derive(Default)]
pub struct Influence {
    /// `None` if the difference lasts until the invocation ends.
    pub join: Option<u32>,
    pub slots: Vec<Slot>,
    pub regions: Vec<Region>,
}

const END: u32 = u32::MAX;

impl Influence {
    pub fn of(program: &Program, branch: u32) -> Self {
        Self::explore(program, branch, true)
    }

    fn explore(program: &Program, branch: u32, may_join: bool) -> Self {
        let mut influence = Self::default();
        let mut frontier: BTreeSet<u32> = program.blocks[branch as usize].exit.targets().collect();
        let mut seen = vec![false; program.blocks.len()];
        let mut furthest = branch;
        while let Some(index) = frontier.pop_first().filter(|&index| index != END) {
            if may_join && frontier.is_empty() && index > furthest {
                influence.join = Some(index);
                break;
            }
            furthest = furthest.max(index);
            seen[index as usize] = true;
            let block = &program.blocks[index as usize];
            for step in &block.steps {
                influence.slots.extend(&step.results);
                match step.operation {
                    Operation::StoreIndexed(element) => influence.slots.extend(element.slots()),
                    Operation::Store(access) | Operation::Atomic(access, _)
                        if !influence.regions.contains(&Region::of(access)) =>
                    {
                        influence.regions.push(Region::of(access));
                    }
                    Operation::Demote | Operation::EmitVertex | Operation::EndPrimitive
                        if may_join =>
                    {
                        return Self::explore(program, branch, false);
                    }
                    _ => {}
                }
            }
            frontier.extend(block.exit.targets().filter(|&target| !seen[target as usize]));
            frontier.extend(matches!(block.exit, Exit::Finish).then_some(END));
        }
        influence.slots.sort_unstable();
        influence.slots.dedup();
        influence
    }
}
