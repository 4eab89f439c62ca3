//! Moves scalars of other widths into dwords, and back.

use smallvec::{SmallVec, smallvec};

use super::{Alu, Builder, Op, Type, Value};

impl Builder {
    pub fn pair(&mut self, low: Value, high: Value) -> Value {
        self.emit(Op::Tuple, Type::B64, &[low, high])
    }

    /// The low and the high dword of a `B64`.
    pub fn halves(&mut self, value: Value) -> [Value; 2] {
        [0, 1].map(|dword| self.extract(value, dword))
    }

    /// Of a `B64`.
    pub fn count_bits(&mut self, mask: Value) -> Value {
        let counts = self.halves(mask).map(|half| self.alu(Alu::BitCount, &[half]));
        self.alu(Alu::IAdd, &counts)
    }

    pub fn bool_to_dword(&mut self, condition: Value) -> Value {
        let (one, zero) = (self.u32(1), self.u32(0));
        self.select(condition, one, zero)
    }

    pub fn dword_to_bool(&mut self, dword: Value) -> Value {
        let is_zero = self.alu_with(Alu::IEq, dword, 0);
        self.not(is_zero)
    }

    pub fn split_into_dwords(&mut self, value: Value) -> SmallVec<[Value; 4]> {
        match self[value].ty {
            Type::Bool => smallvec![self.bool_to_dword(value)],
            Type::B16 => smallvec![self.convert(Alu::ZeroExtend, Type::B32, value)],
            ty => (0..ty.dwords()).map(|dword| self.extract(value, dword)).collect(),
        }
    }

    pub fn join_dwords(&mut self, dwords: &[Value], ty: Type) -> Value {
        match ty {
            Type::Bool => self.dword_to_bool(dwords[0]),
            Type::B16 => self.convert(Alu::Truncate, ty, dwords[0]),
            Type::B32 => dwords[0],
            _ => self.emit(Op::Tuple, ty, dwords),
        }
    }

    /// The high half of the 128-bit product of two unsigned numbers.
    pub fn multiply_high_64(&mut self, x: Value, y: Value) -> Value {
        let ([x_low, x_high], [y_low, y_high]) = (self.halves(x), self.halves(y));
        let widen = |b: &mut Self, dword| b.convert(Alu::ZeroExtend, Type::B64, dword);
        // None of these sums of a product and dwords overflows.
        let multiply_add = |b: &mut Self, factors: [Value; 2], term| {
            let [low, high] = [Alu::IMul, Alu::UMulHigh].map(|alu| b.alu(alu, &factors));
            let terms = [b.pair(low, high), widen(b, term)];
            b.alu(Alu::IAdd, &terms)
        };
        let lowest = self.alu(Alu::UMulHigh, &[x_low, y_low]);
        let first = multiply_add(self, [x_high, y_low], lowest);
        let [middle, first_carry] = self.halves(first);
        let second = multiply_add(self, [x_low, y_high], middle);
        let second_carry = self.extract(second, 1);
        let terms = [multiply_add(self, [x_high, y_high], first_carry), widen(self, second_carry)];
        self.alu(Alu::IAdd, &terms)
    }
}
