//! Extended instructions, each by the formula from which Vulkan derives its precision.

use std::f64::consts::{LN_2, LOG2_E, PI};

use anyhow::{Context, Result, bail, ensure};
use smallvec::smallvec;
use spirv::GlslStd450Op as Glsl;

use super::builder::Builder;
use super::module::{Id, Instruction};
use super::{Decoder, Extension, Value};
use crate::verify::interpreter::float::FloatOp::{self, Add, Compare, Div, Max, Min, Mul, Sub};
use crate::verify::interpreter::float::{EQUAL, Float, LESS};
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{Pure, Slot, Slots};

impl Builder {
    fn exp(&mut self, w: u8, x: Slot, sign: f64) -> Slot {
        let power = self.float_with(Mul, w, x, sign * LOG2_E);
        self.float(FloatOp::Exp2, w, &[power])
    }

    fn log(&mut self, w: u8, x: Slot) -> Slot {
        let binary = self.float(FloatOp::Log2, w, &[x]);
        self.float_with(Mul, w, binary, LN_2)
    }

    fn subtract_from(&mut self, w: u8, constant: f64, x: Slot) -> Slot {
        let constant = self.real(constant, w);
        self.float(Sub, w, &[constant, x])
    }

    fn saturate(&mut self, w: u8, x: Slot, low: f64) -> Slot {
        let raised = self.float_with(Max, w, x, low);
        self.float_with(Min, w, raised, 1.0)
    }

    /// log(x + sqrt(x * x - 1))
    fn acosh(&mut self, w: u8, x: Slot) -> Slot {
        let square = self.float(Mul, w, &[x, x]);
        let sum = self.float_with(Add, w, square, -1.0);
        let root = self.float(FloatOp::Sqrt, w, &[sum]);
        let sum = self.float(Add, w, &[x, root]);
        self.log(w, sum)
    }

    fn length(&mut self, w: u8, vector: &[Slot]) -> Slot {
        let square = self.dot(w, vector, vector);
        self.float(FloatOp::Sqrt, w, &[square])
    }

    fn scale(&mut self, w: u8, vector: &[Slot], factor: Slot) -> Slots {
        vector.iter().map(|&x| self.float(Mul, w, &[x, factor])).collect()
    }

    fn subtract(&mut self, w: u8, left: &[Slot], right: &[Slot]) -> Slots {
        left.iter().zip(right).map(|(&a, &b)| self.float(Sub, w, &[a, b])).collect()
    }

    /// The signed determinant of what is left without one column and one row.
    fn cofactor(&mut self, w: u8, matrix: &[Slot], column: usize, row: usize) -> Slot {
        let size = matrix.len().isqrt();
        let kept = (0..matrix.len()).filter(|n| n / size != column && n % size != row);
        let minor = self.determinant(w, &kept.map(|n| matrix[n]).collect::<Slots>());
        if (column + row).is_multiple_of(2) {
            minor
        } else {
            self.float(FloatOp::Negate, w, &[minor])
        }
    }

    fn determinant(&mut self, w: u8, matrix: &[Slot]) -> Slot {
        let size = matrix.len().isqrt();
        if size == 1 {
            return matrix[0];
        }
        let cofactors: Slots = (0..size).map(|row| self.cofactor(w, matrix, 0, row)).collect();
        self.dot(w, &matrix[..size], &cofactors)
    }
}

fn unary_operation(op: Glsl) -> Option<FloatOp> {
    Some(match op {
        Glsl::Round => FloatOp::Round,
        Glsl::RoundEven => FloatOp::RoundEven,
        Glsl::Trunc => FloatOp::Trunc,
        Glsl::FAbs => FloatOp::Abs,
        Glsl::FSign => FloatOp::Sign,
        Glsl::Floor => FloatOp::Floor,
        Glsl::Ceil => FloatOp::Ceil,
        Glsl::Fract => FloatOp::Fract,
        Glsl::Sin => FloatOp::Sin,
        Glsl::Cos => FloatOp::Cos,
        Glsl::Asin => FloatOp::Asin,
        Glsl::Acos => FloatOp::Acos,
        Glsl::Tanh => FloatOp::Tanh,
        Glsl::Asinh => FloatOp::Asinh,
        Glsl::Exp2 => FloatOp::Exp2,
        Glsl::Log2 => FloatOp::Log2,
        Glsl::Sqrt => FloatOp::Sqrt,
        Glsl::InverseSqrt => FloatOp::InverseSqrt,
        _ => return None,
    })
}

