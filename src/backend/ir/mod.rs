//! The structured, scalar SSA form on which shaders are optimized and lowered.
//!
//! Control flow is a tree of ifs and loops, and the only jump is a conditional [`Break`] directly
//! in a loop's body. A value is visible only in the region that defines it and the regions inside
//! that one, so everything leaves an if or a loop through a phi. These two rules make the exec
//! mask a plain stack, and let every pass be one walk that feeds a new [`Builder`].

mod builder;
mod carry;
mod divergence;
mod dwords;
mod numbering;
mod ops;
mod print;
mod rewrite;
mod shader;
mod span;
mod uses;
mod validate;
mod variables;

use std::cell::OnceCell;

pub use builder::Builder;
pub use divergence::Divergence;
pub use ops::*;
pub use rewrite::{Pass, Rewriter, rewrite};
pub use shader::*;
pub use span::Span;
pub use uses::Uses;
pub use validate::validate;
pub use variables::Variable;

/// An instruction, and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Value(pub u32);

impl Value {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Types give only a width: the operation says how the bits are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    Bool,
    B16,
    B32,
    B64,
    /// Two or more dwords in adjacent registers.
    Tuple(u8),
}

impl Type {
    pub fn of_dwords(dwords: u32) -> Type {
        if dwords == 1 { Type::B32 } else { Type::Tuple(dwords as u8) }
    }

    pub fn bits(self) -> u32 {
        match self {
            Type::Void => 0,
            Type::Bool => 1,
            Type::B16 => 16,
            Type::B32 => 32,
            Type::B64 => 64,
            Type::Tuple(dwords) => 32 * u32::from(dwords),
        }
    }

    pub fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    /// All ones, in a scalar type's width.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits().clamp(1, 64))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub op: Op,
    pub ty: Type,
    /// The result must be computed as written: no fusing, no reassociation.
    pub exact: bool,
    arg_count: u8,
    /// If there are more than fit here, the first is where they begin in [`Function::args`].
    args: [Value; INLINE_ARGS],
}

const INLINE_ARGS: usize = 3;

/// Up to three arguments, and 0 for the rest.
#[inline(always)]
fn padded(args: &[Value]) -> [Value; INLINE_ARGS] {
    const NONE: Value = Value(0);
    match *args {
        [] => [NONE; 3],
        [x] => [x, NONE, NONE],
        [x, y] => [x, y, NONE],
        [x, y, z, ..] => [x, y, z],
    }
}

#[derive(Clone, Debug)]
pub enum Node {
    Inst(Value),
    If(Box<If>),
    Loop(Box<Loop>),
    Break(Box<Break>),
}

#[derive(Clone, Debug)]
pub struct If {
    pub condition: Value,
    /// Where the condition holds, then where it does not.
    pub arms: [Vec<Node>; 2],
    pub phis: Vec<Phi>,
}

#[derive(Clone, Debug)]
pub struct Loop {
    pub phis: Vec<Phi>,
    /// Repeats until a break.
    pub body: Vec<Node>,
    /// The phis after the loop. Each break gives one value to each.
    pub exits: Vec<Value>,
    /// Whether the source asks for it to be unrolled, or not to be.
    pub unroll: Option<bool>,
}

#[derive(Clone, Debug)]
pub struct Break {
    pub condition: Value,
    pub values: Vec<Value>,
}

#[derive(Clone, Copy, Debug)]
pub struct Phi {
    pub result: Value,
    /// From each arm of an if; or from before a loop, and from the end of its body.
    pub sources: [Value; 2],
}

/// Constants, undefined values and phis are in `insts` but not in `body`.
#[derive(Clone, Debug, Default)]
pub struct Function {
    insts: Vec<Inst>,
    args: Vec<Value>,
    /// Moving its nodes does not change the counts in `uses`; any other change has to drop them.
    pub body: Vec<Node>,
    uses: OnceCell<Uses>,
    /// The instructions that did not come through a builder.
    unfolded: Vec<Value>,
}

