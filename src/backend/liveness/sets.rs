//! Live-in sets, found by walking from the uses of 64 temporaries at a time up to their
//! definitions. The work follows the size of the answer: there is no table of blocks by temporaries.

use std::ops::RangeInclusive;

use crate::backend::mir::{Bank, Program, Temp};

const NONE: u32 = u32::MAX;

pub struct LiveSets {
    /// Where each block's SGPRs, then its VGPRs, begin in `temps`.
    starts: Vec<u32>,
    temps: Vec<Temp>,
}

/// A block that reads a temporary from outside, or one of several that define it.
#[derive(Clone, Copy)]
struct Mention {
    block: u32,
    defines: bool,
    previous: u32,
}

#[derive(Clone, Copy)]
struct Trail {
    defined_in: u32,
    read_in: u32,
    last_mention: u32,
}

struct Mentions {
    trails: Vec<Trail>,
    list: Vec<Mention>,
}

impl Mentions {
    fn of(program: &Program) -> Mentions {
        let unseen = Trail { defined_in: NONE, read_in: NONE, last_mention: NONE };
        let mut all = Mentions { trails: vec![unseen; program.classes.len()], list: Vec::new() };
        for (index, block) in program.blocks.iter().enumerate() {
            for instr in &block.instrs {
                if !instr.is_phi() {
                    instr
                        .operands
                        .iter()
                        .for_each(|operand| all.read(operand.temp(), index as u32));
                }
                instr.defs.iter().for_each(|def| all.define(def.temp, index as u32));
            }
            program.for_each_fed_phi(index, |_, operand| all.read(operand.temp(), index as u32));
        }
        all
    }

    #[inline]
    fn read(&mut self, temp: Option<Temp>, block: u32) {
        let Some(temp) = temp else { return };
        let trail = &mut self.trails[temp.index()];
        if trail.defined_in != block && std::mem::replace(&mut trail.read_in, block) != block {
            self.push(temp, block, false);
        }
    }

    #[inline]
    fn define(&mut self, temp: Temp, block: u32) {
        let earlier = std::mem::replace(&mut self.trails[temp.index()].defined_in, block);
        if earlier != NONE {
            self.push(temp, earlier, true);
        }
    }

    fn push(&mut self, temp: Temp, block: u32, defines: bool) {
        let last = &mut self.trails[temp.index()].last_mention;
        let previous = std::mem::replace(last, self.list.len() as u32);
        self.list.push(Mention { block, defines, previous });
    }

    fn along(&self, trail: &Trail) -> impl Iterator<Item = &Mention> {
        let first = self.list.get(trail.last_mention as usize);
        std::iter::successors(first, |mention| self.list.get(mention.previous as usize))
    }
}

/// One block's part in the group of temporaries at hand, with a bit for each.
#[derive(Clone, Copy, Default)]
struct Masks {
    defined: u64,
    live_in: u64,
    /// Live in, and not yet passed on to the predecessors.
    fresh: u64,
}

/// Fills in `masks`, and gives the blocks whose masks it has touched.
fn spread(
    program: &Program,
    mentions: &Mentions,
    group: &[Temp],
    masks: &mut [Masks],
) -> RangeInclusive<usize> {
    let bank = program.class(group[0]).bank;
    let (mut first, mut last) = (usize::MAX, 0);
    for (bit, temp) in group.iter().enumerate() {
        let trail = &mentions.trails[temp.index()];
        assert!(trail.defined_in != NONE, "%{} is read but never defined", temp.0);
        let definition = Mention { block: trail.defined_in, defines: true, previous: NONE };
        for mention in mentions.along(trail).chain([&definition]) {
            let block = mention.block as usize;
            let masks = &mut masks[block];
            *(if mention.defines { &mut masks.defined } else { &mut masks.fresh }) |= 1 << bit;
            (first, last) = (first.min(block), last.max(block));
        }
    }
    let mut end = last + 1;
    while end > first {
        end -= 1;
        let fresh = std::mem::take(&mut masks[end].fresh);
        if fresh == 0 {
            continue;
        }
        masks[end].live_in |= fresh;
        let preds = program.blocks[end].preds(bank);
        let name = || group[fresh.trailing_zeros() as usize].0;
        assert!(!preds.is_empty(), "%{} is read where it may not be defined", name());
        for pred in preds.iter().map(|pred| pred.index()) {
            let masks = &mut masks[pred];
            masks.fresh |= fresh & !masks.defined & !masks.live_in;
            if masks.fresh != 0 {
                // An edge from a loop's last block sends the walk back there.
                (first, last, end) = (first.min(pred), last.max(pred), end.max(pred + 1));
            }
        }
    }
    first..=last
}

impl LiveSets {
    pub fn of(program: &Program) -> LiveSets {
        let mut starts = vec![0; 2 * program.blocks.len() + 2];
        if program.blocks.len() == 1 {
            return LiveSets { starts, temps: Vec::new() };
        }
        let mentions = Mentions::of(program);
        let mut crossing = [Vec::new(), Vec::new()];
        for (temp, trail) in (0..).map(Temp).zip(&mentions.trails) {
            if trail.last_mention != NONE {
                let bank = crossing.get_mut(program.class(temp).bank as usize);
                bank.expect("scc stays within its block").push(temp);
            }
        }
        let mut masks = vec![Masks::default(); program.blocks.len()];
        let mut found = Vec::with_capacity(2 * program.blocks.len());
        for (bank, temps) in Bank::ALLOCATED.into_iter().zip(&crossing) {
            for group in temps.chunks(64) {
                for block in spread(program, &mentions, group, &mut masks) {
                    let live = std::mem::take(&mut masks[block]).live_in;
                    if live != 0 {
                        starts[Self::set(block, bank) + 2] += live.count_ones();
                        found.push((Self::set(block, bank), group, live));
                    }
                }
            }
        }

        // A counting sort, in which each set's cursor ends up as the next set's start.
        for set in 1..starts.len() {
            starts[set] += starts[set - 1];
        }
        let mut temps = vec![Temp(0); starts[starts.len() - 1] as usize];
        for (set, group, mut live) in found {
            let (cursor, count) = (&mut starts[set + 1], live.count_ones());
            for temp in &mut temps[*cursor as usize..][..count as usize] {
                *temp = group[live.trailing_zeros() as usize];
                live &= live - 1;
            }
            *cursor += count;
        }
        LiveSets { starts, temps }
    }

    fn set(block: usize, bank: Bank) -> usize {
        2 * block + usize::from(bank == Bank::Vgpr)
    }

    #[inline]
    pub fn live_in(&self, block: usize, bank: Bank) -> &[Temp] {
        let set = Self::set(block, bank);
        &self.temps[self.starts[set] as usize..self.starts[set + 1] as usize]
    }
}
