//! The statistics that can be read off machine code, as RADV defines them.

mod cycles;
mod occupancy;

pub use cycles::Cycles;
pub use occupancy::{Launch, LaunchStage};

use super::{Format, Instruction, Operand};

/// A basic block of the graph that the wave follows. Blocks come in the order of the code.
#[derive(Clone, Copy, Debug)]
pub struct Block<'a> {
    pub instructions: &'a [Instruction],
    /// How often it is assumed to run for each run of the shader.
    pub weight: f64,
    pub predecessors: &'a [u32],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub instructions: u64,
    pub branches: u64,
    pub valu: u64,
    pub salu: u64,
    pub vmem: u64,
    pub smem: u64,
    pub vmem_clauses: u64,
    pub smem_clauses: u64,
}

impl Counts {
    pub fn of<'a>(blocks: impl IntoIterator<Item = Block<'a>>) -> Counts {
        let mut counts = Counts::default();
        for Block { instructions, .. } in blocks {
            counts.instructions += instructions.len() as u64;
            for (index, instruction) in instructions.iter().enumerate() {
                let op = instruction.op;
                if op.is_valu() {
                    counts.valu += 1;
                } else if op.access().is_some() && op.format() != Format::Ds {
                    let in_run = |earlier: &&Instruction| {
                        earlier.op.access().is_some() && earlier.op.class() == op.class()
                    };
                    let mut run = instructions[..index].iter().rev().take_while(in_run);
                    let begins = u64::from(!run.any(|earlier| pairs(earlier, instruction)));
                    let (total, clauses) = match op.is_vmem() {
                        true => (&mut counts.vmem, &mut counts.vmem_clauses),
                        false => (&mut counts.smem, &mut counts.smem_clauses),
                    };
                    *total += 1;
                    *clauses += begins;
                } else {
                    counts.salu += u64::from(op.is_salu() && op.class() != super::Class::Wait);
                    counts.branches += u64::from(op.is_branch());
                }
            }
        }
        counts
    }
}

/// Whether two adjacent scalar or vector memory accesses belong in one clause. Nothing between them
/// can have changed a descriptor, so the same registers hold the same one.
pub fn pairs(a: &Instruction, b: &Instruction) -> bool {
    let returns = |instruction: &Instruction| instruction.defs[0] != Operand::None;
    let accesses = a.op.access().is_some() && b.op.access().is_some();
    accesses
        && a.op.format() == b.op.format()
        && returns(a) == returns(b)
        && match a.op.format() {
            Format::Global | Format::Scratch => true,
            Format::Smem if !a.op.has_buffer_base() && !b.op.has_buffer_base() => true,
            Format::Ds => false,
            _ => a.operands[0] == b.operands[0],
        }
}

/// The CRC-32 of a binary's bytes, without the final inversion.
pub fn hash(bytes: &[u8]) -> u32 {
    !crc32fast::hash(bytes)
}