impl Decoder<'_> {
    pub(super) fn extended(&mut self, instruction: Instruction) -> Result<()> {
        let (number, ids) = (instruction.word(3), instruction.from(4));
        self.b.precise = false;
        let slots = match self.value(instruction.word(2))? {
            Value::Extension(Extension::NonSemantic) => return Ok(()),
            Value::Extension(Extension::TrinaryMinMax) => self.trinary(number, ids)?,
            Value::Extension(Extension::Gcn) => self.gcn(number, ids)?,
            Value::Extension(Extension::Ballot) => self.amd_ballot(number, ids)?,
            Value::Extension(Extension::ExplicitVertex) => self.explicit_vertex(number, ids)?,
            Value::Extension(Extension::Glsl) => {
                let op =
                    Glsl::from_u32(number).with_context(|| format!("GLSL.std.450 {number}"))?;
                self.glsl(op, instruction.word(0), ids)?
            }
            _ => bail!("an extended instruction of no known set"),
        };
        self.define(instruction, slots)
    }

    fn glsl(&mut self, op: Glsl, ty: Id, ids: &[Id]) -> Result<Slots> {
        if let Some(operation) = unary_operation(op) {
            return self.floats::<1>(operation, ids);
        }
        let id = |index: usize| ids.get(index).copied().unwrap_or(0);
        match op {
            Glsl::FMin => self.floats::<2>(Min, ids),
            Glsl::FMax => self.floats::<2>(Max, ids),
            Glsl::NMin => self.floats::<2>(FloatOp::NumberMin, ids),
            Glsl::NMax => self.floats::<2>(FloatOp::NumberMax, ids),
            Glsl::Pow => self.floats::<2>(FloatOp::Pow, ids),
            Glsl::Atan2 => self.floats::<2>(FloatOp::Atan2, ids),
            Glsl::Fma => self.floats::<3>(FloatOp::Fma, ids),
            Glsl::FMix => self.floats::<3>(FloatOp::Mix, ids),
            Glsl::UMin => self.ints::<2>(IntOp::UMin, ids),
            Glsl::UMax => self.ints::<2>(IntOp::UMax, ids),
            Glsl::SMin => self.ints::<2>(IntOp::SMin, ids),
            Glsl::SMax => self.ints::<2>(IntOp::SMax, ids),
            Glsl::FindILsb | Glsl::FindUMsb | Glsl::FindSMsb => {
                let to = self.types.scalar(ty)?.width;
                let find = match op {
                    Glsl::FindILsb => IntOp::LowestBit,
                    Glsl::FindUMsb => IntOp::HighestBit,
                    _ => IntOp::HighestSignedBit,
                };
                self.each(ids, |b, w, [x]| {
                    let position = b.int(find, w, &[x]);
                    b.int(IntOp::SConvert(to), w, &[position])
                })
            }
            Glsl::SAbs => self.each(ids, |b, w, [x]| {
                let negated = b.int_with(IntOp::Mul, w, x, u64::MAX);
                b.int(IntOp::SMax, w, &[x, negated])
            }),
            Glsl::SSign => self.each(ids, |b, w, [x]| {
                let capped = b.int_with(IntOp::SMin, w, x, 1);
                b.int_with(IntOp::SMax, w, capped, u64::MAX)
            }),
            Glsl::UClamp | Glsl::SClamp => self.each(ids, |b, w, [x, low, high]| {
                let [max, min, at_most] = match op {
                    Glsl::UClamp => [IntOp::UMax, IntOp::UMin, IntOp::ULessEqual],
                    _ => [IntOp::SMax, IntOp::SMin, IntOp::SLessEqual],
                };
                let (raised, ordered) = (b.int(max, w, &[x, low]), b.int(at_most, w, &[low, high]));
                let clamped = b.int(min, w, &[raised, high]);
                b.require(clamped, ordered)
            }),
            Glsl::FClamp | Glsl::NClamp => self.each(ids, |b, w, [x, low, high]| {
                let max = if op == Glsl::FClamp { Max } else { FloatOp::NumberMax };
                let raised = b.float(max, w, &[x, low]);
                let ordered = b.float(Compare(LESS | EQUAL), w, &[low, high]);
                let clamped = b.float(Min, w, &[raised, high]);
                b.require(clamped, ordered)
            }),
            Glsl::Step => self.each(ids, |b, w, [edge, x]| {
                let (below, zero, one) =
                    (b.float(Compare(LESS), w, &[x, edge]), b.bits(0), b.real(1.0, w));
                b.select(below, zero, one)
            }),
            Glsl::SmoothStep => self.each(ids, |b, w, [low, high, x]| {
                let (past, span) = (b.float(Sub, w, &[x, low]), b.float(Sub, w, &[high, low]));
                let ratio = b.float(Div, w, &[past, span]);
                let t = b.saturate(w, ratio, 0.0);
                let (square, twice) = (b.float(Mul, w, &[t, t]), b.float_with(Mul, w, t, 2.0));
                let rest = b.subtract_from(w, 3.0, twice);
                b.float(Mul, w, &[square, rest])
            }),
            Glsl::Ldexp => {
                let width = self.numeric(id(1))?.1;
                self.each(ids, |b, w, [x, exponent]| {
                    let exponent = b.int(IntOp::SConvert(32), width, &[exponent]);
                    b.float(FloatOp::Ldexp, w, &[x, exponent])
                })
            }
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct => {
                self.split(op, ty, ids)
            }
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset => {
                self.interpolate(op, id(0), id(1))
            }
            _ => match self.transcendental(op, ids)? {
                Some(slots) => Ok(slots),
                None => self.on_vectors(op, ids),
            },
        }
    }

    fn split(&mut self, op: Glsl, ty: Id, ids: &[Id]) -> Result<Slots> {
        let pointer = match (op, ids) {
            (Glsl::Modf | Glsl::Frexp, &[_, pointer]) => Some(self.pointer(pointer)?),
            _ => None,
        };
        let (mut first, second) = if matches!(op, Glsl::Modf | Glsl::ModfStruct) {
            let (whole, (x, w)) = (self.floats::<1>(FloatOp::Trunc, ids)?, self.numeric(ids[0])?);
            (self.b.subtract(w, &x, &whole), whole)
        } else {
            let second_type = match &pointer {
                Some(pointer) => pointer.pointee,
                None => self.types.member(ty, 1)?.0,
            };
            let to = self.types.scalar(second_type)?.width;
            let exponents = self.each(ids, |b, w, [x]| {
                let exponent = b.float(FloatOp::Exponent, w, &[x]);
                b.int(IntOp::SConvert(to), 32, &[exponent])
            })?;
            (self.floats::<1>(FloatOp::Significand, ids)?, exponents)
        };
        match pointer {
            Some(pointer) => self.store(pointer, &second)?,
            None => first.extend(second),
        }
        Ok(first)
    }

    fn transcendental(&mut self, op: Glsl, ids: &[Id]) -> Result<Option<Slots>> {
        let formula: fn(&mut Builder, u8, [Slot; 1]) -> Slot = match op {
            Glsl::Radians => |b, w, [x]| b.float_with(Mul, w, x, PI / 180.0),
            Glsl::Degrees => |b, w, [x]| b.float_with(Mul, w, x, 180.0 / PI),
            Glsl::Exp => |b, w, [x]| b.exp(w, x, 1.0),
            Glsl::Log => |b, w, [x]| b.log(w, x),
            Glsl::Atan => |b, w, [x]| b.float_with(FloatOp::Atan2, w, x, 1.0),
            Glsl::Tan => |b, w, [x]| {
                let sides = [FloatOp::Sin, FloatOp::Cos].map(|side| b.float(side, w, &[x]));
                b.float(Div, w, &sides)
            },
            Glsl::Sinh => |b, w, [x]| {
                let powers = [1.0, -1.0].map(|sign| b.exp(w, x, sign));
                let difference = b.float(Sub, w, &powers);
                b.float_with(Mul, w, difference, 0.5)
            },
            Glsl::Cosh => |b, w, [x]| {
                let powers = [1.0, -1.0].map(|sign| b.exp(w, x, sign));
                let sum = b.float(Add, w, &powers);
                b.float_with(Mul, w, sum, 0.5)
            },
            Glsl::Acosh => |b, w, [x]| b.acosh(w, x),
            Glsl::Atanh => |b, w, [x]| {
                let terms = [b.float_with(Add, w, x, 1.0), b.subtract_from(w, 1.0, x)];
                let ratio = b.float(Div, w, &terms);
                let log = b.log(w, ratio);
                b.float_with(Mul, w, log, 0.5)
            },
            _ => return Ok(None),
        };
        self.each(ids, formula).map(Some)
    }

    fn on_vectors(&mut self, op: Glsl, ids: &[Id]) -> Result<Slots> {
        let mut operand = |index: usize| self.numeric(ids[index.min(ids.len() - 1)]);
        ensure!(!ids.is_empty(), "{op:?} lacks an operand");
        let ((x, w), (y, _), (z, z_width)) = (operand(0)?, operand(1)?, operand(2)?);
        let b = &mut self.b;
        let is_square = [4, 9, 16].contains(&x.len());
        Ok(match op {
            Glsl::Length => smallvec![b.length(w, &x)],
            Glsl::Distance => {
                let difference = b.subtract(w, &x, &y);
                smallvec![b.length(w, &difference)]
            }
            Glsl::Normalize => {
                let length = b.length(w, &x);
                x.iter().map(|&component| b.float(Div, w, &[component, length])).collect()
            }
            Glsl::Cross if x.len() == 3 && y.len() == 3 => {
                let mut products = |i: usize, j: usize| -> Slots {
                    (0..3).map(|n| b.float(Mul, w, &[x[(n + i) % 3], y[(n + j) % 3]])).collect()
                };
                let (forward, backward) = (products(1, 2), products(2, 1));
                b.subtract(w, &forward, &backward)
            }
            Glsl::FaceForward => {
                let dot = b.dot(w, &z, &y);
                let faces = b.float_with(Compare(LESS), w, dot, 0.0);
                let turn = |&component| {
                    let negated = b.float(FloatOp::Negate, w, &[component]);
                    b.select(faces, component, negated)
                };
                x.iter().map(turn).collect()
            }
            Glsl::Reflect => {
                let dot = b.dot(w, &y, &x);
                let twice = b.float_with(Mul, w, dot, 2.0);
                let along = b.scale(w, &y, twice);
                b.subtract(w, &x, &along)
            }
            Glsl::Refract => {
                let (eta, dot) = (b.float(FloatOp::Convert(z_width), w, &z[..1]), b.dot(w, &y, &x));
                let squares = [dot, eta].map(|factor| b.float(Mul, w, &[factor, factor]));
                let sine = b.subtract_from(w, 1.0, squares[0]);
                let bent = b.float(Mul, w, &[squares[1], sine]);
                let k = b.subtract_from(w, 1.0, bent);
                let root = b.float(FloatOp::Sqrt, w, &[k]);
                let factor = b.float(FloatOp::Fma, w, &[eta, dot, root]);
                let (incident, normal) = (b.scale(w, &x, eta), b.scale(w, &y, factor));
                let (reflects, zero) = (b.float_with(Compare(LESS), w, k, 0.0), b.bits(0));
                let refracted = b.subtract(w, &incident, &normal);
                refracted.iter().map(|&component| b.select(reflects, zero, component)).collect()
            }
            Glsl::Determinant if is_square => smallvec![b.determinant(w, &x)],
            Glsl::MatrixInverse if is_square => {
                let (size, determinant) = (x.len().isqrt(), b.determinant(w, &x));
                let element = |n: usize| {
                    let cofactor = b.cofactor(w, &x, n % size, n / size);
                    b.float(Div, w, &[cofactor, determinant])
                };
                (0..x.len()).map(element).collect()
            }
            _ => b.pack(op, x)?,
        })
    }
}

