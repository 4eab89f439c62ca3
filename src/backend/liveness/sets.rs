//! Live-in sets, found by walking from each use up to the definition. The work is proportional to
//! the size of the answer, with no iteration over loops and no table of blocks by temporaries.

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

    fn read(&mut self, temp: Option<Temp>, block: u32) {
        let Some(temp) = temp else { return };
        let trail = &mut self.trails[temp.index()];
        if trail.defined_in != block && std::mem::replace(&mut trail.read_in, block) != block {
            self.push(temp, block, false);
        }
    }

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

impl LiveSets {
    pub fn of(program: &Program) -> LiveSets {
        let mut starts = vec![0; 2 * program.blocks.len() + 2];
        if program.blocks.len() == 1 {
            return LiveSets { starts, temps: Vec::new() };
        }
        let mentions = Mentions::of(program);
        // For each block, the temporary that it was last found to define, and to have live in.
        let mut marks = vec![(NONE, NONE); program.blocks.len()];
        let mut found = Vec::new();
        let mut pending = Vec::new();
        for (temp, trail) in (0..).zip(&mentions.trails) {
            if trail.last_mention == NONE {
                continue;
            }
            let bank = program.class(Temp(temp)).bank;
            assert!(trail.defined_in != NONE, "%{temp} is read but never defined");
            marks[trail.defined_in as usize].0 = temp;
            for mention in mentions.along(trail) {
                if mention.defines {
                    marks[mention.block as usize].0 = temp;
                } else {
                    pending.push(mention.block as usize);
                }
            }
            while let Some(block) = pending.pop() {
                if std::mem::replace(&mut marks[block].1, temp) == temp {
                    continue;
                }
                let set = Self::set(block, bank);
                starts[set + 2] += 1;
                found.push((set as u32, Temp(temp)));
                let preds = program.blocks[block].preds(bank);
                assert!(!preds.is_empty(), "%{temp} is read where it may not be defined");
                pending.extend(
                    preds.iter().map(|pred| pred.index()).filter(|&pred| marks[pred].0 != temp),
                );
            }
        }

        // A counting sort, in which each set's cursor ends up as the next set's start.
        for set in 1..starts.len() {
            starts[set] += starts[set - 1];
        }
        let mut temps = vec![Temp(0); found.len()];
        for (set, temp) in found {
            let cursor = &mut starts[set as usize + 1];
            temps[*cursor as usize] = temp;
            *cursor += 1;
        }
        LiveSets { starts, temps }
    }

    fn set(block: usize, bank: Bank) -> usize {
        2 * block + usize::from(bank == Bank::Vgpr)
    }

    pub fn live_in(&self, block: usize, bank: Bank) -> &[Temp] {
        let set = Self::set(block, bank);
        &self.temps[self.starts[set] as usize..self.starts[set + 1] as usize]
    }
}
