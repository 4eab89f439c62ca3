//! The blocks of each function, the phis at their starts, and the inlining of calls.

use ::spirv::Op;
use smallvec::SmallVec;

use super::flow::Flow;
use super::instruction::Instruction;
use super::items::{Item, Scalars, expected, mismatch};
use super::types::TypeId;
use super::{Id, Reader};
use crate::backend::ir::Variable;
use crate::backend::{Error, Result};

/// An index in [`Functions::blocks`].
pub type BlockId = usize;

/// The block after the entry point.
pub const END: BlockId = 0;

/// A call ends a block too, and returns to the next one.
#[derive(Clone, Copy, Default)]
pub struct Block {
    pub label: Id,
    /// Word offsets: of the first instruction, of the merge instruction or 0, and of the last.
    pub start: usize,
    pub merge: usize,
    pub last: usize,
    /// The end of its phis, or 0.
    phis_end: usize,
    pub is_loop_header: bool,
    /// How many branches name it.
    pub references: u32,
    /// Several paths meet here, though no construct names it as its end.
    pub is_join: bool,

    /// If a construct that is open ends here, how many loops were open before it.
    pub awaited_in: Option<u32>,
    /// The newest call that has translated it.
    pub visited_by: u32,
    /// The call in which its phis got variables, and the first of those.
    variables: (u32, usize),
}

#[derive(Clone, Copy)]
struct Function {
    offset: usize,
    first_block: Option<BlockId>,
    is_running: bool,
}

#[derive(Default)]
pub struct Functions {
    pub blocks: Vec<Block>,
    pub has_joins: bool,
    list: Vec<Function>,
    /// For the scalars of phis.
    variables: Vec<Variable>,
    /// The variables of the running functions.
    pub locals: Vec<Variable>,
    /// The innermost call that is being inlined.
    pub call: Call,
    call_count: u32,
}

#[derive(Clone, Copy, Default)]
pub struct Call {
    pub number: u32,
    depth: u32,
    returns_to: BlockId,
    /// The result's type, and its first variable.
    result: Option<(TypeId, usize)>,
}

impl<'a> Reader<'a> {
    pub fn find_blocks(&mut self, mut offset: usize) -> Result<()> {
        self.functions.blocks.push(Block { awaited_in: Some(0), ..Block::default() });
        let mut open: Option<Block> = None;
        let (mut referenced, mut ends) = (Vec::new(), Vec::new());
        while offset < self.words.len() {
            let inst = Instruction::at(self.words, offset)?;
            offset = inst.end();
            let next_block = self.functions.blocks.len();
            match (inst.op, &mut open) {
                (Op::Function, None) => {
                    self.define(inst[1], Item::Function(self.functions.list.len() as u32))?;
                    let function = Function { offset, first_block: None, is_running: false };
                    self.functions.list.push(function);
                }
                (Op::Label, None) => {
                    self.define(inst[0], Item::Block(next_block as u32))?;
                    if let Some(function) = self.functions.list.last_mut() {
                        function.first_block.get_or_insert(next_block);
                    }
                    open = Some(Block { label: inst[0], start: offset, ..Block::default() });
                }
                (Op::Function | Op::Label | Op::FunctionEnd, Some(_)) => {
                    return Err(inst.locate(Error::invalid("the block before it does not end")));
                }
                (Op::Phi, Some(block)) => block.phis_end = offset,
                (Op::SelectionMerge | Op::LoopMerge, Some(block)) => {
                    block.merge = inst.offset;
                    // A loop of one block is its own continue target, and may be entered twice.
                    let is_other = |id: &&Id| **id != block.label;
                    ends.extend(
                        inst.from(0)
                            .iter()
                            .take(1 + usize::from(inst.op == Op::LoopMerge))
                            .filter(is_other),
                    );
                }
                (Op::FunctionCall, Some(block)) => {
                    self.functions.blocks.push(Block { last: inst.offset, ..*block });
                    *block = Block { label: block.label, start: offset, ..Block::default() };
                }
                (op, Some(block)) if ends_block(op) => {
                    referenced.extend_from_slice(match op {
                        Op::Branch => inst.from(0),
                        Op::BranchConditional | Op::Switch => inst.from(1),
                        _ => &[],
                    });
                    self.functions.blocks.push(Block { last: inst.offset, ..*block });
                    if block.merge != 0
                        && Instruction::at(self.words, block.merge)?.op == Op::LoopMerge
                    {
                        let (label, merge) = (block.label, block.merge);
                        self.mark_loop_header(label, merge)?;
                    }
                    open = None;
                }
                _ => {}
            }
        }
        if open.is_some() {
            return Err(Error::invalid("the module ends in the middle of a block"));
        }
        self.count_references(&referenced, &ends);
        Ok(())
    }

