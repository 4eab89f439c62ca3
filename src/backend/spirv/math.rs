//! The functions of one float that the hardware lacks.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E, PI, TAU};

use super::Reader;
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Type, Value};

/// `atan(x) / x` in powers of `x²`, for `x` up to 1 (Abramowitz and Stegun, 4.4.47).
const ARC_TANGENT: [f64; 5] = [0.999_866, -0.330_299_5, 0.180_141, -0.085_133, 0.020_835_1];

/// `acos(x) / sqrt(1 - x)` in powers of `x`, from 0 to 1 (Abramowitz and Stegun, 4.4.45).
const ARC_COSINE: [f64; 4] = [1.570_728_8, -0.212_114_4, 0.074_261, -0.018_729_3];

/// `asin(x) / x` in powers of `x²`, for `x` up to 0.5.
const SMALL_ARC_SINE: [f64; 3] = [1.0, 0.1655, 0.0925];

impl Reader<'_> {
    fn polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let (&highest, lower) = coefficients.split_last().expect("a coefficient");
        let highest = self.float_like(x, highest);
        lower.iter().rev().fold(highest, |sum, &coefficient| {
            let coefficient = self.float_like(x, coefficient);
            self.multiply_add(sum, x, coefficient)
        })
    }

    fn odd_polynomial(&mut self, x: Value, coefficients: &[f64]) -> Value {
        let square = self.op(FMul, [x, x]);
        let factor = self.polynomial(square, coefficients);
        self.op(FMul, [factor, x])
    }

    /// 16 bits are too few for the steps of a formula.
    pub fn in_single_precision<const N: usize>(
        &mut self,
        args: [Value; N],
        formula: impl FnOnce(&mut Self, [Value; N]) -> Value,
    ) -> Value {
        let ty = self.ir[args[0]].ty;
        let args = args.map(|arg| self.resize_float(arg, Type::B32));
        let result = formula(self, args);
        self.resize_float(result, ty)
    }

    /// `size`, which is not negative, with the sign of `x`.
    fn with_sign_of(&mut self, size: Value, x: Value) -> Value {
        let sign = self.op_with(And, x, 1 << (self.ir[x].ty.bits() - 1));
        self.op(Or, [size, sign])
    }

    /// `angle`, or `whole - angle` where the condition holds.
    fn complement_if(&mut self, condition: Value, whole: f64, angle: Value) -> Value {
        let complement = self.affine(angle, -1.0, whole);
        self.op(Select, [condition, complement, angle])
    }

    pub fn of_radians(&mut self, alu: Alu, x: Value) -> Value {
        let turns = self.float_op_with(FMul, x, 1.0 / TAU);
        self.op(alu, [turns])
    }

    pub fn exp(&mut self, x: Value) -> Value {
        let exponent = self.float_op_with(FMul, x, LOG2_E);
        self.op(FExp2, [exponent])
    }

    pub fn log(&mut self, x: Value) -> Value {
        let log = self.op(FLog2, [x]);
        self.float_op_with(FMul, log, LN_2)
    }

    pub fn sign(&mut self, x: Value) -> Value {
        if self.ir[x].ty == Type::B32 {
            // Adding 0 turns -0 into 0. After that, the bits have the sign as an integer.
            let bits = self.precisely(|reader| reader.float_op_with(FAdd, x, 0.0));
            let sign = self.integer_sign(bits, 32);
            return self.ir.convert(IToF, Type::B32, sign);
        }
        let [zero, one] = [0.0, 1.0].map(|k| self.float_like(x, k));
        let choice = [self.op(FEq, [x, zero]), zero, self.with_sign_of(one, x)];
        self.op(Select, choice)
    }

    pub fn integer_sign(&mut self, x: Value, bits: u8) -> Value {
        let [minus_one, one] = [u64::MAX >> (64 - bits), 1].map(|k| self.integer_like(x, k));
        let raised = self.integer(IMax, bits, [x, minus_one]);
        self.integer(IMin, bits, [raised, one])
    }

    /// The angle of the point (|x|, |y|).
    fn first_quadrant(&mut self, y: Value, x: Value) -> Value {
        let sizes = [x, y].map(|coordinate| self.op(FAbs, [coordinate]));
        let (smaller, larger) = (self.op(FMin, sizes), self.op(FMax, sizes));
        let ratio = self.divide(smaller, larger);
        let (angle, is_steep) = (self.odd_polynomial(ratio, &ARC_TANGENT), self.op(FLt, sizes));
        self.complement_if(is_steep, FRAC_PI_2, angle)
    }

    pub fn atan(&mut self, x: Value) -> Value {
        let one = self.float_like(x, 1.0);
        let angle = self.first_quadrant(x, one);
        self.with_sign_of(angle, x)
    }

    pub fn atan2(&mut self, y: Value, x: Value) -> Value {
        let (angle, is_left) = (self.first_quadrant(y, x), self.float_op_with(FLt, x, 0.0));
        let angle = self.complement_if(is_left, PI, angle);
        self.with_sign_of(angle, y)
    }

    fn acos_of_size(&mut self, x: Value) -> Value {
        let size = self.op(FAbs, [x]);
        let rest = self.affine(size, -1.0, 1.0);
        let factors = [self.op(FSqrt, [rest]), self.polynomial(size, &ARC_COSINE)];
        self.op(FMul, factors)
    }

    pub fn acos(&mut self, x: Value) -> Value {
        let (angle, is_negative) = (self.acos_of_size(x), self.float_op_with(FLt, x, 0.0));
        self.complement_if(is_negative, PI, angle)
    }

    pub fn asin(&mut self, x: Value) -> Value {
        let (complement, size) = (self.acos_of_size(x), self.op(FAbs, [x]));
        let large = self.affine(complement, -1.0, FRAC_PI_2);
        let is_small = self.float_op_with(FLt, size, 0.5);
        let choice =
            [is_small, self.odd_polynomial(x, &SMALL_ARC_SINE), self.with_sign_of(large, x)];
        self.op(Select, choice)
    }

    /// `sinh` for a sign of -1, `cosh` for 1.
    pub fn hyperbolic(&mut self, x: Value, sign: f64) -> Value {
        let negative = self.op(FNeg, [x]);
        let (rising, falling) = (self.exp(x), self.exp(negative));
        let falling = self.float_op_with(FMul, falling, sign);
        let sum = self.op(FAdd, [rising, falling]);
        self.float_op_with(FMul, sum, 0.5)
    }

    pub fn tanh(&mut self, x: Value) -> Value {
        // Past 10 the result is 1, and the power would soon overflow.
        let limited = self.float_op_with(FMin, x, 10.0);
        let twice = self.float_op_with(FMul, limited, 2.0);
        let power = self.exp(twice);
        let [less, more] = [-1.0, 1.0].map(|k| self.float_op_with(FAdd, power, k));
        self.divide(less, more)
    }

    /// `log(x + sqrt(x² + term))`
    fn area(&mut self, x: Value, term: f64) -> Value {
        let term = self.float_like(x, term);
        let square = self.multiply_add(x, x, term);
        let root = self.op(FSqrt, [square]);
        let sum = self.op(FAdd, [x, root]);
        self.log(sum)
    }

    pub fn asinh(&mut self, x: Value) -> Value {
        let size = self.op(FAbs, [x]);
        let area = self.area(size, 1.0);
        self.with_sign_of(area, x)
    }

    pub fn acosh(&mut self, x: Value) -> Value {
        self.area(x, -1.0)
    }

    pub fn atanh(&mut self, x: Value) -> Value {
        let [more, less] = [1.0, -1.0].map(|sign| self.affine(x, sign, 1.0));
        let ratio = self.divide(more, less);
        let log = self.log(ratio);
        self.float_op_with(FMul, log, 0.5)
    }
}
