//! A function in the making: its variables, and how it begins and ends.
//!
//! Variables are kept in SSA form, so that the module has phis. All of them are folded into the
//! results, which keeps them live and lets a wrong value show.

use spirv::{FunctionControl, Op, StorageClass};

use super::assembler::{Assembler, FLOAT, Id, Type, WORD};
use super::control::Construct;
use super::dice::Dice;
use super::interface::{Array, Interface, Role};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sort {
    Bool,
    Int(u32),
    /// A float so short that no operation on it rounds. Only these take part in decisions.
    Exact(u32),
    /// A bounded float, which reaches the results through continuous functions alone.
    Rounded(u32),
}

impl Sort {
    pub fn ty(self) -> Type {
        match self {
            Self::Bool => Type::Bool,
            Self::Int(bits) => Type::Int(bits),
            Self::Exact(bits) | Self::Rounded(bits) => Type::Float(bits),
        }
    }
}

/// How far a value may differ between invocations. An expression reads nothing above its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spread {
    /// Not at all.
    Uniform,
    /// Only by the path that each took: what a compiler should try to keep in scalar registers.
    Scalar,
    Varying,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Variable {
    pub sort: Sort,
    pub spread: Spread,
}

/// What a module may use. Few seeds have the rarer features, so one bug does not hide the rest.
#[derive(Clone)]
pub struct Features {
    pub integer_widths: Vec<u32>,
    pub float_widths: Vec<u32>,
    pub subgroups: bool,
    pub demote: bool,
}

impl Features {
    fn choose(dice: &mut Dice) -> Self {
        let mut widths = |others: &[(u32, u32)]| {
            let chosen = others.iter().filter(|(_, rarity)| dice.one_in(*rarity));
            chosen.map(|(bits, _)| *bits).chain([32, 32]).collect()
        };
        Self {
            integer_widths: widths(&[(8, 12), (16, 4), (64, 10)]),
            float_widths: widths(&[(16, 4)]),
            subgroups: dice.one_in(8),
            demote: dice.one_in(3),
        }
    }
}

pub struct Function<'a> {
    pub asm: &'a mut Assembler,
    pub dice: &'a mut Dice,
    pub features: &'a Features,
    pub interface: Interface,
    /// Whether it is called, with two words, and returns one. Else it is the entry point.
    pub is_helper: bool,
    pub helper: Option<Id>,
    pub lane: Id,
    pub variables: Vec<Variable>,
    /// What each variable holds here.
    pub values: Vec<Id>,
    /// The variables that have a phi in every enclosing loop.
    pub writable: Vec<usize>,
    pub arrays: Vec<Array>,
    /// Those of the enclosing loops.
    pub counters: Vec<(Id, Spread)>,
    pub constructs: Vec<Construct>,
    /// `None` after a jump.
    pub block: Option<Id>,
    /// That of the expression being made.
    pub spread: Spread,
    /// Whether the enclosing constructs treat all invocations alike.
    pub uniform: bool,
    /// Whether some invocations may have ended while others go on.
    pub departed: bool,
    /// Statements still to make.
    pub budget: u32,
}

/// The words of a module whose entry point is `main`.
pub fn module(dice: &mut Dice, role: Role) -> Vec<u32> {
    let mut asm = Assembler::default();
    let features = Features::choose(dice);
    let interface = Interface::declare(&mut asm, role, dice.one_in(2), dice.one_in(4));
    let has_helper = dice.one_in(4);
    let mut define = |is_helper, helper| {
        let function = Function {
            asm: &mut asm,
            dice,
            features: &features,
            interface,
            is_helper,
            helper,
            lane: 0,
            variables: Vec::new(),
            values: Vec::new(),
            writable: Vec::new(),
            arrays: Vec::new(),
            counters: Vec::new(),
            constructs: Vec::new(),
            block: None,
            spread: Spread::Varying,
            uniform: !is_helper,
            departed: false,
            budget: 0,
        };
        function.define()
    };
    let helper = has_helper.then(|| define(true, None));
    let main = define(false, helper);
    role.finish(asm, main)
}

