//! The walk that every pass shares: copy what is live into a new builder, which folds it again.

use smallvec::SmallVec;

use super::{
    Alu, Builder, FloatRules, Function, INLINE_ARGS, If, Inst, Loop, Node, Op, Uses, Value,
    Variable,
};

/// A pass overrides what it changes. By default, everything is copied.
pub trait Pass: Sized {
    /// Gives the new value of a live instruction; anything will do for one without a result.
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        rewriter.copy_inst(value)
    }

    /// Called for a live if whose condition is not known.
    fn branch(&mut self, rewriter: &mut Rewriter, branch: &If) {
        rewriter.copy_if(self, branch);
    }

    fn repeat(&mut self, rewriter: &mut Rewriter, repeat: &Loop) {
        rewriter.copy_loop(self, repeat);
    }

    /// Whether to drop what follows a loop without a break, side effects included.
    fn cuts_after_endless_loops(&self) -> bool {
        false
    }
}

/// The pass that only folds, numbers values and drops dead code.
impl Pass for () {}

pub struct Rewriter<'a> {
    pub old: &'a Function,
    pub uses: Uses,
    pub new: &'a mut Builder,
    map: Vec<Mapped>,
    /// The walk has passed a loop that never ends, and skips what only that leads to.
    pub is_unreachable: bool,
    /// A loop's phi turned out not to change, after the loop was copied as if it did.
    pub found_invariant: bool,
}

#[derive(Clone, Copy)]
struct Mapped {
    value: Value,
    /// How many operations deep it looks to the folding rules as the old value did.
    unchanged: u8,
    is_unfolded: bool,
}

/// Arithmetic is folded again only if something has changed this close behind it.
const RULE_DEPTH: u8 = 3;
const UNMAPPED: Value = Value(u32::MAX);

pub fn rewrite(old: &Function, floats: FloatRules, pass: &mut impl Pass) -> Function {
    let mut new = Builder::new(floats, old.value_count());
    Rewriter::new(old, &mut new).region(pass, &old.body);
    new.finish()
}

impl<'a> Rewriter<'a> {
    pub fn new(old: &'a Function, new: &'a mut Builder) -> Self {
        Self::with_uses(old, Uses::of(old), new)
    }

    pub fn with_uses(old: &'a Function, uses: Uses, new: &'a mut Builder) -> Self {
        let mut map =
            vec![Mapped { value: UNMAPPED, unchanged: 0, is_unfolded: false }; old.value_count()];
        old.unfolded.iter().for_each(|value| map[value.index()].is_unfolded = true);
        Self { old, uses, new, map, is_unreachable: false, found_invariant: false }
    }

    /// The bits of an old value that is visible here, if its new value is a constant.
    pub fn known_constant(&self, value: Value) -> Option<u64> {
        let new = Some(self.map[value.index()].value).filter(|&new| new != UNMAPPED)?;
        self.new.as_const(new)
    }

    /// The new value of an old one.
    #[inline]
    pub fn get(&mut self, value: Value) -> Value {
        self.mapped(value).value
    }

    #[inline]
    fn mapped(&mut self, value: Value) -> Mapped {
        match self.map[value.index()] {
            Mapped { value: UNMAPPED, .. } => self.copy_constant(value),
            mapped => mapped,
        }
    }

    #[inline(never)]
    fn copy_constant(&mut self, value: Value) -> Mapped {
        let inst = &self.old[value];
        debug_assert!(matches!(inst.op, Op::Const(_) | Op::Undef), "{value:?} is not defined");
        let copy = match inst.op {
            Op::Const(bits) => self.new.constant(inst.ty, bits),
            _ => self.new.undef(inst.ty),
        };
        self.map[value.index()] = Mapped { value: copy, unchanged: RULE_DEPTH, is_unfolded: false };
        self.map[value.index()]
    }

    #[inline]
    pub fn bind(&mut self, old: Value, new: Value) {
        self.map[old.index()] = Mapped { value: new, unchanged: 0, is_unfolded: false };
    }

    fn alias(&mut self, old: Value, source: Value) {
        let new = self.reached(source);
        self.bind(old, new);
    }

    fn reached(&mut self, old: Value) -> Value {
        if self.is_unreachable { self.new.undef(self.old[old].ty) } else { self.get(old) }
    }

