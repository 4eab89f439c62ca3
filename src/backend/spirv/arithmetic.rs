//! SPIR-V's arithmetic, logical and relational instructions.

use ::spirv::Op;

use super::Reader;
use super::instruction::Instruction;
use super::items::{Scalars, mismatch};
use crate::backend::Result;
use crate::backend::ir::Alu::{self, *};
use crate::backend::ir::{Type, Value};

// Masks for `FClass`.
const NAN: u64 = 0x003;
const INFINITE: u64 = 0x204;

/// The IR's comparison, whether its arguments are swapped, and whether it is negated.
fn comparison(op: Op) -> Option<(Alu, bool, bool)> {
    Some(match op {
        Op::FOrdEqual => (FEq, false, false),
        Op::FUnordEqual => (FLessOrGreater, false, true),
        Op::FOrdNotEqual => (FLessOrGreater, false, false),
        Op::FUnordNotEqual => (FEq, false, true),
        Op::FOrdLessThan => (FLt, false, false),
        Op::FUnordLessThan => (FLe, true, true),
        Op::FOrdGreaterThan => (FLt, true, false),
        Op::FUnordGreaterThan => (FLe, false, true),
        Op::FOrdLessThanEqual => (FLe, false, false),
        Op::FUnordLessThanEqual => (FLt, true, true),
        Op::FOrdGreaterThanEqual => (FLe, true, false),
        Op::FUnordGreaterThanEqual => (FLt, false, true),
        Op::IEqual => (IEq, false, false),
        Op::INotEqual => (IEq, false, true),
        Op::ULessThan => (ULt, false, false),
        Op::UGreaterThan => (ULt, true, false),
        Op::ULessThanEqual => (ULt, true, true),
        Op::UGreaterThanEqual => (ULt, false, true),
        Op::SLessThan => (ILt, false, false),
        Op::SGreaterThan => (ILt, true, false),
        Op::SLessThanEqual => (ILt, true, true),
        Op::SGreaterThanEqual => (ILt, false, true),
        Op::LogicalEqual => (Xor, false, true),
        _ => return None,
    })
}

