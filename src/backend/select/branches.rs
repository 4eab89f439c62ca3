//! Ifs, in the shapes that [`mir`](crate::backend::mir) draws, and the edges and phis of all
//! control flow.

use super::booleans::Mask;
use super::tuples::Parts;
use super::*;
use crate::backend::ir::{If, Phi};

/// The cycle model's guess at how often a block runs, compared with the code around it.
const UNIFORM_ARM: f32 = 0.5;
pub const DIVERGENT_ARM: f32 = 0.75;
const BYPASS: f32 = 0.25;

pub const LINEAR: &[Bank] = &[Bank::Sgpr];
pub const LOGICAL: &[Bank] = &[Bank::Vgpr];
pub const BOTH: &[Bank] = &Bank::ALLOCATED;

/// How one side of an if ended.
struct Arm {
    last_block: usize,
    /// One for each live phi.
    sources: Parts,
    exact: Option<Operand>,
}

/// One side of an if, yet to be selected.
struct Side<'a> {
    region: &'a [Node],
    /// Which of a phi's sources is this side's.
    index: usize,
    /// For each live phi, its source, if that was put in a register ahead of the branch.
    presets: Vec<Option<Operand>>,
}

impl Selector<'_> {
    pub(super) fn link(&mut self, from: usize, to: usize, graphs: &[Bank]) {
        let (from_id, to_id, blocks) =
            (BlockId(from as u32), BlockId(to as u32), &mut self.program.blocks);
        if graphs.contains(&Bank::Sgpr) {
            blocks[from].linear_succs.push(to_id);
            blocks[to].linear_preds.push(from_id);
        }
        if graphs.contains(&Bank::Vgpr) {
            blocks[from].logical_succs.push(to_id);
            blocks[to].logical_preds.push(from_id);
        }
    }

    pub(super) fn begin_block_after(&mut self, predecessor: usize, graphs: &[Bank]) -> usize {
        let block = self.begin_block();
        self.link(predecessor, block, graphs);
        block
    }

    /// Ends the current block, and gives it.
    pub(super) fn jump(&mut self) -> usize {
        self.fence(Pseudo::Jump, &[], &[]);
        self.block()
    }

    /// Goes to the block's second successor if the uniform condition is as given.
    pub(super) fn jump_if(&mut self, condition: Value, holds: bool) -> usize {
        let (scc, negated) = self.test(condition);
        self.fence(Pseudo::JumpIfScc(holds != negated), &[], &[scc]);
        self.block()
    }

    /// Ends the current block, and gives the mask to return to.
    pub(super) fn narrow_exec(&mut self, lanes: Mask, negate: bool) -> Operand {
        let classes = [self.program.lane_mask(), Class::SCC];
        self.fence(Pseudo::NarrowExec { negate }, &classes, &[lanes.operand]);
        self.result(0)
    }

    pub(super) fn phi(&mut self, class: Class, sources: &[Operand]) -> Operand {
        let phi = if class.bank == Bank::Vgpr { Pseudo::Phi } else { Pseudo::LinearPhi };
        self.pseudo(phi, class, sources)
    }

    /// A mask that each predecessor may have changed.
    pub(super) fn merge_masks(&mut self, masks: &[Operand]) -> Operand {
        match masks.iter().all(|mask| *mask == masks[0]) {
            true => masks[0],
            false => self.phi(self.program.lane_mask(), masks),
        }
    }

    pub(super) fn phi_source(&mut self, phi: Value, source: Value) -> Operand {
        let class = self.class_of(phi);
        match self.or_undef(source) {
            operand if class.bank == Bank::Sgpr && self.is_vgpr(operand) => {
                self.read_first_lane(operand)
            }
            operand if operand.temp().is_none() => Operand { halves: class.halves, ..operand },
            operand if operand.halves != class.halves => {
                self.pseudo(Pseudo::Copy, class, &[operand])
            }
            operand => operand,
        }
    }

    pub(super) fn branch(&mut self, branch: &If) -> Result<()> {
        let phis: Vec<Phi> =
            branch.phis.iter().copied().filter(|phi| self.uses.is_live(phi.result)).collect();
        let is_divergent = self.placement.is_divergent(branch.condition);
        let is_empty =
            branch.arms.each_ref().map(|arm| !arm.iter().any(|it| self.uses.is_node_live(it)));
        // An empty side comes last, where it needs no branch of its own.
        let order = if is_empty[0] && !is_empty[1] { [1, 0] } else { [0, 1] };
        let mut sides =
            order.map(|index| Side { region: &branch.arms[index], index, presets: Vec::new() });
        if is_empty[order[1]] {
            let preset = |phi: &Phi| self.preset(phi.result, phi.sources[order[1]], is_divergent);
            sides[1].presets = phis.iter().map(preset).collect();
        }
        let results = match is_divergent {
            true => self.divergent_branch(branch.condition, &sides, &phis)?,
            false => self.uniform_branch(branch.condition, &sides, &phis)?,
        };
        phis.iter().zip(results).for_each(|(phi, result)| self.define(phi.result, result));
        Ok(())
    }

    /// A source that has to be copied is copied before the branch, which leaves its side empty.
    fn preset(&mut self, phi: Value, source: Value, is_divergent: bool) -> Option<Operand> {
        let class = self.class_of(phi);
        let is_constant = self.function.as_const(source).is_some();
        let must_move = match class.bank {
            Bank::Vgpr => !self.placement.is_vector(source) && !self.function.is_undef(source),
            _ => is_constant && !is_divergent,
        };
        must_move.then(|| {
            let source = self.phi_source(phi, source);
            self.pseudo(Pseudo::Copy, class, &[source])
        })
    }

    /// Selects a side into the current block and those that follow.
    fn arm(&mut self, side: &Side, phis: &[Phi]) -> Result<Arm> {
        self.scope(|this| {
            side.region.iter().try_for_each(|node| this.node(node))?;
            let source = |(index, phi): (usize, &Phi)| match side.presets.get(index) {
                Some(&Some(preset)) => preset,
                _ => this.phi_source(phi.result, phi.sources[side.index]),
            };
            let sources = phis.iter().enumerate().map(source).collect();
            Ok(Arm { sources, exact: this.exact, last_block: this.jump() })
        })
    }

    fn uniform_branch(
        &mut self,
        condition: Value,
        sides: &[Side; 2],
        phis: &[Phi],
    ) -> Result<Parts> {
        let head = self.jump_if(condition, sides[1].index == 0);
        let (weight, exec, exact) = (self.weight, self.exec, self.exact);
        self.weight *= UNIFORM_ARM;
        let mut select = |side| {
            (self.exec, self.exact) = (exec, exact);
            self.begin_block_after(head, BOTH);
            self.arm(side, phis)
        };
        let arms = [select(&sides[0])?, select(&sides[1])?];
        (self.weight, self.exec) = (weight, exec);
        let merge = self.begin_block_after(arms[0].last_block, BOTH);
        self.link(arms[1].last_block, merge, BOTH);
        self.exact =
            arms[0].exact.zip(arms[1].exact).map(|masks| self.merge_masks(&<[_; 2]>::from(masks)));
        let merged = |(index, phi): (usize, &Phi)| {
            self.phi(self.class_of(phi.result), &arms.each_ref().map(|arm| arm.sources[index]))
        };
        Ok(phis.iter().enumerate().map(merged).collect())
    }

    fn divergent_branch(
        &mut self,
        condition: Value,
        sides: &[Side; 2],
        phis: &[Phi],
    ) -> Result<Parts> {
        let (lanes, negated) = self.condition(condition);
        let negate = negated != (sides[0].index == 1);
        let (head, mut exec) = (self.block(), self.exec);
        let saved = match exec.known {
            Some(all) if all.as_constant().is_some() && !negate => {
                self.fence(Pseudo::EnterLanes, &[], &[lanes.operand]);
                all
            }
            known => {
                let saved = self.narrow_exec(lanes, negate);
                known.unwrap_or(saved)
            }
        };
        exec.known = Some(saved);

        let first = self.divergent_arm(head, &sides[0], phis)?;
        self.fence(Pseudo::InvertExec, &[Class::SCC], &[saved]);
        let second = self.divergent_arm(head, &sides[1], phis)?;
        let merge = self.block();
        self.link(first.last_block, merge, LOGICAL);
        self.link(second.last_block, merge, LOGICAL);

        let sources = |index: usize| [first.sources[index], second.sources[index]];
        let is_mask = |phi: &Phi| self.function[phi.result].ty == Type::Bool;
        let are_masks: Vec<bool> = phis.iter().map(is_mask).collect();
        let mut results = Parts::from_elem(Operand::undef(), phis.len());
        for (index, phi) in phis.iter().enumerate().filter(|&(index, _)| !are_masks[index]) {
            results[index] = self.phi(self.class_of(phi.result), &sources(index));
        }
        self.fence(Pseudo::RestoreExec, &[], &[saved]);
        self.exec = exec;
        for index in (0..phis.len()).filter(|&index| are_masks[index]) {
            let mut masks = sources(index).map(Mask::unclean);
            masks.rotate_left(negate.into());
            results[index] = self.choose(lanes, masks).operand;
        }
        Ok(results)
    }

    /// A side, the block that bypasses it, and the beginning of the block where the two meet.
    fn divergent_arm(&mut self, head: usize, side: &Side, phis: &[Phi]) -> Result<Arm> {
        let (fork, weight, exact) = (self.block(), self.weight, self.exact);
        let first_temp = Temp(self.program.classes.len() as u32);
        self.weight = weight * DIVERGENT_ARM;
        let entry = self.begin_block_after(fork, LINEAR);
        self.link(head, entry, LOGICAL);
        self.change_exec(None);
        let mut arm = self.arm(side, phis)?;

        self.weight = weight * BYPASS;
        self.begin_block_after(fork, LINEAR);
        let bypass = self.jump();
        self.weight = weight;
        let join = self.begin_block_after(arm.last_block, LINEAR);
        self.link(bypass, join, LINEAR);

        self.exact = arm.exact.zip(exact).map(|(after, before)| self.merge_masks(&[after, before]));
        for (source, phi) in arm.sources.iter_mut().zip(phis) {
            if self.function[phi.result].ty == Type::Bool && source.temp() >= Some(first_temp) {
                *source = self.merge_masks(&[*source, Operand::new(Source::Undef, source.halves)]);
            }
        }
        Ok(arm)
    }
}
