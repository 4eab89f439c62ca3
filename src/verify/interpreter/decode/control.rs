//! Functions, blocks and branches. Calls are inlined, and blocks that a constant rules out are left out.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use smallvec::smallvec;
use spirv::{Decoration, Op, Scope};

use super::builder::Role;
use super::module::{Function, Id, Instruction, SourceBlock};
use super::{Decoder, MAX_STEPS, Value};
use crate::verify::interpreter::cell::mask;
use crate::verify::interpreter::program::{Exit, Operation, Slot, Slots};

/// One inlined copy of a function.
struct Frame<'a> {
    blocks: HashMap<Id, &'a SourceBlock<'a>>,
    /// Only the blocks that something branches to have a label.
    labels: HashMap<Id, u32>,
    /// Each phi is a variable that its block's predecessors write.
    phis: HashMap<Id, Slot>,
    /// Where returns go, and the first slot of the result.
    after: Option<(u32, Slot)>,
}

impl<'a> Decoder<'a> {
    pub(super) fn inline(&mut self, id: Id, arguments: &[Id]) -> Result<Slots> {
        let function: &'a Function =
            self.module.functions.get(&id).context("an unknown function")?;
        ensure!(!self.calls.contains(&id), "recursion");
        ensure!(!function.blocks.is_empty(), "a function without a body");
        for (&parameter, &argument) in function.parameters.iter().zip(arguments) {
            let value = self.value(argument)?;
            self.set(parameter, value)?;
        }
        self.calls.push(id);
        let result = self.body(function);
        self.calls.pop();
        result
    }

    fn body(&mut self, function: &'a Function<'a>) -> Result<Slots> {
        let blocks = function.blocks.iter().map(|block| (block.label, block)).collect();
        let mut frame = Frame { blocks, labels: HashMap::new(), phis: HashMap::new(), after: None };
        let size = self.size(function.result_type)?;
        for (index, block) in function.blocks.iter().enumerate() {
            match frame.labels.get(&block.label) {
                Some(&label) => self.labels[label as usize] = self.b.blocks.len() as u32,
                None if index == 0 => {}
                None => continue,
            }
            let (&exit, instructions) =
                block.instructions.split_last().context("an empty block")?;
            if exit.op != Op::Unreachable {
                let count = self.reached.len() as u32;
                self.b.covers.push(*self.reached.entry(block.label).or_insert(count));
            }
            for &instruction in instructions {
                self.b.step_count += 1;
                ensure!(
                    self.b.step_count <= MAX_STEPS,
                    "more than {MAX_STEPS} steps after inlining"
                );
                self.instruction(instruction, &mut frame)?;
            }
            if !matches!(exit.op, Op::Return | Op::ReturnValue) {
                let exit = self.exit(exit, block.label, &mut frame)?;
                self.b.finish_block(exit);
                continue;
            }
            let returned = self.concatenate(exit.words)?;
            ensure!(
                returned.len() == size as usize,
                "a function returns a value of the wrong type"
            );
            if frame.after.is_none() && index + 1 == function.blocks.len() {
                return Ok(returned);
            }
            let (label, result) = self.after(&mut frame, size);
            (result..).zip(returned).for_each(|(to, from)| self.b.copy(to, from));
            self.b.finish_block(Exit::jump(label));
        }
        let (label, result) = self.after(&mut frame, size);
        self.labels[label as usize] = self.b.blocks.len() as u32;
        Ok((result..result + size).map(|slot| self.b.read(slot)).collect())
    }

    fn new_label(&mut self) -> u32 {
        self.labels.push(0);
        self.labels.len() as u32 - 1
    }

    fn after(&mut self, frame: &mut Frame, size: u32) -> (u32, Slot) {
        *frame
            .after
            .get_or_insert_with(|| (self.new_label(), self.b.allocate(Role::Temporary, size)))
    }

    fn phi(
        &mut self,
        instruction: Instruction,
        frame: &mut Frame,
    ) -> Result<std::ops::Range<Slot>> {
        let size = self.size(instruction.word(0))?;
        let variable = frame.phis.entry(instruction.word(1));
        let first = *variable.or_insert_with(|| self.b.allocate(Role::Temporary, size));
        Ok(first..first + size)
    }

    /// The target's label. All the block's lanes write its phis: those that go elsewhere write
    /// them again before they get there.
    fn edge(&mut self, from: Id, to: Id, frame: &mut Frame<'a>) -> Result<u32> {
        let target = *frame.blocks.get(&to).context("a branch to an unknown block")?;
        for &phi in target.instructions.iter().filter(|instruction| instruction.op == Op::Phi) {
            let source = phi.from(2).chunks_exact(2).find(|pair| pair[1] == from);
            let values =
                self.data(source.context("a phi lacks one of its predecessors")?[0])?.slots;
            self.phi(phi, frame)?.zip(values).for_each(|(to, from)| self.b.copy(to, from));
        }
        Ok(*frame.labels.entry(to).or_insert_with(|| self.new_label()))
    }

