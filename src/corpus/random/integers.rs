//! Integer and boolean expressions that are defined for every input.

use spirv::{GlslStd450Op as Glsl, Op};

use super::assembler::{Id, Type, WORD};
use super::function::{Function, Sort, Spread};

const COMPARISONS: [Op; 10] = [
    Op::ULessThan,
    Op::ULessThanEqual,
    Op::UGreaterThan,
    Op::UGreaterThanEqual,
    Op::SLessThan,
    Op::SLessThanEqual,
    Op::SGreaterThan,
    Op::SGreaterThanEqual,
    Op::IEqual,
    Op::INotEqual,
];

/// Operations that lose nothing of either operand.
pub const MIXERS: [Op; 3] = [Op::IAdd, Op::ISub, Op::BitwiseXor];

impl Function<'_> {
    /// A word from the inputs, with all its bits in use even if theirs are not.
    pub fn fresh_word(&mut self) -> Id {
        let table = self.interface.table;
        let offset = self.dice.below(table.length - 64);
        let input = if self.spread == Spread::Varying {
            let index = self.asm.op_with(Op::BitwiseAnd, self.lane, 63);
            let index = self.asm.op_with(Op::IAdd, index, offset);
            let given =
                self.dice.one_in(4).then(|| self.interface.input(self.asm, WORD, offset % 4));
            let input = given.flatten().unwrap_or_else(|| table.load(self.asm, index));
            self.asm.op(Op::IAdd, WORD, &[input, self.lane])
        } else {
            let array = self.dice.pick(&[table, self.interface.push_constants]);
            let index = self.asm.word(offset % array.length);
            array.load(self.asm, index)
        };
        self.asm.op_with(Op::IMul, input, self.dice.word() | 1)
    }

    pub fn resize(&mut self, value: Id, from: u32, to: u32) -> Id {
        match from == to {
            true => value,
            false => {
                self.asm.op(self.dice.pick(&[Op::UConvert, Op::SConvert]), Type::Int(to), &[value])
            }
        }
    }

    /// Often one at the edge of what an instruction can hold or a rule can match.
    fn integer_constant(&mut self, bits: u32) -> Id {
        let power = 1u64 << self.dice.below(bits);
        let value = match self.dice.below(8) {
            0 => power,
            1 => power - 1,
            2 => power.wrapping_neg(),
            3 => {
                self.dice.pick(&[0, 1, 64, 65, 0xff, 0xff00, 0xffff, 0x3f80_0000, 0x3c00, u64::MAX])
            }
            4 => u64::from(self.dice.below(20)).wrapping_neg(),
            5 => u64::from(self.dice.word()) << 32 | u64::from(self.dice.word()),
            _ => self.dice.below(40).into(),
        };
        self.asm.integer(bits, value)
    }

    /// An operand that is not known when compiling, as a rule.
    fn integer_leaf(&mut self, bits: u32) -> Id {
        if self.dice.one_in(5)
            && let Some((counter, spread)) = self.dice.pick_any(&self.counters)
            && spread <= self.spread
        {
            return self.resize(counter, 32, bits);
        }
        self.read(Sort::Int(bits)).unwrap_or_else(|| {
            let word = self.read(Sort::Int(32)).unwrap_or_else(|| self.fresh_word());
            self.resize(word, 32, bits)
        })
    }

    fn integer_operand(&mut self, bits: u32, depth: u32) -> Id {
        if self.dice.one_in(3) { self.integer_constant(bits) } else { self.integer(bits, depth) }
    }

    /// A word in `0..limit`.
    pub fn index(&mut self, limit: u32) -> Id {
        if self.dice.one_in(5) {
            return self.asm.word(self.dice.below(limit));
        }
        let depth = self.dice.below(2);
        let word = self.integer(32, depth);
        match limit.is_power_of_two() {
            true => self.asm.op_with(Op::BitwiseAnd, word, limit - 1),
            false => self.asm.op_with(Op::UMod, word, limit),
        }
    }

    pub fn integer(&mut self, bits: u32, depth: u32) -> Id {
        let Some(depth) = depth.checked_sub(1) else { return self.integer_leaf(bits) };
        let ty = Type::Int(bits);
        let a = self.integer(bits, depth);
        match self.dice.below(24) {
            0..=8 => {
                let others = [Op::IMul, Op::BitwiseAnd, Op::BitwiseOr];
                let family = self.dice.pick(&[MIXERS, others]);
                let (op, b) = (self.dice.pick(&family), self.integer_operand(bits, depth));
                self.asm.op(op, ty, &self.dice.pick(&[[a, b], [b, a]]))
            }
            9..=11 => {
                let shifts =
                    [Op::ShiftLeftLogical, Op::ShiftRightLogical, Op::ShiftRightArithmetic];
                let amount = match self.dice.below(3) {
                    0 => self.index(bits),
                    1 => self.asm.word(self.dice.below(bits / 8) * 8),
                    _ => self.asm.word(self.dice.below(bits)),
                };
                self.asm.op(self.dice.pick(&shifts), ty, &[a, amount])
            }
            12 => self.asm.op(self.dice.pick(&[Op::Not, Op::SNegate]), ty, &[a]),
            13 => self.asm.glsl(self.dice.pick(&[Glsl::SAbs, Glsl::SSign]), ty, &[a]),
            14 | 15 => {
                let b = self.integer_operand(bits, depth);
                let op = self.dice.pick(&[Glsl::UMin, Glsl::UMax, Glsl::SMin, Glsl::SMax]);
                self.asm.glsl(op, ty, &[a, b])
            }
            16 | 17 => {
                let operands = [self.boolean(depth), a, self.integer_operand(bits, depth)];
                self.asm.op(Op::Select, ty, &operands)
            }
            18 => self.division(a, bits),
            19 => {
                let from = self.dice.pick(&self.features.integer_widths);
                let other = self.integer(from, depth);
                let other = self.resize(other, from, bits);
                self.asm.op(Op::IAdd, ty, &[a, other])
            }
            20 => self.integer_pair(a, bits),
            _ if bits == 32 => self.word_operation(a, depth),
            _ => a,
        }
    }

    fn division(&mut self, dividend: Id, bits: u32) -> Id {
        let ty = Type::Int(bits);
        let positive = u64::MAX >> (65 - bits);
        let divisor = if self.dice.one_in(3) {
            let mask = positive >> self.dice.below(bits - 2);
            let operands = [self.integer_leaf(bits), self.asm.integer(bits, mask)];
            let operands = [self.asm.op(Op::BitwiseAnd, ty, &operands), self.asm.integer(bits, 1)];
            self.asm.op(Op::BitwiseOr, ty, &operands)
        } else {
            let largest = self.dice.pick(&[8, 100, u32::MAX]);
            let divisor = u64::from(self.dice.below(largest)) & positive;
            self.asm.integer(bits, divisor.max(1))
        };
        // Vulkan leaves the remainder of a negative number undefined.
        self.asm.op(self.dice.pick(&[Op::UDiv, Op::UMod, Op::SDiv]), ty, &[dividend, divisor])
    }

    /// Arithmetic on a vector of two, which for 16 bits can be packed.
    fn integer_pair(&mut self, first: Id, bits: u32) -> Id {
        let (ty, pair) = (Type::Int(bits), self.asm.vector(Type::Int(bits), 2));
        let [b, c, d] = [(); 3].map(|()| self.integer_operand(bits, 0));
        let operands = [[first, b], [c, d]].map(|x| self.asm.op(Op::CompositeConstruct, pair, &x));
        let result = self.asm.op(self.dice.pick(&[Op::IAdd, Op::ISub, Op::IMul]), pair, &operands);
        if self.dice.one_in(3) {
            let index = self.index(2);
            return self.asm.op(Op::VectorExtractDynamic, ty, &[result, index]);
        }
        let halves = [0, 1].map(|half| self.asm.op(Op::CompositeExtract, ty, &[result, half]));
        self.asm.op(Op::BitwiseXor, ty, &halves)
    }

    /// What Vulkan has only for 32 bits.
    fn word_operation(&mut self, a: Id, depth: u32) -> Id {
        match self.dice.below(8) {
            0..=2 => {
                let (offset, count) = if self.dice.one_in(4) {
                    (self.index(16), self.index(17))
                } else {
                    let offset = self.dice.below(32);
                    (self.asm.word(offset), self.asm.word(self.dice.within(0..=32 - offset)))
                };
                match self.dice.pick(&[
                    Op::BitFieldUExtract,
                    Op::BitFieldSExtract,
                    Op::BitFieldInsert,
                ]) {
                    Op::BitFieldInsert => {
                        let field = self.integer_operand(32, depth);
                        self.asm.op(Op::BitFieldInsert, WORD, &[a, field, offset, count])
                    }
                    extract => self.asm.op(extract, WORD, &[a, offset, count]),
                }
            }
            3 => self.asm.op(self.dice.pick(&[Op::BitCount, Op::BitReverse]), WORD, &[a]),
            4 => {
                let op = self.dice.pick(&[Glsl::FindILsb, Glsl::FindUMsb, Glsl::FindSMsb]);
                self.asm.glsl(op, WORD, &[a])
            }
            5 => {
                let word = self.asm.type_id(WORD);
                let both = Type::Other(self.asm.declare_type(Op::TypeStruct, &[word, word]));
                let ops = [Op::IAddCarry, Op::ISubBorrow, Op::UMulExtended, Op::SMulExtended];
                let b = self.integer_operand(32, depth);
                let both = self.asm.op(self.dice.pick(&ops), both, &[a, b]);
                let parts =
                    [0, 1].map(|part| self.asm.op(Op::CompositeExtract, WORD, &[both, part]));
                self.asm.op(Op::IAdd, WORD, &parts)
            }
            _ => {
                let bits = self.dice.pick(&self.features.float_widths);
                let float = self.exact(bits, depth);
                let whole = self.asm.op(Op::ConvertFToS, WORD, &[float.id]);
                self.asm.op(Op::IAdd, WORD, &[a, whole])
            }
        }
    }

    pub fn bit_test(&mut self, word: Id) -> Id {
        let bit = self.asm.op_with(Op::BitwiseAnd, word, 1 << self.dice.below(4));
        let zero = self.asm.word(0);
        self.asm.op(self.dice.pick(&[Op::IEqual, Op::INotEqual]), Type::Bool, &[bit, zero])
    }

    /// True about once in `rarity` times.
    pub fn chance(&mut self, rarity: u32) -> Id {
        let parts = [self.integer_leaf(32), self.fresh_word()];
        let sum = self.asm.op(Op::IAdd, WORD, &parts);
        let hash = self.asm.op_with(Op::IMul, sum, self.dice.word() | 1);
        let limit = self.asm.word(u32::MAX / rarity);
        self.asm.op(Op::ULessThan, Type::Bool, &[hash, limit])
    }

    pub fn boolean(&mut self, depth: u32) -> Id {
        match self.dice.below(if depth == 0 { 6 } else { 10 }) {
            0 | 1 => self.read(Sort::Bool).unwrap_or_else(|| self.chance(2)),
            2 => {
                let word = self.integer(32, depth);
                self.bit_test(word)
            }
            3 | 4 => {
                let bits = self.dice.pick(&self.features.integer_widths);
                let operands = [self.integer(bits, depth), self.integer_operand(bits, 0)];
                self.asm.op(self.dice.pick(&COMPARISONS), Type::Bool, &operands)
            }
            5 => self.float_comparison(depth),
            6 => {
                let operand = self.boolean(depth - 1);
                self.asm.op(Op::LogicalNot, Type::Bool, &[operand])
            }
            7 => {
                let operands = [(); 3].map(|()| self.boolean(depth - 1));
                self.asm.op(Op::Select, Type::Bool, &operands)
            }
            _ => {
                let ops = [Op::LogicalAnd, Op::LogicalOr, Op::LogicalEqual, Op::LogicalNotEqual];
                let operands = [(); 2].map(|()| self.boolean(depth - 1));
                self.asm.op(self.dice.pick(&ops), Type::Bool, &operands)
            }
        }
    }
}
