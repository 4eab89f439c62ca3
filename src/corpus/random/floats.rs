//! Float expressions whose results no legal rounding can upset.

use spirv::{GlslStd450Op as Glsl, Op};

use super::assembler::{FLOAT, Id, Type, WORD};
use super::function::{Function, Sort, Spread};

/// The multiples of `2^-fraction` whose magnitude is at most `2^whole`.
#[derive(Clone, Copy)]
struct Grid {
    whole: i32,
    fraction: i32,
}

impl Grid {
    /// That of a variable.
    fn of_variable(bits: u32) -> Self {
        if bits == 16 { Self { whole: 2, fraction: 1 } } else { Self { whole: 3, fraction: 4 } }
    }

    /// That of a variable's factor. The product leaves room for one sum.
    fn of_factor(bits: u32) -> Self {
        if bits == 16 { Self { whole: 1, fraction: 1 } } else { Self::of_variable(bits) }
    }

    fn union(self, other: Self) -> Self {
        Self { whole: self.whole.max(other.whole), fraction: self.fraction.max(other.fraction) }
    }

    fn sum(self, other: Self) -> Self {
        let both = self.union(other);
        Self { whole: both.whole + 1, ..both }
    }

    fn product(self, other: Self) -> Self {
        Self { whole: self.whole + other.whole, fraction: self.fraction + other.fraction }
    }

    /// With bits to spare, so that a compiler may also regroup the operations.
    fn is_short(self, bits: u32) -> bool {
        self.whole + self.fraction <= if bits == 16 { 6 } else { 15 }
    }
}

#[derive(Clone, Copy)]
pub struct Exact {
    pub id: Id,
    grid: Grid,
}

const ROUNDINGS: [Glsl; 4] = [Glsl::Floor, Glsl::Ceil, Glsl::Trunc, Glsl::RoundEven];

