//! Where SGPRs would spill, repeats scalar loads instead of keeping their results.
//!
//! The optimizer loads each uniform and descriptor once, however far apart its uses are. One more
//! load is far cheaper than a lane written and read for each dword. Only loads of memory that does
//! not change are repeated, and the program stays in SSA form.

mod crowding;
mod loads;
#[cfg(test)]
mod tests;

use super::Options;
use super::counters::Counters;
use super::legalize::with_insertions;
use super::liveness::{self, Demand, Liveness};
use super::mir::{Instr, Operand, Program, Source, Temp};
use crowding::Crowding;
use loads::{Load, Point};

/// A repeated load keeps its descriptor live, which the next round may load again in turn.
const ROUNDS: usize = 5;
/// Left free for the loads themselves, which bring more than their users need.
const MARGIN: u32 = 8;

pub fn run(
    program: &mut Program,
    liveness: &mut Liveness,
    options: &Options,
    counters: &mut Counters,
) {
    let limit = Demand::limit(program, options).sgprs;
    for _ in 0..ROUNDS {
        if liveness.needed().sgprs <= limit {
            return;
        }
        let loads = loads::cheapest_first(program);
        let mut round = Round {
            crowding: Crowding::new(program, liveness, limit - MARGIN),
            insertions: vec![Vec::new(); program.blocks.len()],
            repeated: 0,
            program,
        };
        loads.iter().for_each(|load| round.cut(load));
        let Round { insertions, repeated, .. } = round;
        if repeated == 0 {
            return;
        }
        counters.repeated_loads += repeated;
        for (block, mut new) in program.blocks.iter_mut().zip(insertions) {
            new.sort_by_key(|&(before, _)| before);
            block.instrs = with_insertions(std::mem::take(&mut block.instrs), new);
        }
        loads::remove_unused(program);
        *liveness = liveness::analyze(program);
    }
}

struct Round<'a> {
    program: &'a mut Program,
    crowding: Crowding,
    /// For each block, new instructions, each with the index of the one that it precedes.
    insertions: Vec<Vec<(usize, Instr)>>,
    repeated: u32,
}

/// A load or a repetition of it.
struct Instance {
    block: usize,
    /// The last stretch in which its results are live so far.
    kept_until: usize,
    /// Each of the original's results, with its own.
    names: Vec<(Temp, Temp)>,
}

fn rename(operand: &mut Operand, names: &[(Temp, Temp)]) {
    if let Some(&(_, new)) = names.iter().find(|(old, _)| operand.temp() == Some(*old)) {
        operand.source = Source::Temp(new);
    }
}

impl Round<'_> {
    /// Repeats a load for each use that would keep its results across a crowded stretch.
    fn cut(&mut self, load: &Load) {
        let start = load.instrs[0];
        let kept_until = self.crowding.stretch_of(start);
        let mut instances = vec![Instance { block: start.block, kept_until, names: Vec::new() }];
        for &(user, needed) in &load.uses {
            while !self.crowding.dominates(instances[instances.len() - 1].block, user.block) {
                instances.pop();
            }
            let latest = instances.last_mut().expect("the load dominates its uses");
            let here = self.crowding.stretch_of(user);
            let end = self.crowding.end_of_loops_between(latest.block, user.block).unwrap_or(here);
            if self.crowding.relieve(latest.kept_until + 1..end + 1, here, needed) {
                let names = self.repeat(load, user);
                instances.push(Instance { block: user.block, kept_until: here, names });
            } else {
                latest.kept_until = latest.kept_until.max(end);
            }
            let names = &instances[instances.len() - 1].names;
            let operands = &mut self.program.blocks[user.block].instrs[user.index].operands;
            operands.iter_mut().for_each(|operand| rename(operand, names));
        }
    }

    fn repeat(&mut self, load: &Load, before: Point) -> Vec<(Temp, Temp)> {
        let mut names = Vec::new();
        for point in &load.instrs {
            let mut instr = self.program.blocks[point.block].instrs[point.index].clone();
            instr.operands.iter_mut().for_each(|operand| rename(operand, &names));
            for def in &mut instr.defs {
                let new = self.program.new_temp(self.program.class(def.temp));
                names.push((std::mem::replace(&mut def.temp, new), new));
            }
            self.insertions[before.block].push((before.index, instr));
        }
        self.repeated += 1;
        names
    }
}
