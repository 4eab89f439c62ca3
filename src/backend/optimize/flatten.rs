//! Turns a small if into straight code that computes both arms and selects.

use super::place::is_safe_anywhere;
use crate::backend::ir::{Alu, Function, If, Node, Op, Type, Uses, Value};

/// The most instructions that both arms together may have.
const MAX_COST: u32 = 14;

/// Gives whether there was such an if. It works in place, and leaves folding to the next rewrite.
pub fn run(function: &mut Function) -> bool {
    let (uses, mut body) = (Uses::of(function), std::mem::take(&mut function.body));
    let mut pass = Flatten { function, uses, guards: Vec::new(), has_changed: false };
    pass.region(&mut body);
    let has_changed = pass.has_changed;
    function.body = body;
    has_changed
}

pub fn is_small(function: &Function, uses: &Uses, branch: &If) -> bool {
    spend(function, uses, branch, MAX_COST).is_some()
}

/// What is left of the budget after running both arms, if every lane may do that.
fn spend(function: &Function, uses: &Uses, branch: &If, budget: u32) -> Option<u32> {
    branch.arms.iter().flatten().try_fold(budget, |budget, node| match node {
        Node::Inst(value) if !uses.is_live(*value) => Some(budget),
        Node::Inst(value) => budget.checked_sub(cost(function, *value)?),
        Node::If(inner) => {
            let selects = inner.phis.iter().filter(|phi| uses.is_live(phi.result)).count();
            spend(function, uses, inner, budget.checked_sub(selects.max(1) as u32)?)
        }
        _ => None,
    })
}

fn cost(function: &Function, value: Value) -> Option<u32> {
    match function[value].op {
        Op::Demote => Some(1),
        _ if !is_safe_anywhere(function, value) => None,
        Op::Alu(
            Alu::FRcp | Alu::FRsq | Alu::FSqrt | Alu::FExp2 | Alu::FLog2 | Alu::FSin | Alu::FCos,
        ) => Some(2),
        Op::Alu(Alu::FNeg | Alu::FAbs | Alu::FSaturate | Alu::Not) => Some(0),
        Op::Extract(_) | Op::Tuple | Op::System(_) | Op::Descriptor { .. } => Some(0),
        Op::Interpolate(_) => Some(2),
        _ => Some(1),
    }
}

struct Flatten<'a> {
    function: &'a mut Function,
    uses: Uses,
    /// The conditions of the ifs that are being flattened, each with whether it holds here.
    guards: Vec<(Value, bool)>,
    has_changed: bool,
}

impl Flatten<'_> {
    fn region(&mut self, region: &mut Vec<Node>) {
        let mut small = Vec::new();
        for (index, node) in region.iter_mut().enumerate() {
            match node {
                Node::If(branch) if is_small(self.function, &self.uses, branch) => {
                    small.push(index)
                }
                Node::If(branch) => branch.arms.iter_mut().for_each(|arm| self.region(arm)),
                Node::Loop(repeat) => self.region(&mut repeat.body),
                _ => {}
            }
        }
        if small.is_empty() {
            return;
        }
        self.has_changed = true;
        let flat = Vec::with_capacity(region.len() + small.len() * MAX_COST as usize);
        let mut small = small.into_iter().peekable();
        for (index, node) in std::mem::replace(region, flat).into_iter().enumerate() {
            match node {
                Node::If(branch) if small.next_if_eq(&index).is_some() => {
                    self.branch(&branch, region)
                }
                node => region.push(node),
            }
        }
    }

    fn branch(&mut self, branch: &If, flat: &mut Vec<Node>) {
        for (arm, holds) in branch.arms.iter().zip([true, false]) {
            self.guards.push((branch.condition, holds));
            for node in arm {
                match *node {
                    Node::Inst(value) if self.function[value].op == Op::Demote => {
                        self.demote(value, flat)
                    }
                    Node::Inst(value) => flat.push(Node::Inst(value)),
                    Node::If(ref inner) => self.branch(inner, flat),
                    _ => unreachable!("a small if has no loops"),
                }
            }
            self.guards.pop();
        }
        for phi in branch.phis.iter().filter(|phi| self.uses.is_live(phi.result)) {
            self.function.make_select(*phi, branch.condition);
            flat.push(Node::Inst(phi.result));
        }
    }

    fn demote(&mut self, old: Value, flat: &mut Vec<Node>) {
        let mut lanes = self.function.args(old)[0];
        let mut add = |op, ty, args: &[Value]| {
            let value = self.function.add_unfolded(op, ty, args);
            flat.push(Node::Inst(value));
            value
        };
        for &(condition, holds) in &self.guards {
            let guard =
                if holds { condition } else { add(Op::Alu(Alu::Not), Type::Bool, &[condition]) };
            lanes = add(Op::Alu(Alu::And), Type::Bool, &[guard, lanes]);
        }
        add(Op::Demote, Type::Void, &[lanes]);
    }
}
