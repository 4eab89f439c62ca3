//! How many registers the scheduler may use: latency weighed against occupancy.

use super::graph::Pressure;
use crate::backend::liveness::{Demand, vgpr_granule};
use crate::backend::mir::{Block, Instr, Program};
use crate::isa::Class;

/// The waves that a SIMD holds at most, and its VGPRs in granules.
const WAVE_SLOTS: u32 = 16;
const GRANULES: u32 = 64;
/// The cycles of one wait for memory.
const ROUND_TRIP: f32 = 320.0;

pub struct Budget {
    pub limit: Pressure,
    /// How far the current block may raise `limit`, to overlap loads.
    most_vgprs: i16,
    hard_limit: u32,
    granule: u32,
    whole_wave_vgprs: u32,
    /// The occupancy that the shader has if no load takes more registers.
    waves: u32,
    /// A rough figure for the whole shader.
    cycles: f32,
}

impl Budget {
    /// `vgprs` are paid for already.
    pub fn new(program: &Program, vgprs: u32, hard_limit: Demand) -> Budget {
        let (granule, whole_wave_vgprs) = (vgpr_granule(program), program.whole_wave_vgprs.into());
        let is_load = |instr: &Instr| {
            instr.machine_op().is_some_and(|op| op.class() == Class::VectorMemory)
                && !instr.defs.is_empty()
        };
        let cycles = |block: &Block| {
            let wait = if block.instrs.iter().any(is_load) { ROUND_TRIP } else { 0.0 };
            block.weight * (wait + (block.instrs.len() as u32 * program.wave_size / 32) as f32)
        };
        Budget {
            limit: Pressure::of(Demand { vgprs, ..hard_limit }.min(hard_limit)),
            most_vgprs: 0,
            hard_limit: hard_limit.vgprs,
            granule,
            whole_wave_vgprs,
            waves: (GRANULES * granule / (vgprs + whole_wave_vgprs)).clamp(1, WAVE_SLOTS),
            cycles: program.blocks.iter().map(cycles).sum(),
        }
    }

    /// A block may cost as large a share of the waves as one wait less would save of the time.
    pub fn enter(&mut self, block: &Block) {
        let kept = self.cycles / (self.cycles + block.weight * ROUND_TRIP);
        let waves = ((self.waves as f32 * kept).ceil() as u32).clamp(1, self.waves);
        let vgprs = GRANULES / waves * self.granule - self.whole_wave_vgprs;
        self.most_vgprs = vgprs.min(self.hard_limit) as i16;
    }

    /// Adds a granule, if that is allowed and makes the demand fit.
    pub fn grow_to(&mut self, vgprs: i16) {
        let raised = (self.limit.vgprs + self.granule as i16).min(self.most_vgprs);
        if (self.limit.vgprs + 1..=raised).contains(&vgprs) {
            self.limit.vgprs = raised;
        }
    }
}
