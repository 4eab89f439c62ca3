//! The compute stage.

use super::Lowered;
use super::program::Program;
use super::usage::Usage;
use crate::backend::Result;
use crate::backend::ir::{Builder, Op, Shader, System, Value};
use crate::isa::abi::{HardwareStage, SgprInput, VgprInput};
use crate::pipeline::Pipeline;

pub fn lower(shader: &Shader, pipeline: &Pipeline) -> Result<Lowered> {
    let workgroup_size = shader.workgroup_size;
    let lanes = workgroup_size.iter().product();
    let mut program = Program::new(&[(shader, &Usage::of(shader))], pipeline)?;
    program.append(shader, |b: &mut Builder, op, _: &[Value]| {
        let Op::System(system) = op else { return None };
        Some(match system {
            System::LocalId(axis) if workgroup_size[usize::from(axis)] == 1 => b.u32(0),
            System::LocalId(axis) => b.vgpr(VgprInput::LocalId(axis)),
            System::WorkgroupId(axis) => b.sgpr(SgprInput::WorkgroupId(axis)),
            System::WorkgroupCount(axis) => b.sgpr(SgprInput::WorkgroupCount(axis)),
            System::SubgroupId if lanes <= shader.wave_size => b.u32(0),
            System::SubgroupId => b.sgpr_field(SgprInput::GroupInfo, 20, 5),
            _ => return None,
        })
    })?;
    program.finish(HardwareStage::Compute { workgroup_size }, lanes, shader.shared_bytes)
}
