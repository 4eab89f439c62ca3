//! Checks the IR's rules: visibility, the place of breaks, and types.

use super::{Alu, Function, Node, Op, Phi, Type, Uses, Value};

pub fn validate(function: &Function) -> Result<(), String> {
    let is_global = |value| matches!(function[value].op, Op::Const(_) | Op::Undef);
    let visible = function.values().map(is_global).collect();
    let mut validator = Validator { function, uses: Uses::of(function), visible, defined: vec![] };
    validator.region(&function.body, None)
}

struct Validator<'a> {
    function: &'a Function,
    uses: Uses,
    visible: Vec<bool>,
    defined: Vec<Value>,
}

impl Validator<'_> {
    fn define(&mut self, value: Value) -> Result<(), String> {
        if std::mem::replace(&mut self.visible[value.index()], true) {
            return Err(format!("{value:?} is defined twice"));
        }
        self.defined.push(value);
        Ok(())
    }

    fn leave_scope(&mut self, first: usize) {
        self.defined.drain(first..).for_each(|value| self.visible[value.index()] = false);
    }

    fn read(&self, value: Value, ty: Type) -> Result<(), String> {
        let inst = self.function[value];
        match (self.visible[value.index()], inst.ty == ty) {
            (false, _) => Err(format!("{value:?} ({:?}) is used where it is not visible", inst.op)),
            (_, false) => Err(format!("{value:?} ({:?}) is {:?}, not {ty:?}", inst.op, inst.ty)),
            _ => Ok(()),
        }
    }

    fn flow(&self, source: Value, phi: Value) -> Result<(), String> {
        if self.uses.is_live(phi) { self.read(source, self.function[phi].ty) } else { Ok(()) }
    }

    fn sources(&self, phis: &[Phi], side: usize) -> Result<(), String> {
        phis.iter().try_for_each(|phi| self.flow(phi.sources[side], phi.result))
    }

    fn region(&mut self, region: &[Node], exits: Option<&[Value]>) -> Result<(), String> {
        for node in region {
            if !self.uses.is_node_live(node) {
                continue;
            }
            let first = self.defined.len();
            match node {
                Node::Inst(value) => {
                    let op = self.function[*value].op;
                    self.inst(*value).map_err(|problem| format!("in {op:?}: {problem}"))?;
                    self.define(*value)?;
                }
                Node::If(branch) => {
                    self.read(branch.condition, Type::Bool)?;
                    for (side, arm) in branch.arms.iter().enumerate() {
                        self.region(arm, None)?;
                        self.sources(&branch.phis, side)?;
                        self.leave_scope(first);
                    }
                    branch.phis.iter().try_for_each(|phi| self.define(phi.result))?;
                }
                Node::Loop(repeat) => {
                    self.sources(&repeat.phis, 0)?;
                    repeat.phis.iter().try_for_each(|phi| self.define(phi.result))?;
                    self.region(&repeat.body, Some(&repeat.exits))?;
                    self.sources(&repeat.phis, 1)?;
                    self.leave_scope(first);
                    repeat.exits.iter().try_for_each(|&exit| self.define(exit))?;
                }
                Node::Break(leave) => {
                    let exits = exits.filter(|exits| exits.len() == leave.values.len());
                    let exits = exits.ok_or("a break does not match the region that it is in")?;
                    self.read(leave.condition, Type::Bool)?;
                    leave
                        .values
                        .iter()
                        .zip(exits)
                        .try_for_each(|(&from, &to)| self.flow(from, to))?;
                }
            }
        }
        Ok(())
    }

    fn inst(&self, value: Value) -> Result<(), String> {
        let (inst, args) = (self.function[value], self.function.args(value));
        let type_of = |arg: Value| self.function[arg].ty;
        for (index, &arg) in args.iter().enumerate() {
            let expected = match (inst.op, index) {
                (Op::Alu(Alu::Select), 0) | (Op::Demote | Op::Ballot, _) => Type::Bool,
                (Op::Alu(Alu::Select), _) => inst.ty,
                (Op::Alu(Alu::Shl | Alu::UShr | Alu::IShr | Alu::FLdexp | Alu::FClass), 1)
                | (Op::Load(_) | Op::Store(_) | Op::Atomic(..) | Op::Output(_), 1)
                | (Op::Image(_), 3..) => Type::B32,
                (Op::Alu(_), _) => type_of(args[0]),
                _ => type_of(arg),
            };
            self.read(arg, expected)?;
        }
        let dwords = || args.iter().map(|&arg| type_of(arg).dwords()).sum::<u32>();
        match inst.op {
            Op::Tuple if dwords() != inst.ty.dwords() => Err("the parts do not fill it".into()),
            Op::Extract(first) if u32::from(first) + inst.ty.dwords() > dwords() => {
                Err("it reaches past the tuple's end".into())
            }
            _ => Ok(()),
        }
    }
}
