//! The core instructions on values: arithmetic, conversions, composites and matrices.

use anyhow::{Context, Result, bail, ensure};
use smallvec::smallvec;
use spirv::{Decoration, FPRoundingMode, Op};

use super::Decoder;
use super::builder::Builder;
use super::module::{Id, Instruction};
use crate::verify::interpreter::cell::Cell;
use crate::verify::interpreter::float::{EQUAL, Float, FloatOp, GREATER, LESS, UNORDERED};
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{Pure, Slot, Slots};

impl Builder {
    pub fn dot(&mut self, width: u8, left: &[Slot], right: &[Slot]) -> Slot {
        // `NoContraction` does not fix the order of a sum that one instruction makes.
        self.precise = false;
        let mut sum = self.float(FloatOp::Mul, width, &[left[0], right[0]]);
        for (&a, &b) in left.iter().zip(right).skip(1) {
            sum = self.float(FloatOp::Fma, width, &[a, b, sum]);
        }
        sum
    }

    /// The same bits as scalars of another width.
    pub fn regroup(&mut self, mut slots: Slots, mut from: u8, to: u8) -> Slots {
        while from < to {
            slots = slots.chunks_exact(2).map(|pair| self.int(IntOp::Join, from, pair)).collect();
            from *= 2;
        }
        while from > to.max(8) {
            let halves =
                |&slot| [false, true].map(|high| self.int(IntOp::Half(high), from, &[slot]));
            slots = slots.iter().flat_map(halves).collect();
            from /= 2;
        }
        slots
    }
}

/// The operation, and whether it takes its operands the other way round.
fn integer_operation(op: Op) -> Option<(IntOp, bool)> {
    let swapped = matches!(
        op,
        Op::UGreaterThan | Op::SGreaterThan | Op::UGreaterThanEqual | Op::SGreaterThanEqual
    );
    let operation = match op {
        Op::IAdd => IntOp::Add,
        Op::ISub => IntOp::Sub,
        Op::IMul => IntOp::Mul,
        Op::UDiv => IntOp::UDiv,
        Op::SDiv => IntOp::SDiv,
        Op::UMod => IntOp::URem,
        Op::SRem => IntOp::SRem,
        Op::SMod => IntOp::SMod,
        Op::BitwiseAnd | Op::LogicalAnd => IntOp::And,
        Op::BitwiseOr | Op::LogicalOr => IntOp::Or,
        Op::BitwiseXor => IntOp::Xor,
        Op::ShiftLeftLogical => IntOp::ShiftLeft,
        Op::ShiftRightLogical => IntOp::ShiftRight,
        Op::ShiftRightArithmetic => IntOp::ShiftRightSigned,
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => IntOp::Equal,
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => IntOp::NotEqual,
        Op::ULessThan | Op::UGreaterThan => IntOp::ULess,
        Op::SLessThan | Op::SGreaterThan => IntOp::SLess,
        Op::ULessThanEqual | Op::UGreaterThanEqual => IntOp::ULessEqual,
        Op::SLessThanEqual | Op::SGreaterThanEqual => IntOp::SLessEqual,
        _ => return None,
    };
    Some((operation, swapped))
}

fn float_operation(op: Op) -> Option<FloatOp> {
    Some(match op {
        Op::FAdd => FloatOp::Add,
        Op::FSub => FloatOp::Sub,
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => FloatOp::Mul,
        Op::FDiv => FloatOp::Div,
        Op::FOrdEqual => FloatOp::Compare(EQUAL),
        Op::FOrdNotEqual => FloatOp::Compare(LESS | GREATER),
        Op::FOrdLessThan => FloatOp::Compare(LESS),
        Op::FOrdGreaterThan => FloatOp::Compare(GREATER),
        Op::FOrdLessThanEqual => FloatOp::Compare(LESS | EQUAL),
        Op::FOrdGreaterThanEqual => FloatOp::Compare(GREATER | EQUAL),
        Op::FUnordEqual => FloatOp::Compare(UNORDERED | EQUAL),
        Op::FUnordNotEqual => FloatOp::Compare(UNORDERED | LESS | GREATER),
        Op::FUnordLessThan => FloatOp::Compare(UNORDERED | LESS),
        Op::FUnordGreaterThan => FloatOp::Compare(UNORDERED | GREATER),
        Op::FUnordLessThanEqual => FloatOp::Compare(UNORDERED | LESS | EQUAL),
        Op::FUnordGreaterThanEqual => FloatOp::Compare(UNORDERED | GREATER | EQUAL),
        _ => return None,
    })
}

