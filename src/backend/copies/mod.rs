//! Turns the pseudo-instructions that move values into machine instructions.

mod emit;
mod parallel;
mod slots;
#[cfg(test)]
mod tests;

pub use slots::MAX_SCRATCH_OFFSET;

use super::liveness::is_written;
use super::mir::{
    Class, Def, ElementOffset, Instr, Opcode, Operand, Place, Program, Pseudo, Source,
};
use crate::isa::{self, Fields, Instruction, Op};
use emit::{Move, Origin};
use parallel::Moves;

/// Appends the code, and gives how much of it counts as Copies: all but spill code and accesses
/// to arrays by a run-time index.
pub fn lower(instr: &Instr, program: &Program, out: &mut Vec<Instruction>) -> u32 {
    let start = out.len();
    match instr.opcode {
        Opcode::Pseudo(Pseudo::Copy | Pseudo::Collect | Pseudo::Split) => {
            let mut moves = Moves::new();
            for_each_piece(instr, &program.classes, |def, operand| {
                push_moves(&mut moves, def.place, &operand)
            });
            let has_spare = instr.opcode == Opcode::Pseudo(Pseudo::Copy);
            let spare = instr.defs.get(instr.operands.len()).filter(|_| has_spare);
            parallel::sequence(moves, spare.map(|def| def.place), out);
        }
        Opcode::Pseudo(Pseudo::ArrayRead(offset)) => {
            let element = Operand { place: element(instr, offset), halves: 2, ..instr.operands[0] };
            if instr.operands.len() > 1 {
                out.push(relative(Op::v_movrels_b32, instr.defs[0].place, &element));
                return 0;
            }
            move_dword(instr.defs[0].place, &element, out);
        }
        Opcode::Pseudo(Pseudo::ArrayWrite(offset)) => {
            if instr.operands.len() > 2 {
                out.push(relative(Op::v_movreld_b32, element(instr, offset), &instr.operands[1]));
                return 0;
            }
            move_dword(element(instr, offset), &instr.operands[1], out);
        }
        Opcode::Pseudo(Pseudo::Spill(slot) | Pseudo::Reload(slot)) => {
            slots::lower(instr, slot, program, out);
            return 0;
        }
        other => unreachable!("{other:?} moves no values"),
    }
    (out.len() - start) as u32
}

/// Visits what a parallel copy writes, as pairs whose size is the operand's.
#[inline]
pub fn for_each_piece(instr: &Instr, classes: &[Class], mut visit: impl FnMut(Def, Operand)) {
    let mut visit = |def: Def, mut operand: Operand| {
        if def.owns_register && (operand.temp().is_none() || !operand.place.is_high_half()) {
            operand.halves = 2;
        }
        if is_written(instr, &def) && operand.source != Source::Undef {
            visit(def, operand);
        }
    };
    let mut offset = 0;
    match instr.opcode {
        Opcode::Pseudo(Pseudo::Collect) => {
            let tuple = instr.defs[0];
            for &part in &instr.operands {
                visit(Def { place: Place(tuple.place.0 + offset), ..tuple }, part);
                offset += part.halves;
            }
        }
        Opcode::Pseudo(Pseudo::Split) => {
            let tuple = instr.operands[0];
            for &def in &instr.defs {
                let source = match tuple.source {
                    Source::Constant(bits) => Source::Constant(constant_from(bits, offset)),
                    other => other,
                };
                let halves = classes[def.temp.index()].halves;
                visit(
                    def,
                    Operand { source, place: Place(tuple.place.0 + offset), halves, ..tuple },
                );
                offset += halves;
            }
        }
        _ => {
            for (&def, &operand) in instr.defs.iter().zip(&instr.operands) {
                let halves = classes[def.temp.index()].halves.min(operand.halves);
                visit(def, Operand { halves, ..operand });
            }
        }
    }
}

/// A sign-extended constant without its first halves.
fn constant_from(bits: u32, half: u16) -> u32 {
    (bits as i32 >> (16 * u32::from(half)).min(31)) as u32
}

/// Cuts a piece into dwords, or into halves where it is not aligned.
fn push_moves(moves: &mut Moves, to: Place, operand: &Operand) {
    let constant = operand.as_constant();
    if constant.is_none() && to == operand.place {
        return;
    }
    let mut done = 0;
    while done < operand.halves {
        let (to, from) = (Place(to.0 + done), Place(operand.place.0 + done));
        let aligned = !to.is_high_half() && (constant.is_some() || !from.is_high_half());
        let halves = if aligned && operand.halves - done >= 2 { 2 } else { 1 };
        let from = constant
            .map_or(Origin::Place(from), |bits| Origin::Constant(constant_from(bits, done)));
        moves.push(Move { to, from, halves });
        done += halves;
    }
}

/// The only place where an offset meets an array's base.
fn element(instr: &Instr, offset: ElementOffset) -> Place {
    Place(instr.operands[0].place.0 + 2 * u16::from(offset.0))
}

fn move_dword(to: Place, value: &Operand, out: &mut Vec<Instruction>) {
    let mut moves = Moves::new();
    if value.source != Source::Undef {
        push_moves(&mut moves, to, value);
    }
    parallel::sequence(moves, None, out);
}

fn relative(op: Op, to: Place, value: &Operand) -> Instruction {
    let source = match value.source {
        Source::Constant(bits) => emit::constant(bits),
        Source::Undef => emit::constant(0),
        _ => isa::Operand::Reg(value.place.reg(), 1),
    };
    Instruction::new(op, &[isa::Operand::Reg(to.reg(), 1)], &[source], Fields::None)
}
