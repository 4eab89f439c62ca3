//! One executable while it is built from the shaders of its one or two stages.

use super::resources::Resources;
use super::usage::Usage;
use super::{Lowered, MAX_LDS_BYTES, registers, sizes};
use crate::backend::ir::{
    Access, Builder, ImageKind, Op, Pass, Rewriter, Shader, Space, System, Type, Value,
};
use crate::backend::{Error, Result};
use crate::isa::abi::{ABI_VERSION, Abi, HardwareStage, SgprInput};
use crate::isa::statistics::{Launch, LaunchStage};
use crate::pipeline::{Pipeline, StageKind};

/// The pointer to the vertex buffers, the base vertex and the base instance.
const VERTEX_FETCH_SGPRS: usize = 3;
/// Values that a prologue and an epilogue typically add.
const ADDED_VALUES: usize = 64;

pub struct Program {
    pub b: Builder,
    /// The vertex bindings that the code reads.
    pub vertex_buffers: Vec<u32>,
    stages: Vec<StageKind>,
    /// All but its function.
    shader: Shader,
    resources: Resources,
    view_mask: u32,
}

/// Replaces an operation that depends on the stage, given its new arguments, if the stage has it.
pub trait StageOps: FnMut(&mut Builder, Op, &[Value]) -> Option<Value> {}
impl<T: FnMut(&mut Builder, Op, &[Value]) -> Option<Value>> StageOps for T {}

impl Program {
    pub fn new(parts: &[(&Shader, &Usage)], pipeline: &Pipeline) -> Result<Self> {
        let (first, last) = (parts[0].0, parts[parts.len() - 1].0);
        let mut shader = Shader::new(last.stage, last.wave_size);
        shader.workgroup_size = last.workgroup_size;
        shader.robust_buffers = last.robust_buffers;
        shader.floats = last.floats;
        shader.floats.keep_special_values |= first.floats.keep_special_values;
        shader.scratch_bytes = first.scratch_bytes.max(last.scratch_bytes);
        if first.wave_size != last.wave_size {
            return Err(Error::unsupported("merged stages with different subgroup sizes"));
        }
        let mut wanted = first.floats.mode;
        let switches = shader.floats.mode.switches().into_iter().zip(wanted.switches());
        for (index, (switch, wanted)) in switches.enumerate() {
            if first.declared_floats[index] && switch != wanted {
                if last.declared_floats[index] {
                    return Err(Error::unsupported("merged stages with opposite float controls"));
                }
                *switch = *wanted;
            }
        }

        let view_mask = pipeline.graphics.as_ref().map_or(0, |state| state.view_mask);
        // The view may choose the layer, whether or not the shader reads it.
        let set_aside = usize::from(view_mask.count_ones() > 1)
            + if first.stage == StageKind::Vertex { VERTEX_FETCH_SGPRS } else { 0 };
        let user_sgprs = registers::user_sgprs(first.stage).len() - set_aside;
        let usages: Vec<_> = parts.iter().map(|&(_, usage)| usage).collect();
        let values = parts.iter().map(|(part, _)| part.function.value_count()).sum::<usize>();
        Ok(Self {
            b: Builder::new(shader.floats, values + ADDED_VALUES),
            vertex_buffers: Vec::new(),
            stages: parts.iter().map(|(part, _)| part.stage).collect(),
            shader,
            resources: Resources::plan(&pipeline.layout, &usages, user_sgprs)?,
            view_mask,
        })
    }

    pub fn wave_size(&self) -> u32 {
        self.shader.wave_size
    }

    /// `None` without multiview.
    pub fn view_index(&mut self) -> Option<Value> {
        (self.view_mask != 0).then(|| view_index(&mut self.b, self.view_mask))
    }

    /// Adds a shader's code at the current place.
    pub fn append(&mut self, shader: &Shader, stage_ops: impl StageOps) -> Result<()> {
        let data = &mut self.shader.constant_data;
        data.resize(data.len().next_multiple_of(16), 0);
        let mut pass = Lowering {
            stage_ops,
            resources: &self.resources,
            view_mask: self.view_mask,
            constant_data: data.len() as u32,
            refused: None,
        };
        data.extend_from_slice(&shader.constant_data);
        Rewriter::new(&shader.function, &mut self.b).region(&mut pass, &shader.function.body);
        pass.refused.map_or(Ok(()), |op| {
            Err(Error::invalid(format!("the {} stage cannot use {op:?}", shader.stage.name())))
        })
    }