    fn count_references(&mut self, referenced: &[Id], construct_ends: &[Id]) {
        for &id in referenced {
            if let Item::Block(block) = self.item(id) {
                let block = &mut self.functions.blocks[block as usize];
                block.references += 1;
                block.is_join = block.references > 1 + u32::from(block.is_loop_header);
            }
        }
        for &id in construct_ends {
            if let Item::Block(block) = self.item(id) {
                self.functions.blocks[block as usize].is_join = false;
            }
        }
        self.functions.has_joins = self.functions.blocks.iter().any(|block| block.is_join);
    }

    /// Calls may have split the header: the loop begins with the first part.
    fn mark_loop_header(&mut self, label: Id, merge: usize) -> Result<()> {
        let first = self.block_of(label)?;
        let blocks = &mut self.functions.blocks;
        blocks.last_mut().expect("the header").merge = 0;
        (blocks[first].merge, blocks[first].is_loop_header) = (merge, true);
        Ok(())
    }

    pub fn block_of(&self, label: Id) -> Result<BlockId> {
        match self.item(label) {
            Item::Block(block) => Ok(block as usize),
            _ => Err(expected(label, "a label")),
        }
    }

    pub fn run_entry_point(&mut self) -> Result<()> {
        for id in std::mem::take(&mut self.entry.initialized) {
            self.pointer(id)?;
        }
        self.inline(self.entry.function, &[], END, None).map(drop)
    }

    pub fn call(&mut self, inst: Instruction, returns_to: BlockId) -> Result<Flow> {
        let ty = self.ty(inst[0]).map_err(|error| inst.locate(error))?;
        let loops = self.ir.loop_depth();
        let first = self.declare_variables(ty, loops, false)?;
        self.functions.blocks[returns_to].awaited_in = Some(loops);
        let flow = self.inline(inst[2], inst.from(3), returns_to, Some((ty, first)))?;
        self.functions.blocks[returns_to].awaited_in = None;
        self.bind_variables(inst[1], ty, first, true)?;
        Ok(flow)
    }

    fn inline(
        &mut self,
        id: Id,
        arguments: &[Id],
        returns_to: BlockId,
        result: Option<(TypeId, usize)>,
    ) -> Result<Flow> {
        let Item::Function(index) = self.item(id) else { return Err(expected(id, "a function")) };
        let function = self.functions.list[index as usize];
        let first_block = function.first_block.ok_or_else(|| expected(id, "defined"))?;
        if function.is_running {
            return Err(Error::invalid(format!("function %{id} calls itself")));
        }
        self.check_nesting(self.functions.call.depth)?;
        self.pass_arguments(function.offset, arguments)?;

        self.functions.call_count += 1;
        let (number, depth) = (self.functions.call_count, self.functions.call.depth + 1);
        let call = Call { number, depth, returns_to, result };
        let caller = std::mem::replace(&mut self.functions.call, call);
        let first_local = self.functions.locals.len();
        self.functions.list[index as usize].is_running = true;
        let flow = self.follow(first_block, 0)?;
        self.functions.list[index as usize].is_running = false;
        self.functions.locals.drain(first_local..).for_each(|local| self.ir.release(local));
        self.functions.call = caller;
        Ok(flow)
    }

    fn pass_arguments(&mut self, mut offset: usize, arguments: &[Id]) -> Result<()> {
        let mut arguments = arguments.iter();
        loop {
            let inst = Instruction::at(self.words, offset)?;
            match inst.op {
                Op::Label => return Ok(()),
                Op::FunctionParameter => {
                    let argument = arguments.next().copied().unwrap_or(0);
                    self.copy(inst[1], argument).map_err(|error| inst.locate(error))?;
                }
                _ => {}
            }
            offset = inst.end();
        }
    }

    /// Gives the block to go on with.
    pub fn return_from_call(&mut self, inst: Instruction) -> Result<BlockId> {
        let call = self.functions.call;
        if let (Op::ReturnValue, Some((ty, first))) = (inst.op, call.result) {
            self.assign_variables(ty, first, inst[0]).map_err(|error| inst.locate(error))?;
        }
        Ok(call.returns_to)
    }