impl std::ops::Index<Value> for Function {
    type Output = Inst;

    #[inline]
    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}

impl Function {
    /// One more than the highest value's index.
    pub fn value_count(&self) -> usize {
        self.insts.len()
    }

    /// In the order in which they were made, dead ones included.
    pub fn values(&self) -> impl DoubleEndedIterator<Item = Value> + use<> {
        (0..self.insts.len() as u32).map(Value)
    }

    #[inline]
    pub fn args(&self, value: Value) -> &[Value] {
        let inst = &self[value];
        match usize::from(inst.arg_count) {
            count @ ..=INLINE_ARGS => &inst.args[..count],
            count => &self.args[inst.args[0].index()..][..count],
        }
    }

    #[inline]
    pub fn as_const(&self, value: Value) -> Option<u64> {
        match self[value].op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    #[inline]
    pub fn is_undef(&self, value: Value) -> bool {
        matches!(self[value].op, Op::Undef)
    }

    /// The arguments of `value`, if it is this operation.
    #[inline]
    pub fn as_alu(&self, value: Value, alu: Alu) -> Option<&[Value]> {
        matches!(self[value].op, Op::Alu(found) if found == alu).then(|| self.args(value))
    }

    #[inline(always)]
    fn is_same(&self, value: Value, op: Op, ty: Type, args: &[Value]) -> bool {
        let inst = &self[value];
        inst.ty == ty
            && match (op, inst.op) {
                (Op::Const(bits), Op::Const(other)) => bits == other,
                (Op::Undef, Op::Undef) => true,
                (op, other) => op == other && self.args(value) == args,
            }
    }

    /// Replaces an operation with one that takes the same arguments.
    pub fn set_op(&mut self, value: Value, op: Op) {
        self.insts[value.index()].op = op;
        self.uses.take();
    }

    /// Turns an if's phi into a selection, which the caller places.
    pub fn make_select(&mut self, Phi { result, sources: [x, y] }: Phi, condition: Value) {
        let inst = &mut self.insts[result.index()];
        (inst.op, inst.arg_count, inst.args) = (Op::Alu(Alu::Select), 3, [condition, x, y]);
        // It reads what the phi did, so the counts of uses hold.
        self.unfolded.push(result);
    }

    /// Adds an instruction, which the caller places.
    pub fn add_unfolded(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let value = self.push(op, ty, false, args);
        self.unfolded.push(value);
        self.uses.take();
        value
    }

    /// Makes all the arithmetic exact that these values depend on.
    pub fn make_exact(&mut self, values: Vec<Value>) {
        let uses = Uses::feeding(self, values);
        for (value, inst) in (0..).map(Value).zip(&mut self.insts) {
            inst.exact |= uses.is_live(value) && matches!(inst.op, Op::Alu(_));
        }
    }

    /// Adds an instruction that is not yet part of the body.
    #[inline]
    fn push(&mut self, op: Op, ty: Type, exact: bool, args: &[Value]) -> Value {
        let mut inst = Inst { op, ty, exact, arg_count: args.len() as u8, args: padded(args) };
        if args.len() > INLINE_ARGS {
            inst.args[0] = Value(self.args.len() as u32);
            self.args.extend_from_slice(args);
        }
        self.insts.push(inst);
        Value(self.insts.len() as u32 - 1)
    }
}

/// Calls `visit` on each instruction of a region and of the regions inside it, in order.
pub fn for_each_inst(region: &[Node], visit: &mut impl FnMut(Value)) {
    for node in region {
        match node {
            Node::Inst(value) => visit(*value),
            Node::If(branch) => branch.arms.iter().for_each(|arm| for_each_inst(arm, visit)),
            Node::Loop(repeat) => for_each_inst(&repeat.body, visit),
            Node::Break(_) => {}
        }
    }
}
