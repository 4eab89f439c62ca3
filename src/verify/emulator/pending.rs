//! The memory operations that no wait has covered yet, and the registers that they hold.
//!
//! The emulator performs each at once, so this is what notices a missing wait.

use super::word::{low_bits, whole_quads};
use super::{Result, illegal};
use crate::isa::{Export, Fields, Format, Instruction, Op, Operand, Reg, Wait};
use std::collections::VecDeque;

/// Operations of one kind finish in order, scalar loads apart.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Vector,
    Lds,
    Scalar,
    Position,
    Parameter,
    Color,
}

const EXPORTS: [Kind; 3] = [Kind::Position, Kind::Parameter, Kind::Color];
const LOADS: [Kind; 3] = [Kind::Vector, Kind::Lds, Kind::Scalar];

struct Operation {
    op: Op,
    /// What a load writes, or an export reads.
    registers: [Operand; 4],
    lanes: u64,
}

pub struct Pending {
    queues: [VecDeque<Operation>; 6],
    /// How many operations hold each register.
    holders: [u32; 512],
    outstanding: usize,
    /// Vector stores, and atomics without a result.
    pub stores: u32,
    /// How many LDS operations the wave has begun.
    pub lds_issued: u32,
}

impl Default for Pending {
    fn default() -> Pending {
        Pending {
            queues: Default::default(),
            holders: [0; 512],
            outstanding: 0,
            stores: 0,
            lds_issued: 0,
        }
    }
}

fn kind_of(instruction: &Instruction) -> Option<Kind> {
    Some(match (instruction.op.format(), instruction.fields) {
        (Format::Smem, _) => Kind::Scalar,
        (Format::Ds, _) => Kind::Lds,
        (_, Fields::Export(Export { target: ..Export::POSITION, .. })) => Kind::Color,
        (_, Fields::Export(Export { target: ..Export::PRIMITIVE, .. })) => Kind::Position,
        (Format::Exp, _) => Kind::Parameter,
        _ if instruction.op.is_vmem() => Kind::Vector,
        _ => return None,
    })
}

impl Pending {
    pub fn issue(&mut self, instruction: &Instruction, lanes: u64) {
        let Some(kind) = kind_of(instruction) else { return };
        let result = instruction.defs[0];
        if kind == Kind::Vector && result == Operand::None {
            self.stores += 1;
            return;
        }
        let exports = EXPORTS.contains(&kind);
        let registers = if exports {
            instruction.operands
        } else {
            [result, Operand::None, Operand::None, Operand::None]
        };
        for register in registers.iter().flat_map(|operand| operand.registers()) {
            self.holders[register] += 1;
        }
        self.queues[kind as usize].push_back(Operation { op: instruction.op, registers, lanes });
        self.outstanding += 1;
        self.lds_issued += u32::from(kind == Kind::Lds);
        // The wave stalls rather than let a counter overflow.
        if kind != Kind::Scalar {
            self.retire(kind, if exports { Wait::NONE.exp } else { Wait::NONE.vm });
        }
    }

    fn retire(&mut self, kind: Kind, keep: u8) {
        let queue = &mut self.queues[kind as usize];
        for operation in queue.drain(..queue.len().saturating_sub(keep.into())) {
            for register in operation.registers.iter().flat_map(|operand| operand.registers()) {
                self.holders[register] -= 1;
            }
            self.outstanding -= 1;
        }
    }

    pub fn wait(&mut self, wait: Wait) {
        self.retire(Kind::Vector, wait.vm);
        self.retire(Kind::Lds, wait.lgkm);
        if wait.lgkm == 0 {
            self.retire(Kind::Scalar, 0);
        }
        EXPORTS.into_iter().for_each(|kind| self.retire(kind, wait.exp));
    }

    pub fn lds_finished(&self) -> u32 {
        self.lds_issued - self.queues[Kind::Lds as usize].len() as u32
    }

    /// Fails if the instruction touches a register that an earlier one still holds.
    pub fn check(&self, instruction: &Instruction, exec: u64, wave_size: u32) -> Result {
        if self.outstanding == 0 {
            return Ok(());
        }
        let Instruction { op, defs, operands, fields } = instruction;
        let read_lanes = match fields {
            Fields::Dpp(dpp) if dpp.control < 0x100 => whole_quads(exec),
            Fields::Dpp(_) => low_bits(wave_size),
            _ if op.reads_exec() => exec,
            _ => low_bits(wave_size),
        };
        for operand in operands {
            self.check_read(*operand, read_lanes)?;
        }
        if let Fields::Image(image) = fields {
            for &number in &image.more_addresses[..image.more_address_count.into()] {
                self.check_read(Operand::Reg(Reg::vgpr(number.into()), 1), exec)?;
            }
        }
        if op.reads_vcc() {
            self.check_read(Operand::Reg(Reg::VCC, (wave_size / 32) as u8), exec)?;
        }
        let written_lanes = if op.reads_exec() { exec } else { read_lanes };
        for def in defs {
            self.check_write(*def, written_lanes, instruction)?;
        }
        let writes_exec = op.writes_exec()
            || defs.iter().any(|def| matches!(def, Operand::Reg(Reg(126 | 127), _)));
        if writes_exec && EXPORTS.iter().any(|&kind| !self.queues[kind as usize].is_empty()) {
            return illegal("exec is overwritten before a wait covers the export that reads it");
        }
        Ok(())
    }

    fn is_held(&self, operand: Operand) -> bool {
        self.holders[operand.registers()].iter().any(|&holders| holders != 0)
    }

    /// The operations of one kind that hold a part of `operand` in one of `lanes`.
    fn holding(
        &self,
        kind: Kind,
        operand: Operand,
        lanes: u64,
    ) -> impl Iterator<Item = &Operation> {
        let range = operand.registers();
        let overlaps =
            move |held: &Operand| held.registers().any(|register| range.contains(&register));
        self.queues[kind as usize].iter().filter(move |operation| {
            (kind == Kind::Scalar || operation.lanes & lanes != 0)
                && operation.registers.iter().any(&overlaps)
        })
    }

    pub fn check_read(&self, operand: Operand, lanes: u64) -> Result {
        if self.is_held(operand)
            && let Some(load) =
                LOADS.iter().find_map(|&kind| self.holding(kind, operand, lanes).next())
        {
            return illegal(format!(
                "{operand} is read before a wait covers the {} that writes it",
                load.op.name()
            ));
        }
        Ok(())
    }

    pub fn check_write(&self, operand: Operand, lanes: u64, writer: &Instruction) -> Result {
        if !self.is_held(operand) {
            return Ok(());
        }
        for kind in LOADS.into_iter().chain(EXPORTS) {
            // Sampled and unsampled loads count in order, but may write their registers out of it.
            let follows = |earlier: &Operation| {
                kind != Kind::Scalar
                    && kind_of(writer) == Some(kind)
                    && earlier.op.is_sampled() == writer.op.is_sampled()
            };
            if let Some(earlier) =
                self.holding(kind, operand, lanes).find(|earlier| !follows(earlier))
            {
                let name = earlier.op.name();
                return illegal(format!(
                    "{operand} is overwritten before a wait covers the {name} that holds it"
                ));
            }
        }
        Ok(())
    }
}
