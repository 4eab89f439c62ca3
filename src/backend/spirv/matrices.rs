//! Products of vectors and matrices, determinants and inverses.

use ::spirv::{Decoration, Op};

use super::instruction::Instruction;
use super::items::{Scalars, expected, mismatch};
use super::types::Kind;
use super::{Id, Reader};
use crate::backend::Result;
use crate::backend::ir::Alu::*;
use crate::backend::ir::Value;

/// Each vector that is put through a product's factors costs a quarter of the product.
const MAX_SPLITS: u8 = 3;
const RECENT_PRODUCTS: usize = 16;

/// A product of matrices, which is dead code if it only ever transforms a few vectors.
pub struct Product {
    factors: [Matrix; 2],
    result: Matrix,
    loop_depth: u32,
    /// It may have been folded with what is known only there.
    scope: u32,
    splits: u8,
}

/// A vector is one column.
struct Matrix {
    values: Scalars,
    rows: usize,
    columns: usize,
}

impl Matrix {
    fn at(&self, column: usize, row: usize) -> Value {
        self.values[column * self.rows + row]
    }

    /// The upper left part.
    fn corner(&self, rows: usize, columns: usize) -> Self {
        let values = (0..rows * columns).map(|index| self.at(index / rows, index % rows)).collect();
        Self { values, rows, columns }
    }

    fn begins_with(&self, part: &Self) -> bool {
        (part.rows <= self.rows && part.columns <= self.columns)
            && self.corner(part.rows, part.columns).values == part.values
    }

    fn transposed(&self) -> Self {
        let (rows, columns) = (self.columns, self.rows);
        let values = (0..rows * columns).map(|index| self.at(index % rows, index / rows)).collect();
        Self { values, rows, columns }
    }
}

fn members(set: u8) -> impl Iterator<Item = usize> {
    (0..4).filter(move |index| set >> index & 1 != 0)
}

