//! Arithmetic on a module's values, whose types nobody has checked yet.
//!
//! An operation on the wrong types gives an undefined value and sets a flag, so that formulas can
//! be written without error handling.

use super::Reader;
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Type, Value};

#[inline(always)]
fn takes(alu: Alu, types: &[Type]) -> bool {
    let first = types[0];
    let is_number = matches!(first, Type::B16 | Type::B32 | Type::B64);
    let are_alike = types[types.len() / 2] == first && types[types.len() - 1] == first;
    match alu {
        Select => first == Type::Bool && types[1] == types[2],
        And | Or | Xor | Not => are_alike,
        Shl | UShr | IShr | FLdexp | FClass => is_number && types[1] == Type::B32,
        FExp2 | FLog2 | FSin | FCos => matches!(first, Type::B16 | Type::B32),
        Pack => are_alike && first == Type::B16,
        UMulHigh | IMulHigh | UBitField | IBitField | BitCount | BitReverse | TrailingZeros
        | LeadingZeros | LeadingSignBits | UDot4 | IDot4 | CubeFace | CubeS | CubeT | CubeMajor
        | PackHalfTowardZero | PackUnorm | PackSnorm => are_alike && first == Type::B32,
        _ => are_alike && is_number,
    }
}

impl Reader<'_> {
    #[cold]
    pub fn ill_typed(&mut self, ty: Type) -> Value {
        self.is_ill_typed = true;
        self.ir.undef(ty)
    }

    /// `value`, which has to be of this type.
    pub fn checked(&mut self, value: Value, ty: Type) -> Value {
        if self.ir[value].ty == ty { value } else { self.ill_typed(ty) }
    }

    pub fn op<const N: usize>(&mut self, alu: Alu, args: [Value; N]) -> Value {
        let mut types = [Type::Void; N];
        for index in 0..N {
            types[index] = self.ir[args[index]].ty;
        }
        if !takes(alu, &types) {
            return self.ill_typed(if alu.is_comparison() { Type::Bool } else { types[N - 1] });
        }
        self.ir.alu(alu, &args)
    }

    /// An integer operation whose second argument is a constant.
    pub fn op_with(&mut self, alu: Alu, x: Value, constant: u64) -> Value {
        let is_dword = matches!(alu, Shl | UShr | IShr | FClass);
        let constant = self.ir.constant(if is_dword { Type::B32 } else { self.ir[x].ty }, constant);
        self.op(alu, [x, constant])
    }

    /// A float operation whose second argument is a constant.
    pub fn float_op_with(&mut self, alu: Alu, x: Value, constant: f64) -> Value {
        let constant = self.float_like(x, constant);
        self.op(alu, [x, constant])
    }

    pub fn float_like(&mut self, model: Value, constant: f64) -> Value {
        self.ir.float(self.ir[model].ty, constant)
    }

    pub fn integer_like(&mut self, model: Value, constant: u64) -> Value {
        self.ir.constant(self.ir[model].ty, constant)
    }

    pub fn negated(&mut self, alu: Alu, args: [Value; 2]) -> Value {
        let result = self.op(alu, args);
        self.op(Not, [result])
    }

    pub fn subtract(&mut self, x: Value, y: Value) -> Value {
        let negative = self.op(FNeg, [y]);
        self.op(FAdd, [x, negative])
    }

    pub fn divide(&mut self, x: Value, y: Value) -> Value {
        let reciprocal = self.op(FRcp, [y]);
        self.op(FMul, [x, reciprocal])
    }

    /// `x * y + z`, which the combiner may fuse.
    pub fn multiply_add(&mut self, x: Value, y: Value, z: Value) -> Value {
        let product = self.op(FMul, [x, y]);
        self.op(FAdd, [product, z])
    }

    /// `x * factor + term`
    pub fn affine(&mut self, x: Value, factor: f64, term: f64) -> Value {
        let product = self.float_op_with(FMul, x, factor);
        self.float_op_with(FAdd, product, term)
    }

    /// The sum of the products of some pairs.
    pub fn dot(&mut self, pairs: impl Iterator<Item = (Value, Value)>) -> Value {
        let mut sum = None;
        for (x, y) in pairs {
            sum = Some(match sum {
                Some(sum) => self.multiply_add(x, y, sum),
                None => self.op(FMul, [x, y]),
            });
        }
        sum.unwrap_or_else(|| self.ill_typed(Type::B32))
    }

    /// Builds arithmetic that relies on its own rounding.
    pub fn precisely(&mut self, build: impl FnOnce(&mut Self) -> Value) -> Value {
        let was_exact = std::mem::replace(&mut self.ir.exact, true);
        let value = build(self);
        self.ir.exact = was_exact;
        value
    }
}
