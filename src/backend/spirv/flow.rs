//! Turns SPIR-V's branches into the IR's ifs, loops and conditional breaks.
//!
//! Translating a stretch of code gives a [`Flow`]: the blocks that its lanes are headed for, each
//! with a condition. A block that an open construct awaits (a merge, a continue target, a case, a
//! caller) stays in the flow until that construct takes it up. Any other is translated next, under
//! an if where only some lanes go there. Lanes headed out of a loop break as soon as the flow is
//! back directly in its body.

use ::spirv::{LoopControl, Op as SpirvOp};
use smallvec::{SmallVec, smallvec};

use super::Reader;
use super::functions::{Block, BlockId, END};
use super::instruction::Instruction;
use super::items::{Item, mismatch};
use crate::backend::ir::{Alu, Op, Type, Value, Variable};
use crate::backend::{Error, Result};
use crate::pipeline::StageKind;

/// After this many jumps in a row, the code that follows is no longer nested ever deeper.
const MAX_CHAIN: u32 = 6;

/// Where lanes go next. If there is only one block, all of them go there.
pub type Flow = SmallVec<[(BlockId, Value); 3]>;

type Blocks = SmallVec<[BlockId; 4]>;

#[derive(Default)]
pub struct Position {
    /// SPIR-V's constructs that are open.
    nesting: u32,
    loops: Vec<OpenLoop>,
}

struct OpenLoop {
    /// The builder's depth directly in its body.
    depth: usize,
    /// Where lanes go after it, each with the variable that says whether they do.
    exits: SmallVec<[(BlockId, Variable); 2]>,
    /// All lanes have left by now.
    is_empty: bool,
}

fn condition_of(flow: &Flow, block: BlockId) -> Option<Value> {
    flow.iter().find(|entry| entry.0 == block).map(|entry| entry.1)
}

impl<'a> Reader<'a> {
    pub fn check_nesting(&self, open: u32) -> Result<()> {
        let limit = self.options.max_nesting;
        if open >= limit {
            let cause = format!("control flow is nested more than {limit} deep (limit.nesting)");
            return Err(Error::invalid(cause));
        }
        Ok(())
    }

    fn all_to(&mut self, block: BlockId) -> Flow {
        smallvec![(block, self.ir.bool(true))]
    }

    pub fn add_to(&mut self, flow: &mut Flow, block: BlockId, condition: Value) {
        match flow.iter_mut().find(|entry| entry.0 == block) {
            _ if self.ir.as_bool(condition) == Some(false) => {}
            Some(entry) => entry.1 = self.ir.alu(Alu::Or, &[entry.1, condition]),
            None => flow.push((block, condition)),
        }
    }

    fn is_awaited(&self, block: BlockId) -> bool {
        self.functions.blocks[block].awaited_in.is_some()
    }

    /// Gives false if an outer construct awaits the block already.
    pub fn await_block(&mut self, block: BlockId) -> bool {
        let is_new = !self.is_awaited(block);
        self.functions.blocks[block].awaited_in.get_or_insert(self.ir.loop_depth());
        is_new
    }

    pub fn stop_awaiting(&mut self, block: BlockId, was_new: bool) {
        if was_new {
            self.functions.blocks[block].awaited_in = None;
        }
    }

    pub fn follow(&mut self, block: BlockId, chain: u32) -> Result<Flow> {
        let flow = self.all_to(block);
        self.proceed(flow, chain)
    }

    /// Translates until all lanes are at blocks that are awaited. `chain` counts the ifs that this
    /// sequence of blocks has opened to skip its own rest; a long one hands that rest back.
    pub fn proceed(&mut self, mut flow: Flow, chain: u32) -> Result<Flow> {
        loop {
            self.break_out(&mut flow);
            if let [only] = &mut flow[..] {
                only.1 = self.ir.bool(true);
            }
            let Some(&(next, _)) = flow.iter().find(|entry| !self.is_awaited(entry.0)) else {
                return Ok(flow);
            };
            flow = match flow.len() {
                1 => self.block(next, chain)?,
                _ if chain >= MAX_CHAIN => return Ok(flow),
                _ => self.guard(flow, next, chain + 1)?,
            };
        }
    }

    fn leaves_loop(&self, block: BlockId) -> bool {
        self.functions.blocks[block].awaited_in.is_some_and(|loops| loops < self.ir.loop_depth())
    }

    fn is_directly_in_loop(&self) -> bool {
        self.flow.loops.last().is_some_and(|open| open.depth == self.ir.depth())
    }

