//! Signed division and remainders, in terms of the IR's one division.

use ::spirv::Op;

use super::Reader;
use super::instruction::Instruction;
use crate::backend::Result;
use crate::backend::ir::Alu::*;
use crate::backend::ir::{Type, Value};
use crate::backend::optimize::max_value;

impl Reader<'_> {
    pub fn division(&mut self, inst: Instruction) -> Result<()> {
        let bits = self.scalar_of(inst[2])?.bits;
        let (wide, signed) = (bits.max(32), !matches!(inst.op, Op::UDiv | Op::UMod));
        self.componentwise(inst, 2, |reader, args| {
            let [x, y] = args.map(|arg| reader.resize(arg, bits, wide, signed));
            let result = reader.divide_integers(inst.op, x, y);
            reader.resize(result, wide, bits, false)
        })
    }

    fn is_non_negative(&self, value: Value) -> bool {
        max_value(&self.ir, value) <= self.ir[value].ty.mask() >> 1
    }

    fn divide_integers(&mut self, op: Op, x: Value, y: Value) -> Value {
        let is_unsigned = matches!(op, Op::UDiv | Op::UMod)
            || (self.is_non_negative(x) && self.is_non_negative(y));
        let is_quotient = matches!(op, Op::UDiv | Op::SDiv);
        if let Some(divisor) = self.ir.as_const(y)
            && divisor.is_power_of_two()
            && !is_quotient
            && (is_unsigned || (op == Op::SMod && self.is_non_negative(y)))
        {
            return self.op_with(And, x, divisor - 1);
        }
        if is_quotient {
            return if is_unsigned { self.op(UDiv, [x, y]) } else { self.signed_quotient(x, y) };
        }
        let remainder =
            if is_unsigned { self.remainder(x, y) } else { self.signed_remainder(x, y) };
        if is_unsigned || op == Op::SRem {
            return remainder;
        }
        // The result has the divisor's sign.
        let is_opposite = if self.is_non_negative(y) {
            self.op_with(ILt, remainder, 0)
        } else {
            let (signs, zero) = (self.op(Xor, [remainder, y]), self.integer_like(y, 0));
            let conditions = [self.op(ILt, [signs, zero]), self.negated(IEq, [remainder, zero])];
            self.op(And, conditions)
        };
        let adjusted = self.op(IAdd, [remainder, y]);
        self.op(Select, [is_opposite, adjusted, remainder])
    }

    fn remainder(&mut self, x: Value, y: Value) -> Value {
        let quotient = self.op(UDiv, [x, y]);
        self.rest(x, y, quotient)
    }

    fn rest(&mut self, x: Value, y: Value, quotient: Value) -> Value {
        let product = self.op(IMul, [quotient, y]);
        self.op(ISub, [x, product])
    }

    fn signed_remainder(&mut self, x: Value, y: Value) -> Value {
        if self.ir.as_const(y).is_some() {
            let quotient = self.signed_quotient(x, y);
            return self.rest(x, y, quotient);
        }
        let [dividend, divisor] = [x, y].map(|value| self.op(IAbs, [value]));
        let size = self.remainder(dividend, divisor);
        self.negate_like(size, x)
    }

    fn signed_quotient(&mut self, x: Value, y: Value) -> Value {
        let ty = self.ir[x].ty;
        if let (Type::B32, Some(divisor @ 2..=0x7fff_ffff)) = (ty, self.ir.as_const(y)) {
            return self.signed_quotient_by(x, divisor);
        }
        let sizes = [x, y].map(|value| self.op(IAbs, [value]));
        let size = self.op(UDiv, sizes);
        let signs = match (self.is_non_negative(x), self.is_non_negative(y)) {
            (true, _) => y,
            (_, true) => x,
            _ => self.op(Xor, [x, y]),
        };
        self.negate_like(size, signs)
    }

    fn negate_like(&mut self, size: Value, model: Value) -> Value {
        let sign = self.op_with(IShr, model, u64::from(self.ir[model].ty.bits()) - 1);
        let flipped = self.op(Xor, [size, sign]);
        self.op(ISub, [flipped, sign])
    }

    /// Granlund and Montgomery's method: multiply by a reciprocal that is rounded up.
    fn signed_quotient_by(&mut self, x: Value, divisor: u64) -> Value {
        let log = u64::from(divisor.ilog2());
        if divisor.is_power_of_two() {
            let sign = self.op_with(IShr, x, log - 1);
            let bias = self.op_with(UShr, sign, 32 - log);
            let biased = self.op(IAdd, [x, bias]);
            return self.op_with(IShr, biased, log);
        }
        let factor = |shift: u64| (1u64 << (32 + shift)).div_ceil(divisor);
        let is_precise = |&shift: &u64| factor(shift) * divisor - (1 << (32 + shift)) < 2 << shift;
        let shift = (0..log).find(is_precise).unwrap_or(log);
        let mut high = self.op_with(IMulHigh, x, factor(shift));
        if factor(shift) >> 31 != 0 {
            high = self.op(IAdd, [high, x]);
        }
        let terms = [self.op_with(IShr, high, shift), self.op_with(UShr, x, 31)];
        self.op(IAdd, terms)
    }
}
