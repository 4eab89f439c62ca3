//! The IR as text. Dead code is left out and values are renumbered, so equal programs print alike.

use std::fmt::{Display, Formatter, Result};

use super::{Function, Node, Op, Phi, Type, Uses, Value};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> Result {
        let names = vec![0; self.value_count()];
        Printer { function: self, uses: Uses::of(self), names, named: 0, out }.region(&self.body, 0)
    }
}

struct Printer<'a, 'b> {
    function: &'a Function,
    uses: Uses,
    names: Vec<u32>,
    named: u32,
    out: &'a mut Formatter<'b>,
}

impl Printer<'_, '_> {
    fn name(&mut self, value: Value) -> String {
        match self.function[value].op {
            Op::Undef => "undef".into(),
            Op::Const(bits) if self.function[value].ty == Type::Bool => (bits != 0).to_string(),
            Op::Const(bits @ ..=4096) => bits.to_string(),
            Op::Const(bits) => format!("{bits:#x}"),
            _ => {
                if self.names[value.index()] == 0 {
                    self.named += 1;
                    self.names[value.index()] = self.named;
                }
                format!("%{}", self.names[value.index()])
            }
        }
    }

    fn line(&mut self, depth: usize, result: Option<Value>, text: &str, args: &[Value]) -> Result {
        write!(self.out, "{:1$}", "", 2 * depth)?;
        if let Some(result) = result {
            let name = self.name(result);
            write!(self.out, "{name}: {:?} = ", self.function[result].ty)?;
        }
        write!(self.out, "{text}")?;
        for (index, &arg) in args.iter().enumerate() {
            let name = self.name(arg);
            write!(self.out, "{} {name}", if index == 0 { "" } else { "," })?;
        }
        writeln!(self.out)
    }

    fn phis(&mut self, phis: &[Phi], depth: usize) -> Result {
        for phi in phis {
            if self.uses.is_live(phi.result) {
                self.line(depth, Some(phi.result), "phi", &phi.sources)?;
            }
        }
        Ok(())
    }

    fn region(&mut self, region: &[Node], depth: usize) -> Result {
        region.iter().try_for_each(|node| self.node(node, &[], depth))
    }

    fn node(&mut self, node: &Node, exits: &[Value], depth: usize) -> Result {
        if !self.uses.is_node_live(node) {
            return Ok(());
        }
        match node {
            Node::Inst(value) => {
                let inst = self.function[*value];
                let text = match inst.op {
                    Op::Alu(alu) => format!("{}{alu:?}", if inst.exact { "exact " } else { "" }),
                    op => format!("{op:?}"),
                };
                let result = (inst.ty != Type::Void).then_some(*value);
                self.line(depth, result, &text, self.function.args(*value))
            }
            Node::If(branch) => {
                self.line(depth, None, "if", &[branch.condition])?;
                self.region(&branch.arms[0], depth + 1)?;
                self.line(depth, None, "else", &[])?;
                self.region(&branch.arms[1], depth + 1)?;
                self.line(depth, None, "end", &[])?;
                self.phis(&branch.phis, depth)
            }
            Node::Loop(repeat) => {
                self.line(depth, None, "loop", &[])?;
                self.phis(&repeat.phis, depth + 1)?;
                repeat
                    .body
                    .iter()
                    .try_for_each(|node| self.node(node, &repeat.exits, depth + 1))?;
                self.line(depth, None, "end", &[])
            }
            Node::Break(leave) => {
                self.line(depth, None, "break if", &[leave.condition])?;
                for (&exit, &value) in exits.iter().zip(&leave.values) {
                    if self.uses.is_live(exit) {
                        self.line(depth + 1, Some(exit), "exit", &[value])?;
                    }
                }
                Ok(())
            }
        }
    }
}