    /// The new values of an old instruction's arguments.
    #[inline]
    pub fn args(&mut self, value: Value) -> SmallVec<[Value; 4]> {
        let mut args = SmallVec::new();
        self.old.args(value).iter().for_each(|&arg| args.push(self.get(arg)));
        args
    }

    #[inline]
    pub fn copy_inst(&mut self, value: Value) -> Value {
        match self.old[value].op {
            Op::Alu(alu) => self.copy_arithmetic(value, alu),
            _ => self.copy_other(value),
        }
    }

    fn copy_other(&mut self, value: Value) -> Value {
        let mut inst = self.old[value];
        let Some(args) = inst.args.get_mut(..usize::from(inst.arg_count)) else {
            let args = self.args(value);
            return self.new.emit(inst.op, inst.ty, &args);
        };
        for arg in &mut *args {
            *arg = self.get(*arg);
        }
        self.new.emit(inst.op, inst.ty, args)
    }

    fn copy_arithmetic(&mut self, value: Value, alu: Alu) -> Value {
        let mut inst = self.old[value];
        let mut unchanged = if self.map[value.index()].is_unfolded { 0 } else { RULE_DEPTH };
        for index in 0..INLINE_ARGS {
            if index < usize::from(inst.arg_count) {
                let mapped = self.mapped(inst.args[index]);
                inst.args[index] = mapped.value;
                unchanged = unchanged.min(mapped.unchanged);
            }
        }
        if unchanged == RULE_DEPTH {
            let next = Value(self.new.value_count() as u32);
            let copy = self.new.number_arithmetic(alu, inst);
            self.map[value.index()].unchanged = if copy == next { RULE_DEPTH } else { 0 };
            return copy;
        }
        self.fold_again(value, alu, &inst, unchanged)
    }

    #[inline(never)]
    fn fold_again(&mut self, value: Value, alu: Alu, inst: &Inst, unchanged: u8) -> Value {
        let next = Value(self.new.value_count() as u32);
        self.new.exact = inst.exact;
        let copy = self.new.arithmetic(alu, inst.ty, &inst.args[..usize::from(inst.arg_count)]);
        self.new.exact = false;
        let (made, [x, y, z]) = (&self.new[copy], inst.args);
        let is_alike = copy == next
            && matches!(made.op, Op::Alu(made) if made == alu)
            && made.args[2] == z
            && ((made.args[0], made.args[1]) == (x, y) || (made.args[0], made.args[1]) == (y, x));
        self.map[value.index()].unchanged = if is_alike { unchanged + 1 } else { 0 };
        copy
    }

    #[inline]
    fn inst(&mut self, pass: &mut impl Pass, value: Value) {
        let first_new = self.new.value_count();
        self.map[value.index()].unchanged = 0;
        let new = pass.inst(self, value);
        let mapped = &mut self.map[value.index()];
        mapped.value = new;
        // The rules for arithmetic do not look into other operations.
        if new.index() >= first_new
            && !matches!(self.new[new].op, Op::Alu(_) | Op::Const(_) | Op::Undef)
        {
            mapped.unchanged = RULE_DEPTH;
        }
    }

    /// A region without breaks: not a loop's body.
    pub fn region(&mut self, pass: &mut impl Pass, region: &[Node]) {
        region.iter().for_each(|node| self.node(pass, node));
    }

    #[inline(always)]
    pub fn node(&mut self, pass: &mut impl Pass, node: &Node) {
        match node {
            _ if !self.uses.is_node_live(node) || self.is_unreachable => {}
            Node::Inst(value) => self.inst(pass, *value),
            _ => self.construct(pass, node),
        }
    }

    #[inline(never)]
    fn construct(&mut self, pass: &mut impl Pass, node: &Node) {
        match node {
            Node::If(branch) => {
                let condition = self.get(branch.condition);
                match self.new.as_bool(condition) {
                    Some(known) => self.inline_arm(pass, branch, usize::from(!known)),
                    None => pass.branch(self, branch),
                }
            }
            Node::Loop(repeat) => pass.repeat(self, repeat),
            _ => unreachable!("a break belongs to its loop"),
        }
    }

