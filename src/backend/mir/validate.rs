//! The rules of the machine IR in SSA form, checked between passes under `--set validate=on`.

use super::{Bank, Block, Instr, Opcode, Program, Pseudo, Temp};

/// With `legal`, each operand must also be where its instruction can read it.
pub fn validate(program: &Program, legal: bool) -> Result<(), String> {
    let dominators = Bank::ALLOCATED.map(|bank| Dominators::of(program, bank));
    let mut homes = vec![None; program.classes.len()];
    for (index, block) in program.blocks.iter().enumerate() {
        for (position, instr) in block.instrs.iter().enumerate() {
            if let Some(def) = instr
                .defs
                .iter()
                .find(|def| homes[def.temp.index()].replace((index, position)).is_some())
            {
                return Err(format!("%{} is defined twice", def.temp.0));
            }
        }
    }
    let reaches = |temp: Temp, block: usize, position: usize| {
        homes[temp.index()].is_some_and(|(home, defined_at)| match program.class(temp).bank {
            _ if home == block => defined_at < position,
            Bank::Scc => false,
            bank => dominators[bank as usize].dominates(home, block),
        })
    };
    for (index, block) in program.blocks.iter().enumerate() {
        check_shape(program, index, block).map_err(|problem| format!("BB{index}: {problem}"))?;
        let mut scc = None;
        for (position, instr) in block.instrs.iter().enumerate() {
            let fail = |problem: &str| {
                Err(format!("BB{index}, instruction {position} ({:?}): {problem}", instr.opcode))
            };
            for (edge, operand) in instr.operands.iter().enumerate() {
                let Some(temp) = operand.temp() else { continue };
                let (at, before) = match phi_bank(instr) {
                    Some(bank) => (block.preds(bank)[edge].index(), usize::MAX),
                    None => (index, position),
                };
                if !reaches(temp, at, before) {
                    return fail(&format!("the definition of %{} does not reach it", temp.0));
                }
                if operand.halves != program.class(temp).halves {
                    return fail(&format!("%{} has another size", temp.0));
                }
                if program.class(temp).bank == Bank::Scc && scc != Some(temp) {
                    return fail("scc was overwritten");
                }
            }
            let in_bank = |bank| {
                instr.defs.iter().map(|def| def.temp).find(|&temp| program.class(temp).bank == bank)
            };
            scc = in_bank(Bank::Scc).or(scc);
            let reads_vgpr = instr.operands.iter().any(|operand| program.is_vgpr(operand));
            let is_scalar = match instr.opcode {
                Opcode::Machine(op) => op.is_salu(),
                Opcode::Pseudo(_) => {
                    (instr.is_phi() || instr.is_parallel_copy()) && in_bank(Bank::Vgpr).is_none()
                }
            };
            if is_scalar && reads_vgpr {
                return fail("the scalar unit cannot read a VGPR");
            }
            if in_bank(Bank::Vgpr).is_some() && index > 0 && block.logical_preds.is_empty() {
                return fail("vector code stands in a block that no lane enters");
            }
            if legal && !program.misfits(instr).is_empty() {
                return fail("an operand is out of its reach");
            }
        }
    }
    Ok(())
}

fn phi_bank(instr: &Instr) -> Option<Bank> {
    Bank::ALLOCATED.into_iter().find(|&bank| instr.is_phi_of(bank))
}

fn check_shape(program: &Program, index: usize, block: &Block) -> Result<(), &'static str> {
    let successors = match block.instrs.last().map(|instr| instr.opcode) {
        Some(Opcode::Pseudo(Pseudo::End)) => 0..=0,
        Some(Opcode::Pseudo(Pseudo::Jump)) => 1..=1,
        Some(Opcode::Pseudo(Pseudo::NarrowExec { .. })) => 1..=2,
        Some(Opcode::Pseudo(
            Pseudo::JumpIfScc(_)
            | Pseudo::EnterLanes
            | Pseudo::InvertExec
            | Pseudo::DropBreakingLanes,
        )) => 2..=2,
        _ => return Err("it has no terminator"),
    };
    if !successors.contains(&block.linear_succs.len()) {
        return Err("its successors do not suit its terminator");
    }
    if block.instrs[block.phi_count()..].iter().any(Instr::is_phi) {
        return Err("a phi follows another instruction");
    }
    for bank in Bank::ALLOCATED {
        if block.phis(bank).any(|phi| phi.operands.len() != block.preds(bank).len()) {
            return Err("a phi does not have one operand for each predecessor");
        }
        for pred in block.preds(bank) {
            let succs = program.blocks[pred.index()].succs(bank);
            if !succs.iter().any(|succ| succ.index() == index) {
                return Err("a predecessor does not lead to it");
            }
            if succs.len() > 1 && block.preds(bank).len() > 1 {
                return Err("a critical edge leads to it");
            }
        }
    }
    Ok(())
}

/// Each block's immediate dominator, which comes before it.
struct Dominators(Vec<usize>);

impl Dominators {
    fn of(program: &Program, bank: Bank) -> Self {
        let mut parents = Vec::with_capacity(program.blocks.len());
        for (index, block) in program.blocks.iter().enumerate() {
            let forward =
                block.preds(bank).iter().map(|pred| pred.index()).filter(|&pred| pred < index);
            let common = forward.reduce(|mut a, mut b| {
                while a != b {
                    (a, b) = (a.min(b), parents[a.max(b)]);
                }
                a
            });
            parents.push(common.unwrap_or(0));
        }
        Self(parents)
    }

    fn dominates(&self, above: usize, mut block: usize) -> bool {
        while block > above {
            block = self.0[block];
        }
        block == above
    }
}
