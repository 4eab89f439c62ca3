//! Structured control flow: selections, switches, loops, and the jumps out of them.

use spirv::{Capability, LoopControl, Op, SelectionControl};

use super::assembler::{Id, Type, WORD};
use super::function::{Function, Spread};
use super::interface::Role;

const MAX_DEPTH: u32 = 5;
/// With at most four rounds each, this bounds the time that a shader runs.
const MAX_NESTED_LOOPS: usize = 3;

/// A branch, and what the variables hold when it is taken.
#[derive(Clone)]
struct Edge {
    from: Id,
    values: Vec<Id>,
}

/// A block that has not begun, and the branches to it so far.
struct Join {
    label: Id,
    edges: Vec<Edge>,
}

/// An enclosing loop or switch.
pub struct Construct {
    merge: Join,
    /// A loop's continue target.
    latch: Option<Join>,
    /// False where a `continue` would skip the test that ends the loop.
    may_continue: bool,
    /// All invocations go through it together, so it may hold barriers and derivatives.
    lockstep: bool,
}

#[derive(Clone, Copy)]
enum Jump {
    /// Out of the construct of this index.
    Break(usize),
    Continue(usize),
    Return,
    Discard,
}

/// Where a loop tests its counter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Top,
    Middle,
    Bottom,
}

