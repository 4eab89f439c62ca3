//! Helper lanes in fragment shaders: whole-quad mode, and demoting.
//!
//! `exec` gains or loses helpers only at the top level. Inside control flow, a demotion changes
//! nothing but the mask of the exact lanes, which every side effect there is run under.

use super::booleans::{Logic, Mask};
use super::*;
use crate::backend::ir::{Effect, for_each_inst};
use crate::pipeline::StageKind;

fn reads_quad(op: ir::Op) -> bool {
    match op {
        ir::Op::Reduce(reduction) => reduction.kind == ir::ReductionKind::Clusters(4),
        _ => op.effect() == Effect::Quad,
    }
}

impl Selector<'_> {
    pub(super) fn top_level(&mut self) -> Result<()> {
        let body = &self.function.body;
        if self.lowered.shader.stage != StageKind::Fragment {
            return body.iter().try_for_each(|node| self.node(node));
        }
        let needs_quads = |node| self.contains(std::slice::from_ref(node), reads_quad);
        let last_quad = body.iter().rposition(needs_quads);
        if last_quad.is_some() {
            self.fence(Pseudo::WholeQuads, &[self.program.lane_mask(), Class::SCC], &[]);
            self.exact = Some(self.result(0));
        }
        for (index, node) in body.iter().enumerate() {
            let is_nested = !matches!(node, Node::Inst(_));
            if self.exact.is_none() && is_nested && self.demotes(std::slice::from_ref(node)) {
                let known =
                    self.exec.known.unwrap_or_else(|| self.copy(self.exec_operand(), Bank::Sgpr));
                (self.exact, self.exec.known) = (Some(known), Some(known));
            }
            self.node(node)?;
            if let Some(exact) = self.exact.take_if(|_| Some(index) >= last_quad) {
                self.fence(Pseudo::SetExec, &[], &[exact]);
                self.change_exec(Some(exact));
            }
        }
        Ok(())
    }

    fn contains(&self, region: &[Node], test: impl Fn(ir::Op) -> bool) -> bool {
        let mut found = false;
        for_each_inst(region, &mut |value| {
            found |= self.uses.is_live(value) && test(self.function[value].op);
        });
        found
    }

    pub(super) fn demotes(&self, region: &[Node]) -> bool {
        self.contains(region, |op| matches!(op, ir::Op::Demote))
    }

    pub(super) fn demote(&mut self, condition: Value) {
        let Some(exact) = self.exact else {
            let (lanes, negate) = self.condition(condition);
            self.fence(Pseudo::DropLanes { negate }, &[Class::SCC], &[lanes.operand]);
            return self.change_exec(None);
        };
        let lanes = match self.mask(condition) {
            all if all.operand.as_constant() == Some(u32::MAX) => self.active_lanes(),
            some => self.cleaned(some),
        };
        self.exact = Some(self.logic(Logic::AndNot, Mask::unclean(exact), lanes).operand);
        let any_left = self.result(1);
        self.fence(Pseudo::ExitUnless, &[], &[any_left]);
    }

    pub(super) fn helper_lanes(&mut self) -> Operand {
        match self.exact {
            Some(exact) => {
                self.logic(Logic::AndNot, self.active_lanes(), Mask::unclean(exact)).operand
            }
            None => self.constant_mask(false).operand,
        }
    }

    /// Marks the last instruction as a side effect, and keeps helper lanes out of it.
    pub(super) fn mark_as_write(&mut self) {
        self.last().order = Order::Write;
        let Some(exact) = self.exact else { return };
        let saved = Def::new(self.program.new_temp(self.program.lane_mask()));
        let scc = Def::new(self.program.new_temp(Class::SCC));
        self.scc = None;
        let instr = self.last();
        instr.masked = true;
        instr.operands.push(exact);
        instr.defs.extend([saved.with(Constraint::EarlyClobber), scc]);
    }
}