    pub fn finish(self, stage: HardwareStage, lanes: u32, lds_bytes: u32) -> Result<Lowered> {
        if lds_bytes > MAX_LDS_BYTES {
            return Err(Error::invalid(format!(
                "the {} stage needs {lds_bytes} bytes of shared memory, and the limit is \
                 {MAX_LDS_BYTES}",
                self.shader.stage.name()
            )));
        }
        let shader = Shader { function: self.b.finish(), shared_bytes: lds_bytes, ..self.shader };
        let wave_size = shader.wave_size;
        let kind = match &stage {
            HardwareStage::Compute { .. } => LaunchStage::Compute,
            HardwareStage::Hull { .. } => LaunchStage::Hull,
            HardwareStage::Ngg(_) => LaunchStage::Ngg,
            HardwareStage::Fragment(fragment) => {
                LaunchStage::Fragment { inputs: fragment.attributes.len() as u32 }
            }
        };
        let abi = Abi {
            version: ABI_VERSION,
            stage,
            wave_size,
            sgprs: 0,
            vgprs: 0,
            float_mode: shader.floats.mode,
            lds_bytes,
            scratch_bytes_per_lane: shader.scratch_bytes,
            sgpr_inputs: Vec::new(),
            vgpr_inputs: Vec::new(),
            descriptors: self.resources.placements(),
            vertex_buffers: self.vertex_buffers,
        };
        let launch = Launch { stage: kind, wave_size, workgroup_size: lanes, lds_bytes };
        Ok(Lowered { stages: self.stages, shader, abi, launch, input_sgprs: 0, input_vgprs: 0 })
    }
}

fn view_index(b: &mut Builder, view_mask: u32) -> Value {
    match view_mask.count_ones() {
        0 => b.u32(0),
        1 => b.u32(view_mask.ilog2()),
        _ => b.sgpr(SgprInput::ViewIndex),
    }
}

struct Lowering<'a, F> {
    stage_ops: F,
    resources: &'a Resources,
    view_mask: u32,
    /// Where this shader's begins.
    constant_data: u32,
    refused: Option<Op>,
}

impl<F: StageOps> Pass for Lowering<'_, F> {
    fn inst(&mut self, rewriter: &mut Rewriter, value: Value) -> Value {
        let (op, ty) = (rewriter.old[value].op, rewriter.old[value].ty);
        match op {
            Op::Descriptor { set, binding, part } => {
                let index = rewriter.args(value)[0];
                self.resources.descriptor(rewriter.new, (set, binding), part, index)
            }
            Op::Load(access) if access.space == Space::PushConstant => {
                let offset = rewriter.args(value)[1];
                self.resources.push_constant(rewriter.new, access, ty, offset)
            }
            Op::Load(access) if access.space == Space::ConstantData => {
                let (args, offset) =
                    (rewriter.args(value), access.offset.wrapping_add(self.constant_data));
                rewriter.new.emit(Op::Load(Access { offset, ..access }), ty, &args)
            }
            Op::Image(image) if image.kind == ImageKind::QuerySize => {
                let args = rewriter.args(value);
                sizes::query(rewriter.new, image, args[0], args[3])
            }
            Op::System(System::ViewIndex) => view_index(rewriter.new, self.view_mask),
            Op::Barrier(_) => (self.stage_ops)(rewriter.new, op, &[])
                .unwrap_or_else(|| rewriter.new.emit(op, Type::Void, &[])),
            Op::System(_)
            | Op::Input(_)
            | Op::Interpolate(_)
            | Op::Output(_)
            | Op::ReadOutput(_)
            | Op::InputAt(_)
            | Op::OutputAt(_)
            | Op::ReadOutputAt(_)
            | Op::Interlock
            | Op::SamplePosition(_)
            | Op::EmitVertex
            | Op::EndPrimitive => {
                let args = rewriter.args(value);
                (self.stage_ops)(rewriter.new, op, &args).unwrap_or_else(|| {
                    self.refused = Some(op);
                    rewriter.new.undef(ty)
                })
            }
            _ => rewriter.copy_inst(value),
        }
    }
}
