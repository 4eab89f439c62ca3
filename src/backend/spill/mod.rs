//! Spilling: makes the demand fit the registers, so that allocation cannot fail.
//!
//! Where registers run out, the value whose next use is furthest away leaves them (Braun and
//! Hack, "Register Spilling and Live-Range Splitting for SSA-Form Programs", 2009). It is stored
//! once, in the block that defines it, and comes back under its own name. SGPRs go first, since
//! their lanes take VGPRs.

mod distances;
mod entry;
mod slots;
#[cfg(test)]
mod tests;
mod walk;

use super::Options;
use super::counters::Counters;
use super::liveness::{self, Demand, Liveness};
use super::mir::{Bank, Class, Def, Instr, Opcode, Operand, Order, Program, Pseudo, Source, Temp};

/// Gives the dwords that are stored, summed over all stores. An instruction that needs more than
/// the limit all by itself gets what it needs.
pub fn run(
    program: &mut Program,
    liveness: &mut Liveness,
    options: &Options,
    counters: &mut Counters,
) -> Demand {
    let mut stored = Demand::default();
    if liveness.needed().fits(Demand::limit(program, options)) {
        return stored;
    }
    untangle_phis(program);
    *liveness = liveness::analyze(program);
    // One SGPR stays free for the address of a distant scratch slot.
    let sgprs = Demand::limit(program, options).sgprs - 1;
    if liveness.needed().sgprs > sgprs {
        let phis = walk::spill_bank(program, liveness, Bank::Sgpr, sgprs, counters);
        stored.sgprs = slots::assign(program, Bank::Sgpr, &phis);
        *liveness = liveness::analyze(program);
    }
    let vgprs = Demand::limit(program, options).vgprs;
    if liveness.needed().vgprs > vgprs {
        let phis = walk::spill_bank(program, liveness, Bank::Vgpr, vgprs, counters);
        stored.vgprs = slots::assign(program, Bank::Vgpr, &phis);
        if stored.vgprs > 0 || !phis.is_empty() {
            init_scratch(program);
        }
        *liveness = liveness::analyze(program);
    }
    stored
}

/// Copies two kinds of phi operands on their edge: an SGPR that a VGPR phi reads, so that the
/// banks can be spilled apart, and another phi of the same block, whose slot the edge overwrites.
fn untangle_phis(program: &mut Program) {
    for block in 0..program.blocks.len() {
        let phis = &program.blocks[block].instrs[..program.blocks[block].phi_count()];
        let results: Vec<Temp> = phis.iter().map(|phi| phi.defs[0].temp).collect();
        for (phi, &result) in results.iter().enumerate() {
            let class = program.class(result);
            for (edge, pred) in
                program.blocks[block].preds(class.bank).to_vec().into_iter().enumerate()
            {
                let source = program.blocks[block].instrs[phi].operands[edge];
                let is_tangled = |temp: Temp| {
                    program.class(temp).bank != class.bank
                        || temp != result && results.contains(&temp)
                };
                if source.temp().is_some_and(is_tangled) {
                    let copy = program.new_temp(class);
                    program.blocks[block].instrs[phi].operands[edge] =
                        Operand::new(Source::Temp(copy), class.halves);
                    let instrs = &mut program.blocks[pred.index()].instrs;
                    instrs.insert(
                        instrs.len() - 1,
                        Instr::pseudo(Pseudo::Copy, &[Def::new(copy)], &[source]),
                    );
                }
            }
        }
    }
}

fn init_scratch(program: &mut Program) {
    let is_init = |instr: &Instr| instr.opcode == Opcode::Pseudo(Pseudo::InitScratch);
    if program.blocks[0].instrs.iter().any(is_init) {
        return;
    }
    let operands = [0, 1].map(|index| {
        let temp = program.blocks[0].instrs[0].defs[index].temp;
        Operand::new(Source::Temp(temp), program.class(temp).halves)
    });
    let defs = [Class::sgprs(2), Class::SCC].map(|class| Def::new(program.new_temp(class)));
    let defs = [defs[0].with(super::mir::Constraint::EarlyClobber), defs[1]];
    let init =
        Instr { order: Order::Fence, ..Instr::pseudo(Pseudo::InitScratch, &defs, &operands) };
    program.blocks[0].instrs.insert(1, init);
}
