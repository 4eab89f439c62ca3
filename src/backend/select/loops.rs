//! Loops and their breaks.

use super::booleans::{Logic, Mask};
use super::branches::{BOTH, DIVERGENT_ARM, LINEAR, LOGICAL};
use super::tuples::Parts;
use super::*;
use crate::backend::ir::{Break, Loop};

/// How many times the cycle model takes a loop to repeat, by the number of loops around it.
const REPEATS: [f32; 3] = [8.0, 4.0, 2.0];

/// The ways out of the loop that is being selected.
struct Exits {
    /// The live phis after the loop, each with its position among a break's values.
    phis: Vec<(usize, Value)>,
    /// For each phi that is a boolean of a divergent loop: the lanes that have left with it true.
    gathered: Vec<Option<Operand>>,
    edges: Vec<Edge>,
}

struct Edge {
    /// The exit's predecessor in the logical graph, and in the linear one.
    from: [usize; 2],
    sources: Parts,
    exact: Option<Operand>,
}

impl Selector<'_> {
    pub(super) fn repeat(&mut self, repeat: &Loop) -> Result<()> {
        let is_break = |node: &Node, test: &dyn Fn(Value) -> bool| matches!(node, Node::Break(leave) if test(leave.condition));
        let is_true = |condition| self.function.as_const(condition) == Some(1);
        // A body that ends in an unconditional break is only a region to jump out of.
        let end = repeat.body.iter().position(|node| is_break(node, &is_true));
        let body = &repeat.body[..end.map_or(repeat.body.len(), |end| end + 1)];
        let is_divergent =
            body.iter().any(|node| is_break(node, &|it| self.placement.is_divergent(it)));

        let (weight, depth, mut exec) = (self.weight, self.loop_depth, self.exec);
        if is_divergent && exec.known.is_none() {
            exec.known = Some(self.copy(self.exec_operand(), Bank::Sgpr));
        }
        let phis: Vec<_> = repeat
            .exits
            .iter()
            .copied()
            .enumerate()
            .filter(|&(_, phi)| self.uses.is_live(phi))
            .collect();
        let gathers =
            |&(_, phi): &(usize, Value)| is_divergent && self.function[phi].ty == Type::Bool;
        let none = self.constant_mask(false).operand;
        let gathered = phis.iter().map(|phi| gathers(phi).then_some(none)).collect();
        let mut exits = Exits { phis, gathered, edges: Vec::new() };
        self.scope(|this| match end {
            Some(_) => this.run_once(repeat, body, &mut exits),
            None => this.run_repeatedly(repeat, is_divergent, &mut exits),
        })?;

        (self.weight, self.loop_depth, self.exec) = (weight, depth, exec);
        let exit = self.begin_block();
        for edge in &exits.edges {
            self.link(edge.from[0], exit, LOGICAL);
            self.link(edge.from[1], exit, LINEAR);
        }
        let exact: Option<Parts> = exits.edges.iter().map(|edge| edge.exact).collect();
        self.exact = exact.map(|masks| self.merge_masks(&masks));
        let mut results = Parts::new();
        for (index, &(_, phi)) in exits.phis.iter().enumerate() {
            let sources: Parts = exits.edges.iter().map(|edge| edge.sources[index]).collect();
            results.push(self.phi(self.class_of(phi), &sources));
        }
        if let Some(saved) = exec.known.filter(|_| is_divergent) {
            self.fence(Pseudo::RestoreExec, &[], &[saved]);
        }
        exits.phis.iter().zip(results).for_each(|(&(_, phi), result)| self.define(phi, result));
        Ok(())
    }

    fn run_once(&mut self, repeat: &Loop, body: &[Node], exits: &mut Exits) -> Result<()> {
        for phi in &repeat.phis {
            if self.uses.is_live(phi.result) {
                let first = self.phi_source(phi.result, phi.sources[0]);
                let first = self.pseudo(Pseudo::Copy, self.class_of(phi.result), &[first]);
                self.define(phi.result, first);
            }
        }
        self.body(body, exits)
    }

    fn run_repeatedly(
        &mut self,
        repeat: &Loop,
        is_divergent: bool,
        exits: &mut Exits,
    ) -> Result<()> {
        let phis: Vec<_> = repeat.phis.iter().filter(|phi| self.uses.is_live(phi.result)).collect();
        let firsts: Parts =
            phis.iter().map(|phi| self.phi_source(phi.result, phi.sources[0])).collect();
        let preheader = self.jump();
        self.weight *= REPEATS[usize::from(self.loop_depth).min(2)];
        self.loop_depth += 1;
        let header = self.begin_block_after(preheader, BOTH);
        if is_divergent {
            self.change_exec(None);
        }

        let carries_exact = self.exact.is_some() && self.demotes(&repeat.body);
        let open =
            |(phi, first): (&&ir::Phi, Operand)| self.phi(self.class_of(phi.result), &[first]);
        let results: Parts = phis.iter().zip(firsts).map(open).collect();
        for mask in exits.gathered.iter_mut().flatten() {
            *mask = self.phi(self.program.lane_mask(), &[*mask]);
        }
        if carries_exact {
            self.exact = self.exact.map(|mask| self.phi(self.program.lane_mask(), &[mask]));
        }
        phis.iter().zip(results).for_each(|(phi, result)| self.define(phi.result, result));

        self.body(&repeat.body, exits)?;
        if exits.edges.is_empty() {
            self.never_leave(exits);
        }
        let mut nexts: Parts =
            phis.iter().map(|phi| self.phi_source(phi.result, phi.sources[1])).collect();
        nexts.extend(exits.gathered.iter().flatten().copied());
        nexts.extend(self.exact.filter(|_| carries_exact));
        self.close_loop(header, &nexts);
        Ok(())
    }

    /// Ends the current block with the edge back, which gives each of the header's phis a value.
    pub(super) fn close_loop(&mut self, header: usize, nexts: &[Operand]) {
        let latch = self.jump();
        self.link(latch, header, BOTH);
        for (phi, &next) in self.program.blocks[header].instrs.iter_mut().zip(nexts) {
            phi.operands.push(next);
        }
    }

    fn body(&mut self, body: &[Node], exits: &mut Exits) -> Result<()> {
        for node in body {
            match node {
                Node::Break(leave) if self.placement.is_divergent(leave.condition) => {
                    self.divergent_break(leave, exits)?;
                }
                Node::Break(leave) => self.uniform_break(leave, exits)?,
                _ => self.node(node)?,
            }
        }
        Ok(())
    }

    fn uniform_break(&mut self, leave: &Break, exits: &mut Exits) -> Result<()> {
        let always = self.function.as_const(leave.condition) == Some(1);
        let head = (!always).then(|| self.jump_if(leave.condition, false));
        if let Some(head) = head {
            self.begin_block_after(head, BOTH);
        }
        let sources = self.scope(|this| {
            let gathered = this.gather(leave, this.active_lanes(), exits);
            Ok(this.exit_sources(leave, &gathered, exits))
        })?;
        exits.edges.push(Edge { from: [self.jump(); 2], sources, exact: self.exact });
        if let Some(head) = head {
            self.begin_block_after(head, BOTH);
        }
        Ok(())
    }

    fn divergent_break(&mut self, leave: &Break, exits: &mut Exits) -> Result<()> {
        if exits.gathered.iter().any(Option::is_some) {
            let leaving = self.mask(leave.condition);
            let leaving = self.cleaned(leaving);
            exits.gathered = self.gather(leave, leaving, exits);
        }
        let (lanes, negate) = self.condition(leave.condition);
        let saved = self.narrow_exec(lanes, negate);
        let (head, weight) = (self.block(), self.weight);
        self.weight *= DIVERGENT_ARM;
        let breaking = self.begin_block_after(head, BOTH);
        let sources = self.exit_sources(leave, &exits.gathered, exits);
        self.fence(Pseudo::DropBreakingLanes, &[Class::SCC], &[saved]);
        self.begin_block_after(breaking, LINEAR);
        exits.edges.push(Edge { from: [breaking, self.jump()], sources, exact: self.exact });
        self.weight = weight;
        let rest = self.begin_block_after(breaking, LINEAR);
        self.link(head, rest, LOGICAL);
        self.change_exec(None);
        Ok(())
    }

    /// Adds the leaving lanes to the masks of the booleans that they leave with.
    fn gather(&mut self, leave: &Break, leaving: Mask, exits: &Exits) -> Vec<Option<Operand>> {
        let add = |(&(position, _), gathered): (&(usize, Value), &Option<Operand>)| {
            let (gathered, value) = (Mask::unclean((*gathered)?), leave.values[position]);
            let lanes = match self.function[value].op {
                ir::Op::Undef | ir::Op::Const(0) => return Some(gathered.operand),
                ir::Op::Const(_) => leaving,
                _ if value == leave.condition => leaving,
                _ => {
                    let (mask, negated) = self.condition(value);
                    self.logic(if negated { Logic::AndNot } else { Logic::And }, leaving, mask)
                }
            };
            Some(match gathered.operand.source {
                Source::Constant(_) if lanes.operand.temp().is_some() => lanes.operand,
                _ => self.logic(Logic::Or, gathered, lanes).operand,
            })
        };
        exits.phis.iter().zip(&exits.gathered).map(add).collect()
    }

    fn exit_sources(
        &mut self,
        leave: &Break,
        gathered: &[Option<Operand>],
        exits: &Exits,
    ) -> Parts {
        let source = |(&(position, phi), gathered): (&(usize, Value), &Option<Operand>)| {
            gathered.unwrap_or_else(|| self.phi_source(phi, leave.values[position]))
        };
        exits.phis.iter().zip(gathered).map(source).collect()
    }

    /// Gives an endless loop a break that is never taken, since every block needs a predecessor.
    fn never_leave(&mut self, exits: &mut Exits) {
        let scc = self.test_any(self.constant_mask(true).operand);
        self.fence(Pseudo::JumpIfScc(true), &[], &[scc]);
        let head = self.block();
        self.begin_block_after(head, BOTH);
        let undefined =
            |&(_, phi): &(usize, Value)| Operand::new(Source::Undef, self.class_of(phi).halves);
        let sources = exits.phis.iter().map(undefined).collect();
        exits.edges.push(Edge { from: [self.jump(); 2], sources, exact: self.exact });
        self.begin_block_after(head, BOTH);
    }
}