impl Reader<'_> {
    fn matrix(&mut self, id: Id) -> Result<Matrix> {
        let values = self.values(id)?;
        let columns = match self.types[self.type_of(id)?].kind {
            Kind::Matrix(_, columns) => columns as usize,
            Kind::Vector(..) => 1,
            _ => return Err(expected(id, "a vector or a matrix")),
        };
        Ok(Matrix { rows: values.len() / columns, columns, values })
    }

    pub fn transpose(&mut self, inst: Instruction) -> Result<()> {
        let matrix = self.matrix(inst[2])?.transposed();
        self.result(inst, &matrix.values)
    }

    pub fn product(&mut self, inst: Instruction) -> Result<()> {
        let mut left = self.matrix(inst[2])?;
        if matches!(inst.op, Op::VectorTimesScalar | Op::MatrixTimesScalar) {
            let factor = self.value(inst[3])?;
            left.values.iter_mut().for_each(|x| *x = self.op(FMul, [*x, factor]));
            return self.result(inst, &left.values);
        }
        let mut right = self.matrix(inst[3])?;
        match inst.op {
            Op::Dot | Op::VectorTimesMatrix => (left.rows, left.columns) = (1, left.values.len()),
            Op::OuterProduct => (right.rows, right.columns) = (1, right.values.len()),
            _ => {}
        }
        if left.columns != right.rows {
            return Err(mismatch());
        }
        let values = match inst.op {
            Op::MatrixTimesVector => self.transform(&left, right, self.products.len()).values,
            Op::VectorTimesMatrix => {
                self.transform(&right.transposed(), left.transposed(), self.products.len()).values
            }
            _ => {
                let result = self.multiply_matrices(&left, &right);
                let values = result.values.clone();
                if inst.op == Op::MatrixTimesMatrix {
                    self.note_product([left, right], result);
                }
                values
            }
        };
        self.result(inst, &values)
    }

    fn note_product(&mut self, factors: [Matrix; 2], result: Matrix) {
        let is_constant = result.values.iter().all(|&value| self.ir.as_const(value).is_some());
        // Whether a product is split depends on its other uses, which invariance rules out.
        if !(self.ir.exact || is_constant || self.decorations.is_used(Decoration::Invariant)) {
            let (loop_depth, scope) = (self.ir.loop_depth(), self.ir.scope());
            self.products.push(Product { factors, result, loop_depth, scope, splits: 0 });
        }
    }

    /// `(A * B) * v` as `A * (B * v)`, if the matrix comes from one of the first `known` products.
    fn transform(&mut self, matrix: &Matrix, vector: Matrix, known: usize) -> Matrix {
        let candidates = known.saturating_sub(RECENT_PRODUCTS)..known;
        match candidates.rev().find_map(|index| Some((index, self.factors_of(index, matrix)?))) {
            Some((index, [outer, inner])) => {
                let vector = self.transform(&inner, vector, index);
                self.transform(&outer, vector, index)
            }
            None => self.multiply_matrices(matrix, &vector),
        }
    }

    /// The factors of a matrix that is the upper left part of a product, or of its transpose.
    fn factors_of(&mut self, product: usize, matrix: &Matrix) -> Option<[Matrix; 2]> {
        let Product { factors: [left, right], result, loop_depth, scope, splits } =
            &mut self.products[product];
        let is_here = *loop_depth == self.ir.loop_depth() && self.ir.is_in_scope(*scope);
        if self.ir.exact || *splits == MAX_SPLITS || !is_here {
            return None;
        }
        let (rows, columns, inner) = (matrix.rows, matrix.columns, left.columns);
        let factors = if result.begins_with(matrix) {
            [left.corner(rows, inner), right.corner(inner, columns)]
        } else if result.begins_with(&matrix.transposed()) {
            [right.corner(inner, rows).transposed(), left.corner(columns, inner).transposed()]
        } else {
            return None;
        };
        *splits += 1;
        let mut values = factors.iter().flat_map(|factor| &factor.values);
        values.all(|&value| self.ir.is_visible(value)).then_some(factors)
    }

    fn multiply_matrices(&mut self, left: &Matrix, right: &Matrix) -> Matrix {
        let mut values = Scalars::new();
        for column in 0..right.columns {
            for row in 0..left.rows {
                // The last term is often a translation times 1, which then needs no instruction.
                let terms = (0..right.rows).map(|k| (left.at(k, row), right.at(column, k)));
                let is_one = |x| self.ir.as_const(x) == Some(1f32.to_bits().into());
                let ends_with_one =
                    terms.clone().next_back().is_some_and(|(x, y)| is_one(x) || is_one(y));
                values.push(match ends_with_one && !self.ir.exact {
                    true => self.dot(terms.rev()),
                    false => self.dot(terms),
                });
            }
        }
        Matrix { values, rows: left.rows, columns: right.columns }
    }

    fn square_matrix(&mut self, id: Id) -> Result<(Matrix, u8)> {
        let matrix = self.matrix(id)?;
        if matrix.rows != matrix.columns {
            return Err(expected(id, "a square matrix"));
        }
        let all = (1 << matrix.rows) - 1;
        Ok((matrix, all))
    }

    /// The determinant of some columns and rows. Value numbering shares the smaller minors.
    fn minor(&mut self, matrix: &Matrix, columns: u8, rows: u8) -> Value {
        // Expanding along a column whose partner is missing leaves the same pairs each time.
        let lone = members(columns).find(|&column| columns >> (column ^ 1) & 1 == 0);
        let column = lone.unwrap_or(columns.trailing_zeros() as usize);
        if columns.is_power_of_two() {
            return matrix.at(column, rows.trailing_zeros() as usize);
        }
        let position = members(columns).take_while(|&other| other != column).count();
        let terms: smallvec::SmallVec<[_; 4]> = (position..)
            .zip(members(rows))
            .map(|(place, row)| {
                let minor = self.minor(matrix, columns ^ 1 << column, rows ^ 1 << row);
                (self.alternate(matrix.at(column, row), place), minor)
            })
            .collect();
        self.dot(terms.into_iter())
    }

    fn alternate(&mut self, x: Value, place: usize) -> Value {
        if place.is_multiple_of(2) { x } else { self.op(FNeg, [x]) }
    }

    pub fn determinant(&mut self, inst: Instruction) -> Result<()> {
        let (matrix, all) = self.square_matrix(inst[4])?;
        let determinant = self.minor(&matrix, all, all);
        self.result(inst, &[determinant])
    }

    pub fn inverse(&mut self, inst: Instruction) -> Result<()> {
        let (matrix, all) = self.square_matrix(inst[4])?;
        let determinant = self.minor(&matrix, all, all);
        let mut values = Scalars::new();
        for column in members(all) {
            for row in members(all) {
                let minor = self.minor(&matrix, all ^ 1 << row, all ^ 1 << column);
                let cofactor = self.alternate(minor, row + column);
                values.push(self.divide(cofactor, determinant));
            }
        }
        self.result(inst, &values)
    }

    /// `OpSDot` and its like.
    pub fn integer_dot(&mut self, inst: Instruction) -> Result<()> {
        let signs = match inst.op {
            Op::SDot | Op::SDotAccSat => [true, true],
            Op::UDot | Op::UDotAccSat => [false, false],
            _ => [true, false],
        };
        let (mut bits, result_bits) =
            (self.scalar_of(inst[2])?.bits, self.result_shape(inst)?.0.bits);
        let (mut left, wide) = (self.at_least(inst[2], 1)?, result_bits.max(32));
        let mut right = self.exactly(inst[3], left.len())?;
        let is_packed = left.len() == 1;
        let mut sum = if signs[0] == signs[1] && (is_packed || (bits, left.len()) == (8, 4)) {
            let [x, y] = [left, right].map(|x| self.regroup_bits(&x, bits, 32).first().copied());
            let args = [x.ok_or_else(mismatch)?, y.ok_or_else(mismatch)?, self.ir.u32(0)];
            let dot = self.op(if signs[0] { IDot4 } else { UDot4 }, args);
            self.resize(dot, 32, wide, signs[0])
        } else {
            if is_packed {
                [left, right] = [left, right].map(|x| self.regroup_bits(&x, 32, 8));
                bits = 8;
            }
            let products: Scalars = (left.into_iter().zip(right))
                .map(|(x, y)| {
                    let factors = [
                        self.resize(x, bits, wide, signs[0]),
                        self.resize(y, bits, wide, signs[1]),
                    ];
                    self.op(IMul, factors)
                })
                .collect();
            products.into_iter().reduce(|x, y| self.op(IAdd, [x, y])).ok_or_else(mismatch)?
        };
        sum = self.resize(sum, wide, result_bits, false);
        if matches!(inst.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let accumulator = self.value(inst[4])?;
            sum = self.saturating_add(sum, accumulator, result_bits, signs[0]);
        }
        self.result(inst, &[sum])
    }

    fn saturating_add(&mut self, x: Value, y: Value, bits: u8, signed: bool) -> Value {
        let (sum, highest) = (self.integer(IAdd, bits, [x, y]), u64::MAX >> (64 - bits));
        if !signed {
            let choice = [self.op(ULt, [sum, x]), self.integer_like(x, highest), sum];
            return self.op(Select, choice);
        }
        let [zero, most, least] =
            [0, highest >> 1, 1 << (bits - 1)].map(|k| self.integer_like(x, k));
        let signs = [self.integer(ILt, bits, [y, zero]), self.integer(ILt, bits, [sum, x])];
        let choice = [self.op(Xor, signs), self.op(Select, [signs[0], least, most]), sum];
        self.op(Select, choice)
    }
}