impl Function<'_> {
    pub fn resize_float(&mut self, value: Id, from: u32, to: u32) -> Id {
        if from == to { value } else { self.asm.op(Op::FConvert, Type::Float(to), &[value]) }
    }

    fn float_op_with(&mut self, op: Op, value: Id, bits: u32, constant: f32) -> Id {
        let constant = self.asm.float(bits, constant);
        self.asm.op(op, Type::Float(bits), &[value, constant])
    }

    fn scale(&mut self, value: Id, bits: u32, exponent: i32) -> Id {
        self.float_op_with(Op::FMul, value, bits, 2f32.powi(exponent))
    }

    pub fn clamp(&mut self, value: Id, bits: u32, low: f32, high: f32) -> Id {
        let operands = [value, self.asm.float(bits, low), self.asm.float(bits, high)];
        self.asm.glsl(Glsl::FClamp, Type::Float(bits), &operands)
    }

    /// A value for a variable, from some of the word's bits.
    pub fn float_from_word(&mut self, word: Id, bits: u32) -> Exact {
        let grid = Grid::of_variable(bits);
        let (extract, convert, sign) = self.dice.pick(&[
            (Op::BitFieldSExtract, Op::ConvertSToF, 1),
            (Op::BitFieldUExtract, Op::ConvertUToF, 0),
        ]);
        let count = (grid.whole + grid.fraction + sign) as u32;
        let operands = [word, self.asm.word(self.dice.below(4) * 8), self.asm.word(count)];
        let field = self.asm.op(extract, WORD, &operands);
        let whole = self.asm.op(convert, Type::Float(bits), &[field]);
        Exact { id: self.scale(whole, bits, -grid.fraction), grid }
    }

    /// All that an exact variable holds.
    pub fn word_from_float(&mut self, value: Id, bits: u32) -> Id {
        let whole = self.scale(value, bits, Grid::of_variable(bits).fraction);
        self.asm.op(Op::ConvertFToS, WORD, &[whole])
    }

    /// Brings a value onto the grid.
    fn fit(&mut self, Exact { mut id, grid: from }: Exact, bits: u32, grid: Grid) -> Exact {
        let ty = Type::Float(bits);
        if from.whole > grid.whole {
            id = if self.dice.one_in(2) {
                let limit = 2f32.powi(grid.whole);
                self.clamp(id, bits, -limit, limit)
            } else {
                let turns = self.scale(id, bits, -grid.whole);
                let part = self.asm.glsl(Glsl::Fract, ty, &[turns]);
                self.scale(part, bits, grid.whole)
            };
        }
        if from.fraction > grid.fraction {
            let steps = self.scale(id, bits, grid.fraction);
            let steps = self.asm.glsl(self.dice.pick(&ROUNDINGS), ty, &[steps]);
            id = self.scale(steps, bits, -grid.fraction);
        }
        Exact { id, grid }
    }

    /// An expression that a variable can hold.
    pub fn short(&mut self, bits: u32, depth: u32) -> Exact {
        let value = self.exact(bits, depth);
        self.fit(value, bits, Grid::of_variable(bits))
    }

    /// A new value for an exact variable that depends on its old one.
    pub fn update_exact(&mut self, old: Id, bits: u32, depth: u32) -> Id {
        let grid = Grid::of_variable(bits);
        let term = self.exact(bits, depth);
        let sum = self.exact_sum(Exact { id: old, grid }, term, bits);
        self.fit(sum, bits, grid).id
    }

    fn exact_sum(&mut self, mut a: Exact, mut b: Exact, bits: u32) -> Exact {
        if !a.grid.sum(b.grid).is_short(bits) {
            [a, b] = [a, b].map(|term| self.fit(term, bits, Grid::of_variable(bits)));
        }
        let op = self.dice.pick(&[Op::FAdd, Op::FSub]);
        Exact { id: self.asm.op(op, Type::Float(bits), &[a.id, b.id]), grid: a.grid.sum(b.grid) }
    }

    fn exact_operand(&mut self, bits: u32, depth: u32) -> Exact {
        if !self.dice.one_in(4) {
            return self.exact(bits, depth);
        }
        let value = self.dice.pick(&[0.0, 0.5, -0.5, 1.0, -1.0, 1.5, -1.5, 2.0, -2.0]);
        Exact { id: self.asm.float(bits, value), grid: Grid { whole: 1, fraction: 1 } }
    }

    pub fn exact(&mut self, bits: u32, depth: u32) -> Exact {
        let (ty, variable) = (Type::Float(bits), Grid::of_variable(bits));
        let Some(depth) = depth.checked_sub(1) else {
            let held = self.read(Sort::Exact(bits)).map(|id| Exact { id, grid: variable });
            return held.unwrap_or_else(|| {
                let word = self.integer(32, 0);
                self.float_from_word(word, bits)
            });
        };
        let a = self.exact(bits, depth);
        let (id, grid) = match self.dice.below(16) {
            0..=2 => {
                let b = self.exact_operand(bits, depth);
                return self.exact_sum(a, b, bits);
            }
            3..=6 => {
                let (a, b) = (self.fit(a, bits, variable), self.exact_operand(bits, depth));
                let b = self.fit(b, bits, Grid::of_factor(bits));
                let grid = a.grid.product(b.grid);
                if self.dice.one_in(3) {
                    let c = self.short(bits, 0);
                    (self.asm.glsl(Glsl::Fma, ty, &[a.id, b.id, c.id]), grid.sum(c.grid))
                } else {
                    (self.asm.op(Op::FMul, ty, &[a.id, b.id]), grid)
                }
            }
            7 => (self.asm.op(Op::FNegate, ty, &[a.id]), a.grid),
            8 => (self.asm.glsl(Glsl::FAbs, ty, &[a.id]), a.grid),
            9 => {
                let exponent = self.dice.pick(&[-1, 1, 2]);
                let a = self.fit(a, bits, variable);
                let factor = Grid { whole: exponent, fraction: -exponent };
                (self.scale(a.id, bits, exponent), a.grid.product(factor))
            }
            10 => {
                let grid = Grid { whole: 0, fraction: a.grid.fraction.max(0) };
                (self.clamp(a.id, bits, 0.0, 1.0), grid)
            }
            11 => {
                let op = if self.dice.one_in(4) { Glsl::FSign } else { self.dice.pick(&ROUNDINGS) };
                (self.asm.glsl(op, ty, &[a.id]), Grid { fraction: 0, ..a.grid })
            }
            12 => {
                let from = self.dice.pick(&self.features.float_widths);
                let other = self.exact(from, depth);
                let other = self.fit(other, from, Grid::of_variable(from.min(bits)));
                let other = Exact { id: self.resize_float(other.id, from, bits), ..other };
                return self.exact_sum(a, other, bits);
            }
            choice => {
                let b = self.exact_operand(bits, depth);
                let [a, b] = match a.grid.union(b.grid).is_short(bits) {
                    true => [a, b],
                    false => [a, b].map(|operand| self.fit(operand, bits, variable)),
                };
                let id = if choice == 13 {
                    let condition = self.boolean(depth);
                    self.asm.op(Op::Select, ty, &[condition, a.id, b.id])
                } else {
                    self.asm.glsl(self.dice.pick(&[Glsl::FMin, Glsl::FMax]), ty, &[a.id, b.id])
                };
                (id, a.grid.union(b.grid))
            }
        };
        Exact { id, grid }
    }

    pub fn float_comparison(&mut self, depth: u32) -> Id {
        let ops = [
            Op::FOrdLessThan,
            Op::FOrdLessThanEqual,
            Op::FOrdGreaterThan,
            Op::FOrdGreaterThanEqual,
            Op::FOrdEqual,
            Op::FUnordNotEqual,
            Op::FUnordLessThan,
            Op::FUnordGreaterThanEqual,
        ];
        let bits = self.dice.pick(&self.features.float_widths);
        let operands = [self.exact(bits, depth).id, self.exact_operand(bits, 0).id];
        self.asm.op(self.dice.pick(&ops), Type::Bool, &operands)
    }

    /// A function of exact values, away from its poles.
    pub fn rounded(&mut self, bits: u32, depth: u32) -> Id {
        let ty = Type::Float(bits);
        if self.spread == Spread::Varying
            && self.dice.one_in(4)
            && let Some(input) = self.interface.input(self.asm, FLOAT, self.dice.below(4))
        {
            let bounded = self.clamp(input, 32, -8.0, 8.0);
            return self.resize_float(bounded, 32, bits);
        }
        let x = self.short(bits, depth).id;
        match self.dice.below(4) {
            0 => {
                let small = self.scale(x, bits, -2);
                self.asm.glsl(self.dice.pick(&[Glsl::Sin, Glsl::Cos, Glsl::Exp2]), ty, &[small])
            }
            1 => self.float_op_with(Op::FMul, x, bits, 0.3),
            choice => {
                let size = self.asm.glsl(Glsl::FAbs, ty, &[x]);
                let positive = self.float_op_with(Op::FAdd, size, bits, 1.5);
                if choice == 2 {
                    let dividend = self.short(bits, 0).id;
                    return self.asm.op(Op::FDiv, ty, &[dividend, positive]);
                }
                let op = self.dice.pick(&[Glsl::Sqrt, Glsl::InverseSqrt, Glsl::Log2]);
                self.asm.glsl(op, ty, &[positive])
            }
        }
    }

    /// Adds a bounded term to a rounded variable. The old value shrinks, and its error with it.
    pub fn accumulate(&mut self, old: Id, term: Id, bits: u32) -> Id {
        let ty = Type::Float(bits);
        let weight = self.asm.float(bits, self.dice.pick(&[0.5, 0.75]));
        match self.dice.below(3) {
            0 => self.asm.glsl(Glsl::FMix, ty, &[term, old, weight]),
            1 => self.asm.glsl(Glsl::Fma, ty, &[old, weight, term]),
            _ => {
                let rest = self.asm.op(Op::FMul, ty, &[old, weight]);
                self.asm.op(Op::FSub, ty, &[term, rest])
            }
        }
    }
}
