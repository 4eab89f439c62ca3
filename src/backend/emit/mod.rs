//! From an allocated program to bytes. These passes work on the hardware's own instructions.

mod assemble;
mod clauses;
mod expand;
mod flow;
mod forms;
mod peephole;
mod reduce;
mod waits;

pub use assemble::Assembly;

use std::fmt::{self, Display, Formatter};

use super::Options;
use super::lower::Lowered;
use super::mir::Program;
use crate::isa::{Fields, Instruction, Op};

/// Blocks in the order of the code. The last is where a fragment shader ends without lanes.
pub struct Code {
    pub blocks: Vec<Block>,
    wave_size: u32,
}

#[derive(Default)]
pub struct Block {
    pub items: Vec<Item>,
    /// A conditional branch at the end, and its target.
    branch: Option<(Op, usize)>,
    /// Where the wave goes otherwise.
    next: Option<usize>,
    /// The branch only saves time: what it skips does nothing without active lanes.
    may_drop_branch: bool,
    /// Only the wave enters it, never a lane.
    is_bypass: bool,
    pub weight: f32,
}

#[derive(Clone, Copy)]
pub struct Item {
    pub instruction: Instruction,
    /// It counts in the statistic Copies.
    pub is_copy: bool,
    /// The VGPRs that are live after it, if a listing was asked for.
    pressure: u16,
    /// A branch's block.
    target: u32,
}

impl Item {
    fn new(instruction: Instruction, pressure: u16) -> Self {
        Self { instruction, is_copy: false, pressure, target: 0 }
    }

    /// An instruction without operands.
    fn control(op: Op, immediate: u16, pressure: u16) -> Self {
        Self::new(Instruction::new(op, &[], &[], Fields::Immediate(immediate)), pressure)
    }

    fn branch(op: Op, target: usize, pressure: u16) -> Self {
        Self { target: target as u32, ..Self::control(op, 0, pressure) }
    }
}

impl Block {
    pub fn successors(&self) -> impl Iterator<Item = usize> + use<> {
        self.next.into_iter().chain(self.branch.map(|(_, target)| target))
    }
}

/// `pressure` is empty, or has a count for each instruction of the program.
pub fn run(
    program: &Program,
    lowered: &Lowered,
    pressure: &[Vec<u16>],
    options: &Options,
    after_pass: &mut dyn FnMut(&'static str, &dyn Display),
) -> Code {
    let mut code = expand::run(program, lowered, pressure);
    flow::bypass_empty_blocks(&mut code);
    after_pass("expand", &code);
    if options.peephole {
        peephole::run(&mut code);
        flow::bypass_empty_blocks(&mut code);
        after_pass("peephole", &code);
    }
    if options.drop_skips {
        flow::drop_short_skips(&mut code);
    }
    flow::lay_out(&mut code);
    after_pass("branches", &code);
    waits::insert(&mut code, options.merge_waits);
    clauses::mark(&mut code);
    after_pass("waits", &code);
    code
}

impl Display for Code {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            let successors: String = block.successors().map(|it| format!(" BB{it}")).collect();
            writeln!(
                out,
                "BB{index}:{}{successors}",
                if successors.is_empty() { "" } else { " to" }
            )?;
            for Item { instruction, target, .. } in &block.items {
                match instruction.op.is_branch() {
                    true => writeln!(out, "    {} BB{target}", instruction.op.name())?,
                    false => writeln!(out, "    {instruction}")?,
                }
            }
        }
        Ok(())
    }
}