    fn inline_arm(&mut self, pass: &mut impl Pass, branch: &If, arm: usize) {
        self.region(pass, &branch.arms[arm]);
        for phi in &branch.phis {
            if self.uses.is_live(phi.result) {
                self.alias(phi.result, phi.sources[arm]);
            }
        }
    }

    /// A variable for each live phi, with the phi's position.
    pub fn variables(
        &mut self,
        phis: impl Iterator<Item = Value>,
    ) -> SmallVec<[(usize, Variable); 8]> {
        let live = phis.enumerate().filter(|&(_, phi)| self.uses.is_live(phi));
        live.map(|(index, phi)| (index, self.new.local_variable(self.old[phi].ty))).collect()
    }

    pub fn assign(&mut self, variable: Variable, old: Value) {
        let value = self.reached(old);
        self.new.set(variable, value);
    }

    pub fn take(&mut self, variable: Variable, old: Value) {
        let new = self.new.get(variable);
        self.bind(old, new);
        self.new.release(variable);
    }

    pub fn copy_if(&mut self, pass: &mut impl Pass, branch: &If) {
        let variables = self.variables(branch.phis.iter().map(|phi| phi.result));
        let condition = self.get(branch.condition);
        self.new.begin_if(condition);
        let mut is_unreachable = true;
        for arm in 0..2 {
            if arm == 1 {
                self.new.begin_else();
            }
            self.region(pass, &branch.arms[arm]);
            for &(index, variable) in &variables {
                self.assign(variable, branch.phis[index].sources[arm]);
            }
            is_unreachable &= std::mem::take(&mut self.is_unreachable);
        }
        self.new.end_if();
        self.is_unreachable = is_unreachable;
        for &(index, variable) in &variables {
            self.take(variable, branch.phis[index].result);
        }
    }

    pub fn copy_loop(&mut self, pass: &mut impl Pass, repeat: &Loop) {
        let exits = self.variables(repeat.exits.iter().copied());
        let mut carried = self.variables(repeat.phis.iter().map(|phi| phi.result));
        carried.retain(|&mut (index, variable)| {
            let phi = repeat.phis[index];
            let changes = phi.sources[1] != phi.result && phi.sources[1] != phi.sources[0];
            if changes {
                self.assign(variable, phi.sources[0]);
            } else {
                self.alias(phi.result, phi.sources[0]);
            }
            changes
        });
        self.new.begin_loop_with(repeat.unroll);
        for &(index, variable) in &carried {
            let phi = self.new.get(variable);
            self.bind(repeat.phis[index].result, phi);
        }
        let Ending { repeats, may_break } = self.loop_body(pass, repeat, &exits);
        if repeats {
            for &(index, variable) in &carried {
                let phi = repeat.phis[index];
                self.found_invariant |= self.get(phi.sources[1]) == self.get(phi.result);
                self.assign(variable, phi.sources[1]);
            }
        }
        carried.iter().for_each(|&(_, variable)| self.new.release(variable));
        self.new.end_loop();
        self.is_unreachable = !may_break && pass.cuts_after_endless_loops();
        for &(index, variable) in &exits {
            self.take(variable, repeat.exits[index]);
        }
    }

    fn loop_body(
        &mut self,
        pass: &mut impl Pass,
        repeat: &Loop,
        exits: &[(usize, Variable)],
    ) -> Ending {
        let mut may_break = false;
        for node in &repeat.body {
            let Node::Break(leave) = node else {
                self.node(pass, node);
                if self.is_unreachable {
                    // No lane gets here, so it may as well leave.
                    exits.iter().for_each(|&(index, exit)| self.assign(exit, repeat.exits[index]));
                    let always = self.new.bool(true);
                    self.new.break_if(always);
                    return Ending { repeats: false, may_break };
                }
                continue;
            };
            exits.iter().for_each(|&(index, variable)| self.assign(variable, leave.values[index]));
            let condition = self.get(leave.condition);
            let is_taken = self.new.as_bool(condition);
            may_break |= is_taken != Some(false);
            self.new.break_if(condition);
            if is_taken == Some(true) {
                return Ending { repeats: false, may_break };
            }
        }
        Ending { repeats: true, may_break }
    }
}

struct Ending {
    /// The end of the loop's body can be reached.
    repeats: bool,
    may_break: bool,
}