impl Function<'_> {
    /// Whether every invocation that started is here.
    pub fn is_converged(&self) -> bool {
        self.uniform && !self.departed
    }

    pub fn begin_block(&mut self, label: Id) {
        self.asm.effect(Op::Label, &[label]);
        self.block = Some(label);
    }

    fn new_join(&mut self) -> Join {
        Join { label: self.asm.id(), edges: Vec::new() }
    }

    fn edge(&self) -> Edge {
        Edge { from: self.block.expect("a branch is in a block"), values: self.values.clone() }
    }

    /// Ends the block with a branch, unless a jump has ended it.
    fn branch(&mut self, to: &mut Join) {
        if self.block.is_some() {
            to.edges.push(self.edge());
            self.asm.effect(Op::Branch, &[to.label]);
            self.block = None;
        }
    }

    /// Begins the block, with a phi for each variable on which the edges differ.
    fn enter(&mut self, Join { label, edges }: Join) {
        self.begin_block(label);
        let Some(first) = edges.first() else {
            self.asm.effect(Op::Unreachable, &[]);
            self.block = None;
            return;
        };
        for (index, &value) in first.values.iter().enumerate() {
            self.values[index] = if edges.iter().all(|edge| edge.values[index] == value) {
                value
            } else {
                let pairs: Vec<_> = edges.iter().flat_map(|x| [x.values[index], x.from]).collect();
                self.asm.op(Op::Phi, self.variables[index].sort.ty(), &pairs)
            };
        }
    }

    fn choose_spread(&mut self) {
        use Spread::*;
        self.spread = self.dice.pick(&[Uniform, Uniform, Scalar, Varying, Varying, Varying]);
    }

    fn statements(&mut self, depth: u32) {
        for _ in 0..self.dice.within(1..=4) {
            if self.block.is_some() {
                self.statement(depth);
            }
        }
    }

    pub fn statement(&mut self, depth: u32) {
        let may_nest = self.budget > 0 && depth < MAX_DEPTH;
        self.budget = self.budget.saturating_sub(1);
        let uniform = self.uniform;
        self.choose_spread();
        match self.dice.below(20) {
            0..=2 if may_nest => self.selection(depth + 1),
            3..=5 if may_nest && self.counters.len() < MAX_NESTED_LOOPS => self.repeat(depth + 1),
            6 if may_nest => self.switch(depth + 1),
            7 => self.conditional_jump(depth + 1),
            8 | 9 if !self.counters.is_empty() => self.conditional_jump(depth + 1),
            _ => self.simple_statement(),
        }
        self.uniform = uniform;
    }

    fn condition(&mut self) -> Id {
        self.uniform &= self.spread == Spread::Uniform;
        if self.dice.one_in(2) {
            return self.chance(2);
        }
        let depth = self.dice.below(2);
        self.boolean(depth)
    }

    /// Ends the block with a selection. Gives the merge block, and the arms that are not empty.
    fn fork(&mut self, condition: Id, has_arm: [bool; 2]) -> (Join, Vec<Join>) {
        let mut merge = self.new_join();
        let mut arms = Vec::new();
        let [yes, no] = has_arm.map(|has_arm| {
            if !has_arm {
                merge.edges.push(self.edge());
                return merge.label;
            }
            let label = self.asm.id();
            arms.push(Join { label, edges: vec![self.edge()] });
            label
        });
        self.asm.effect(Op::SelectionMerge, &[merge.label, SelectionControl::NONE.bits()]);
        self.asm.effect(Op::BranchConditional, &[condition, yes, no]);
        (merge, arms)
    }

    fn selection(&mut self, depth: u32) {
        let condition = self.condition();
        let has_arm = self.dice.pick(&[[true, true], [true, true], [true, false], [false, true]]);
        let (mut merge, arms) = self.fork(condition, has_arm);
        for arm in arms {
            self.enter(arm);
            self.statements(depth);
            self.maybe_end_with_jump();
            self.branch(&mut merge);
        }
        self.enter(merge);
    }

    /// The jumps that can be made here. Only all invocations at once may leave lockstep.
    fn jumps(&self) -> Vec<Jump> {
        let may_leave =
            |index: usize| self.uniform || self.constructs[index..].iter().all(|x| !x.lockstep);
        let mut jumps = Vec::new();
        if let Some(innermost) = self.constructs.len().checked_sub(1).filter(|&x| may_leave(x)) {
            jumps.extend([Jump::Break(innermost); 2]);
        }
        let innermost_loop = self.constructs.iter().rposition(|x| x.latch.is_some());
        if let Some(index) = innermost_loop.filter(|&index| may_leave(index)) {
            jumps.push(Jump::Break(index));
            if self.constructs[index].may_continue {
                jumps.extend([Jump::Continue(index); 3]);
            }
        }
        if may_leave(0) {
            jumps.push(Jump::Return);
            if self.interface.role == Role::Fragment && !self.is_helper {
                jumps.push(Jump::Discard);
            }
        }
        jumps
    }

    /// Records a branch from here to the target of a `break` or `continue`, and gives its label.
    fn link(&mut self, jump: Jump) -> Option<Id> {
        let edge = self.edge();
        let join = match jump {
            Jump::Break(index) => &mut self.constructs[index].merge,
            Jump::Continue(index) => self.constructs[index].latch.as_mut()?,
            Jump::Return | Jump::Discard => return None,
        };
        join.edges.push(edge);
        Some(join.label)
    }

    fn jump(&mut self, jump: Jump) {
        match (self.link(jump), jump) {
            (Some(label), _) => self.asm.effect(Op::Branch, &[label]),
            (None, Jump::Discard) if self.features.demote => {
                self.asm.require(Capability::DemoteToHelperInvocation);
                return self.asm.effect(Op::DemoteToHelperInvocation, &[]);
            }
            (None, Jump::Discard) => self.asm.effect(Op::Kill, &[]),
            (None, _) => self.leave(4),
        }
        self.departed |= !self.uniform && matches!(jump, Jump::Return | Jump::Discard);
        self.block = None;
    }

    fn maybe_end_with_jump(&mut self) {
        let mut jumps = self.jumps();
        // What comes after should still run, in most shaders.
        if !self.is_helper && !self.dice.one_in(8) {
            jumps.retain(|jump| matches!(jump, Jump::Break(_) | Jump::Continue(_)));
        }
        if self.block.is_some()
            && self.dice.one_in(6)
            && let Some(jump) = self.dice.pick_any(&jumps)
        {
            self.jump(jump);
        }
    }

    fn conditional_jump(&mut self, depth: u32) {
        self.uniform &= self.spread == Spread::Uniform;
        let jumps = self.jumps();
        let Some(jump) = self.dice.pick_any(&jumps) else { return self.assign() };
        let condition = match jump {
            Jump::Return | Jump::Discard => self.chance(8),
            _ if self.dice.one_in(2) => self.chance(4),
            _ => self.condition(),
        };
        self.jump_if(condition, jump, depth);
    }

    fn jump_if(&mut self, condition: Id, jump: Jump, depth: u32) {
        // The form that spirv-opt leaves, without a merge block.
        if self.dice.one_in(3)
            && let Some(target) = self.link(jump)
        {
            let next = self.asm.id();
            self.asm.effect(Op::BranchConditional, &[condition, target, next]);
            return self.begin_block(next);
        }
        let (mut merge, mut arms) = self.fork(condition, [true, false]);
        self.enter(arms.remove(0));
        if depth <= MAX_DEPTH && self.dice.one_in(2) {
            self.statement(depth);
        }
        if self.block.is_some() {
            self.jump(jump);
        }
        self.branch(&mut merge);
        self.enter(merge);
    }

    /// Opens a loop or a switch whose way depends on an expression of the current spread.
    fn open(&mut self, merge: Join, latch: Option<Join>) {
        self.uniform &= self.spread == Spread::Uniform && !self.dice.one_in(4);
        let lockstep = self.uniform;
        self.constructs.push(Construct { merge, latch, may_continue: true, lockstep });
    }

    fn innermost(&mut self) -> &mut Construct {
        self.constructs.last_mut().expect("a construct is open")
    }

    fn close(&mut self) -> Construct {
        self.constructs.pop().expect("a construct is open")
    }

    fn switch(&mut self, depth: u32) {
        let selector = self.index(8);
        let (mut merge, header) = (self.new_join(), self.edge());
        let mut cases: Vec<_> = (0..self.dice.within(1..=4))
            .map(|_| Join { label: self.asm.id(), edges: vec![header.clone()] })
            .collect();
        let mut operands = vec![selector, merge.label];
        let mut literal = 0;
        for case in &cases {
            for _ in 0..self.dice.within(1..=2) {
                operands.extend([literal * 3 % 8, case.label]);
                literal += 1;
            }
        }
        if self.dice.one_in(2) {
            operands[1] = self.asm.id();
            cases.push(Join { label: operands[1], edges: vec![header] });
        } else {
            merge.edges.push(header);
        }
        self.asm.effect(Op::SelectionMerge, &[merge.label, SelectionControl::NONE.bits()]);
        self.asm.effect(Op::Switch, &operands);

        self.open(merge, None);
        cases.reverse();
        while let Some(case) = cases.pop() {
            self.enter(case);
            self.statement(depth);
            self.maybe_end_with_jump();
            match cases.last_mut() {
                Some(next) if self.dice.one_in(4) => self.branch(next),
                _ if self.block.is_some() => self.jump(Jump::Break(self.constructs.len() - 1)),
                _ => {}
            }
        }
        let merge = self.close().merge;
        self.enter(merge);
    }

    fn repeat(&mut self, depth: u32) {
        let rounds = self.index(4);
        let rounds = self.asm.op_with(Op::IAdd, rounds, self.dice.pick(&[0, 1, 1]));
        let test = self.dice.pick(&[Test::Top, Test::Top, Test::Middle, Test::Bottom]);
        let (entry, header) = (self.edge().from, self.asm.id());
        let (merge, latch) = (self.new_join(), self.new_join());
        let (merge_label, latch_label) = (merge.label, latch.label);
        self.open(merge, Some(latch));
        let index = self.constructs.len() - 1;

        let outer_writable = self.writable.clone();
        let share = self.dice.within(1..=4);
        self.writable.retain(|_| self.dice.below(4) < share);
        self.asm.effect(Op::Branch, &[header]);
        self.begin_block(header);
        let zero = self.asm.word(0);
        let (counter, counter_place) = self.asm.loop_phi(WORD, zero, entry, latch_label);
        let mut places = Vec::new();
        for &variable in &self.writable {
            let (ty, initial) = (self.variables[variable].sort.ty(), self.values[variable]);
            let (phi, place) = self.asm.loop_phi(ty, initial, entry, latch_label);
            self.values[variable] = phi;
            places.push((variable, place));
        }
        self.counters.push((counter, if self.uniform { Spread::Uniform } else { Spread::Scalar }));
        let next = self.asm.op_with(Op::IAdd, counter, 1);
        let tested = if test == Test::Top { counter } else { next };
        let is_done = self.asm.op(Op::UGreaterThanEqual, Type::Bool, &[tested, rounds]);
        let control = self.dice.pick(&[LoopControl::NONE, LoopControl::DONT_UNROLL]);
        self.asm.effect(Op::LoopMerge, &[merge_label, latch_label, control.bits()]);
        let body = self.asm.id();
        if test == Test::Top {
            self.link(Jump::Break(index));
            self.asm.effect(Op::BranchConditional, &[is_done, merge_label, body]);
        } else {
            self.asm.effect(Op::Branch, &[body]);
        }

        self.begin_block(body);
        if test == Test::Middle {
            self.innermost().may_continue = false;
            self.statements(depth);
            if self.block.is_some() {
                self.jump_if(is_done, Jump::Break(index), depth);
            }
            self.innermost().may_continue = true;
        }
        self.statements(depth);
        if self.dice.one_in(3) {
            self.maybe_end_with_jump();
        }
        let Construct { mut merge, latch, .. } = self.close();
        let mut latch = latch.expect("a loop has a continue target");
        self.branch(&mut latch);

        if latch.edges.is_empty() {
            self.begin_block(latch_label);
            self.asm.effect(Op::Branch, &[header]);
        } else {
            self.enter(latch);
            if self.dice.one_in(3) {
                self.assign();
            }
            self.asm.patch(counter_place, next);
            for (variable, place) in places {
                self.asm.patch(place, self.values[variable]);
            }
            if test == Test::Bottom {
                merge.edges.push(self.edge());
                self.asm.effect(Op::BranchConditional, &[is_done, merge_label, header]);
            } else {
                self.asm.effect(Op::Branch, &[header]);
            }
        }
        self.counters.pop();
        self.writable = outer_writable;
        self.enter(merge);
    }
}
