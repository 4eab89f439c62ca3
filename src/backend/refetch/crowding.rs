//! The code as a row of short stretches, with the SGPRs that each needs beyond a limit.

use std::ops::Range;

use super::loads::Point;
use crate::backend::liveness::{Demand, Liveness};
use crate::backend::mir::{Bank, Program, Temp};

/// In instructions.
const STRETCH: usize = 16;

pub struct Crowding {
    excess: Vec<u32>,
    /// Each block's first stretch, and the end of the last block.
    starts: Vec<usize>,
    /// By block, in the wave's graph.
    dominators: Vec<usize>,
    /// By block: the first and last block of the innermost loop that it lies in. A loop's first
    /// block counts as lying in it.
    loops: Vec<Option<(usize, usize)>>,
}

impl Crowding {
    pub fn new(program: &Program, liveness: &Liveness, limit: u32) -> Crowding {
        let mut all = Crowding {
            excess: Vec::new(),
            starts: vec![0],
            dominators: Vec::new(),
            loops: Vec::new(),
        };
        let mut open_loops: Vec<(usize, usize)> = Vec::new();
        for block in 0..program.blocks.len() {
            all.measure(program, liveness, block, limit);
            let preds = program.blocks[block].linear_preds.iter().map(|pred| pred.index());
            let dominator =
                preds.filter(|&pred| pred < block).reduce(|a, b| all.common_dominator(a, b));
            all.dominators.push(dominator.unwrap_or(0));
            open_loops.retain(|&(_, latch)| latch >= block);
            open_loops.extend(program.latch_of(block).map(|latch| (block, latch)));
            all.loops.push(open_loops.last().copied());
        }
        all
    }

    fn measure(&mut self, program: &Program, liveness: &Liveness, block: usize, limit: u32) {
        let size = |temp: Temp| Demand::of(program.class(temp)).sgprs;
        let mut live: u32 =
            liveness.live_in(block, Bank::Sgpr).iter().map(|&temp| size(temp)).sum();
        for stretch in program.blocks[block].instrs.chunks(STRETCH) {
            let mut most = live;
            for instr in stretch {
                let operands = if instr.is_phi() { &[] } else { &instr.operands[..] };
                for (index, operand) in operands.iter().enumerate().filter(|(_, it)| it.kill) {
                    if operands[..index].iter().all(|earlier| earlier.source != operand.source) {
                        live -= operand.temp().map_or(0, size);
                    }
                }
                live += instr
                    .defs
                    .iter()
                    .filter(|def| !def.dead)
                    .map(|def| size(def.temp))
                    .sum::<u32>();
                most = most.max(live);
            }
            self.excess.push(most.saturating_sub(limit));
        }
        self.starts.push(self.excess.len());
    }

    fn common_dominator(&self, mut a: usize, mut b: usize) -> usize {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.dominators[*later];
        }
        a
    }

    pub fn dominates(&self, earlier: usize, mut block: usize) -> bool {
        while block > earlier && earlier > 0 {
            block = self.dominators[block];
        }
        block >= earlier
    }

    pub fn stretch_of(&self, point: Point) -> usize {
        self.starts[point.block] + point.index / STRETCH
    }

    /// The last stretch of the loops around `user` that begin after `definer`.
    pub fn end_of_loops_between(&self, definer: usize, user: usize) -> Option<usize> {
        let outer = |&(header, _): &(usize, usize)| self.loops[header - 1];
        let loops = std::iter::successors(self.loops[user], outer);
        let (_, latch) = loops.take_while(|&(header, _)| header > definer).last()?;
        Some(self.starts[latch + 1] - 1)
    }

    /// Frees SGPRs in all of the stretches but `except`. Tells whether any of them was crowded.
    pub fn relieve(&mut self, stretches: Range<usize>, except: usize, sgprs: u32) -> bool {
        let mut was_crowded = false;
        for stretch in stretches.filter(|&stretch| stretch != except) {
            was_crowded |= self.excess[stretch] > 0;
            self.excess[stretch] = self.excess[stretch].saturating_sub(sgprs);
        }
        was_crowded
    }
}
