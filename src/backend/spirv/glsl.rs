//! The extended instruction set GLSL.std.450.

use std::f64::consts::PI;

use ::spirv::GlslStd450Op as Glsl;

use super::Reader;
use super::instruction::Instruction;
use super::items::{Scalars, mismatch};
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Type, Value};
use crate::backend::{Error, Result};

/// The first operand, after the set and the instruction's number.
const X: usize = 4;

impl Reader<'_> {
    pub fn glsl(&mut self, inst: Instruction) -> Result<()> {
        let op = Glsl::from_u32(inst[3]).ok_or_else(|| Error::invalid("unknown instruction"))?;
        match op {
            Glsl::Round | Glsl::RoundEven => self.direct::<1>(inst, FRoundEven),
            Glsl::Trunc => self.direct::<1>(inst, FTrunc),
            Glsl::Floor => self.direct::<1>(inst, FFloor),
            Glsl::Ceil => self.direct::<1>(inst, FCeil),
            Glsl::Fract => self.direct::<1>(inst, FFract),
            Glsl::FAbs => self.direct::<1>(inst, FAbs),
            Glsl::Exp2 => self.direct::<1>(inst, FExp2),
            Glsl::Log2 => self.direct::<1>(inst, FLog2),
            Glsl::Sqrt => self.direct::<1>(inst, FSqrt),
            Glsl::InverseSqrt => self.direct::<1>(inst, FRsq),
            Glsl::FMin => self.direct::<2>(inst, FMin),
            Glsl::FMax => self.direct::<2>(inst, FMax),
            Glsl::Fma => self.direct::<3>(inst, FFma),
            Glsl::FClamp => self.clamp(inst, FMax, FMin),
            Glsl::NMin | Glsl::NMax | Glsl::NClamp => {
                self.ir.exact = true;
                match op {
                    Glsl::NClamp => self.clamp(inst, FMax, FMin),
                    _ => self.direct::<2>(inst, if op == Glsl::NMin { FMin } else { FMax }),
                }
            }
            Glsl::SAbs => self.integers::<1>(inst, X, IAbs),
            Glsl::UMin => self.integers::<2>(inst, X, UMin),
            Glsl::UMax => self.integers::<2>(inst, X, UMax),
            Glsl::SMin => self.integers::<2>(inst, X, IMin),
            Glsl::SMax => self.integers::<2>(inst, X, IMax),
            Glsl::UClamp => self.clamp(inst, UMax, UMin),
            Glsl::SClamp => self.clamp(inst, IMax, IMin),
            Glsl::SSign => {
                let bits = self.scalar_of(inst[X])?.bits;
                self.componentwise(inst, X, |r, [x]| r.integer_sign(x, bits))
            }
            Glsl::FindILsb | Glsl::FindUMsb | Glsl::FindSMsb => self.find_bit(inst, op),

            Glsl::FSign => self.componentwise(inst, X, |r, [x]| r.sign(x)),
            Glsl::Radians | Glsl::Degrees => {
                let factor = if op == Glsl::Radians { PI / 180.0 } else { 180.0 / PI };
                self.componentwise(inst, X, |r, [x]| r.float_op_with(FMul, x, factor))
            }
            Glsl::Sin => self.formula(inst, |r, x| r.of_radians(FSin, x)),
            Glsl::Cos => self.formula(inst, |r, x| r.of_radians(FCos, x)),
            Glsl::Tan => self.formula(inst, |r, x| {
                let [sine, cosine] = [FSin, FCos].map(|alu| r.of_radians(alu, x));
                r.divide(sine, cosine)
            }),
            Glsl::Asin => self.formula(inst, Self::asin),
            Glsl::Acos => self.formula(inst, Self::acos),
            Glsl::Atan => self.formula(inst, Self::atan),
            Glsl::Sinh => self.formula(inst, |r, x| r.hyperbolic(x, -1.0)),
            Glsl::Cosh => self.formula(inst, |r, x| r.hyperbolic(x, 1.0)),
            Glsl::Tanh => self.formula(inst, Self::tanh),
            Glsl::Asinh => self.formula(inst, Self::asinh),
            Glsl::Acosh => self.formula(inst, Self::acosh),
            Glsl::Atanh => self.formula(inst, Self::atanh),
            Glsl::Exp => self.componentwise(inst, X, |r, [x]| r.exp(x)),
            Glsl::Log => self.componentwise(inst, X, |r, [x]| r.log(x)),
            Glsl::Atan2 => self.componentwise(inst, X, |r, args| {
                r.in_single_precision(args, |r, [y, x]| r.atan2(y, x))
            }),
            Glsl::Pow => self.componentwise(inst, X, |r, [x, y]| {
                let log = r.op(FLog2, [x]);
                let exponent = r.op(FMul, [log, y]);
                r.op(FExp2, [exponent])
            }),
            Glsl::FMix => self.componentwise(inst, X, Self::mix),
            Glsl::Step => self.componentwise(inst, X, |r, [edge, x]| {
                let choice = [r.op(FLt, [x, edge]), r.float_like(x, 0.0), r.float_like(x, 1.0)];
                r.op(Select, choice)
            }),
            Glsl::SmoothStep => self.componentwise(inst, X, Self::smooth_step),
            Glsl::Ldexp => {
                let bits = self.scalar_of(inst[X + 1])?.bits;
                self.componentwise(inst, X, |r, [x, exponent]| {
                    let exponent = r.resize(exponent, bits, 32, true);
                    r.op(FLdexp, [x, exponent])
                })
            }
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                self.split_float(inst, op)
            }

            Glsl::Determinant => self.determinant(inst),
            Glsl::MatrixInverse => self.inverse(inst),
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                self.interpolate_at(inst, op)
            }
            Glsl::IMix => Err(Error::invalid("IMix is reserved")),
            _ if (Glsl::PackSnorm4x8..=Glsl::UnpackDouble2x32).contains(&op) => {
                let values = self.packing(inst, op)?;
                self.result(inst, &values)
            }
            _ => {
                let values = self.geometry(inst, op)?;
                self.result(inst, &values)
            }
        }
    }

    fn direct<const N: usize>(&mut self, inst: Instruction, alu: Alu) -> Result<()> {
        self.componentwise(inst, X, |reader, args| reader.op::<N>(alu, args))
    }

    fn formula(&mut self, inst: Instruction, formula: fn(&mut Self, Value) -> Value) -> Result<()> {
        self.componentwise(inst, X, |r, args| r.in_single_precision(args, |r, [x]| formula(r, x)))
    }

    fn clamp(&mut self, inst: Instruction, max: Alu, min: Alu) -> Result<()> {
        let bits = self.scalar_of(inst[X])?.bits;
        self.componentwise(inst, X, |reader, [x, low, high]| {
            let raised = reader.integer(max, bits, [x, low]);
            reader.integer(min, bits, [raised, high])
        })
    }

    /// SPV_AMD_shader_trinary_minmax numbers minima, maxima and medians; float, unsigned, signed.
    pub fn trinary_min_max(&mut self, inst: Instruction) -> Result<()> {
        let number = inst[3].checked_sub(1).filter(|&number| number < 9).ok_or_else(mismatch)?;
        let (min, max) = [(FMin, FMax), (UMin, UMax), (IMin, IMax)][number as usize % 3];
        let bits = self.scalar_of(inst[X])?.bits;
        self.componentwise(inst, X, |r, [x, y, z]| {
            let (low, high) = (r.integer(min, bits, [x, y]), r.integer(max, bits, [x, y]));
            match number / 3 {
                0 => r.integer(min, bits, [low, z]),
                1 => r.integer(max, bits, [high, z]),
                _ => {
                    let capped = r.integer(min, bits, [high, z]);
                    r.integer(max, bits, [low, capped])
                }
            }
        })
    }

    fn mix(&mut self, [x, y, weight]: [Value; 3]) -> Value {
        let is_constant_weight =
            self.ir.as_const(weight).is_some() && self.ir.as_const(x).is_none();
        if self.ir.exact || is_constant_weight || self.ir.as_const(y) == Some(0) {
            let rest = self.affine(weight, -1.0, 1.0);
            return self.dot([(x, rest), (y, weight)].into_iter());
        }
        let step = self.subtract(y, x);
        self.multiply_add(step, weight, x)
    }

    fn smooth_step(&mut self, [low, high, x]: [Value; 3]) -> Value {
        let (distance, width) = (self.subtract(x, low), self.subtract(high, low));
        let ratio = self.divide(distance, width);
        let t = self.op(FSaturate, [ratio]);
        let factors = [self.op(FMul, [t, t]), self.affine(t, -2.0, 3.0)];
        self.op(FMul, factors)
    }

    fn find_bit(&mut self, inst: Instruction, op: Glsl) -> Result<()> {
        let (bits, result_bits) = (self.scalar_of(inst[X])?.bits, self.result_shape(inst)?.0.bits);
        self.componentwise(inst, X, |r, [x]| {
            let x = r.resize(x, bits, bits.max(32), op == Glsl::FindSMsb);
            let position = match op {
                Glsl::FindILsb => r.lowest_bit(x),
                Glsl::FindSMsb if bits == 64 => {
                    let sign = r.op_with(IShr, x, 63);
                    let differing = r.op(Xor, [x, sign]);
                    r.highest_bit(differing, LeadingZeros)
                }
                Glsl::FindSMsb => r.highest_bit(x, LeadingSignBits),
                _ => r.highest_bit(x, LeadingZeros),
            };
            r.resize(position, 32, result_bits, true)
        })
    }

    /// Of 32 or 64 bits; -1 if there is none.
    pub fn lowest_bit(&mut self, x: Value) -> Value {
        if self.ir[x].ty != Type::B64 {
            return self.op(TrailingZeros, [x]);
        }
        let [low, high] = self.halves(x).map(|half| self.op(TrailingZeros, [half]));
        let high = self.op_with(Or, high, 32);
        self.op(UMin, [low, high])
    }

    pub fn highest_bit(&mut self, x: Value, leading: Alu) -> Value {
        if self.ir[x].ty == Type::B64 {
            let [low, high] = self.halves(x).map(|half| self.highest_bit(half, leading));
            let high = self.op_with(Or, high, 32);
            return self.op(IMax, [low, high]);
        }
        let count = self.op(leading, [x]);
        let choice = [self.op_with(ILt, count, 0), count, self.op_with(Xor, count, 31)];
        self.op(Select, choice)
    }

    /// The second part goes through a pointer, or after the first in a structure.
    fn split_float(&mut self, inst: Instruction, op: Glsl) -> Result<()> {
        let (mut firsts, mut seconds) = (Scalars::new(), Scalars::new());
        let pointer = match op {
            Glsl::Modf | Glsl::Frexp => Some(self.pointer(inst[X + 1])?),
            _ => None,
        };
        let second_type = match pointer {
            Some(pointer) => pointer.pointee,
            None => self.types.part(self.ty(inst[0])?, 1)?.0,
        };
        for x in self.values(inst[X])? {
            if matches!(op, Glsl::Modf | Glsl::ModfStruct) {
                let whole = self.op(FTrunc, [x]);
                firsts.push(self.subtract(x, whole));
                seconds.push(whole);
            } else {
                firsts.push(self.op(FMantissa, [x]));
                let exponent = self.op(FExponent, [x]);
                seconds.push(self.resize(exponent, 32, self.types[second_type].scalar.bits, true));
            }
        }
        match pointer {
            Some(pointer) => self.store_through(pointer, &seconds)?,
            None => firsts.extend(seconds),
        }
        self.result(inst, &firsts)
    }

    fn packing(&mut self, inst: Instruction, op: Glsl) -> Result<Scalars> {
        let mut values = self.at_least(inst[X], 1)?;
        let signed =
            matches!(op, Glsl::PackSnorm4x8 | Glsl::UnpackSnorm4x8 | Glsl::UnpackSnorm2x16);
        let scale = |bits: u8| f64::from((1u32 << (bits - u8::from(signed))) - 1);
        let pair = match op {
            Glsl::PackHalf2x16 => PackHalfTowardZero,
            Glsl::PackUnorm2x16 => PackUnorm,
            Glsl::PackSnorm2x16 => PackSnorm,
            Glsl::PackDouble2x32 => return Ok(self.regroup_bits(&values, 32, 64)),
            Glsl::UnpackDouble2x32 => return Ok(self.regroup_bits(&values, 64, 32)),
            Glsl::UnpackHalf2x16 => {
                let halves = self.regroup_bits(&values, 32, 16);
                return Ok(halves.into_iter().map(|x| self.resize_float(x, Type::B32)).collect());
            }
            Glsl::PackSnorm4x8 | Glsl::PackUnorm4x8 => {
                for x in &mut values {
                    let raised = self.float_op_with(FMax, *x, if signed { -1.0 } else { 0.0 });
                    let clamped = self.float_op_with(FMin, raised, 1.0);
                    let scaled = self.float_op_with(FMul, clamped, scale(8));
                    let rounded = self.op(FRoundEven, [scaled]);
                    *x = self.float_to_integer(rounded, if signed { 8 } else { 32 }, signed);
                }
                return Ok(self.regroup_bits(&values, 8, 32));
            }
            _ => {
                let is_bytes = matches!(op, Glsl::UnpackSnorm4x8 | Glsl::UnpackUnorm4x8);
                let bits = if is_bytes { 8 } else { 16 };
                let mut parts = Scalars::new();
                for offset in (0..32).step_by(bits.into()) {
                    let args = [values[0], self.ir.u32(offset), self.ir.u32(bits.into())];
                    let field = self.op(if signed { IBitField } else { UBitField }, args);
                    let float = self.integer_to_float(field, 32, Type::B32, signed);
                    let part = self.float_op_with(FMul, float, 1.0 / scale(bits));
                    parts.push(if signed { self.float_op_with(FMax, part, -1.0) } else { part });
                }
                return Ok(parts);
            }
        };
        let &[low, high] = &values[..] else { return Err(mismatch()) };
        Ok(Scalars::from_slice(&[self.op(pair, [low, high])]))
    }

    fn dot_of(&mut self, x: &[Value], y: &[Value]) -> Value {
        self.dot(x.iter().copied().zip(y.iter().copied()))
    }

    fn length(&mut self, x: &[Value]) -> Scalars {
        let length = match *x {
            [only] => self.op(FAbs, [only]),
            _ => {
                let square = self.dot_of(x, x);
                self.op(FSqrt, [square])
            }
        };
        Scalars::from_slice(&[length])
    }

    fn geometry(&mut self, inst: Instruction, op: Glsl) -> Result<Scalars> {
        let x = self.at_least(inst[X], 1)?;
        if op == Glsl::Length {
            return Ok(self.length(&x));
        }
        if op == Glsl::Normalize {
            let square = self.dot_of(&x, &x);
            let scale = self.op(FRsq, [square]);
            return Ok(x.into_iter().map(|x| self.op(FMul, [x, scale])).collect());
        }
        let y = self.exactly(inst[X + 1], x.len())?;
        let pairs = x.iter().copied().zip(y.iter().copied());
        Ok(match op {
            Glsl::Distance => {
                let difference: Scalars = pairs.map(|(x, y)| self.subtract(x, y)).collect();
                self.length(&difference)
            }
            Glsl::Cross if x.len() == 3 => [(1, 2), (2, 0), (0, 1)]
                .into_iter()
                .map(|(i, j)| {
                    let (first, second) =
                        (self.op(FMul, [x[i], y[j]]), self.op(FMul, [x[j], y[i]]));
                    self.subtract(first, second)
                })
                .collect(),
            Glsl::FaceForward => {
                let reference = self.exactly(inst[X + 2], x.len())?;
                let cosine = self.dot_of(&reference, &y);
                let faces = self.float_op_with(FLt, cosine, 0.0);
                let turn = |&x: &Value| {
                    let opposite = self.op(FNeg, [x]);
                    self.op(Select, [faces, x, opposite])
                };
                x.iter().map(turn).collect()
            }
            Glsl::Reflect => {
                let cosine = self.dot_of(&x, &y);
                let twice = self.float_op_with(FMul, cosine, 2.0);
                let factor = self.op(FNeg, [twice]);
                pairs
                    .map(|(incident, normal)| self.multiply_add(factor, normal, incident))
                    .collect()
            }
            Glsl::Refract => {
                let ratio = self.value(inst[X + 2])?;
                self.refract(&x, &y, ratio)
            }
            _ => return Err(mismatch()),
        })
    }

    fn refract(&mut self, incident: &[Value], normal: &[Value], ratio: Value) -> Scalars {
        let cosine = self.dot_of(incident, normal);
        let ratio = self.resize_float(ratio, self.ir[cosine].ty);
        let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(|k| self.float_like(cosine, k));
        let (square, bend) =
            (self.op(FMul, [ratio, ratio]), self.multiply_add(cosine, cosine, minus_one));
        let k = self.multiply_add(square, bend, one);
        let (is_reflected, root) = (self.op(FLt, [k, zero]), self.op(FSqrt, [k]));
        let factor = self.multiply_add(ratio, cosine, root);
        let factor = self.op(FNeg, [factor]);
        let component = |(&incident, &normal)| {
            let refracted = self.dot([(ratio, incident), (factor, normal)].into_iter());
            self.op(Select, [is_reflected, zero, refracted])
        };
        incident.iter().zip(normal).map(component).collect()
    }
}