impl Function<'_> {
    fn define(mut self) -> Id {
        let (result, parameters) = match self.is_helper {
            true => (self.asm.type_id(WORD), 2),
            false => (self.asm.declare_type(Op::TypeVoid, &[]), 0),
        };
        let signature = self.asm.declare_type(Op::TypeFunction, &vec![result; parameters + 1]);
        let operands = [FunctionControl::NONE.bits(), signature];
        let id = self.asm.op(Op::Function, Type::Other(result), &operands);
        for _ in 0..parameters {
            let value = self.asm.op(Op::FunctionParameter, WORD, &[]);
            self.add_variable(Sort::Int(32), Spread::Varying, value);
        }
        let entry = self.asm.id();
        self.begin_block(entry);
        self.prologue();

        // Small shaders are common, so that most faults also show in one that is easy to read.
        let largest = if self.is_helper { 6 } else { self.dice.pick(&[4, 12, 30, 60]) };
        self.budget = self.dice.within(2..=largest);
        while self.budget > 0 && self.block.is_some() {
            self.statement(0);
        }
        if self.block.is_some() {
            self.leave(self.variables.len());
        }
        self.asm.effect(Op::FunctionEnd, &[]);
        id
    }

    fn prologue(&mut self) {
        let arrays: Vec<_> = (0..self.dice.pick(&[0, 0, 1, 2]))
            .map(|_| {
                let element = Type::Int(self.dice.pick(&self.features.integer_widths));
                let length = self.dice.pick(&[2, 3, 4, 5, 8, 8, 13, 16, 40]);
                Array::new(self.asm, StorageClass::Function, element, length)
            })
            .collect();
        self.lane = self.interface.lane(self.asm);

        // Some have more live values than there are registers.
        let (varying, scalar, flags) = match self.dice.below(32) {
            _ if self.is_helper => (1, 1, 1),
            0 => (290, 4, 2),
            1 => (8, 130, 4),
            2 => (8, 20, 60),
            3..=6 => (90, 30, 10),
            7..=16 => (20, 8, 4),
            _ => (5, 2, 2),
        };
        let first = self.fresh_word();
        self.add_variable(Sort::Int(32), Spread::Varying, first);
        for (most, spread) in [(varying, Spread::Varying), (scalar, Spread::Scalar)] {
            for _ in 0..self.dice.within(most * 3 / 4..=most) {
                let sort = match self.dice.below(8) {
                    0 | 1 => Sort::Exact(self.dice.pick(&self.features.float_widths)),
                    2 => Sort::Rounded(self.dice.pick(&self.features.float_widths)),
                    _ => Sort::Int(self.dice.pick(&self.features.integer_widths)),
                };
                self.add_fresh_variable(sort, spread);
            }
        }
        for _ in 0..self.dice.within(flags / 2..=flags) {
            let spread = self.dice.pick(&[Spread::Scalar, Spread::Varying, Spread::Varying]);
            self.add_fresh_variable(Sort::Bool, spread);
        }
        self.spread = Spread::Varying;
        for array in arrays {
            self.fill_array(array);
            self.arrays.push(array);
        }
        self.clear_shared_memory();
    }

    fn add_variable(&mut self, sort: Sort, spread: Spread, value: Id) {
        self.writable.push(self.variables.len());
        self.variables.push(Variable { sort, spread });
        self.values.push(value);
    }

    fn add_fresh_variable(&mut self, sort: Sort, spread: Spread) {
        self.spread = spread;
        let word = self.fresh_word();
        let value = match sort {
            Sort::Bool => self.bit_test(word),
            Sort::Int(bits) => self.resize(word, 32, bits),
            Sort::Exact(bits) | Sort::Rounded(bits) => self.float_from_word(word, bits).id,
        };
        self.add_variable(sort, spread, value);
    }

    /// The value of some variable of this sort that the expression may read.
    pub fn read(&mut self, sort: Sort) -> Option<Id> {
        let fits = |x: &Variable| x.sort == sort && x.spread <= self.spread;
        let fitting = self.variables.iter().zip(&self.values).filter(|(x, _)| fits(x));
        self.dice.pick_any(&fitting.map(|(_, &value)| value).collect::<Vec<_>>())
    }

    /// Some variable that can be assigned here.
    pub fn target(&mut self, fits: impl Fn(Variable) -> bool) -> Option<usize> {
        let fitting = self.writable.iter().copied().filter(|&index| fits(self.variables[index]));
        self.dice.pick_any(&fitting.collect::<Vec<_>>())
    }

    /// Ends the function, with results that depend on `count` of the variables.
    pub fn leave(&mut self, count: usize) {
        let mut words = [self.lane; 4];
        let mut floats = [self.asm.float(32, 0.5); 4];
        let total = self.variables.len();
        let start = self.dice.below(total as u32) as usize;
        for step in 0..count.min(total) {
            let index = (start + step) % total;
            let (sort, value) = (self.variables[index].sort, self.values[index]);
            let channel = if self.is_helper { 0 } else { step % 4 };
            if let Sort::Rounded(bits) = sort {
                let value = self.resize_float(value, bits, 32);
                floats[channel] = self.asm.op(Op::FAdd, FLOAT, &[floats[channel], value]);
            } else {
                let word = self.as_word(sort, value);
                let scaled = self.asm.op_with(Op::IMul, words[channel], 33);
                words[channel] = self.asm.op(Op::IAdd, WORD, &[scaled, word]);
            }
        }
        if self.is_helper {
            self.asm.effect(Op::ReturnValue, &[words[0]]);
        } else {
            self.interface.write(self.asm, self.lane, [words, floats]);
            self.asm.effect(Op::Return, &[]);
        }
        self.block = None;
    }

    /// A word that changes whenever the value does.
    fn as_word(&mut self, sort: Sort, value: Id) -> Id {
        match sort {
            Sort::Bool => {
                let operands = [value, self.asm.word(5), self.asm.word(2)];
                self.asm.op(Op::Select, WORD, &operands)
            }
            Sort::Int(64) => {
                let pair = self.asm.vector(WORD, 2);
                let pair = self.asm.op(Op::Bitcast, pair, &[value]);
                let [low, high] =
                    [0, 1].map(|i| self.asm.op(Op::CompositeExtract, WORD, &[pair, i]));
                let high = self.asm.op_with(Op::IMul, high, 7);
                self.asm.op(Op::IAdd, WORD, &[low, high])
            }
            Sort::Int(bits) => self.resize(value, bits, 32),
            Sort::Exact(bits) | Sort::Rounded(bits) => self.word_from_float(value, bits),
        }
    }
}