    pub fn declare_variables(&mut self, ty: TypeId, loops: u32, carried: bool) -> Result<usize> {
        let first = self.functions.variables.len();
        for undef in self.blank(ty, false)? {
            self.functions.variables.push(self.ir.variable_since(undef, loops, carried));
        }
        Ok(first)
    }

    pub fn assign_variables(&mut self, ty: TypeId, first: usize, source: Id) -> Result<()> {
        let values = self.values(source)?;
        if !self.fits(ty, &values) {
            return Err(mismatch());
        }
        for (&variable, value) in self.functions.variables[first..].iter().zip(values) {
            self.ir.set(variable, value);
        }
        Ok(())
    }

    pub fn bind_variables(
        &mut self,
        id: Id,
        ty: TypeId,
        first: usize,
        release: bool,
    ) -> Result<()> {
        let variables = &self.functions.variables[first..][..self.types[ty].scalars as usize];
        let values: Scalars = variables.iter().map(|&variable| self.ir.get(variable)).collect();
        if release {
            variables.iter().for_each(|&variable| self.ir.release(variable));
        }
        self.bind(id, ty, &values)
    }

    /// Each phi with its type, which is looked up once so that nothing can change it on the way.
    fn phis(&self, block: BlockId) -> Result<SmallVec<[(Instruction<'a>, TypeId); 8]>> {
        let Block { start: mut offset, phis_end, .. } = self.functions.blocks[block];
        let mut phis = SmallVec::new();
        while offset < phis_end {
            let inst = Instruction::at(self.words, offset)?;
            if inst.op == Op::Phi {
                phis.push((inst, self.ty(inst[0]).map_err(|error| inst.locate(error))?));
            }
            offset = inst.end();
        }
        Ok(phis)
    }

    /// Sets the variables of the phis of `to`. That does no harm to lanes that go elsewhere.
    pub fn take_edge(&mut self, from: BlockId, to: BlockId) -> Result<()> {
        let block = self.functions.blocks[to];
        if block.phis_end == 0 {
            return Ok(());
        }
        let (phis, call) = (self.phis(to)?, self.functions.call.number);
        if block.variables.0 != call {
            self.functions.blocks[to].variables = (call, self.functions.variables.len());
            let loops = block.awaited_in.unwrap_or(self.ir.loop_depth());
            for &(_, ty) in &phis {
                self.declare_variables(ty, loops, block.is_loop_header)?;
            }
        }
        let mut first = self.functions.blocks[to].variables.1;
        let label = self.functions.blocks[from].label;
        for (phi, ty) in phis {
            self.spend(phi.from(2).len() as u32 / 16)?;
            if let Some(pair) = phi.from(2).chunks_exact(2).find(|pair| pair[1] == label) {
                self.assign_variables(ty, first, pair[0]).map_err(|error| phi.locate(error))?;
            }
            first += self.types[ty].scalars as usize;
        }
        Ok(())
    }

    /// Defines the phis of a block. Those of a loop's header keep their variables for the back edge.
    pub fn enter_phis(&mut self, block: BlockId) -> Result<()> {
        let Block { phis_end, variables: (call, mut first), is_loop_header, .. } =
            self.functions.blocks[block];
        if phis_end == 0 {
            return Ok(());
        }
        if call != self.functions.call.number {
            return Err(Error::invalid("a block has phis, but no branch leads to it"));
        }
        for (phi, ty) in self.phis(block)? {
            self.bind_variables(phi[1], ty, first, !is_loop_header)?;
            first += self.types[ty].scalars as usize;
        }
        Ok(())
    }

    pub fn release_phis(&mut self, header: BlockId) -> Result<()> {
        let count = self.phis(header)?.iter().map(|&(_, ty)| self.types[ty].scalars as usize).sum();
        let first = self.functions.blocks[header].variables.1;
        for &variable in self.functions.variables.iter().skip(first).take(count) {
            self.ir.release(variable);
        }
        Ok(())
    }
}

fn ends_block(op: Op) -> bool {
    matches!(op, Op::Branch | Op::BranchConditional | Op::Switch | Op::Unreachable)
        || matches!(op, Op::Return | Op::ReturnValue | Op::Kill | Op::TerminateInvocation)
        || matches!(op, Op::EmitMeshTasksEXT | Op::IgnoreIntersectionKHR | Op::TerminateRayKHR)
}
