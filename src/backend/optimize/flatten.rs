//! Turns a small if into straight code that computes both arms and selects.

use super::place::is_safe_anywhere;
use crate::backend::ir::{
    Alu, Builder, Function, If, Node, Op, Pass, Rewriter, Shader, Uses, Value,
};

/// The most instructions that both arms together may have.
const MAX_COST: u32 = 14;

/// Gives whether there was such an if.
pub fn run(shader: &mut Shader) -> bool {
    let (old, uses) = (&shader.function, Uses::of(&shader.function));
    if !has_candidate(old, &uses, &old.body) {
        return false;
    }
    let mut new = Builder::new(shader.floats, old.value_count());
    Rewriter::with_uses(old, uses, &mut new).region(&mut Flatten { guard: None }, &old.body);
    shader.function = new.finish();
    true
}

fn has_candidate(function: &Function, uses: &Uses, region: &[Node]) -> bool {
    region.iter().any(|node| match node {
        Node::If(branch) => {
            is_small(function, uses, branch)
                || branch.arms.iter().any(|arm| has_candidate(function, uses, arm))
        }
        Node::Loop(repeat) => has_candidate(function, uses, &repeat.body),
        _ => false,
    })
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

struct Flatten {
    /// Which lanes would have run the code at hand.
    guard: Option<Value>,
}

impl Pass for Flatten {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        match (rewriter.old[value].op, self.guard) {
            (Op::Demote, Some(guard)) => {
                let condition = rewriter.args(value)[0];
                let both = rewriter.new.alu(Alu::And, &[guard, condition]);
                rewriter.new.emit(Op::Demote, rewriter.old[value].ty, &[both])
            }
            _ => rewriter.copy_inst(value),
        }
    }

    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) {
        if !is_small(rewriter.old, &rewriter.uses, branch) {
            return rewriter.copy_if(self, branch);
        }
        let (condition, outer) = (rewriter.get(branch.condition), self.guard);
        let guards = [condition, rewriter.new.not(condition)];
        for (arm, guard) in branch.arms.iter().zip(guards) {
            self.guard =
                Some(outer.map_or(guard, |outer| rewriter.new.alu(Alu::And, &[outer, guard])));
            rewriter.region(self, arm);
        }
        self.guard = outer;
        for phi in &branch.phis {
            if rewriter.uses.is_live(phi.result) {
                let [if_true, if_false] = phi.sources.map(|source| rewriter.get(source));
                let chosen = rewriter.new.select(condition, if_true, if_false);
                rewriter.bind(phi.result, chosen);
            }
        }
    }
}
