//! Gives a machine instruction its registers, and the shortest encoding that they allow.

use crate::backend::mir::{self, Instr, Program, Source};
use crate::isa::Op::{self, *};
use crate::isa::{Fields, Format, Instruction, Modifiers, Operand, Reg, Sdwa, Select, Type};

pub fn instruction(program: &Program, instr: &Instr, op: Op) -> Instruction {
    if op.access().is_some() || op == exp {
        return access(program, instr, op);
    }
    let mut new = Instruction::new(op, &[], &[], instr.fields);
    for ((def, ty), slot) in instr.defs.iter().zip(op.defs()).zip(&mut new.defs) {
        *slot = Operand::Reg(def.place.reg(), ty.dwords(program.wave_size));
    }
    // One bit for each source in a register's high half; bit 3 is the result's.
    let mut high_halves =
        u8::from(instr.defs.first().is_some_and(|def| def.place.is_high_half())) << 3;
    for (index, (operand, &ty)) in instr.operands.iter().zip(op.operands()).enumerate() {
        new.operands[index] = source(operand, ty, program.wave_size);
        high_halves |=
            u8::from(operand.temp().is_some() && operand.read_place().is_high_half()) << index;
    }
    match instr.fields {
        Fields::Vop3(modifiers) if high_halves != 0 => {
            select_halves(&mut new, modifiers, high_halves)
        }
        Fields::Vop3(_) => shorten_vector(&mut new),
        Fields::None => shorten_scalar(&mut new),
        _ => {}
    }
    new
}

pub fn source(operand: &mir::Operand, ty: Type, wave_size: u32) -> Operand {
    match operand.source {
        Source::Undef => Operand::None,
        Source::Constant(_) => {
            operand.encoded_constant(ty).expect("wider constants are in registers")
        }
        Source::Temp(_) | Source::Reg(_) => {
            Operand::Reg(operand.read_place().reg(), ty.dwords(wave_size))
        }
    }
}

fn access(program: &Program, instr: &Instr, op: Op) -> Instruction {
    let is_sparse = match instr.fields {
        Fields::Image(image) => image.tfe,
        Fields::Buffer(buffer) => buffer.tfe,
        _ => false,
    };
    let mut new = Instruction::new(op, &[], &[], instr.fields);
    let operands = &instr.operands[..instr.operands.len() - usize::from(instr.masked)];
    if instr.defs.len() > 2 * usize::from(instr.masked) {
        let def = instr.defs[0];
        let dwords = if op.format() == Format::Mimg || is_sparse {
            program.class(def.temp).dwords() as u8
        } else {
            op.result_dwords()
        };
        new.defs[0] = Operand::Reg(def.place.reg(), dwords);
    }
    for (operand, slot) in operands.iter().zip(&mut new.operands) {
        *slot = match operand.source {
            Source::Temp(_) => Operand::Reg(operand.place.reg(), operand.halves.div_ceil(2) as u8),
            _ => source(operand, Type::I32, program.wave_size),
        };
        if operand.temp().is_some() && operand.place.is_high_half() {
            new.op = op.high_half_store().expect("only a narrow store takes a high half");
        }
    }
    if is_sparse {
        // Its zeros are in the result's registers.
        new.operands[if op.format() == Format::Mimg { 2 } else { 3 }] = Operand::None;
    }
    if let Fields::Image(image) = &mut new.fields {
        let addresses = &operands[3..];
        if addresses.is_sorted_by(|a, b| a.place.0 + 2 == b.place.0) {
            new.operands[3] = Operand::Reg(addresses[0].place.reg(), addresses.len() as u8);
        } else {
            image.more_address_count = addresses.len() as u8 - 1;
            for (address, slot) in addresses[1..].iter().zip(&mut image.more_addresses) {
                *slot = (address.place.reg().0 - Reg::vgpr(0).0) as u8;
            }
        }
    }
    new
}

fn select_halves(new: &mut Instruction, modifiers: Modifiers, mut high_halves: u8) {
    if new.op == v_fma_mixlo_f16 && high_halves & 8 != 0 {
        (new.op, high_halves) = (v_fma_mixhi_f16, high_halves & 7);
    }
    if matches!(new.op, v_bfe_u32 | v_bfe_i32) {
        new.operands[1] = Operand::inline(16, Type::I32).expect("a small number");
    } else if new.op.takes_op_sel() {
        // A packed instruction reads such a source for both of its lanes.
        let is_packed = new.op.format() == Format::Vop3p && !new.op.is_fma_mix();
        let op_sel_hi = modifiers.op_sel_hi | if is_packed { high_halves } else { 0 };
        let op_sel = modifiers.op_sel | high_halves;
        new.fields = Fields::Vop3(Modifiers { op_sel, op_sel_hi, ..modifiers });
    } else {
        let select = |bit: usize, types: &[Type], index: usize| match high_halves >> bit & 1 {
            0 if !types.get(index).is_some_and(|ty| ty.is_16_bit()) => Select::Dword,
            word => Select::Word(word),
        };
        let sources = [0, 1].map(|source| select(source, new.op.operands(), source));
        let destination = select(3, new.op.defs(), 0);
        let preserve = destination != Select::Dword;
        new.fields =
            Fields::Sdwa(Sdwa { modifiers, sources, sign_extend: 0, destination, preserve });
    }
}