    /// Takes the lanes that leave the loop out of the flow, if a break may stand here.
    fn break_out(&mut self, flow: &mut Flow) {
        if !self.is_directly_in_loop() || !flow.iter().any(|entry| self.leaves_loop(entry.0)) {
            return;
        }
        let (mut leaving, staying): (Flow, Flow) =
            flow.iter().copied().partition(|entry| self.leaves_loop(entry.0));
        let (no, yes) = (self.ir.bool(false), self.ir.bool(true));
        let any = match staying.is_empty() {
            true => yes,
            false => leaving.iter().fold(no, |any, entry| self.ir.alu(Alu::Or, &[any, entry.1])),
        };
        if let [only] = &mut leaving[..] {
            only.1 = yes;
        }
        let (outer_loops, ir) = (self.ir.loop_depth() - 1, &mut self.ir);
        let OpenLoop { exits, is_empty, .. } = self.flow.loops.last_mut().expect("an open loop");
        *is_empty = staying.is_empty();
        for &(block, _) in &leaving {
            if exits.iter().all(|exit| exit.0 != block) {
                exits.push((block, ir.variable_since(no, outer_loops, false)));
            }
        }
        for &(block, variable) in exits.iter() {
            ir.set(variable, condition_of(&leaving, block).unwrap_or(no));
        }
        ir.break_if(any);
        *flow = staying;
    }

    /// Translates a block, and what follows it, for the lanes of the flow that go there.
    pub fn guard(&mut self, mut flow: Flow, block: BlockId, chain: u32) -> Result<Flow> {
        let Some(condition) = condition_of(&flow, block) else { return Ok(flow) };
        flow.retain(|entry| entry.0 != block);
        match self.ir.as_bool(condition) {
            Some(false) => return Ok(flow),
            Some(true) => return self.follow(block, chain),
            None => {}
        }
        self.ir.begin_if(condition);
        let inner = self.follow(block, chain)?;
        self.ir.begin_else();
        let no = self.ir.bool(false);
        let others = inner.iter().map(|&(block, _)| {
            let other = condition_of(&flow, block).unwrap_or(no);
            self.ir.as_bool(other).map_or(other, |known| self.ir.bool(known))
        });
        let others: SmallVec<[Value; 4]> = others.collect();
        let ended = self.ir.end_if();
        for (&(block, condition), other) in inner.iter().zip(others) {
            let merged = self.ir.merge(ended, [condition, other]);
            flow.retain(|entry| entry.0 != block);
            self.add_to(&mut flow, block, merged);
        }
        Ok(flow)
    }

    /// Ends an if, whose arms gave these flows.
    pub fn join(&mut self, arms: [Flow; 2]) -> Flow {
        let ended = self.ir.end_if();
        let mut flow = Flow::new();
        let no = self.ir.bool(false);
        for &(block, _) in arms.iter().flatten() {
            if condition_of(&flow, block).is_none() {
                let sources = arms.each_ref().map(|arm| condition_of(arm, block).unwrap_or(no));
                let merged = self.ir.merge(ended, sources);
                self.add_to(&mut flow, block, merged);
            }
        }
        flow
    }

    fn block(&mut self, id: BlockId, chain: u32) -> Result<Flow> {
        let call = self.functions.call.number;
        let block = &mut self.functions.blocks[id];
        if std::mem::replace(&mut block.visited_by, call) == call {
            let label = block.label;
            return Err(Error::invalid(format!("the control flow at %{label} is not structured")));
        }
        if block.is_loop_header {
            return self.nested(|reader| reader.repeat(id));
        }
        self.straight_line(id, chain)
    }

    fn nested(&mut self, construct: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        self.check_nesting(self.flow.nesting)?;
        self.flow.nesting += 1;
        let flow = construct(self);
        self.flow.nesting -= 1;
        flow
    }

    fn straight_line(&mut self, id: BlockId, chain: u32) -> Result<Flow> {
        self.enter_phis(id)?;
        let Block { start: mut offset, last, .. } = self.functions.blocks[id];
        loop {
            let inst = Instruction::at(self.words, offset)?;
            self.spend(16)?;
            if offset == last {
                return self.terminator(id, inst, chain);
            }
            if let Err(error) = self.translate(inst) {
                self.for_each_binding(inst, error).map_err(|error| inst.locate(error))?;
            }
            offset = inst.end();
        }
    }

    fn merge_of(&self, block: BlockId) -> Result<Option<BlockId>> {
        match self.functions.blocks[block].merge {
            0 => Ok(None),
            offset => self.block_of(Instruction::at(self.words, offset)?[0]).map(Some),
        }
    }