impl Decoder<'_> {
    /// Applies an operation to each component of the first `N` operands; a scalar serves every
    /// component. The operation is given the first operand's width.
    pub(super) fn each<const N: usize>(
        &mut self,
        ids: &[Id],
        mut operation: impl FnMut(&mut Builder, u8, [Slot; N]) -> Slot,
    ) -> Result<Slots> {
        let ids = ids.get(..N).context("an instruction lacks an operand")?;
        let operands = ids.iter().map(|&id| self.numeric(id)).collect::<Result<Vec<_>>>()?;
        let count = operands.iter().map(|(slots, _)| slots.len()).max().unwrap_or(0);
        let component = |n: usize| std::array::from_fn(|i| operands[i].0[n % operands[i].0.len()]);
        Ok((0..count).map(|n| operation(&mut self.b, operands[0].1, component(n))).collect())
    }

    pub(super) fn ints<const N: usize>(&mut self, op: IntOp, ids: &[Id]) -> Result<Slots> {
        self.each::<N>(ids, |b, width, operands| b.int(op, width, &operands))
    }

    pub(super) fn floats<const N: usize>(&mut self, op: FloatOp, ids: &[Id]) -> Result<Slots> {
        self.each::<N>(ids, |b, width, operands| b.float(op, width, &operands))
    }

    pub(super) fn arithmetic(&mut self, instruction: Instruction) -> Result<()> {
        let (op, ids) = (instruction.op, instruction.from(2));
        let slots = if let Some((operation, swapped)) = integer_operation(op) {
            self.each(ids, |b, w, [x, y]| {
                b.int(operation, w, &if swapped { [y, x] } else { [x, y] })
            })?
        } else if let Some(operation) = float_operation(op) {
            self.floats::<2>(operation, ids)?
        } else if let Some(slots) = self.conversion(instruction)? {
            slots
        } else if let Some(slots) = self.composite(instruction)? {
            slots
        } else if let Some(slots) = self.product(instruction)? {
            slots
        } else {
            self.other_arithmetic(instruction)?
        };
        self.define(instruction, slots)
    }

    fn other_arithmetic(&mut self, instruction: Instruction) -> Result<Slots> {
        let (op, ids) = (instruction.op, instruction.from(2));
        match op {
            Op::SNegate => self.each(ids, |b, w, [x]| b.int_with(IntOp::Mul, w, x, u64::MAX)),
            Op::Not | Op::LogicalNot => {
                self.each(ids, |b, w, [x]| b.int_with(IntOp::Xor, w, x, u64::MAX))
            }
            Op::BitReverse => self.ints::<1>(IntOp::BitReverse, ids),
            Op::BitCount => self.ints::<1>(IntOp::BitCount, ids),
            Op::BitFieldInsert => self.ints::<4>(IntOp::Insert, ids),
            Op::BitFieldUExtract => self.ints::<3>(IntOp::UExtract, ids),
            Op::BitFieldSExtract => self.ints::<3>(IntOp::SExtract, ids),
            Op::FNegate => self.floats::<1>(FloatOp::Negate, ids),
            Op::IsNan => self.floats::<1>(FloatOp::IsNan, ids),
            Op::IsInf => self.floats::<1>(FloatOp::IsInf, ids),
            Op::QuantizeToF16 => self.floats::<1>(FloatOp::QuantizeToHalf, ids),
            Op::FMod | Op::FRem => self.each(ids, |b, w, [x, y]| {
                b.precise = false;
                let quotient = b.float(FloatOp::Div, w, &[x, y]);
                let round = if op == Op::FMod { FloatOp::Floor } else { FloatOp::Trunc };
                let whole = b.float(round, w, &[quotient]);
                let product = b.float(FloatOp::Mul, w, &[whole, y]);
                b.float(FloatOp::Sub, w, &[x, product])
            }),
            Op::Any | Op::All => {
                let combine = if op == Op::Any { IntOp::Or } else { IntOp::And };
                let slots = self.numeric(instruction.word(2))?.0.into_iter();
                Ok(slots.reduce(|a, b| self.b.int(combine, 1, &[a, b])).into_iter().collect())
            }
            Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
                let low = match op {
                    Op::IAddCarry => IntOp::Add,
                    Op::ISubBorrow => IntOp::Sub,
                    _ => IntOp::Mul,
                };
                let mut slots = self.ints::<2>(low, ids)?;
                slots.extend(self.each(ids, |b, w, [x, y]| match op {
                    Op::IAddCarry => {
                        let sum = b.int(IntOp::Add, w, &[x, y]);
                        b.int(IntOp::ULess, w, &[sum, x])
                    }
                    Op::ISubBorrow => b.int(IntOp::ULess, w, &[x, y]),
                    Op::UMulExtended => b.int(IntOp::UMulHigh, w, &[x, y]),
                    _ => b.int(IntOp::SMulHigh, w, &[x, y]),
                })?);
                Ok(slots)
            }
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(instruction)
            }
            _ => bail!("Op{op:?}"),
        }
    }

    fn integer_dot(&mut self, instruction: Instruction) -> Result<Slots> {
        let (op, to) = (instruction.op, self.types.scalar(instruction.word(0))?.width);
        let unsigned = matches!(op, Op::UDot | Op::UDotAccSat);
        let mut factors = [Slots::new(), Slots::new()];
        for (side, signed) in [(0, !unsigned), (1, matches!(op, Op::SDot | Op::SDotAccSat))] {
            let (mut slots, mut width) = self.numeric(instruction.word(2 + side))?;
            if slots.len() == 1 {
                (slots, width) = (self.b.regroup(slots, width, 8), 8);
            }
            let extend = if signed { IntOp::SConvert(to) } else { IntOp::UConvert(to) };
            factors[side] = slots.iter().map(|&slot| self.b.int(extend, width, &[slot])).collect();
        }
        let mut sum = self.b.bits(0);
        for (&x, &y) in factors[0].iter().zip(&factors[1]) {
            let product = self.b.int(IntOp::Mul, to, &[x, y]);
            sum = self.b.int(IntOp::Add, to, &[sum, product]);
        }
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.scalar(instruction.word(4))?;
            let add = if unsigned { IntOp::UAddSaturate } else { IntOp::SAddSaturate };
            sum = self.b.int(add, to, &[sum, accumulator]);
        }
        Ok(smallvec![sum])
    }

    fn conversion(&mut self, instruction: Instruction) -> Result<Option<Slots>> {
        let (op, ids) = (instruction.op, instruction.from(2));
        let Ok(to) = self.types.scalar(instruction.word(0)).map(|scalar| scalar.width) else {
            return Ok(None);
        };
        let signed = matches!(op, Op::ConvertFToS | Op::ConvertSToF);
        Ok(Some(match op {
            Op::UConvert | Op::ConvertUToPtr | Op::ConvertPtrToU => {
                self.ints::<1>(IntOp::UConvert(to), ids)?
            }
            Op::SConvert => self.ints::<1>(IntOp::SConvert(to), ids)?,
            Op::ConvertFToU | Op::ConvertFToS => {
                self.floats::<1>(FloatOp::ToInteger { width: to, signed }, ids)?
            }
            Op::ConvertUToF | Op::ConvertSToF => self.each(ids, |b, width, [x]| {
                b.float(FloatOp::FromInteger { width, signed }, to, &[x])
            })?,
            Op::FConvert => {
                let mut rules = self.b.rules(to);
                if let Some(mode) = self.decoration(instruction.word(1), Decoration::FPRoundingMode)
                {
                    let toward_zero = mode == FPRoundingMode::RTZ as u32;
                    let fixed_rounding = toward_zero || mode == FPRoundingMode::RTE as u32;
                    rules = Float { fixed_rounding, toward_zero, ..rules };
                }
                self.each(ids, |b, from, [x]| {
                    b.pure(Pure::Float(FloatOp::Convert(from), rules), &[x])
                })?
            }
            Op::Bitcast => {
                let (slots, from) = self.numeric(instruction.word(2))?;
                self.b.regroup(slots, from, to)
            }
            _ => return Ok(None),
        }))
    }

    /// The scalars of the member that literal indices lead to.
    fn member_range(&self, mut ty: Id, indices: &[u32]) -> Result<std::ops::Range<usize>> {
        let mut first = 0;
        for &index in indices {
            ensure!(index < self.types.length(ty)?, "a member past the end of a composite");
            let (member, offset) = self.types.member(ty, index)?;
            (ty, first) = (member, first + offset as usize);
        }
        Ok(first..first + self.types.scalars(ty)? as usize)
    }

    fn composite(&mut self, instruction: Instruction) -> Result<Option<Slots>> {
        let word = |index| instruction.word(index);
        Ok(Some(match instruction.op {
            Op::CompositeConstruct | Op::CopyLogical => self.concatenate(instruction.from(2))?,
            Op::CompositeExtract => {
                let whole = self.data(word(2))?;
                whole.slots[self.member_range(whole.ty, instruction.from(3))?].into()
            }
            Op::CompositeInsert => {
                let (part, mut whole) = (self.data(word(2))?, self.data(word(3))?);
                let range = self.member_range(whole.ty, instruction.from(4))?;
                whole.slots[range].iter_mut().zip(part.slots).for_each(|(to, from)| *to = from);
                whole.slots
            }
            Op::VectorShuffle => {
                let (both, unset) =
                    (self.concatenate(&[word(2), word(3)])?, self.b.constant(Cell::UNSET));
                instruction
                    .from(4)
                    .iter()
                    .map(|&n| *both.get(n as usize).unwrap_or(&unset))
                    .collect()
            }
            Op::VectorExtractDynamic => {
                let (vector, index) = (self.numeric(word(2))?.0, self.scalar(word(3))?);
                let mut result = self.b.constant(Cell::UNDEFINED);
                for (n, component) in (0..).zip(vector) {
                    let is_it = self.b.int_with(IntOp::Equal, 32, index, n);
                    result = self.b.select(is_it, component, result);
                }
                smallvec![result]
            }
            Op::VectorInsertDynamic => {
                let (vector, new) = (self.numeric(word(2))?.0, self.scalar(word(3))?);
                let index = self.scalar(word(4))?;
                let index = self.b.int(IntOp::Index(vector.len() as u32), 32, &[index]);
                let insert = |(n, old)| {
                    let is_it = self.b.int_with(IntOp::Equal, 32, index, n);
                    self.b.select(is_it, new, old)
                };
                (0..).zip(vector).map(insert).collect()
            }
            Op::Select => {
                let conditions = self.numeric(word(2))?.0;
                let pairs = self.data(word(3))?.slots.into_iter().zip(self.data(word(4))?.slots);
                let select = |((yes, no), &condition)| self.b.select(condition, yes, no);
                pairs.zip(conditions.iter().cycle()).map(select).collect()
            }
            Op::Transpose => {
                let (slots, columns) = (self.numeric(word(2))?.0, self.types.length(word(0))?);
                rows(&slots, columns as usize).into_iter().flatten().collect()
            }
            _ => return Ok(None),
        }))
    }

    fn product(&mut self, instruction: Instruction) -> Result<Option<Slots>> {
        use Op::{Dot, MatrixTimesMatrix, MatrixTimesVector, OuterProduct, VectorTimesMatrix};
        let op = instruction.op;
        if !matches!(
            op,
            Dot | MatrixTimesMatrix | MatrixTimesVector | OuterProduct | VectorTimesMatrix
        ) {
            return Ok(None);
        }
        let left = self.data(instruction.word(2))?;
        let (right, width) = self.numeric(instruction.word(3))?;
        let inner =
            if op == OuterProduct { 1 } else { self.types.length(left.ty)?.max(1) as usize };
        let rows = rows(&left.slots, left.slots.len() / inner);
        let mut slots = Slots::new();
        for column in right.chunks(inner) {
            slots.extend(rows.iter().map(|row| self.b.dot(width, row, column)));
        }
        Ok(Some(slots))
    }
}

/// The rows of a matrix whose columns lie one after another.
fn rows(matrix: &[Slot], count: usize) -> Vec<Slots> {
    (0..count.min(matrix.len()))
        .map(|row| matrix[row..].iter().step_by(count).copied().collect())
        .collect()
}