impl Reader<'_> {
    pub fn arithmetic(&mut self, inst: Instruction) -> Result<()> {
        match inst.op {
            Op::FAdd => self.componentwise(inst, 2, |r, args| r.op::<2>(FAdd, args)),
            Op::FMul => self.componentwise(inst, 2, |r, args| r.op::<2>(FMul, args)),
            Op::FSub => self.componentwise(inst, 2, |r, [x, y]| r.subtract(x, y)),
            Op::FDiv => self.componentwise(inst, 2, |r, [x, y]| r.divide(x, y)),
            Op::FNegate => self.componentwise(inst, 2, |r, [x]| r.op(FNeg, [x])),
            Op::FmaKHR => {
                self.componentwise(inst, 2, |r, args| r.precisely(|r| r.op::<3>(FFma, args)))
            }
            Op::FMod | Op::FRem => self.componentwise(inst, 2, |r, [x, y]| {
                let quotient = r.divide(x, y);
                let whole = r.op(if inst.op == Op::FMod { FFloor } else { FTrunc }, [quotient]);
                let product = r.op(FMul, [y, whole]);
                r.subtract(x, product)
            }),
            Op::IsNan => self.componentwise(inst, 2, |r, [x]| r.op_with(FClass, x, NAN)),
            Op::IsInf => self.componentwise(inst, 2, |r, [x]| r.op_with(FClass, x, INFINITE)),

            Op::IAdd => self.integers::<2>(inst, 2, IAdd),
            Op::ISub => self.integers::<2>(inst, 2, ISub),
            Op::IMul => self.integers::<2>(inst, 2, IMul),
            Op::BitwiseAnd | Op::LogicalAnd => self.integers::<2>(inst, 2, And),
            Op::BitwiseOr | Op::LogicalOr => self.integers::<2>(inst, 2, Or),
            Op::BitwiseXor | Op::LogicalNotEqual => self.integers::<2>(inst, 2, Xor),
            Op::Not | Op::LogicalNot => self.integers::<1>(inst, 2, Not),
            Op::SNegate => {
                let bits = self.scalar_of(inst[2])?.bits;
                self.componentwise(inst, 2, |r, [x]| {
                    let zero = r.integer_like(x, 0);
                    r.integer(ISub, bits, [zero, x])
                })
            }
            Op::ShiftLeftLogical => self.shift(inst, Shl),
            Op::ShiftRightLogical => self.shift(inst, UShr),
            Op::ShiftRightArithmetic => self.shift(inst, IShr),
            Op::UDiv | Op::UMod | Op::SDiv | Op::SRem | Op::SMod => self.division(inst),
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                self.double_width(inst)
            }
            Op::BitFieldInsert | Op::BitFieldUExtract | Op::BitFieldSExtract => {
                self.bit_field(inst)
            }
            Op::BitCount | Op::BitReverse => self.count_or_reverse_bits(inst),
            Op::Any | Op::All => {
                let alu = if inst.op == Op::Any { Or } else { And };
                let values = self.values(inst[2])?.into_iter();
                let result = values.reduce(|x, y| self.op(alu, [x, y])).ok_or_else(mismatch)?;
                self.result(inst, &[result])
            }
            Op::PtrEqual | Op::PtrNotEqual => self.compare_pointers(inst),
            Op::PtrDiff => self.pointer_distance(inst),
            op => {
                let (alu, swapped, negated) = comparison(op).ok_or_else(|| inst.unsupported())?;
                let bits = self.scalar_of(inst[2])?.bits;
                self.componentwise(inst, 2, |r, [x, y]| {
                    let result = r.integer(alu, bits, if swapped { [y, x] } else { [x, y] });
                    if negated { r.op(Not, [result]) } else { result }
                })
            }
        }
    }

    pub fn integers<const N: usize>(
        &mut self,
        inst: Instruction,
        first: usize,
        alu: Alu,
    ) -> Result<()> {
        let bits = self.scalar_of(inst[first])?.bits;
        self.componentwise(inst, first, |reader, args| reader.integer::<N>(alu, bits, args))
    }

    /// An operation on integers of any width, 8 bits included.
    pub fn integer<const N: usize>(&mut self, alu: Alu, bits: u8, mut args: [Value; N]) -> Value {
        if bits != 8 {
            return self.op(alu, args);
        }
        let signed = if alu == IShr { 1 } else { N };
        if matches!(alu, IMin | IMax | IAbs | ILt | IShr) {
            args[..signed].iter_mut().for_each(|arg| *arg = self.resize(*arg, 8, 32, true));
        }
        let result = self.op(alu, args);
        if alu.is_comparison() { result } else { self.op_with(And, result, 0xff) }
    }

    fn shift(&mut self, inst: Instruction, alu: Alu) -> Result<()> {
        let (bits, count_bits) = (self.scalar_of(inst[2])?.bits, self.scalar_of(inst[3])?.bits);
        self.componentwise(inst, 2, |reader, [x, count]| {
            let count = reader.resize(count, count_bits, 32, false);
            reader.integer(alu, bits, [x, count])
        })
    }

    /// Gives a structure of the low halves and the high ones.
    fn double_width(&mut self, inst: Instruction) -> Result<()> {
        let (bits, left) = (self.scalar_of(inst[2])?.bits, self.values(inst[2])?);
        let right = self.exactly(inst[3], left.len())?;
        let (mut lows, mut highs) = (Scalars::new(), Scalars::new());
        for (x, y) in left.into_iter().zip(right) {
            let alu = match inst.op {
                Op::IAddCarry => IAdd,
                Op::ISubBorrow => ISub,
                _ => IMul,
            };
            let low = self.integer(alu, bits, [x, y]);
            lows.push(low);
            highs.push(if alu == IMul {
                self.multiply_high(x, y, bits, inst.op == Op::SMulExtended)
            } else {
                let wraps = self.op(ULt, if alu == IAdd { [low, x] } else { [x, y] });
                let choice = [wraps, self.integer_like(x, 1), self.integer_like(x, 0)];
                self.op(Select, choice)
            });
        }
        lows.extend(highs);
        self.result(inst, &lows)
    }

    fn multiply_high(&mut self, x: Value, y: Value, bits: u8, signed: bool) -> Value {
        match bits {
            32 => self.op(if signed { IMulHigh } else { UMulHigh }, [x, y]),
            64 => {
                let [x, y] = [x, y].map(|factor| self.checked(factor, Type::B64));
                let mut high = self.ir.multiply_high_64(x, y);
                for (factor, other) in [(x, y), (y, x)].into_iter().filter(|_| signed) {
                    let sign = self.op_with(IShr, factor, 63);
                    let excess = self.op(And, [sign, other]);
                    high = self.op(ISub, [high, excess]);
                }
                high
            }
            _ => {
                let factors = [x, y].map(|factor| self.resize(factor, bits, 32, signed));
                let product = self.op(IMul, factors);
                let high = self.op_with(UShr, product, bits.into());
                self.resize(high, 32, bits, false)
            }
        }
    }

    fn bit_field(&mut self, inst: Instruction) -> Result<()> {
        let bits = self.scalar_of(inst[2])?.bits;
        let first = if inst.op == Op::BitFieldInsert { 4 } else { 3 };
        let (offset, count) = (self.index(inst[first])?, self.index(inst[first + 1])?);
        let wide = bits.max(32);
        // The hardware takes a count modulo the width.
        let is_part = self.op_with(ULt, count, wide.into());
        if inst.op == Op::BitFieldInsert {
            return self.componentwise(inst, 2, |r, args| {
                let [base, new] = args.map(|arg| r.resize(arg, bits, wide, false));
                let low_bits = r.low_bits(base, count);
                let mask = r.op(Shl, [low_bits, offset]);
                let (shifted, rest) = (r.op(Shl, [new, offset]), r.op(Not, [mask]));
                let parts = [r.op(And, [shifted, mask]), r.op(And, [base, rest])];
                let merged = r.op(Or, parts);
                let result = r.op(Select, [is_part, merged, new]);
                r.resize(result, wide, bits, false)
            });
        }
        let signed = inst.op == Op::BitFieldSExtract;
        self.componentwise(inst, 2, |r, [x]| {
            let x = r.resize(x, bits, wide, signed);
            let field = match wide {
                32 => r.op(if signed { IBitField } else { UBitField }, [x, offset, count]),
                _ => r.wide_bit_field(x, offset, count, signed),
            };
            let result = r.op(Select, [is_part, field, x]);
            r.resize(result, wide, bits, false)
        })
    }

    fn low_bits(&mut self, model: Value, count: Value) -> Value {
        let one = self.integer_like(model, 1);
        let power = self.op(Shl, [one, count]);
        self.op(ISub, [power, one])
    }

    fn wide_bit_field(&mut self, x: Value, offset: Value, count: Value, signed: bool) -> Value {
        let parts = [self.op(UShr, [x, offset]), self.low_bits(x, count)];
        let field = self.op(And, parts);
        if !signed {
            return field;
        }
        let width = self.ir.u32(64);
        let unused = self.op(ISub, [width, count]);
        let raised = self.op(Shl, [field, unused]);
        self.op(IShr, [raised, unused])
    }

    fn count_or_reverse_bits(&mut self, inst: Instruction) -> Result<()> {
        let (bits, result_bits) = (self.scalar_of(inst[2])?.bits, self.result_shape(inst)?.0.bits);
        let alu = if inst.op == Op::BitCount { BitCount } else { BitReverse };
        self.componentwise(inst, 2, |r, [x]| {
            let result = if bits == 64 {
                let [low, high] = r.halves(x).map(|half| r.op(alu, [half]));
                if alu == BitReverse {
                    return r.ir.pair(high, low);
                }
                r.op(IAdd, [low, high])
            } else {
                let dword = r.resize(x, bits, 32, false);
                let result = r.op(alu, [dword]);
                r.op_with(UShr, result, if alu == BitCount { 0 } else { 32 - u64::from(bits) })
            };
            r.resize(result, 32, result_bits, false)
        })
    }
}
