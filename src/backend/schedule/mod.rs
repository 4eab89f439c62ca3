//! The scheduler: reorders each block, before spilling, in up to three steps.
//!
//! 1. [`pressure`] finds an order that needs fewer registers, where that saves a granule.
//! 2. [`loads`] starts loads early and together. Only this step may ask for more VGPRs, as far
//!    as the [`Budget`] allows.
//! 3. [`stalls`] fills the cycles that an instruction would wait with later ones.
//!
//! Each step takes instructions out of a [`Queue`], which knows what a move costs in registers.

mod budget;
mod graph;
mod loads;
mod pressure;
mod queue;
mod stalls;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;

use super::Options;
use super::liveness::{Demand, Liveness, Walk, vgpr_granule};
use super::mir::{Block, Instr, Program};
use budget::Budget;
use graph::{Graph, Id};
use queue::Queue;

pub fn run(program: &mut Program, liveness: &mut Liveness, options: &Options) {
    let hard_limit = Demand::limit(program, options);
    let mut scheduler =
        Scheduler { graph: Graph::new(program), queue: Queue::default(), walk: Walk::new(program) };
    let vgprs = scheduler.lower_demand(program, liveness, hard_limit);
    let mut budget = Budget::new(program, vgprs, hard_limit);
    for block in 0..program.blocks.len() {
        if is_worth_ordering(&program.blocks[block]) {
            let Scheduler { graph, queue, .. } = &mut scheduler;
            graph.build(program, liveness, block);
            queue.fill(graph, 0..graph.nodes.len() as Id);
            if graph.has_loads {
                budget.enter(&program.blocks[block]);
                loads::hoist(graph, queue, &mut budget);
                queue.refill(graph);
            }
            stalls::fill(graph, queue, budget.limit);
            scheduler.apply(program, liveness, block);
        }
    }
}

struct Scheduler {
    graph: Graph,
    queue: Queue,
    walk: Walk,
}

fn is_worth_ordering(block: &Block) -> bool {
    block.instrs.len() > block.phi_count() + 3
}

impl Scheduler {
    /// Works down from the block with the highest demand. Gives the VGPRs that are then paid for.
    fn lower_demand(
        &mut self,
        program: &mut Program,
        liveness: &mut Liveness,
        limit: Demand,
    ) -> u32 {
        let (granule, whole_wave) = (vgpr_granule(program), u32::from(program.whole_wave_vgprs));
        let paid_for = |vgprs: u32| (vgprs + whole_wave).next_multiple_of(granule) - whole_wave;
        let mut vgprs = paid_for(1);
        let mut blocks: Vec<usize> = (0..program.blocks.len()).collect();
        blocks.sort_by_key(|&block| Reverse(liveness.blocks[block].vgprs));
        for block in blocks {
            let before = liveness.blocks[block];
            let enough = Demand { vgprs, ..limit }.min(limit);
            if !before.fits(enough) && is_worth_ordering(&program.blocks[block]) {
                self.graph.build(program, liveness, block);
                pressure::lower(&self.graph, &mut self.queue);
                let after = self.queue.peak();
                let cost = |demand: Demand| {
                    let spilled = demand.max(limit) - limit;
                    (spilled.vgprs, spilled.sgprs, demand.vgprs)
                };
                if cost(after) < cost(before) {
                    self.queue.keep_order();
                    self.apply(program, liveness, block);
                }
            }
            vgprs = vgprs.max(paid_for(liveness.blocks[block].vgprs));
        }
        vgprs
    }

    /// Puts a block's instructions in the order in which they left the queue.
    fn apply(&mut self, program: &mut Program, liveness: &mut Liveness, block: usize) {
        let phis = program.blocks[block].phi_count();
        if permute(&mut program.blocks[block].instrs[phis..], &mut self.queue.taken) {
            liveness.blocks[block] = self.walk.mark_block(program, liveness, block);
        }
    }
}

/// Follows each cycle of the permutation, which it uses up. Tells whether anything moved.
fn permute(instrs: &mut [Instr], order: &mut [Id]) -> bool {
    let mut moved = false;
    for start in 0..order.len() {
        let mut hole = start;
        loop {
            let source = std::mem::replace(&mut order[hole], hole as Id) as usize;
            if source == start || source == hole {
                break;
            }
            instrs.swap(hole, source);
            (hole, moved) = (source, true);
        }
    }
    moved
}