    fn terminator(&mut self, id: BlockId, inst: Instruction, chain: u32) -> Result<Flow> {
        let merge = self.merge_of(id)?.filter(|_| !self.functions.blocks[id].is_loop_header);
        match inst.op {
            SpirvOp::Branch => {
                let to = self.block_of(inst[0])?;
                self.take_edge(id, to)?;
                Ok(self.all_to(to))
            }
            SpirvOp::BranchConditional => {
                let condition = self.value(inst[0]).map_err(|error| inst.locate(error))?;
                if self.ir[condition].ty != Type::Bool {
                    return Err(inst.locate(mismatch()));
                }
                let arms = [self.block_of(inst[1])?, self.block_of(inst[2])?];
                // A loop's header names no end for its arms.
                let merge = match merge {
                    None if self.functions.blocks[id].is_loop_header => self.join_after(arms[0])?,
                    _ => merge,
                };
                match merge {
                    Some(merge) => self.nested(|r| r.selection(id, condition, arms, merge, chain)),
                    None => self.split(id, condition, arms),
                }
            }
            SpirvOp::Switch => self.nested(|reader| reader.switch(id, inst, merge)),
            SpirvOp::FunctionCall => self.call(inst, id + 1),
            SpirvOp::Return | SpirvOp::ReturnValue => {
                let to = self.return_from_call(inst)?;
                Ok(self.all_to(to))
            }
            SpirvOp::Kill | SpirvOp::TerminateInvocation => {
                let demotion = self.demote().map_err(|error| inst.locate(error))?;
                // Where it does no harm, killed lanes run along as helpers, which saves a branch.
                if inst.op == SpirvOp::Kill
                    && self.ir.loop_depth() == 0
                    && !self.hindsight.kills_leave
                {
                    self.findings.first_kill.get_or_insert(demotion);
                    return Ok(Flow::new());
                }
                Ok(self.all_to(END))
            }
            SpirvOp::Unreachable => Ok(Flow::new()),
            _ => Err(inst.unsupported()),
        }
    }

    pub fn demote(&mut self) -> Result<Value> {
        self.require_stage(StageKind::Fragment)?;
        let all = self.ir.bool(true);
        Ok(self.ir.emit(Op::Demote, Type::Void, &[all]))
    }

    /// The flow out of a conditional branch.
    fn split(&mut self, from: BlockId, condition: Value, arms: [BlockId; 2]) -> Result<Flow> {
        let mut flow = Flow::new();
        let opposite = self.ir.not(condition);
        self.add_to(&mut flow, arms[0], condition);
        self.add_to(&mut flow, arms[1], opposite);
        flow.iter().try_for_each(|&(to, _)| self.take_edge(from, to))?;
        Ok(flow)
    }

    fn selection(
        &mut self,
        header: BlockId,
        condition: Value,
        arms: [BlockId; 2],
        merge: BlockId,
        chain: u32,
    ) -> Result<Flow> {
        let owns_merge = self.await_block(merge);
        if let Some(join) = self.join_after(arms[0])? {
            let flow = self.nested(|r| r.selection(header, condition, arms, join, chain))?;
            let flow = self.proceed(flow, 0)?;
            self.stop_awaiting(merge, owns_merge);
            return Ok(flow);
        }
        let mut flow = self.split(header, condition, arms)?;
        if flow.len() < 2 || flow.iter().all(|entry| self.is_awaited(entry.0)) {
            flow = self.proceed(flow, 0)?;
            self.stop_awaiting(merge, owns_merge);
            return Ok(flow);
        }
        // An arm that jumps away comes first, so that all that follows can be the other arm.
        if flow[0].0 == merge
            || (self.may_reach(flow[0].0, merge)? && !self.may_reach(flow[1].0, merge)?)
        {
            flow.swap(0, 1);
        }
        let may_break = self.is_directly_in_loop();
        self.ir.begin_if(flow[0].1);
        let first = self.follow(flow[0].0, 0)?;
        if may_break && !first.is_empty() && first.iter().all(|entry| self.leaves_loop(entry.0)) {
            let second = self.all_to(flow[1].0);
            flow = self.join([first, second]);
            flow = self.proceed(flow, 0)?;
            self.stop_awaiting(merge, owns_merge);
            return Ok(flow);
        }
        self.ir.begin_else();
        let mut second = self.follow(flow[1].0, 0)?;
        self.stop_awaiting(merge, owns_merge);
        if !first.is_empty() && condition_of(&first, merge).is_none() && chain < MAX_CHAIN {
            self.flow.nesting -= 1;
            let rest = self.proceed(second, chain + 1);
            self.flow.nesting += 1;
            second = rest?;
        }
        Ok(self.join([first, second]))
    }