impl Builder {
    pub fn require(&mut self, value: Slot, condition: Slot) -> Slot {
        match self.known(condition) {
            Some(1) => value,
            _ => self.int(IntOp::Require, 64, &[value, condition]),
        }
    }

    fn pack(&mut self, op: Glsl, x: Slots) -> Result<Slots> {
        let (width, signed) = match op {
            Glsl::PackDouble2x32 => return Ok(self.regroup(x, 32, 64)),
            Glsl::UnpackDouble2x32 => return Ok(self.regroup(x, 64, 32)),
            Glsl::PackHalf2x16 => {
                // The module's rounding mode is not binding here.
                let narrow = Pure::Float(FloatOp::Convert(32), Float::plain(16));
                let halves = x.iter().map(|&x| self.pure(narrow, &[x])).collect();
                return Ok(self.regroup(halves, 16, 32));
            }
            Glsl::UnpackHalf2x16 => {
                let halves = self.regroup(x, 32, 16);
                return Ok(halves
                    .iter()
                    .map(|&x| self.float(FloatOp::Convert(16), 32, &[x]))
                    .collect());
            }
            Glsl::PackSnorm4x8 | Glsl::UnpackSnorm4x8 => (8, true),
            Glsl::PackUnorm4x8 | Glsl::UnpackUnorm4x8 => (8, false),
            Glsl::PackSnorm2x16 | Glsl::UnpackSnorm2x16 => (16, true),
            Glsl::PackUnorm2x16 | Glsl::UnpackUnorm2x16 => (16, false),
            _ => bail!("GLSL.std.450 {op:?}"),
        };
        let scale = f64::from((1u32 << (width - u8::from(signed))) - 1);
        if x.len() == 1 {
            let fields = self.regroup(x, 32, width);
            let unpack = |field| {
                let whole = self.float(FloatOp::FromInteger { width, signed }, 32, &[field]);
                let fraction = self.float_with(Div, 32, whole, scale);
                self.float_with(Max, 32, fraction, -1.0)
            };
            return Ok(fields.into_iter().map(unpack).collect());
        }
        let narrow = |&x| {
            let clamped = self.saturate(32, x, if signed { -1.0 } else { 0.0 });
            let scaled = self.float_with(Mul, 32, clamped, scale);
            let rounded = self.float(FloatOp::Round, 32, &[scaled]);
            self.float(FloatOp::ToInteger { width, signed }, 32, &[rounded])
        };
        let fields = x.iter().map(narrow).collect();
        Ok(self.regroup(fields, width, 32))
    }
}
