//! Conversions between widths, and between floats and integers.
//!
//! A 16-bit value takes half a VGPR, or a whole SGPR whose high half holds garbage.

use super::arithmetic::by_width;
use super::*;
use crate::backend::ir::Alu;
use crate::isa::Op::*;

impl Selector<'_> {
    pub(super) fn convert_float(&mut self, alu: Alu, to: Type, arg: Value) -> Operand {
        let from = self.function[arg].ty;
        let signed = matches!(alu, Alu::FToI | Alu::IToF);
        let pick = |ops: [Op; 2]| ops[usize::from(signed)];
        let (first, second) = match (alu, from, to) {
            (Alu::FExponent, ..) => {
                let ops = [v_frexp_exp_i16_f16, v_frexp_exp_i32_f32, v_frexp_exp_i32_f64];
                let exponent = self.with_modifiers(by_width(from, ops), &[arg]);
                return if from == Type::B16 { self.widen_half(exponent, true) } else { exponent };
            }
            (Alu::FToF, Type::B16, _) => (v_cvt_f32_f16, None),
            (Alu::FToF, Type::B64, _) => (v_cvt_f32_f64, None),
            (Alu::FToF, _, Type::B16) => (v_cvt_f16_f32, None),
            (Alu::FToF, ..) => (v_cvt_f64_f32, None),
            (Alu::FToI | Alu::FToU, Type::B16, _) => {
                (v_cvt_f32_f16, Some(pick([v_cvt_u32_f32, v_cvt_i32_f32])))
            }
            (Alu::FToI | Alu::FToU, Type::B32, _) => (pick([v_cvt_u32_f32, v_cvt_i32_f32]), None),
            (Alu::FToI | Alu::FToU, ..) => (pick([v_cvt_u32_f64, v_cvt_i32_f64]), None),
            (.., Type::B64) => (pick([v_cvt_f64_u32, v_cvt_f64_i32]), None),
            (.., Type::B32) => (pick([v_cvt_f32_u32, v_cvt_f32_i32]), None),
            _ => {
                let extension = if signed { Alu::SignExtend } else { Alu::ZeroExtend };
                if let Some(narrow) = self.function.as_alu(arg, extension) {
                    return self.with_modifiers(pick([v_cvt_f16_u16, v_cvt_f16_i16]), narrow);
                }
                (pick([v_cvt_f32_u32, v_cvt_f32_i32]), Some(v_cvt_f16_f32))
            }
        };
        let converted = self.with_modifiers(first, &[arg]);
        second.map_or(converted, |op| self.alu(op, &[converted]))
    }

    pub(super) fn extend(&mut self, value: Value, signed: bool) -> Operand {
        let arg = self.function.args(value)[0];
        let mut low = self.operand(arg);
        if self.function[arg].ty == Type::B16 {
            low = self.widen_half(low, signed);
        }
        if self.function[value].ty != Type::B64 {
            return low;
        }
        let high = match (signed, self.is_vgpr(low)) {
            (false, _) => Operand::constant(0),
            (true, true) => self.alu(v_ashrrev_i32, &[Operand::constant(31), low]),
            (true, false) => self.alu(s_ashr_i32, &[low, Operand::constant(31)]),
        };
        self.join(value, &[low, high])
    }

    fn widen_half(&mut self, half: Operand, signed: bool) -> Operand {
        let field = [half, Operand::constant(0), Operand::constant(16)];
        match (signed, self.is_vgpr(half)) {
            (true, true) => self.alu(v_bfe_i32, &field),
            (false, true) => self.alu(v_bfe_u32, &field),
            (true, false) => self.alu(s_sext_i32_i16, &[half]),
            (false, false) => self.alu(s_pack_ll_b32_b16, &field[..2]),
        }
    }

    pub(super) fn truncate(&mut self, to: Type, arg: Value) -> Operand {
        if self.function[arg].ty == Type::B64 {
            let low = self.dwords(arg, 0, 1);
            return if to == Type::B16 { self.low_half(low) } else { low };
        }
        let (whole, half) = match self.function.as_alu(arg, Alu::UShr) {
            Some(&[whole, count]) if self.function.as_const(count) == Some(16) => (whole, 1),
            _ => (arg, 0),
        };
        let operand = self.operand(whole);
        if !self.is_vgpr(operand) {
            let shifted = self.operand(arg);
            return self.low_half(shifted);
        }
        // Both halves come from one split, so that neither has to move.
        if self.pieces_of(whole).is_empty() {
            let halves = self.split(operand, &[1, 1]);
            self.scoped.push((whole, self.values[whole.index()]));
            self.set_pieces(whole, &halves);
        }
        self.pieces_of(whole)[half]
    }

    pub(super) fn low_half(&mut self, dword: Operand) -> Operand {
        match dword.source {
            Source::Constant(_) => Operand { halves: 1, ..dword },
            _ if dword.halves == 2 && self.is_vgpr(dword) => self.split(dword, &[1, 1])[0],
            _ => dword,
        }
    }

    pub(super) fn pack(&mut self, args: &[Value], is_scalar: bool) -> Operand {
        if is_scalar {
            let halves = [0, 1].map(|half| self.operand(args[half]));
            return self.alu(s_pack_ll_b32_b16, &halves);
        }
        let halves = [0, 1].map(|half| match self.or_undef(args[half]) {
            sgpr if sgpr.halves == 2 => self.pseudo(Pseudo::Copy, Class::HALF, &[sgpr]),
            half => half,
        });
        self.collect(&halves, Bank::Vgpr)
    }
}
