//! Which temporaries are live where: VGPRs along the logical graph, SGPRs along the linear one.

mod demand;
mod sets;

pub use demand::{Demand, is_early, is_written, vgpr_granule};

use super::mir::{Bank, Constraint, Def, Instr, Program, Temp};
use sets::LiveSets;

pub struct Liveness {
    sets: LiveSets,
    /// The highest demand in each block. One that only jumps has none of its own.
    pub blocks: Vec<Demand>,
    /// The highest demand as the statistics count it, with `scc` as an SGPR.
    pub peak: Demand,
}

impl Liveness {
    /// In ascending order, without the block's own phis.
    pub fn live_in(&self, block: usize, bank: Bank) -> &[Temp] {
        self.sets.live_in(block, bank)
    }

    /// The registers that allocation needs.
    pub fn needed(&self) -> Demand {
        self.blocks.iter().fold(Demand::default(), |most, &block| most.max(block))
    }

    /// Visits what is live at a block's end, some of it more than once.
    #[inline]
    pub fn for_each_live_out(&self, program: &Program, block: usize, mut visit: impl FnMut(Temp)) {
        for bank in Bank::ALLOCATED {
            for successor in program.blocks[block].succs(bank) {
                self.live_in(successor.index(), bank).iter().for_each(|&temp| visit(temp));
            }
        }
        program
            .for_each_fed_phi(block, |_, operand| operand.temp().into_iter().for_each(&mut visit));
    }
}

/// Also sets the `kill` and `dead` flags. A phi kills an operand that is not live after it.
pub fn analyze(program: &mut Program) -> Liveness {
    let mut liveness = Liveness {
        sets: LiveSets::of(program),
        blocks: Vec::with_capacity(program.blocks.len()),
        peak: Demand::default(),
    };
    let mut walk = Walk::new(program);
    for block in 0..program.blocks.len() {
        let demand = match program.blocks[block].only_jumps() {
            true => Demand::default(),
            false => walk.mark_block(program, &liveness, block),
        };
        liveness.blocks.push(demand);
    }
    liveness.peak = liveness.needed();
    liveness.peak.sgprs = liveness.peak.sgprs.max(walk.sgprs_with_scc);
    liveness
}

/// Walks blocks backwards, keeping the set of live temporaries.
pub struct Walk {
    /// By temporary.
    states: Vec<State>,
    stamp: u32,
    sgprs_with_scc: u32,
}

#[derive(Clone, Copy)]
struct State {
    /// The step at which it became live. Those of earlier blocks do not count.
    since: u32,
    /// Nothing, for `scc`.
    size: Demand,
}

impl Walk {
    pub fn new(program: &Program) -> Walk {
        let states =
            program.classes.iter().map(|&class| State { since: 0, size: Demand::of(class) });
        Walk { states: states.collect(), stamp: 0, sgprs_with_scc: 0 }
    }

    /// Sets one block's flags and gives its highest demand.
    pub fn mark_block(
        &mut self,
        program: &mut Program,
        liveness: &Liveness,
        block: usize,
    ) -> Demand {
        let first = self.stamp + 1;
        self.stamp = first + program.blocks[block].instrs.len() as u32;
        let states = &mut self.states[..];
        let mut live = Demand::default();
        liveness.for_each_live_out(program, block, |temp| {
            let state = &mut states[temp.index()];
            if std::mem::replace(&mut state.since, first) != first {
                live += state.size;
            }
        });

        let phi_count = program.blocks[block].phi_count();
        let (phis, body) = program.blocks[block].instrs.split_at_mut(phi_count);
        let mut most = live;
        for (stamp, instr) in (first + 1..).zip(body.iter_mut().rev()) {
            let (mut writing, mut is_unusual, mut scc) = (live, false, 0);
            for def in &mut instr.defs[..] {
                let state = &mut states[def.temp.index()];
                def.dead = std::mem::take(&mut state.since) < first;
                if state.size == Demand::default() {
                    scc = 1;
                } else if def.dead {
                    is_unusual = true;
                } else {
                    live -= state.size;
                }
                is_unusual |= may_be_early(def);
            }
            for operand in &mut instr.operands[..] {
                let Some(temp) = operand.temp() else {
                    operand.kill = false;
                    continue;
                };
                let state = &mut states[temp.index()];
                if state.since < first {
                    state.since = stamp;
                    live += state.size;
                }
                operand.kill = state.since == stamp;
            }
            let mut reading = live;
            for def in if is_unusual { &instr.defs[..] } else { &[] } {
                let size = states[def.temp.index()].size;
                if def.dead && is_written(instr, def) {
                    writing += size;
                }
                if is_early(instr, def) {
                    reading += size;
                }
            }
            most = most.max(reading).max(writing);
            self.sgprs_with_scc = self.sgprs_with_scc.max(writing.sgprs + scc);
        }
        mark_phis(phis, states, first);
        most
    }
}

fn may_be_early(def: &Def) -> bool {
    matches!(def.constraint, Constraint::EarlyClobber | Constraint::Tied(_))
}

fn mark_phis(phis: &mut [Instr], states: &mut [State], first: u32) {
    for phi in phis.iter_mut() {
        phi.defs[0].dead = std::mem::take(&mut states[phi.defs[0].temp.index()].since) < first;
    }
    for operand in phis.iter_mut().flat_map(|phi| &mut phi.operands) {
        operand.kill = operand.temp().is_some_and(|temp| states[temp.index()].since < first);
    }
}
