//! Exports, and the rules without which the hardware hangs.

use super::wave::Wave;
use super::word::{Word, lanes};
use super::{Result, illegal, strayed};
use crate::isa::abi::{Abi, ExportFormat, FragmentAbi, HardwareStage, NggAbi};
use crate::isa::{Export, Fields, Instruction, Reg};
use crate::verify::launch::{Outcome, Output, has_second_position};

/// The most vertices or primitives of an NGG workgroup.
const MAX_ALLOCATION: u32 = 256;

/// What one wave has exported.
#[derive(Clone, Copy, Default)]
pub struct Progress {
    /// One bit for each target.
    targets: u64,
    /// Whether a position or a fragment's export had `done`.
    done: bool,
}

#[derive(Default)]
pub struct Exports {
    outcome: Outcome,
    allocated: bool,
    /// How many lanes have exported a position, and a primitive.
    vertices: u32,
    primitives: u32,
}

fn position_count(ngg: &NggAbi) -> u32 {
    let distances = u32::from(ngg.clip_distances) + u32::from(ngg.cull_distances);
    1 + u32::from(has_second_position(ngg)) + distances.div_ceil(4)
}

fn exports_depth(fragment: &FragmentAbi) -> bool {
    fragment.writes_depth || fragment.writes_stencil || fragment.writes_sample_mask
}

impl Exports {
    /// `GS_ALLOC_REQ`.
    pub fn allocate(&mut self, abi: &Abi, wave: &Wave) -> Result {
        if !matches!(abi.stage, HardwareStage::Ngg(_)) || wave.number != 0 || self.allocated {
            return illegal("only the first wave of an NGG workgroup may allocate, and only once");
        }
        let Some(request) = wave.sgpr(Reg::M0).value() else { return strayed("m0 has no value") };
        let (vertices, primitives) = (request & 0xfff, request >> 12);
        if vertices.max(primitives) > MAX_ALLOCATION {
            return illegal(format!(
                "it allocates {vertices} vertices and {primitives} primitives"
            ));
        }
        (self.allocated, self.outcome.vertices, self.outcome.primitives) =
            (true, vertices, primitives);
        Ok(())
    }

    pub fn export(&mut self, abi: &Abi, wave: &mut Wave, instruction: &Instruction) -> Result {
        let Fields::Export(export) = instruction.fields else {
            unreachable!("the decoder gives these fields")
        };
        let exec = wave.exec();
        if exec == 0 && export.target != Export::NULL {
            return illegal("an export without an active lane can hang the GPU");
        }
        match &abi.stage {
            HardwareStage::Ngg(ngg) => self.check_geometry(ngg, wave, export)?,
            HardwareStage::Fragment(fragment) => self.check_fragment(fragment, wave, export)?,
            _ => return illegal("this stage cannot export"),
        }
        wave.exported.targets |= 1 << export.target;
        wave.pending.issue(instruction, exec);

        let exported = self.outcome.exports.entry(export.target).or_default();
        let first = wave.number * wave.size as usize;
        exported.compressed = export.compressed;
        exported
            .lanes
            .resize(exported.lanes.len().max(first + wave.size as usize), [Output::Missing; 4]);
        for channel in lanes(export.enabled.into()) {
            for lane in lanes(exec) {
                let word: Word = match export.compressed {
                    true => wave
                        .lane(instruction.operands[channel / 2], lane)
                        .rearrange(|bits| bits >> (channel % 2 * 16) & 0xffff),
                    false => wave.lane(instruction.operands[channel], lane),
                };
                exported.lanes[first + lane][channel] = word.into();
            }
        }
        Ok(())
    }

