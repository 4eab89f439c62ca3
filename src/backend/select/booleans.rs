//! Booleans. A comparison of SGPRs is made anew where it is used, so that `scc` never has to be
//! saved. Every other boolean is a lane mask.
//!
//! The bits of inactive lanes may hold anything, with one exception: a uniform boolean that is
//! false has no bit set, so that a branch can test the mask as it is.

use super::arithmetic::by_width;
use super::*;
use crate::backend::ir::Alu;
use crate::isa::Op::*;

#[derive(Clone, Copy)]
pub struct Mask {
    pub operand: Operand,
    /// It has no bit outside the current `exec`.
    pub clean: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Logic {
    And,
    AndNot,
    Or,
    OrNot,
    Xor,
}

impl Mask {
    pub fn unclean(operand: Operand) -> Self {
        Self { operand, clean: false }
    }

    fn as_bool(self) -> Option<bool> {
        self.operand.as_constant().map(|bits| bits != 0)
    }
}

impl Selector<'_> {
    pub(super) fn boolean(&mut self, value: Value, alu: Alu) -> Result<()> {
        if !self.placement.is_vector(value) {
            return Ok(());
        }
        let args = self.function.args(value);
        let is_uniform = !self.placement.is_divergent(value);
        let first_new = self.program.classes.len();
        let mut mask = match alu {
            Alu::Not => self.opposite(args[0]),
            Alu::And | Alu::Or => self.connective(alu, args),
            Alu::Xor => {
                let [x, y] = [0, 1].map(|index| self.mask(args[index]));
                self.logic(Logic::Xor, x, y)
            }
            Alu::Select => {
                let (condition, negated) = self.condition(args[0]);
                let mut arms = [1, 2].map(|arm| self.mask(args[arm]));
                arms.rotate_left(negated.into());
                self.choose(condition, arms)
            }
            _ if alu.is_comparison() => self.compare(value, false),
            other => return Err(no_instruction(other)),
        };
        if is_uniform {
            mask = self.cleaned(mask);
            if self.program.classes[first_new..].last() == Some(&Class::SCC) {
                self.scc = Some((value, self.result(1)));
            }
        }
        self.set_mask(value, mask);
        Ok(())
    }

    pub(super) fn set_mask(&mut self, value: Value, mask: Mask) {
        let selected = &mut self.values[value.index()];
        selected.whole = Some(mask.operand);
        selected.clean_in = if mask.clean { self.exec.epoch } else { 0 };
    }

    pub(super) fn constant_mask(&self, is_set: bool) -> Mask {
        let bits = if is_set { u32::MAX } else { 0 };
        let operand = Operand::new(Source::Constant(bits), self.program.lane_mask().halves);
        Mask { operand, clean: !is_set }
    }

    pub(super) fn active_lanes(&self) -> Mask {
        Mask { operand: self.exec_operand(), clean: true }
    }

    pub(super) fn mask(&mut self, value: Value) -> Mask {
        let selected = self.values[value.index()];
        if let Some(operand) = selected.whole {
            return Mask { operand, clean: selected.clean_in == self.exec.epoch };
        }
        let mask = match self.function[value].op {
            ir::Op::Alu(Alu::Not) => self.opposite(self.function.args(value)[0]),
            ir::Op::Alu(_) => self.compare(value, false),
            _ => return self.constant_mask(self.function.as_const(value).unwrap_or(0) != 0),
        };
        self.scoped.push((value, selected));
        self.set_mask(value, mask);
        mask
    }

    /// A mask for users that can take the opposite just as well, and whether it is that.
    pub(super) fn condition(&mut self, value: Value) -> (Mask, bool) {
        match self.function.as_alu(value, Alu::Not) {
            Some(&[inner]) if !self.is_invertible(inner) => (self.mask(inner), true),
            _ => (self.mask(value), false),
        }
    }