#[cfg(all(test, feature = "harness"))]
mod tests {
    use crate::backend::ir::{Alu, Uses};
    use crate::backend::{Options, spirv};
    use crate::corpus::testing;

    fn multiplications(qualifier: &str, position: &str) -> usize {
        let source = format!(
            "#version 460
            layout(binding = 0) uniform U {{ mat4 a, b, c; }};
            layout(location = 0) in vec4 v;
            out gl_PerVertex {{ {qualifier} vec4 gl_Position; }};
            void main() {{ gl_Position = {position}; }}"
        );
        let pipeline = testing::glsl(&[("vert", &source)]);
        let shader = spirv::read(&pipeline.stages[0], &pipeline, &Options::default()).unwrap();
        let (function, uses) = (&shader.function, Uses::of(&shader.function));
        let live = function.values().filter(|&value| uses.is_live(value));
        live.filter(|&value| function.as_alu(value, Alu::FMul).is_some()).count()
    }

    #[test]
    fn a_vector_goes_through_the_factors_of_a_product() {
        assert_eq!(multiplications("", "a * b * c * v"), 3 * 16);
        assert_eq!(multiplications("", "v * (a * (b * c))"), 3 * 16);
        assert_eq!(multiplications("", "(transpose(mat3(a * b)) * v.xyz).xyzz"), 2 * 12);
        assert_eq!(multiplications("precise", "a * b * v"), 64 + 16);
        assert_eq!(multiplications("invariant", "a * b * v"), 64 + 16);
    }
}
