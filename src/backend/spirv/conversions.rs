//! Conversions between numbers, and between their bits.

use ::spirv::{Decoration, FPRoundingMode, Op};

use super::Reader;
use super::instruction::Instruction;
use super::items::{Scalars, mismatch};
use super::types::{Class, Scalar};
use crate::backend::Result;
use crate::backend::ir::Alu::*;
use crate::backend::ir::{Type, Value};

const TWO_TO_THE_32: f64 = 4_294_967_296.0;

fn type_of_width(bits: u8) -> Type {
    Scalar { class: Class::Unsigned, bits }.ty()
}

impl Reader<'_> {
    pub fn conversion(&mut self, inst: Instruction) -> Result<()> {
        if inst.op == Op::Bitcast && self.try_cast_pointer(inst)? {
            return Ok(());
        }
        let mut values = self.values(inst[2])?;
        let (from, to) = (self.scalar_of(inst[2])?.bits, self.result_shape(inst)?.0);
        if from == 1 || to.bits == 1 {
            return Err(mismatch());
        }
        if inst.op == Op::Bitcast {
            let values = self.regroup_bits(&values, from, to.bits);
            return self.result(inst, &values);
        }
        let signed = matches!(inst.op, Op::SConvert | Op::ConvertFToS | Op::ConvertSToF);
        let rounding = self.decorations.get(inst[1], Decoration::FPRoundingMode);
        for x in &mut values {
            *x = match inst.op {
                Op::UConvert | Op::SConvert | Op::ConvertPtrToU | Op::ConvertUToPtr => {
                    self.resize(*x, from, to.bits, signed)
                }
                Op::FConvert if to.bits == 16 && rounding == Some(FPRoundingMode::RTZ as u32) => {
                    let single = self.resize_float(*x, Type::B32);
                    let pair = self.op_with(PackHalfTowardZero, single, 0);
                    self.resize(pair, 32, 16, false)
                }
                Op::FConvert => self.resize_float(*x, to.ty()),
                Op::ConvertFToU | Op::ConvertFToS => self.float_to_integer(*x, to.bits, signed),
                Op::ConvertUToF | Op::ConvertSToF => {
                    self.integer_to_float(*x, from, to.ty(), signed)
                }
                Op::QuantizeToF16 => self.quantize(*x),
                _ => return Err(inst.unsupported()),
            };
        }
        self.result(inst, &values)
    }

    /// Changes an integer's width.
    pub fn resize(&mut self, x: Value, from: u8, to: u8, signed: bool) -> Value {
        let ty = type_of_width(to);
        if from == 1 || to == 1 || self.ir[x].ty != type_of_width(from) {
            return self.ill_typed(ty);
        }
        if from == to {
            return x;
        }
        let x = match from {
            8 if signed => {
                let args = [x, self.ir.u32(0), self.ir.u32(8)];
                self.op(IBitField, args)
            }
            _ => x,
        };
        let alu = match ty.bits() > self.ir[x].ty.bits() {
            true if signed => SignExtend,
            true => ZeroExtend,
            false => Truncate,
        };
        let resized = self.ir.convert(alu, ty, x);
        if to == 8 { self.op_with(And, resized, 0xff) } else { resized }
    }

    pub fn resize_float(&mut self, x: Value, ty: Type) -> Value {
        match (self.ir[x].ty, ty) {
            (Type::Bool, _) | (_, Type::Bool) => self.ill_typed(ty),
            (from, to) if from == to => x,
            (Type::B32, _) | (_, Type::B32) => self.ir.convert(FToF, ty, x),
            _ => {
                let single = self.ir.convert(FToF, Type::B32, x);
                self.ir.convert(FToF, ty, single)
            }
        }
    }

    pub fn float_to_integer(&mut self, x: Value, bits: u8, signed: bool) -> Value {
        let alu = if signed { FToI } else { FToU };
        if bits < 64 {
            let x = if self.ir[x].ty == Type::B64 { x } else { self.resize_float(x, Type::B32) };
            let dword = self.ir.convert(alu, Type::B32, x);
            return self.resize(dword, 32, bits, false);
        }
        self.precisely(|r| {
            let double = r.resize_float(x, Type::B64);
            let whole = r.op(FTrunc, [double]);
            let scaled = r.float_op_with(FMul, whole, 1.0 / TWO_TO_THE_32);
            let (high, unit) = (r.op(FFloor, [scaled]), r.ir.float(Type::B64, -TWO_TO_THE_32));
            let low = r.op(FFma, [high, unit, whole]);
            let (low, high) =
                (r.ir.convert(FToU, Type::B32, low), r.ir.convert(alu, Type::B32, high));
            r.ir.pair(low, high)
        })
    }

    pub fn integer_to_float(&mut self, x: Value, bits: u8, ty: Type, signed: bool) -> Value {
        let alu = if signed { IToF } else { UToF };
        let float = if bits < 64 {
            let dword = self.resize(x, bits, 32, signed);
            self.ir.convert(alu, if ty == Type::B64 { ty } else { Type::B32 }, dword)
        } else {
            let [low, high] = self.halves(x);
            let (low, high) =
                (self.ir.convert(UToF, Type::B64, low), self.ir.convert(alu, Type::B64, high));
            let unit = self.ir.float(Type::B64, TWO_TO_THE_32);
            self.precisely(|reader| reader.op(FFma, [high, unit, low]))
        };
        self.resize_float(float, ty)
    }

    /// What is too small for a normal 16-bit float becomes zero.
    fn quantize(&mut self, x: Value) -> Value {
        let half = self.resize_float(x, Type::B16);
        let (rounded, size) = (self.resize_float(half, Type::B32), self.op(FAbs, [x]));
        let is_tiny = self.float_op_with(FLt, size, 2f64.powi(-14));
        let zero = self.op_with(And, x, 1 << 31);
        self.op(Select, [is_tiny, zero, rounded])
    }

    /// The low and the high dword.
    pub fn halves(&mut self, x: Value) -> [Value; 2] {
        let x = self.checked(x, Type::B64);
        self.ir.halves(x)
    }

    /// The same bits in scalars of another width, the lowest first.
    pub fn regroup_bits(&mut self, values: &[Value], from: u8, to: u8) -> Scalars {
        let values: Scalars =
            values.iter().map(|&x| self.checked(x, type_of_width(from))).collect();
        match (from, to) {
            _ if from == to => values,
            (64, _) => {
                let dwords: Scalars = values.iter().flat_map(|&x| self.ir.halves(x)).collect();
                self.regroup_bits(&dwords, 32, to)
            }
            (_, 64) => {
                let dwords = self.regroup_bits(&values, from, 32);
                dwords.chunks_exact(2).map(|pair| self.ir.pair(pair[0], pair[1])).collect()
            }
            (16, 32) => values.chunks_exact(2).map(|x| self.op(Pack, [x[0], x[1]])).collect(),
            (8, _) => {
                values.chunks_exact(usize::from(to / 8)).map(|x| self.join_bytes(x)).collect()
            }
            _ => {
                let mut parts = Scalars::new();
                for x in values {
                    let dword = self.resize(x, from, 32, false);
                    for shift in (0..from).step_by(to.into()) {
                        let shifted = self.op_with(UShr, dword, shift.into());
                        parts.push(self.resize(shifted, 32, to, false));
                    }
                }
                parts
            }
        }
    }

    fn join_bytes(&mut self, bytes: &[Value]) -> Value {
        let mut joined = bytes[0];
        for (index, &byte) in (0..).zip(bytes).skip(1) {
            let shifted = self.op_with(Shl, byte, 8 * index);
            joined = self.op(Or, [joined, shifted]);
        }
        self.resize(joined, 32, 8 * bytes.len() as u8, false)
    }
}
