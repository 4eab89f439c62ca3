//! Statements without control flow: assignments, memory, and exchanges between invocations.

use spirv::{Capability, GroupOperation, ImageOperands, MemorySemantics, Op, Scope};

use super::assembler::{FLOAT, Id, Type, WORD};
use super::function::{Function, Sort, Spread, Variable};
use super::integers::MIXERS;
use super::interface::{Array, OWN_WORDS, Role, SHARED_WORDS};

impl Function<'_> {
    pub fn simple_statement(&mut self) {
        self.spread = self.dice.pick(&[Spread::Scalar, Spread::Varying, Spread::Varying]);
        let made = match self.dice.below(20) {
            0 | 1 => self.rotate_variables(),
            2..=4 => self.access_array(),
            5 => self.load_run(),
            6 | 7 => self.access_own_word(),
            8 => self.add_atomically(),
            9 => self.call_helper(),
            10 => self.sample(),
            11..=13 if self.is_converged() => match self.interface.role {
                Role::Vertex => None,
                Role::Fragment => self.derivative(),
                _ if self.features.subgroups && self.dice.one_in(2) => self.subgroup_operation(),
                _ => self.read_shared_memory(),
            },
            _ => None,
        };
        made.unwrap_or_else(|| self.assign());
    }

    pub fn assign(&mut self) {
        let Some(target) = self.target(|_| true) else { return };
        let Variable { sort, spread } = self.variables[target];
        self.spread = spread;
        let (old, depth) = (self.values[target], self.dice.below(3));
        // Most assignments keep something of the old value, or the code before them would be dead.
        let replaces = self.dice.one_in(5);
        self.values[target] = match sort {
            Sort::Bool if replaces => {
                let op = self.dice.pick(&[Op::ConstantTrue, Op::ConstantFalse]);
                self.asm.constant(op, Type::Bool, &[])
            }
            Sort::Bool => {
                let ops = [Op::LogicalNotEqual, Op::LogicalEqual, Op::LogicalAnd, Op::LogicalOr];
                let operands = [old, self.boolean(depth)];
                self.asm.op(self.dice.pick(&ops), Type::Bool, &operands)
            }
            Sort::Int(bits) if replaces && self.dice.one_in(3) => {
                self.asm.integer(bits, self.dice.below(100).into())
            }
            Sort::Int(bits) if replaces => self.integer(bits, depth),
            Sort::Int(bits) => {
                let operands = [old, self.integer(bits, depth + 1)];
                self.asm.op(self.dice.pick(&MIXERS), sort.ty(), &operands)
            }
            Sort::Exact(bits) if replaces => self.short(bits, depth).id,
            Sort::Exact(bits) => self.update_exact(old, bits, depth),
            Sort::Rounded(bits) => {
                let term = self.rounded(bits, depth);
                self.accumulate(old, term, bits)
            }
        };
    }

    /// Mixes an integer into some variable.
    fn absorb(&mut self, value: Id, from: u32) -> Option<()> {
        let spread = self.spread;
        let target = self.target(|x| matches!(x.sort, Sort::Int(_)) && x.spread >= spread)?;
        let Sort::Int(bits) = self.variables[target].sort else { return None };
        let operands = [self.values[target], self.resize(value, from, bits)];
        self.values[target] = self.asm.op(self.dice.pick(&MIXERS), Type::Int(bits), &operands);
        Some(())
    }

    /// Adds a bounded 32-bit float to some rounded variable.
    fn absorb_float(&mut self, value: Id) -> Option<()> {
        let fits = |x: Variable| matches!(x.sort, Sort::Rounded(_)) && x.spread == Spread::Varying;
        let target = self.target(fits)?;
        let Sort::Rounded(bits) = self.variables[target].sort else { return None };
        let term = self.resize_float(value, 32, bits);
        self.values[target] = self.accumulate(self.values[target], term, bits);
        Some(())
    }

    /// Makes cycles among phis.
    fn rotate_variables(&mut self) -> Option<()> {
        let first = self.target(|_| true)?;
        let kind = self.variables[first];
        for _ in 0..self.dice.within(1..=3) {
            let other = self.target(|variable| variable == kind)?;
            self.values.swap(first, other);
        }
        Some(())
    }

    pub fn fill_array(&mut self, array: Array) {
        let Type::Int(bits) = array.element else { return };
        let (ty, elements) = (self.asm.array(array.element, array.length), 0..array.length);
        let whole = if self.dice.one_in(3) {
            let elements = elements.map(|_| self.asm.integer(bits, self.dice.word().into()));
            let elements: Vec<_> = elements.collect();
            self.asm.constant(Op::ConstantComposite, ty, &elements)
        } else {
            let elements: Vec<_> = elements.map(|_| self.integer(bits, 0)).collect();
            self.asm.op(Op::CompositeConstruct, ty, &elements)
        };
        array.fill(self.asm, whole);
    }

    fn access_array(&mut self) -> Option<()> {
        let array = self.dice.pick_any(&self.arrays)?;
        let index = self.index(array.length);
        self.load_or_store(array, index)?;
        let index = self.index(array.length);
        self.load_or_store(array, index)
    }

    fn load_or_store(&mut self, array: Array, index: Id) -> Option<()> {
        let Type::Int(bits) = array.element else { return None };
        if self.dice.one_in(2) {
            let value = self.integer(bits, 1);
            array.store(self.asm, index, value);
            return Some(());
        }
        let value = array.load(self.asm, index);
        self.absorb(value, bits)
    }

    /// Neighbouring words, which can be loaded at once into neighbouring registers.
    fn load_run(&mut self) -> Option<()> {
        let first = self.index(64);
        let first = self.asm.op_with(Op::IMul, first, self.dice.pick(&[1, 4]));
        for offset in 0..self.dice.within(1..=6) {
            let index = self.asm.op_with(Op::IAdd, first, offset);
            let value = self.interface.table.load(self.asm, index);
            self.absorb(value, 32)?;
        }
        Some(())
    }

    /// `owner * stride + offset`.
    fn place(&mut self, owner: Id, stride: u32, offset: Id) -> Id {
        let first = self.asm.op_with(Op::IMul, owner, stride);
        self.asm.op(Op::IAdd, WORD, &[first, offset])
    }

    fn access_own_word(&mut self) -> Option<()> {
        let (array, stride, words) = match self.interface.shared {
            Some(shared) if self.dice.one_in(2) => (shared, SHARED_WORDS, SHARED_WORDS - 1),
            _ => (self.interface.own?, OWN_WORDS, OWN_WORDS),
        };
        for _ in 0..self.dice.within(1..=3) {
            let offset = self.index(words);
            let index = self.place(self.lane, stride, offset);
            self.load_or_store(array, index)?;
        }
        Some(())
    }

    /// Sums do not depend on the order of the invocations, as long as none looks at the old value.
    fn add_atomically(&mut self) -> Option<()> {
        let (pointer, scope) = match self.interface.shared {
            Some(shared) if self.dice.one_in(2) => {
                let owner = self.index(shared.length / SHARED_WORDS);
                let last = self.asm.word(SHARED_WORDS - 1);
                let index = self.place(owner, SHARED_WORDS, last);
                (shared.at(self.asm, index), Scope::Workgroup)
            }
            _ => {
                let totals = self.interface.totals?;
                let index = self.index(totals.length);
                (totals.at(self.asm, index), Scope::Device)
            }
        };
        let operands =
            [pointer, self.asm.word(scope as u32), self.asm.word(0), self.integer(32, 1)];
        self.asm.op(Op::AtomicIAdd, WORD, &operands);
        Some(())
    }

    fn barrier(&mut self) {
        let semantics = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::WORKGROUP_MEMORY;
        let operands = [Scope::Workgroup as u32, Scope::Workgroup as u32, semantics.bits()];
        let operands = operands.map(|operand| self.asm.word(operand));
        self.asm.effect(Op::ControlBarrier, &operands);
    }

    pub fn clear_shared_memory(&mut self) {
        let Some(shared) = self.interface.shared.filter(|_| !self.is_helper) else { return };
        for offset in 0..SHARED_WORDS {
            let offset = self.asm.word(offset);
            let (index, value) = (self.place(self.lane, SHARED_WORDS, offset), self.integer(32, 0));
            shared.store(self.asm, index, value);
        }
        self.barrier();
    }

    /// Any invocation's word, while none can write.
    fn read_shared_memory(&mut self) -> Option<()> {
        let shared = self.interface.shared?;
        self.barrier();
        let index = self.index(shared.length);
        let value = shared.load(self.asm, index);
        self.barrier();
        self.absorb(value, 32)
    }

    fn subgroup_operation(&mut self) -> Option<()> {
        self.spread = Spread::Varying;
        let (scope, value) = (self.asm.word(Scope::Subgroup as u32), self.integer(32, 1));
        let spans =
            [GroupOperation::Reduce, GroupOperation::InclusiveScan, GroupOperation::ExclusiveScan];
        let span = self.dice.pick(&spans) as u32;
        self.asm.require(Capability::GroupNonUniformBallot);
        let result = match self.dice.below(4) {
            0 => self.asm.op(Op::GroupNonUniformBroadcastFirst, WORD, &[scope, value]),
            1 => {
                let (mask, vote) = (self.asm.vector(WORD, 4), self.boolean(1));
                let ballot = self.asm.op(Op::GroupNonUniformBallot, mask, &[scope, vote]);
                self.asm.op(Op::GroupNonUniformBallotBitCount, WORD, &[scope, span, ballot])
            }
            _ => {
                self.asm.require(Capability::GroupNonUniformArithmetic);
                let op = self.dice.pick(&[
                    Op::GroupNonUniformIAdd,
                    Op::GroupNonUniformIMul,
                    Op::GroupNonUniformUMin,
                    Op::GroupNonUniformSMax,
                    Op::GroupNonUniformBitwiseAnd,
                    Op::GroupNonUniformBitwiseXor,
                ]);
                self.asm.op(op, WORD, &[scope, span, value])
            }
        };
        self.absorb(result, 32)
    }

    fn call_helper(&mut self) -> Option<()> {
        let operands = [self.helper?, self.integer(32, 0), self.integer(32, 1)];
        let result = self.asm.op(Op::FunctionCall, WORD, &operands);
        self.spread = Spread::Varying;
        self.absorb(result, 32)
    }

    fn derivative(&mut self) -> Option<()> {
        self.spread = Spread::Varying;
        self.asm.require(Capability::DerivativeControl);
        let operand = self.short(32, 1).id;
        // The coarse ones may take either row of the quad.
        let op = self.dice.pick(&[Op::DPdxFine, Op::DPdyFine, Op::FwidthFine]);
        let slope = self.asm.op(op, FLOAT, &[operand]);
        self.absorb_float(slope).or_else(|| {
            let word = self.word_from_float(slope, 32);
            self.absorb(word, 32)
        })
    }

    fn sample(&mut self) -> Option<()> {
        let (variable, ty) = self.interface.texture?;
        let texture = self.asm.op(Op::Load, ty, &[variable]);
        let [u, v, lod] = [(); 3].map(|()| self.short(32, 0).id);
        let (pair, four) = (self.asm.vector(FLOAT, 2), self.asm.vector(FLOAT, 4));
        let place = self.asm.op(Op::CompositeConstruct, pair, &[u, v]);
        let texel = if self.interface.role == Role::Fragment && self.is_converged() {
            self.asm.op(Op::ImageSampleImplicitLod, four, &[texture, place])
        } else {
            let operands = [texture, place, ImageOperands::LOD.bits(), lod];
            self.asm.op(Op::ImageSampleExplicitLod, four, &operands)
        };
        for _ in 0..self.dice.within(1..=4) {
            let channel = self.asm.op(Op::CompositeExtract, FLOAT, &[texel, self.dice.below(4)]);
            let bounded = self.clamp(channel, 32, -8.0, 8.0);
            self.absorb_float(bounded)?;
        }
        Some(())
    }
}
