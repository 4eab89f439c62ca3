//! What an instruction asks of its registers, apart from their contents.

use std::ops::Range;

use super::Verdict;
use crate::backend::mir::{Bank, Class, Constraint, Def, Instr, Opcode, Place, Program, Pseudo};
use crate::isa::{Instruction, Op, Operand, Reg};

pub fn check(instr: &Instr, program: &Program) -> Verdict {
    // Copies are judged by their code, and reach any half.
    if instr.is_parallel_copy() {
        return Ok(());
    }
    let halves = |place: Place, class: Class| place.0..place.0 + class.halves;
    let span_of = |def: &Def| halves(def.place, program.class(def.temp));
    let read = || {
        instr.operands.iter().filter_map(|operand| Some((operand, program.class(operand.temp()?))))
    };
    for (operand, class) in read() {
        check_place(operand.place, class, operand.any_half)?;
        let reads_m0 = operand.fixed && instr.machine_op().is_some_and(Op::reads_m0);
        if reads_m0 && operand.place != Place::of(Reg::M0) {
            return Err("an operand is not in m0".into());
        }
    }
    for (index, def) in instr.defs.iter().enumerate() {
        if def.constraint != Constraint::Fixed {
            check_place(def.place, program.class(def.temp), def.any_half)?;
        }
        let meets =
            |other: Range<u16>| span_of(def).start < other.end && other.start < span_of(def).end;
        let is_broken = match def.constraint {
            Constraint::Tied(operand) => instr.operands[usize::from(operand)].place != def.place,
            Constraint::EarlyClobber => {
                read().any(|(operand, class)| meets(halves(operand.place, class)))
            }
            _ => false,
        };
        if is_broken {
            return Err(format!("result {index} is not {:?}", def.constraint));
        } else if instr.defs[..index].iter().map(span_of).any(meets) {
            return Err(format!("result {index} overlaps another"));
        }
    }
    Ok(())
}

fn check_place(place: Place, class: Class, any_half: bool) -> Verdict {
    let (first, last) = (place.reg(), Place(place.0 + class.halves - 1).reg());
    let is_legal = match class.bank {
        Bank::Scc => first == Reg::SCC,
        Bank::Vgpr => first.is_vgpr() && last <= Reg::vgpr(255),
        Bank::Sgpr => {
            let exists = last < Reg::VCC
                || first >= Reg::VCC && last.0 <= Reg::VCC.0 + 1
                || (first, last) == (Reg::M0, Reg::M0);
            exists && u32::from(first.0) % class.dwords().next_power_of_two().min(4) == 0
        }
    };
    if is_legal && (!place.is_high_half() || any_half && class == Class::HALF) {
        Ok(())
    } else {
        Err(format!("{place:?} cannot hold {class:?}"))
    }
}

/// An access by a run-time index must count from the element that it names.
pub fn check_indexed_access(instr: &Instr, code: &[Instruction]) -> Verdict {
    let element =
        |offset: u8| Operand::Reg(Reg(instr.operands[0].place.reg().0 + u16::from(offset)), 1);
    let register = |place: Place| Operand::Reg(place.reg(), 1);
    let is_right = match (instr.opcode, code) {
        (Opcode::Pseudo(Pseudo::ArrayRead(offset)), [read]) => {
            (read.op, read.defs[0], read.operands[0])
                == (Op::v_movrels_b32, register(instr.defs[0].place), element(offset.0))
        }
        (Opcode::Pseudo(Pseudo::ArrayWrite(offset)), [write]) => {
            let value = instr.operands[1];
            (write.op, write.defs[0]) == (Op::v_movreld_b32, element(offset.0))
                && (value.temp().is_none() || write.operands[0] == register(value.place))
        }
        _ => false,
    };
    let has_index = instr.operands.last().is_some_and(|index| index.place == Place::of(Reg::M0));
    if is_right && has_index { Ok(()) } else { Err(format!("{code:?} reaches another element")) }
}