    fn exit(&mut self, instruction: Instruction, from: Id, frame: &mut Frame<'a>) -> Result<Exit> {
        let word = |index| instruction.word(index);
        let (selector, mut cases, default) = match instruction.op {
            Op::Branch => return Ok(Exit::jump(self.edge(from, word(0), frame)?)),
            Op::BranchConditional => (self.scalar(word(0))?, vec![(1, word(1))], word(2)),
            Op::Switch => {
                let (selector, width) = self.numeric(word(0))?;
                let case = |words: &[u32]| match *words {
                    [low, high, label] => (u64::from(low) | u64::from(high) << 32, label),
                    _ => (u64::from(words[0]) & mask(width), words[1]),
                };
                let cases = instruction.from(2).chunks_exact(if width == 64 { 3 } else { 2 });
                (selector[0], cases.map(case).collect(), word(1))
            }
            Op::Kill | Op::TerminateInvocation => {
                self.b.push(Operation::Kill, smallvec![], &[]);
                return Ok(Exit::Finish);
            }
            Op::Unreachable => return Ok(Exit::Unreachable),
            op => bail!("Op{op:?}"),
        };
        if let Some(known) = self.b.known(selector) {
            let taken = cases.iter().find(|case| case.0 == known).map_or(default, |case| case.1);
            return Ok(Exit::jump(self.edge(from, taken, frame)?));
        }
        for (_, target) in &mut cases {
            *target = self.edge(from, *target, frame)?;
        }
        Ok(Exit::Branch {
            selector: Some(selector),
            cases,
            default: self.edge(from, default, frame)?,
        })
    }

    fn instruction(&mut self, instruction: Instruction, frame: &mut Frame) -> Result<()> {
        let word = |index| instruction.word(index);
        self.b.precise = self.decoration(word(1), Decoration::NoContraction).is_some();
        let effect = match instruction.op {
            Op::SelectionMerge
            | Op::LoopMerge
            | Op::MemoryBarrier
            | Op::AssumeTrueKHR
            | Op::ExtInstWithForwardRefsKHR => return Ok(()),
            Op::Phi => {
                let slots = self.phi(instruction, frame)?.map(|slot| self.b.read(slot)).collect();
                return self.define(instruction, slots);
            }
            Op::FunctionCall => {
                let slots = self.inline(word(2), instruction.from(3))?;
                return self.define(instruction, slots);
            }
            Op::CopyObject | Op::ExpectKHR => {
                let value: Value = self.value(word(2))?;
                return self.set(word(1), value);
            }
            Op::Undef => return self.constant(instruction),
            Op::ExtInst => return self.extended(instruction),
            Op::IsHelperInvocationEXT => {
                let is_helper = self.b.emit(Operation::IsHelper, &[]);
                return self.define(instruction, smallvec![is_helper]);
            }
            Op::ReadClockKHR => {
                let of_device = self.literal(word(2))? != Scope::Subgroup as u64;
                let of_device = self.b.bits(of_device.into());
                let time = self.b.emit(Operation::Clock, &[of_device]);
                let slots = self.b.regroup(smallvec![time], 64, self.types.scalar(word(0))?.width);
                return self.define(instruction, slots);
            }
            Op::BeginInvocationInterlockEXT => Operation::Interlock { begins: true },
            Op::EndInvocationInterlockEXT => Operation::Interlock { begins: false },
            Op::ControlBarrier => {
                Operation::Barrier { workgroup: self.literal(word(0))? != Scope::Subgroup as u64 }
            }
            Op::DemoteToHelperInvocation => Operation::Demote,
            Op::EmitStreamVertex | Op::EndStreamPrimitive if self.literal(word(0))? != 0 => {
                bail!("vertex streams");
            }
            Op::EmitVertex | Op::EmitStreamVertex => {
                self.b.settle(0..Slot::MAX);
                Operation::EmitVertex
            }
            Op::EndPrimitive | Op::EndStreamPrimitive => Operation::EndPrimitive,
            _ => {
                let done = self.memory(instruction)?
                    || self.image(instruction)?
                    || self.subgroup(instruction)?;
                return if done { Ok(()) } else { self.arithmetic(instruction) };
            }
        };
        self.b.push(effect, smallvec![], &[]);
        Ok(())
    }
}