    /// The VALU takes no constant for a mask.
    pub(super) fn mask_in_register(&mut self, mask: Mask) -> Operand {
        match mask.operand.source {
            Source::Constant(_) => self.copy(mask.operand, Bank::Sgpr),
            _ => mask.operand,
        }
    }

    /// Whether the opposite comparison can stand in for this one, which has no other user.
    fn is_invertible(&self, value: Value) -> bool {
        self.uses.count(value) == 1
            && matches!(self.function[value].op, ir::Op::Alu(alu) if alu.is_comparison() && alu != Alu::FClass)
    }

    fn opposite(&mut self, value: Value) -> Mask {
        if self.is_invertible(value) {
            return self.compare(value, true);
        }
        let mask = self.mask(value);
        self.logic(Logic::AndNot, self.active_lanes(), mask)
    }

    fn connective(&mut self, alu: Alu, args: &[Value]) -> Mask {
        let (plain, negating) =
            if alu == Alu::And { (Logic::And, Logic::AndNot) } else { (Logic::Or, Logic::OrNot) };
        match [0, 1].map(|index| self.condition(args[index])) {
            [(x, false), (y, false)] => self.logic(plain, x, y),
            [(x, false), (y, true)] | [(y, true), (x, false)] => self.logic(negating, x, y),
            [_, (y, _)] => {
                let x = self.mask(args[0]);
                self.logic(negating, x, y)
            }
        }
    }

    pub(super) fn logic(&mut self, logic: Logic, x: Mask, y: Mask) -> Mask {
        let (ops, clean) = match logic {
            Logic::And => ([s_and_b32, s_and_b64], x.clean || y.clean),
            Logic::AndNot => ([s_andn2_b32, s_andn2_b64], x.clean),
            Logic::Or => ([s_or_b32, s_or_b64], x.clean && y.clean),
            Logic::OrNot => ([s_orn2_b32, s_orn2_b64], false),
            Logic::Xor => ([s_xor_b32, s_xor_b64], x.clean && y.clean),
        };
        Mask { operand: self.alu(self.program.mask_op(ops), &[x.operand, y.operand]), clean }
    }

    pub(super) fn cleaned(&mut self, mask: Mask) -> Mask {
        if mask.clean { mask } else { self.logic(Logic::And, mask, self.active_lanes()) }
    }

    /// The first mask's bits where the condition holds, and the second's elsewhere.
    pub(super) fn choose(&mut self, condition: Mask, [yes, no]: [Mask; 2]) -> Mask {
        match (yes.as_bool(), no.as_bool()) {
            _ if yes.operand.source == Source::Undef => no,
            _ if no.operand.source == Source::Undef => yes,
            (Some(true), Some(false)) => condition,
            (Some(false), Some(true)) => self.logic(Logic::AndNot, self.active_lanes(), condition),
            (Some(true), _) => self.logic(Logic::Or, condition, no),
            (Some(false), _) => self.logic(Logic::AndNot, no, condition),
            (_, Some(true)) => self.logic(Logic::OrNot, yes, condition),
            (_, Some(false)) => self.logic(Logic::And, condition, yes),
            (None, None) => {
                let yes = self.logic(Logic::And, condition, yes);
                let no = self.logic(Logic::AndNot, no, condition);
                self.logic(Logic::Or, yes, no)
            }
        }
    }

