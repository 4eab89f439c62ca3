//! The walk that every pass shares: copy what is live into a new builder, which folds it again.

use smallvec::SmallVec;

use super::{Builder, FloatRules, Function, If, Loop, Node, Op, Uses, Value, Variable};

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
}

/// The pass that only folds, numbers values and drops dead code.
impl Pass for () {}

pub struct Rewriter<'a> {
    pub old: &'a Function,
    pub uses: Uses,
    pub new: &'a mut Builder,
    map: Vec<Value>,
}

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
        Self { old, uses, new, map: vec![UNMAPPED; old.value_count()] }
    }

    /// The bits of an old value that is visible here, if its new value is a constant.
    pub fn known_constant(&self, value: Value) -> Option<u64> {
        let new = Some(self.map[value.index()]).filter(|&new| new != UNMAPPED)?;
        self.new.as_const(new)
    }

    /// The new value of an old one.
    pub fn get(&mut self, value: Value) -> Value {
        if self.map[value.index()] == UNMAPPED {
            let inst = &self.old[value];
            debug_assert!(matches!(inst.op, Op::Const(_) | Op::Undef), "{value:?} is not defined");
            self.map[value.index()] = self.new.emit_as_is(inst.op, inst.ty, &[]);
        }
        self.map[value.index()]
    }

    pub fn bind(&mut self, old: Value, new: Value) {
        self.map[old.index()] = new;
    }

    /// The new values of an old instruction's arguments.
    pub fn args(&mut self, value: Value) -> SmallVec<[Value; 4]> {
        self.old.args(value).iter().map(|&arg| self.get(arg)).collect()
    }

    pub fn copy_inst(&mut self, value: Value) -> Value {
        let (inst, args) = (&self.old[value], self.args(value));
        self.new.exact = inst.exact;
        let copy = self.new.emit(inst.op, inst.ty, &args);
        self.new.exact = false;
        copy
    }

    /// A region without breaks: not a loop's body.
    pub fn region(&mut self, pass: &mut impl Pass, region: &[Node]) {
        region.iter().for_each(|node| self.node(pass, node));
    }

    pub fn node(&mut self, pass: &mut impl Pass, node: &Node) {
        if !self.uses.is_node_live(node) {
            return;
        }
        match node {
            Node::Inst(value) => self.map[value.index()] = pass.inst(self, *value),
            Node::If(branch) => {
                let condition = self.get(branch.condition);
                match self.new.as_bool(condition) {
                    Some(known) => self.inline_arm(pass, branch, usize::from(!known)),
                    None => pass.branch(self, branch),
                }
            }
            Node::Loop(repeat) => pass.repeat(self, repeat),
            Node::Break(_) => unreachable!("a break belongs to its loop"),
        }
    }

    fn inline_arm(&mut self, pass: &mut impl Pass, branch: &If, arm: usize) {
        self.region(pass, &branch.arms[arm]);
        for phi in &branch.phis {
            if self.uses.is_live(phi.result) {
                self.map[phi.result.index()] = self.get(phi.sources[arm]);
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
        let value = self.get(old);
        self.new.set(variable, value);
    }

    pub fn take(&mut self, variable: Variable, old: Value) {
        self.map[old.index()] = self.new.get(variable);
        self.new.release(variable);
    }

    pub fn copy_if(&mut self, pass: &mut impl Pass, branch: &If) {
        let variables = self.variables(branch.phis.iter().map(|phi| phi.result));
        let condition = self.get(branch.condition);
        self.new.begin_if(condition);
        for arm in 0..2 {
            if arm == 1 {
                self.new.begin_else();
            }
            self.region(pass, &branch.arms[arm]);
            for &(index, variable) in &variables {
                self.assign(variable, branch.phis[index].sources[arm]);
            }
        }
        self.new.end_if();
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
                self.map[phi.result.index()] = self.get(phi.sources[0]);
            }
            changes
        });
        self.new.begin_loop_with(repeat.unroll);
        for &(index, variable) in &carried {
            self.map[repeat.phis[index].result.index()] = self.new.get(variable);
        }
        if self.loop_body(pass, repeat, &exits) {
            for &(index, variable) in &carried {
                self.assign(variable, repeat.phis[index].sources[1]);
            }
        }
        carried.iter().for_each(|&(_, variable)| self.new.release(variable));
        self.new.end_loop();
        for &(index, variable) in &exits {
            self.take(variable, repeat.exits[index]);
        }
    }

    /// Gives whether the body's end can be reached.
    fn loop_body(
        &mut self,
        pass: &mut impl Pass,
        repeat: &Loop,
        exits: &[(usize, Variable)],
    ) -> bool {
        for node in &repeat.body {
            let Node::Break(leave) = node else {
                self.node(pass, node);
                continue;
            };
            exits.iter().for_each(|&(index, variable)| self.assign(variable, leave.values[index]));
            let condition = self.get(leave.condition);
            let always = self.new.as_bool(condition) == Some(true);
            self.new.break_if(condition);
            if always {
                return false;
            }
        }
        true
    }
}