    fn check_geometry(&mut self, ngg: &NggAbi, wave: &mut Wave, export: Export) -> Result {
        let (target, exec) = (export.target, wave.exec());
        let (allocation, what) = match target {
            Export::PARAMETER..
                if usize::from(target - Export::PARAMETER) < ngg.parameters.len() =>
            {
                return Ok(());
            }
            Export::PRIMITIVE => (self.outcome.primitives, "primitives"),
            Export::POSITION.. if u32::from(target - Export::POSITION) < position_count(ngg) => {
                (self.outcome.vertices, "vertices")
            }
            _ => return illegal("the shader does not declare this export"),
        };
        if !self.allocated {
            return illegal("it exports before the workgroup has allocated");
        } else if wave.number as u32 * wave.size + exec.ilog2() >= allocation {
            return illegal(format!(
                "it exports more {what} than the {allocation} that it allocated"
            ));
        } else if wave.exported.targets >> target & 1 != 0 {
            return illegal("a wave exports the same target twice");
        }
        if target == Export::PRIMITIVE {
            self.primitives += exec.count_ones();
            return if export.done { Ok(()) } else { illegal("the primitive export lacks `done`") };
        }
        if wave.exported.done {
            return illegal("a position is exported after `done`");
        } else if export.done && ngg.parameters.is_empty() && wave.pending.stores > 0 {
            return illegal(
                "without parameter exports, stores must finish before the last position export",
            );
        }
        wave.exported.done = export.done;
        self.vertices += if target == Export::POSITION { exec.count_ones() } else { 0 };
        Ok(())
    }

    fn check_fragment(
        &mut self,
        fragment: &FragmentAbi,
        wave: &mut Wave,
        export: Export,
    ) -> Result {
        let format = fragment.color_exports.get(usize::from(export.target));
        let declared = match export.target {
            ..Export::DEPTH => format.is_some_and(|&format| format != ExportFormat::Zero),
            Export::DEPTH => exports_depth(fragment),
            target => target == Export::NULL,
        };
        if !declared && (export.enabled != 0 || export.target > Export::NULL) {
            return illegal("the shader does not declare this export");
        } else if wave.exported.done {
            return illegal("it exports after `done`");
        } else if export.done && !export.valid_mask {
            return illegal("the last export lacks `vm`");
        }
        wave.exported.done = export.done;
        self.outcome.survivors = wave.exec();
        Ok(())
    }

    pub fn end_wave(&mut self, abi: &Abi, wave: &Wave) -> Result {
        let Progress { targets, done } = wave.exported;
        match &abi.stage {
            HardwareStage::Ngg(ngg) => {
                let positions = (targets >> Export::POSITION & 0xff).count_ones();
                if positions > 0 && !done {
                    return illegal("no position export has `done`");
                } else if positions > 0 && positions != position_count(ngg) {
                    return illegal(format!(
                        "it exports {positions} of the {} positions that it declares",
                        position_count(ngg)
                    ));
                }
            }
            HardwareStage::Fragment(fragment) => {
                let has_colors =
                    fragment.color_exports.iter().any(|&format| format != ExportFormat::Zero);
                if !done
                    && (targets != 0 || has_colors || exports_depth(fragment) || fragment.discards)
                {
                    return illegal("no export has `done`");
                }
                let valid = if fragment.discards { self.outcome.survivors } else { u64::MAX };
                self.outcome.survivors = valid & wave.pixels.unwrap_or(0);
            }
            HardwareStage::Compute { .. } | HardwareStage::Hull { .. } => {}
        }
        Ok(())
    }

    pub fn finish(self, abi: &Abi) -> Result<Outcome> {
        let Outcome { vertices, primitives, .. } = self.outcome;
        if matches!(abi.stage, HardwareStage::Ngg(_)) && !self.allocated {
            return illegal("the workgroup never allocates its vertices and primitives");
        } else if (self.vertices, self.primitives) != (vertices, primitives) {
            return illegal(format!(
                "it allocates {vertices} vertices and {primitives} primitives, but exports {} and {}",
                self.vertices, self.primitives
            ));
        }
        Ok(self.outcome)
    }
}