    /// The blocks that an arm or a case goes to from outside of the constructs nested in it.
    pub fn destinations(&mut self, start: BlockId) -> Result<Blocks> {
        Ok(self.walk(start, |_| false)?.0)
    }

    /// Where an arm meets the other, if that is before the end of their construct.
    fn join_after(&mut self, arm: BlockId) -> Result<Option<BlockId>> {
        Ok(if self.functions.has_joins { self.walk(arm, |block| block.is_join)?.1 } else { None })
    }

    /// Gives the destinations up to the first block on the way that is sought, and that block.
    fn walk(
        &mut self,
        start: BlockId,
        is_sought: impl Fn(&Block) -> bool,
    ) -> Result<(Blocks, Option<BlockId>)> {
        let (mut found, mut block) = (SmallVec::new(), start);
        for _ in 0..self.functions.blocks.len() {
            if self.is_awaited(block) {
                found.push(block);
                break;
            }
            if is_sought(&self.functions.blocks[block]) {
                return Ok((found, Some(block)));
            }
            self.spend(1)?;
            let last = Instruction::at(self.words, self.functions.blocks[block].last)?;
            block = match (self.merge_of(block)?, last.op) {
                (Some(merge), _) => merge,
                (_, SpirvOp::FunctionCall) => block + 1,
                (_, SpirvOp::Branch) => self.block_of(last[0])?,
                (_, SpirvOp::BranchConditional) => {
                    let (first, second) = (self.block_of(last[1])?, self.block_of(last[2])?);
                    let (side, on) =
                        if self.is_awaited(first) { (first, second) } else { (second, first) };
                    found.push(side);
                    on
                }
                _ => break,
            };
        }
        Ok((found, None))
    }

    fn may_reach(&mut self, arm: BlockId, merge: BlockId) -> Result<bool> {
        Ok(self.destinations(arm)?.contains(&merge))
    }

    fn repeat(&mut self, header: BlockId) -> Result<Flow> {
        let declaration = Instruction::at(self.words, self.functions.blocks[header].merge)?;
        let (merge, latch) = (self.block_of(declaration[0])?, self.block_of(declaration[1])?);
        let owns_merge = self.await_block(merge);
        let repeats = self.may_repeat(header, latch)?;
        if repeats {
            let control = LoopControl::from_bits_truncate(declaration[2]);
            let has_hint = control.intersects(LoopControl::UNROLL | LoopControl::DONT_UNROLL);
            self.ir.begin_loop_with(has_hint.then_some(control.contains(LoopControl::UNROLL)));
            self.flow.loops.push(OpenLoop {
                depth: self.ir.depth(),
                exits: SmallVec::new(),
                is_empty: false,
            });
        }
        let owns_header = self.await_block(header);
        let owns_latch = self.await_block(latch);
        let mut flow = self.straight_line(header, 0)?;
        flow = self.proceed(flow, 0)?;
        self.stop_awaiting(latch, owns_latch);
        flow = self.proceed(flow, 0)?;
        self.stop_awaiting(header, owns_header);
        self.release_phis(header)?;
        if repeats {
            flow = self.end_loop(flow.is_empty());
        }
        self.stop_awaiting(merge, owns_merge);
        Ok(flow)
    }

    /// Compilers use loops that run once in order to have something to break out of.
    fn may_repeat(&self, header: BlockId, latch: BlockId) -> Result<bool> {
        let block = self.functions.blocks[latch];
        let last = Instruction::at(self.words, block.last)?;
        let label = self.functions.blocks[header].label;
        if last.op == SpirvOp::BranchConditional
            && last[1] == label
            && last[2] != label
            && let Item::Value(ty, first) = self.item(last[0])
            && self.types[ty].scalars == 1
            && (first as usize) < self.entry.global_scalars
        {
            return Ok(self.ir.as_const(self.scalars[first as usize]) != Some(0));
        }
        Ok(block.references > 0)
    }

    fn end_loop(&mut self, never_continues: bool) -> Flow {
        let open = self.flow.loops.pop().expect("an open loop");
        if never_continues && !open.is_empty {
            let always = self.ir.bool(true);
            self.ir.break_if(always);
        }
        self.ir.end_loop();
        let mut flow = Flow::new();
        for (block, variable) in open.exits {
            let condition = self.ir.get(variable);
            self.ir.release(variable);
            self.add_to(&mut flow, block, condition);
        }
        flow
    }
}
