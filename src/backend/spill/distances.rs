//! How far each live value is from its next use, in instructions.

use crate::backend::liveness::Liveness;
use crate::backend::mir::{Bank, Program, Temp};

pub const NEVER: u32 = u32::MAX;
/// What leaving a loop adds, so that any use in the loop is nearer than one after it.
const LOOP_EXIT: u32 = 100_000;

pub struct Distances<'a> {
    liveness: &'a Liveness,
    bank: Bank,
    /// From each block's beginning, in the order of its live-in set.
    on_entry: Vec<Vec<u32>>,
    /// By temporary: where the current block, counting from its beginning, next reads it.
    pub next_use: Vec<u32>,
    /// For the current block's operands and defs, last first: the next use after them.
    later_uses: Vec<u32>,
}

impl<'a> Distances<'a> {
    pub fn new(program: &Program, liveness: &'a Liveness, bank: Bank) -> Self {
        let blocks = 0..program.blocks.len();
        let unknown = |block| vec![NEVER; liveness.live_in(block, bank).len()];
        let mut all = Distances {
            liveness,
            bank,
            on_entry: blocks.clone().map(unknown).collect(),
            next_use: vec![NEVER; program.classes.len()],
            later_uses: Vec::new(),
        };
        // The second round carries the loop headers' distances around their loops.
        for block in blocks.clone().rev().chain(blocks.rev()) {
            all.enter(program, block);
            for (distance, temp) in
                all.on_entry[block].iter_mut().zip(liveness.live_in(block, bank))
            {
                *distance = all.next_use[temp.index()];
            }
        }
        all
    }

    /// Makes `next_use` true for the point after the block's phis.
    pub fn enter(&mut self, program: &Program, block: usize) {
        let here = &program.blocks[block];
        let end = here.instrs.len() as u32;
        let defined = here.instrs.iter().flat_map(|instr| &instr.defs).map(|def| def.temp);
        for temp in defined.chain(self.liveness.live_in(block, self.bank).iter().copied()) {
            self.next_use[temp.index()] = NEVER;
        }
        for successor in here.succs(self.bank).iter().map(|successor| successor.index()) {
            let exits = here.loop_depth.saturating_sub(program.blocks[successor].loop_depth);
            let edge = end + u32::from(exits) * LOOP_EXIT;
            let live = self.liveness.live_in(successor, self.bank);
            for (temp, distance) in live.iter().zip(&self.on_entry[successor]) {
                let next = &mut self.next_use[temp.index()];
                *next = distance.saturating_add(edge).min(*next).min(NEVER - 1);
            }
        }
        program.for_each_fed_phi(block, |_, operand| {
            operand.temp().into_iter().for_each(|temp| self.next_use[temp.index()] = end);
        });

        self.later_uses.clear();
        for (index, instr) in here.instrs.iter().enumerate().skip(here.phi_count()).rev() {
            let operands = || instr.operands.iter().filter_map(|operand| operand.temp());
            let mentioned = operands().chain(instr.defs.iter().map(|def| def.temp));
            self.later_uses.extend(mentioned.rev().map(|temp| self.next_use[temp.index()]));
            operands().for_each(|temp| self.next_use[temp.index()] = index as u32);
        }
    }

    /// Steps over the next mention in the current block: operands first, then defs.
    pub fn pass(&mut self, temp: Temp) {
        self.next_use[temp.index()] = self.later_uses.pop().expect("a mention in this block");
    }
}
