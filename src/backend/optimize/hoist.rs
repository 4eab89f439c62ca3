//! Moves what does not change in a loop to before it, for as long as that takes few registers.

use super::place::{Facts, is_safe_anywhere};
use crate::backend::ir::{Alu, Function, Loop, Node, Op, Type, Value};

/// How many more dwords may be live throughout a loop: in SGPRs, and in VGPRs.
const BUDGET: [u32; 2] = [24, 4];

/// Gives whether anything moved.
pub fn run(function: &mut Function, facts: &Facts) -> bool {
    let mut body = std::mem::take(&mut function.body);
    let mut pass = Hoist { function, facts, states: Vec::new(), has_moved: false };
    pass.region(&mut body);
    let has_moved = pass.has_moved;
    function.body = body;
    has_moved
}

/// Of a value, with respect to the loop at hand.
#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Outside,
    Varies,
    Invariant,
    /// Invariant, and something that moves needs it.
    Needed,
}

struct Hoist<'a> {
    function: &'a Function,
    facts: &'a Facts,
    states: Vec<State>,
    has_moved: bool,
}

impl Hoist<'_> {
    fn region(&mut self, region: &mut Vec<Node>) {
        let mut moves = Vec::new();
        for (index, node) in region.iter_mut().enumerate() {
            match node {
                Node::If(branch) => branch.arms.iter_mut().for_each(|arm| self.region(arm)),
                Node::Loop(repeat) => {
                    self.region(&mut repeat.body);
                    moves.extend(
                        self.take_invariants(repeat).into_iter().map(|value| (index, value)),
                    );
                }
                _ => {}
            }
        }
        if moves.is_empty() {
            return;
        }
        self.has_moved = true;
        let mut moves = moves.into_iter().peekable();
        for (index, node) in std::mem::take(region).into_iter().enumerate() {
            while let Some((_, value)) = moves.next_if(|&(before, _)| before == index) {
                region.push(Node::Inst(value));
            }
            region.push(node);
        }
    }

    fn take_invariants(&mut self, repeat: &mut Loop) -> Vec<Value> {
        let (function, facts) = (self.function, self.facts);
        self.states.resize(function.value_count(), State::Outside);
        let mut defined: Vec<Value> = repeat.phis.iter().map(|phi| phi.result).collect();
        for node in &repeat.body {
            match node {
                Node::Inst(value) => defined.push(*value),
                Node::If(branch) => defined.extend(branch.phis.iter().map(|phi| phi.result)),
                Node::Loop(inner) => defined.extend(&inner.exits),
                Node::Break(_) => {}
            }
        }
        for &value in &defined {
            let is_invariant =
                function.args(value).iter().all(|arg| self.states[arg.index()] != State::Varies)
                    && facts.uses.is_live(value)
                    && is_safe_anywhere(function, value);
            self.states[value.index()] =
                if is_invariant { State::Invariant } else { State::Varies };
        }
        let (mut budget, mut moved) = (BUDGET, Vec::new());
        for &value in defined.iter().rev() {
            let left = &mut budget[usize::from(!self.is_in_sgprs(value))];
            let dwords = function[value].ty.dwords();
            match self.states[value.index()] {
                State::Needed if facts.uses.count(value) == 1 => {}
                State::Needed => *left = left.saturating_sub(dwords),
                State::Invariant if dwords <= *left && self.is_worth_a_register(value) => {
                    *left -= dwords
                }
                _ => continue,
            }
            self.states[value.index()] = State::Needed;
            moved.push(value);
            for arg in function.args(value) {
                if self.states[arg.index()] == State::Invariant {
                    self.states[arg.index()] = State::Needed;
                }
            }
        }
        repeat.body.retain(|node| !matches!(node, Node::Inst(value) if self.states[value.index()] == State::Needed));
        defined.iter().for_each(|value| self.states[value.index()] = State::Outside);
        moved.reverse();
        moved
    }

    fn is_in_sgprs(&self, value: Value) -> bool {
        !self.facts.divergence.is_divergent(value)
            && !matches!(self.function[value].op, Op::Alu(alu) if alu.has_float_operands())
    }

    /// Not what costs nothing where it is, or would lose its chance to be fused there.
    fn is_worth_a_register(&self, value: Value) -> bool {
        let inst = self.function[value];
        match inst.op {
            _ if inst.ty == Type::Bool => false,
            Op::Alu(Alu::FNeg | Alu::FAbs | Alu::Truncate) => false,
            Op::Alu(Alu::FMul | Alu::Shl) => {
                let args = self.function.args(value);
                self.facts.uses.count(value) > 1
                    || args.iter().any(|arg| self.states[arg.index()] != State::Outside)
            }
            Op::Alu(_) | Op::Load(_) | Op::Attribute { .. } | Op::LaneId => true,
            _ => false,
        }
    }
}
