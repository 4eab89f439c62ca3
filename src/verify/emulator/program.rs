//! Decodes a binary once, and checks what can be checked without running it.

use super::passes::{self, Pass};
use super::shortcuts::{self, Shortcut};
use super::{Result, illegal, locate, unknown};
use crate::isa::abi::{ABI_VERSION, Abi, Binary};
use crate::isa::{self, DecodeError, Fields, Instruction, Operand, Reg};
use std::ops::Range;

const MAX_SGPRS: u32 = 106;
const MAX_VGPRS: u32 = 256;
const MAX_LDS_BYTES: u32 = 64 << 10;
/// A wave has at most 8191 KiB.
const MAX_SCRATCH_BYTES_PER_WAVE: u64 = 8191 << 10;

pub struct Program<'a> {
    pub(super) binary: &'a Binary,
    pub(super) steps: Vec<Step>,
    pub(super) passes: Vec<Pass>,
}

pub(super) struct Step {
    pub instruction: Instruction,
    /// In bytes, from the start of the code.
    pub offset: u32,
    /// The index of the step that a branch leads to.
    pub target: usize,
    /// Where a VALU instruction's work is in [`Program::passes`], if it stays within each lane.
    pub passes: Range<usize>,
    pub shortcut: Option<Shortcut>,
}

impl<'a> Program<'a> {
    pub fn new(binary: &'a Binary) -> Result<Program<'a>> {
        let abi = &binary.abi;
        check_abi(abi)?;
        let Some(code) = binary.bytes.get(..binary.code_size as usize) else {
            return illegal("the binary is shorter than its code");
        };
        let instructions = match isa::decode_all(code, abi.wave_size) {
            Ok(instructions) => instructions,
            Err(error @ DecodeError::Truncated) => return illegal(error.to_string()),
            Err(error) => return unknown(error.to_string()),
        };

        let mut program =
            Program { binary, steps: Vec::with_capacity(instructions.len()), passes: Vec::new() };
        let (mut offset, mut words) = (0, Vec::new());
        for instruction in instructions {
            let first = program.passes.len();
            check_encoding(&instruction, &mut words)
                .and_then(|()| check_registers(&instruction, abi))
                .and_then(|()| passes::plan(&instruction, abi.wave_size, &mut program.passes))
                .map_err(|fault| locate(fault, offset, &instruction))?;
            program.steps.push(Step {
                instruction,
                offset,
                target: 0,
                passes: first..program.passes.len(),
                shortcut: shortcuts::find(&instruction, &program.passes[first..]),
            });
            offset += 4 * isa::size(&instruction) as u32;
        }
        program.resolve_branches()?;
        Ok(program)
    }

    fn resolve_branches(&mut self) -> Result {
        for index in 0..self.steps.len() {
            let Step { instruction, offset, .. } = &self.steps[index];
            let Some(distance) = instruction.branch_distance() else { continue };
            let target = *offset as isize + 4 + 4 * distance;
            let found = self.steps.binary_search_by_key(&target, |step| step.offset as isize);
            let found = found.or_else(|_| illegal("a branch leads to no instruction"));
            self.steps[index].target =
                found.map_err(|fault| locate(fault, *offset, instruction))?;
        }
        Ok(())
    }
}

fn check_abi(abi: &Abi) -> Result {
    if abi.version != ABI_VERSION {
        return unknown(format!("ABI version {}", abi.version));
    }
    let scratch = u64::from(abi.scratch_bytes_per_lane) * u64::from(abi.wave_size);
    let limits = [
        ("lanes in a wave", abi.wave_size, matches!(abi.wave_size, 32 | 64)),
        ("VGPRs", abi.vgprs, abi.vgprs <= MAX_VGPRS),
        ("bytes of LDS", abi.lds_bytes, abi.lds_bytes <= MAX_LDS_BYTES),
        (
            "bytes of scratch for each lane",
            abi.scratch_bytes_per_lane,
            scratch <= MAX_SCRATCH_BYTES_PER_WAVE,
        ),
    ];
    match limits.iter().find(|(.., possible)| !possible) {
        Some((what, count, _)) => illegal(format!("the hardware cannot have {count} {what}")),
        None => Ok(()),
    }
}

/// The decoder reads any bits; the encoder knows which combinations mean something.
fn check_encoding(instruction: &Instruction, words: &mut Vec<u32>) -> Result {
    words.clear();
    match isa::encode(instruction, words) {
        Ok(()) => Ok(()),
        Err(error) if error.breaks_hardware_rule() => illegal(error.reason),
        Err(error) => unknown(format!("a form in which {}", error.reason)),
    }
}

fn check_registers(instruction: &Instruction, abi: &Abi) -> Result {
    let more_addresses = match &instruction.fields {
        Fields::Image(image) => &image.more_addresses[..image.more_address_count.into()],
        _ => &[],
    };
    let more_addresses =
        more_addresses.iter().map(|&number| Operand::Reg(Reg::vgpr(number.into()), 1));
    for operand in instruction.defs.into_iter().chain(instruction.operands).chain(more_addresses) {
        let registers = operand.registers();
        let (end, declared, file) = match registers.start as u32 {
            ..MAX_SGPRS => (registers.end, abi.sgprs, "SGPRs"),
            256.. => (registers.end - 256, abi.vgprs, "VGPRs"),
            _ => continue,
        };
        if end as u32 > declared {
            return illegal(format!(
                "{operand} lies past the {declared} {file} that the shader declares"
            ));
        }
    }
    Ok(())
}