/// Turns VOP3 into a 4-byte form if there is one.
pub fn shorten_vector(new: &mut Instruction) {
    let Fields::Vop3(modifiers) = new.fields else { return };
    let (mut op, mut operands) = (new.op, new.operands);
    let is_plain = Modifiers { neg: 0, ..modifiers } == Modifiers::default();
    op = match (op, modifiers.neg) {
        (v_pk_fma_f16, _) if modifiers == Modifiers::PLAIN_PACKED => {
            if operands[2] == new.defs[0] && operands.iter().take(2).all(|it| it.is_vgpr()) {
                *new = Instruction::new(v_pk_fmac_f16, &new.defs, &operands[..2], Fields::None);
            }
            return;
        }
        _ if !is_plain => return,
        (v_add_f32, 1) => v_subrev_f32,
        (v_add_f32, 2) => v_sub_f32,
        (v_add_f16, 1) => v_subrev_f16,
        (v_add_f16, 2) => v_sub_f16,
        (v_mul_f32 | v_mul_f16, 1) if let Operand::Inline(code @ 240..248) = operands[1] => {
            // The float constants come in pairs of opposite sign.
            operands[1] = Operand::Inline(code ^ 1);
            op
        }
        (v_mul_f32 | v_mul_f16, 3) | (v_fma_f32 | v_fma_f16, 3) | (_, 0) => op,
        _ => return,
    };
    if matches!(op, v_fma_f32 | v_fma_f16) {
        return shorten_fma(new);
    }
    if op.operands().len() > 1 && !operands[1].is_vgpr() {
        let Some(swapped) = op.swapped().filter(|_| operands[0].is_vgpr()) else { return };
        op = swapped;
        operands.swap(0, 1);
    }
    let typed = new.defs.iter().zip(op.defs()).chain(operands.iter().zip(op.operands()));
    let mut masks = typed.filter(|&(_, &ty)| ty == Type::Mask);
    if op.has_short_form() && masks.all(|(mask, _)| matches!(mask, Operand::Reg(Reg::VCC, _))) {
        *new = Instruction { op, operands, fields: Fields::None, ..*new };
    }
}

fn shorten_fma(new: &mut Instruction) {
    let [accumulating, literal_factor, literal_addend] = match new.op {
        v_fma_f32 => [v_fmac_f32, v_fmamk_f32, v_fmaak_f32],
        _ => [v_fmac_f16, v_fmamk_f16, v_fmaak_f16],
    };
    let [mut x, mut y, addend, _] = new.operands;
    if !y.is_vgpr() {
        (x, y) = (y, x);
    }
    let is_literal = |operand| matches!(operand, Operand::Literal(_));
    let (op, operands) = if y.is_vgpr() && addend == new.defs[0] {
        (accumulating, [x, y, Operand::None])
    } else if y.is_vgpr() && is_literal(addend) {
        (literal_addend, [x, y, addend])
    } else if addend.is_vgpr() && is_literal(x) {
        (literal_factor, [y, x, addend])
    } else if addend.is_vgpr() && is_literal(y) {
        (literal_factor, [x, y, addend])
    } else {
        return;
    };
    *new = Instruction::new(op, &new.defs, &operands, Fields::None);
}

/// SOPK holds 16 bits of what would otherwise be a literal.
fn shorten_scalar(new: &mut Instruction) {
    let (mut op, mut operands) = (new.op, new.operands);
    if let (Operand::Literal(_), Some(swapped)) = (operands[0], op.swapped()) {
        op = swapped;
        operands.swap(0, 1);
    }
    let [register @ Operand::Reg(..), Operand::Literal(bits), ..] = operands else { return };
    let (signed, unsigned) =
        (i16::try_from(bits.cast_signed()).is_ok(), u16::try_from(bits).is_ok());
    let in_place = signed && register == new.defs[0];
    let short = match op {
        s_add_i32 if in_place => s_addk_i32,
        s_mul_i32 if in_place => s_mulk_i32,
        s_cmp_eq_u32 if unsigned => s_cmpk_eq_u32,
        s_cmp_lt_u32 if unsigned => s_cmpk_lt_u32,
        s_cmp_gt_u32 if unsigned => s_cmpk_gt_u32,
        s_cmp_lt_i32 if signed => s_cmpk_lt_i32,
        s_cmp_gt_i32 if signed => s_cmpk_gt_i32,
        _ => return,
    };
    let operands = &[register][..short.operands().len()];
    *new = Instruction::new(short, &new.defs, operands, Fields::Immediate(bits as u16));
}