    fn compare(&mut self, value: Value, inverted: bool) -> Mask {
        let args = self.function.args(value);
        // The scalar unit takes one more instruction, except to test a bit, but leaves the other free.
        if let ir::Op::Alu(alu) = self.function[value].op
            && !self.placement.is_vector(value)
            && (self.loop_depth > 0 || self.tested_bit(alu, args[0], args[1]).is_some())
        {
            let scc = self.scalar_compare(alu, args[0], args[1]);
            let mut arms = [self.active_lanes(), self.constant_mask(false)].map(|arm| arm.operand);
            arms.rotate_left(inverted.into());
            let op = self.program.mask_op([s_cselect_b32, s_cselect_b64]);
            return Mask { operand: self.alu(op, &[arms[0], arms[1], scc]), clean: true };
        }
        let ops = match self.function[value].op {
            ir::Op::Alu(Alu::FEq) => [v_cmp_eq_f16, v_cmp_eq_f32, v_cmp_eq_f64],
            ir::Op::Alu(Alu::FLt) => [v_cmp_lt_f16, v_cmp_lt_f32, v_cmp_lt_f64],
            ir::Op::Alu(Alu::FLe) => [v_cmp_le_f16, v_cmp_le_f32, v_cmp_le_f64],
            ir::Op::Alu(Alu::FLessOrGreater) => [v_cmp_lg_f16, v_cmp_lg_f32, v_cmp_lg_f64],
            ir::Op::Alu(Alu::FClass) => [v_cmp_class_f16, v_cmp_class_f32, v_cmp_class_f64],
            ir::Op::Alu(Alu::IEq) => [v_cmp_eq_u16, v_cmp_eq_u32, v_cmp_eq_u64],
            ir::Op::Alu(Alu::ILt) => [v_cmp_lt_i16, v_cmp_lt_i32, v_cmp_lt_i64],
            _ => [v_cmp_lt_u16, v_cmp_lt_u32, v_cmp_lt_u64],
        };
        let op = by_width(self.function[args[0]].ty, ops);
        let op =
            if inverted { op.inverse().expect("only a class test has no inverse") } else { op };
        Mask { operand: self.with_modifiers(op, args), clean: true }
    }

    /// Puts a uniform boolean in `scc`, or its opposite; gives which.
    pub(super) fn test(&mut self, value: Value) -> (Operand, bool) {
        if let Some((_, scc)) = self.scc.filter(|&(held, _)| held == value) {
            return (scc, false);
        }
        let scc = match (self.function[value].op, self.function.args(value)) {
            (ir::Op::Alu(Alu::Not), &[inner]) => {
                let (scc, negated) = self.test(inner);
                return (scc, !negated);
            }
            (ir::Op::Alu(alu), &[x, y]) if !self.placement.is_vector(value) => {
                self.scalar_compare(alu, x, y)
            }
            _ => {
                let mask = self.mask(value);
                self.test_any(mask.operand)
            }
        };
        self.scc = Some((value, scc));
        (scc, false)
    }

    /// Sets `scc` if the mask has any bit.
    pub(super) fn test_any(&mut self, mask: Operand) -> Operand {
        let op = self.program.mask_op([s_cmp_lg_u32, s_cmp_lg_u64]);
        self.alu(op, &[mask, self.constant_mask(false).operand])
    }

    /// The dword and the number of the bit, if this compares one bit of an SGPR with zero.
    fn tested_bit(&self, alu: Alu, x: Value, y: Value) -> Option<(Value, u32)> {
        let &[bits, mask] = self.function.as_alu(x, Alu::And)? else { return None };
        let bit = self.function.as_const(mask).filter(|it| it.is_power_of_two())?;
        let is_test = alu == Alu::IEq && self.function.as_const(y) == Some(0);
        (is_test && self.function[x].ty != Type::B64 && !self.placement.is_vector(bits))
            .then_some((bits, bit.ilog2()))
    }

    fn scalar_compare(&mut self, alu: Alu, x: Value, y: Value) -> Operand {
        let is_wide = self.function[x].ty == Type::B64;
        if let Some((bits, bit)) = self.tested_bit(alu, x, y) {
            let bits = self.operand(bits);
            return self.alu(s_bitcmp0_b32, &[bits, Operand::constant(bit)]);
        }
        let op = match alu {
            Alu::IEq if is_wide => s_cmp_eq_u64,
            Alu::IEq => s_cmp_eq_u32,
            Alu::ILt => s_cmp_lt_i32,
            _ => s_cmp_lt_u32,
        };
        let operands = [x, y].map(|arg| self.operand(arg));
        self.alu(op, &operands)
    }
}
