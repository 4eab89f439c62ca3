//! Which values are in registers when a block begins, and the code on its edges that makes it so.

use super::walk::Spiller;
use crate::backend::mir::{Def, Instr, Operand, Pseudo, Source, Temp};

impl Spiller<'_> {
    /// Phis that are not chosen live in a slot.
    pub(super) fn choose_entry(&mut self, block: usize) -> Vec<Temp> {
        let here = &self.program.blocks[block];
        let phis: Vec<Temp> = here
            .phis(self.bank)
            .filter(|phi| !phi.defs[0].dead)
            .map(|phi| phi.defs[0].temp)
            .collect();
        let preds =
            || here.preds(self.bank).iter().map(|pred| pred.index()).filter(|&pred| pred < block);
        let holders = |temp: &Temp| {
            preds().filter(|&pred| self.exits[pred].binary_search(temp).is_ok()).count()
        };
        let live = self.liveness.live_in(block, self.bank);
        let mut held: Vec<Temp> = preds().flat_map(|pred| &self.exits[pred]).copied().collect();
        held.sort_unstable();
        held.dedup();
        held.retain(|temp| live.binary_search(temp).is_ok());

        if phis.is_empty() && here.preds(self.bank).len() <= 1 {
            return held;
        }
        let Some(latch) = self.program.latch_of(block) else {
            // A value is not brought back on one edge unless it is about to be used.
            let is_near = |temp: &Temp| self.distance(*temp) < here.instrs.len() as u32;
            held.retain(|temp| is_near(temp) || holders(temp) == preds().count());
            return self.nearest_with_phis(held, &phis);
        };

        // What a loop does not use may only stay in registers that it never needs.
        let used = self.used_in(block, latch);
        let (inside, mut through): (Vec<_>, Vec<_>) =
            live.iter().copied().partition(|temp| used.binary_search(temp).is_ok());
        let peak = self.liveness.blocks[block..=latch]
            .iter()
            .map(|demand| demand.in_bank(self.bank))
            .max();
        let needed = peak.unwrap_or(0).saturating_sub(self.total(&through));
        let mut chosen = self.nearest_with_phis(inside, &phis);
        let reserved = needed.max(self.total(&chosen) + self.passage(&phis, &chosen));
        through.retain(|temp| holders(temp) > 0);
        chosen.extend(self.nearest(through, self.limit.saturating_sub(reserved)));
        chosen
    }

    /// In ascending order.
    fn used_in(&self, header: usize, latch: usize) -> Vec<Temp> {
        let mut used = Vec::new();
        for block in header..=latch {
            let instrs = self.program.blocks[block].instrs.iter().filter(|instr| !instr.is_phi());
            used.extend(instrs.flat_map(|instr| &instr.operands).filter_map(Operand::temp));
            self.program.for_each_fed_phi(block, |_, operand| used.extend(operand.temp()));
        }
        used.sort_unstable();
        used
    }

    fn nearest(&self, mut values: Vec<Temp>, mut room: u32) -> Vec<Temp> {
        values.sort_by_key(|&temp| self.distance(temp));
        values.retain(|&temp| room.checked_sub(self.size(temp)).map(|left| room = left).is_some());
        values
    }

    fn nearest_with_phis(&self, mut values: Vec<Temp>, phis: &[Temp]) -> Vec<Temp> {
        values.extend(phis);
        if self.total(&values) <= self.limit {
            return values;
        }
        self.nearest(values, self.limit.saturating_sub(self.passage(phis, &[])))
    }

    /// The registers through which an edge passes values on their way into the slots of phis.
    fn passage(&self, phis: &[Temp], chosen: &[Temp]) -> u32 {
        let spilled = phis.iter().filter(|phi| !chosen.contains(phi));
        spilled.map(|&phi| self.size(phi)).max().unwrap_or(0)
    }

    /// The code at the end of `from` that turns its registers into those of its successor.
    pub(super) fn edge_code(&mut self, from: usize) -> Vec<Instr> {
        let &[to] = self.program.blocks[from].succs(self.bank) else { return Vec::new() };
        let successor = &self.program.blocks[to.index()];
        let edge = successor.edge_from(from, self.bank);
        let entry = self.entries[to.index()].clone();
        let is_kept = |temp: Temp| entry.binary_search(&temp).is_ok();
        let phis = successor.phis(self.bank).filter(|phi| !phi.defs[0].dead);
        let (in_registers, mut in_slots): (Vec<_>, Vec<_>) = phis
            .map(|phi| (phi.defs[0].temp, phi.operands[edge]))
            .partition(|&(phi, _)| is_kept(phi));
        in_slots.retain(|(phi, operand)| {
            operand.source != Source::Undef && operand.temp() != Some(*phi)
        });

        let live = self.liveness.live_in(to.index(), self.bank);
        let kept = entry.iter().copied().filter(|temp| live.binary_search(temp).is_ok());
        let operands = in_registers.iter().filter_map(|(_, operand)| operand.temp());
        let mut missing: Vec<Temp> = kept.chain(operands).collect();
        missing.retain(|&temp| self.is_in_bank(temp) && !self.holds_at_exit(from, temp));
        missing.sort_unstable();
        missing.dedup();

        // Stores from registers come first, since they free them.
        in_slots.sort_by_key(|(_, operand)| {
            !operand.temp().is_some_and(|it| self.holds_at_exit(from, it))
        });
        let mut code = Vec::new();
        for (phi, operand) in in_slots {
            let value = match operand.temp().filter(|&temp| self.is_in_bank(temp)) {
                Some(temp) if self.holds_at_exit(from, temp) => temp,
                Some(temp) => {
                    code.push(self.bring_back(temp));
                    temp
                }
                None => {
                    let temp = self.program.new_temp(self.program.class(phi));
                    code.push(Instr::pseudo(Pseudo::Copy, &[Def::new(temp)], &[operand]));
                    temp
                }
            };
            code.push(self.store(value, phi));
        }
        code.extend(missing.into_iter().map(|temp| self.bring_back(temp)));
        code
    }

    fn holds_at_exit(&self, block: usize, temp: Temp) -> bool {
        self.exits[block].binary_search(&temp).is_ok()
    }
}
