//! The stages that make one vertex in each lane: vertex, and tessellation evaluation.

use super::fetch;
use super::program::Program;
use super::record::{PatchRecord, Values};
use super::usage::Usage;
use crate::backend::Result;
use crate::backend::ir::{Builder, Op, Shader, System, Value};
use crate::isa::abi::{SgprInput, VgprInput};
use crate::pipeline::GraphicsState;

pub struct VertexSource<'a> {
    pub shader: Shader,
    pub usage: Usage,
    pub state: &'a GraphicsState,
    /// Where tessellation evaluation finds its inputs.
    pub off_chip: Option<PatchRecord>,
}

impl<'a> VertexSource<'a> {
    pub fn new(shader: Shader, state: &'a GraphicsState) -> Self {
        Self { usage: Usage::of(&shader), shader, state, off_chip: None }
    }

    /// Adds the shader to a program, and gives its outputs.
    pub fn append(&self, program: &mut Program) -> Result<Values> {
        let attributes = match self.off_chip {
            None => fetch::attributes(program, self.state, self.usage.inputs.keys().copied())?,
            Some(_) => Values::new(),
        };
        let mut outputs = Values::new();
        program.append(&self.shader, |b: &mut Builder, op, args: &[Value]| {
            match (op, &self.off_chip) {
                (Op::Output(slot), _) => {
                    outputs.insert(slot, args[1]);
                    Some(b.nothing())
                }
                (Op::Input(slot), None) => attributes.get(&slot).copied(),
                (Op::System(system), None) => vertex_system(b, system),
                (Op::Input(_) | Op::InputAt(_), Some(record)) => {
                    let patch = b.vgpr(VgprInput::RelativePatch);
                    let patch = record.off_chip(b, patch).read_only();
                    Some(record.locate(b, patch, op, args)?.load(b))
                }
                (Op::System(System::PatchVertices), Some(record)) => {
                    Some(b.u32(record.control_points))
                }
                (Op::System(System::TessCoord(axis)), Some(_)) => {
                    Some(b.vgpr(VgprInput::TessCoord(axis)))
                }
                (Op::System(System::PrimitiveId), Some(_)) => Some(b.vgpr(VgprInput::PatchId)),
                _ => None,
            }
        })?;
        Ok(outputs)
    }
}

fn vertex_system(b: &mut Builder, system: System) -> Option<Value> {
    Some(match system {
        System::VertexIndex => fetch::index(b, None),
        System::InstanceIndex => fetch::index(b, Some(1)),
        System::BaseVertex => b.sgpr(SgprInput::BaseVertex),
        System::BaseInstance => b.sgpr(SgprInput::BaseInstance),
        System::DrawIndex => b.sgpr(SgprInput::DrawIndex),
        _ => return None,
    })
}
