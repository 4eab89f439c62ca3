//! The part of a module before its functions: the entry point, decorations, constants and globals.

use ::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::instruction::Instruction;
use super::items::{InstructionSet, Item, mismatch};
use super::{HEADER_WORDS, Id, Reader};
use crate::backend::ir::Domain;
use crate::backend::{Error, Result};
use crate::pipeline::StageKind;

const MAX_WORKGROUP_SIZE: u64 = 1024;

/// Which invocations of a compute shader make a quad.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DerivativeGroup {
    Quads,
    Linear,
}

#[derive(Default)]
pub struct EntryPoint<'a> {
    pub function: Id,
    pub interface: &'a [Id],
    pub derivatives: Option<DerivativeGroup>,
    local_size_ids: Option<[Id; 3]>,
    workgroup_size_constant: Option<Id>,
    /// The global variables that have an initializer.
    pub initialized: Vec<Id>,
    /// How many of [`Reader::scalars`] belong to the module's constants.
    pub global_scalars: usize,
    /// The last feature whose declarations were passed over.
    pub left_out: Option<String>,
}

fn is_type_or_value(op: Op) -> bool {
    op.is_type() || op.is_constant() || op == Op::Undef
}

fn execution_model(kind: StageKind) -> ExecutionModel {
    match kind {
        StageKind::Vertex => ExecutionModel::Vertex,
        StageKind::TessellationControl => ExecutionModel::TessellationControl,
        StageKind::TessellationEvaluation => ExecutionModel::TessellationEvaluation,
        StageKind::Geometry => ExecutionModel::Geometry,
        StageKind::Fragment => ExecutionModel::Fragment,
        _ => ExecutionModel::GLCompute,
    }
}

impl<'a> Reader<'a> {
    /// Gives the offset of the first function.
    pub fn declarations(&mut self) -> Result<usize> {
        let mut offset = HEADER_WORDS;
        while offset < self.words.len() {
            let inst = Instruction::at(self.words, offset)?;
            if inst.op == Op::Function {
                break;
            }
            match self.declaration(inst) {
                Ok(()) => {}
                Err(error) if !is_type_or_value(inst.op) => return Err(inst.locate(error)),
                // Another entry point may be the only one to use it, or what is built on it.
                Err(Error::Unsupported(feature)) => self.entry.left_out = Some(feature),
                Err(Error::Invalid(cause))
                    if self.entry.left_out.is_some() && !cause.contains("(limit.") => {}
                Err(error) => return Err(inst.locate(error)),
            }
            offset = inst.end();
        }
        if self.entry.function == 0 {
            let (stage, name) = (self.stage.kind.name(), &self.stage.entry_point);
            return Err(Error::invalid(format!("the module has no {stage} entry point `{name}`")));
        }
        if self.stage.kind == StageKind::Compute {
            self.settle_workgroup_size()?;
        }
        self.entry.global_scalars = self.scalars.len();
        Ok(offset)
    }

    fn declaration(&mut self, inst: Instruction<'a>) -> Result<()> {
        match inst.op {
            Op::Name
            | Op::MemberName
            | Op::String
            | Op::Source
            | Op::SourceContinued
            | Op::SourceExtension
            | Op::ModuleProcessed
            | Op::Capability
            | Op::Extension
            | Op::MemoryModel
            | Op::DecorationGroup
            | Op::DecorateString
            | Op::MemberDecorateString => Ok(()),
            Op::Decorate | Op::DecorateId => self.decorate(inst[0], None, inst[1], inst[2]),
            Op::MemberDecorate | Op::MemberDecorateIdEXT => {
                self.decorate(inst[0], Some(inst[1]), inst[2], inst[3])
            }
            Op::GroupDecorate | Op::GroupMemberDecorate => self.decorate_as_group(inst),
            Op::ExtInstImport => {
                let set = match &inst.string(1).0[..] {
                    "GLSL.std.450" => InstructionSet::Glsl,
                    "SPV_AMD_shader_trinary_minmax" => InstructionSet::TrinaryMinMax,
                    "SPV_AMD_shader_ballot" => InstructionSet::AmdBallot,
                    "SPV_AMD_gcn_shader" => InstructionSet::AmdGcn,
                    "SPV_AMD_shader_explicit_vertex_parameter" => {
                        InstructionSet::AmdVertexParameter
                    }
                    "DebugInfo" | "OpenCL.DebugInfo.100" => InstructionSet::WithoutEffect,
                    name if name.starts_with("NonSemantic.") => InstructionSet::WithoutEffect,
                    _ => InstructionSet::Unknown(inst.offset as u32),
                };
                self.define(inst[0], Item::InstructionSet(set))
            }
            Op::EntryPoint => {
                let (name, interface) = inst.string(2);
                let model = execution_model(self.stage.kind);
                if inst[0] == model as u32 && name == self.stage.entry_point {
                    (self.entry.function, self.entry.interface) = (inst[1], interface);
                }
                Ok(())
            }
            Op::ExecutionMode | Op::ExecutionModeId if inst[0] == self.entry.function => {
                self.execution_mode(inst)
            }
            Op::ExecutionMode | Op::ExecutionModeId => Ok(()),
            Op::Variable | Op::UntypedVariableKHR => {
                if inst.initializer() != 0 && self.may_use_global(inst) {
                    self.entry.initialized.push(inst[1]);
                }
                self.define(inst[1], Item::Global(inst.offset as u32))
            }
            Op::Undef | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => self.translate(inst),
            Op::Line | Op::NoLine | Op::Nop => Ok(()),
            op if op.is_type() || op == Op::TypeForwardPointer => self.declare_type(inst),
            _ => self.declare_constant(inst),
        }
    }

    fn may_use_global(&self, variable: Instruction) -> bool {
        /// From this version on, an entry point lists all of its variables.
        const VERSION_1_4: u32 = 0x1_0400;
        match StorageClass::from_u32(variable[2]) {
            Some(StorageClass::Workgroup) if self.stage.kind != StageKind::Compute => false,
            Some(class) if class != StorageClass::Output && self.words[1] < VERSION_1_4 => true,
            _ => self.entry.interface.contains(&variable[1]),
        }
    }

    fn decorate(&mut self, id: Id, member: Option<u32>, kind: u32, value: u32) -> Result<()> {
        match Decoration::from_u32(kind) {
            Some(Decoration::RelaxedPrecision) | None => Ok(()),
            Some(kind) => self.decorations.add(id, member, kind, value),
        }
    }

    fn decorate_as_group(&mut self, inst: Instruction) -> Result<()> {
        let entries: Vec<_> = self.decorations.all(inst[0]).collect();
        let words_per_target = if inst.op == Op::GroupDecorate { 1 } else { 2 };
        for target in inst.from(1).chunks(words_per_target) {
            self.spend(16 * entries.len() as u32)?;
            for entry in &entries {
                self.decorations.add(target[0], target.get(1).copied(), entry.kind, entry.value)?;
            }
        }
        Ok(())
    }

    fn execution_mode(&mut self, inst: Instruction) -> Result<()> {
        use ExecutionMode as Mode;
        let (tessellation, geometry) = (&mut self.shader.tessellation, &mut self.shader.geometry);
        let floats = &mut self.ir.floats;
        let Some(mode) = Mode::from_u32(inst[1]) else { return Ok(()) };
        geometry.invocations = geometry.invocations.max(1);
        match mode {
            Mode::LocalSize => self.shader.workgroup_size = [inst[2], inst[3], inst[4]],
            Mode::LocalSizeId => self.entry.local_size_ids = Some([inst[2], inst[3], inst[4]]),
            Mode::Xfb => return Err(Error::unsupported("transform feedback")),
            Mode::DerivativeGroupQuadsKHR => self.entry.derivatives = Some(DerivativeGroup::Quads),
            Mode::DerivativeGroupLinearKHR => {
                self.entry.derivatives = Some(DerivativeGroup::Linear)
            }
            Mode::Invocations => geometry.invocations = inst[2].max(1),
            Mode::OutputVertices if self.stage.kind == StageKind::Geometry => {
                geometry.max_output_vertices = inst[2];
            }
            Mode::OutputVertices => tessellation.output_vertices = Some(inst[2]),
            Mode::InputPoints => geometry.input_vertices = 1,
            Mode::InputLines => geometry.input_vertices = 2,
            Mode::Triangles if self.stage.kind == StageKind::Geometry => {
                geometry.input_vertices = 3;
            }
            Mode::InputLinesAdjacency => geometry.input_vertices = 4,
            Mode::InputTrianglesAdjacency => geometry.input_vertices = 6,
            Mode::OutputPoints => geometry.vertices_per_output_primitive = 1,
            Mode::OutputLineStrip => geometry.vertices_per_output_primitive = 2,
            Mode::OutputTriangleStrip => geometry.vertices_per_output_primitive = 3,
            Mode::Triangles => tessellation.domain = Some(Domain::Triangles),
            Mode::Quads => tessellation.domain = Some(Domain::Quads),
            Mode::Isolines => tessellation.domain = Some(Domain::Isolines),
            Mode::PointMode => tessellation.point_mode = true,
            Mode::DenormPreserve
            | Mode::DenormFlushToZero
            | Mode::RoundingModeRTZ
            | Mode::RoundingModeRTE => {
                let rounds = matches!(mode, Mode::RoundingModeRTZ | Mode::RoundingModeRTE);
                let switch = 2 * usize::from(rounds) + usize::from(inst[2] != 32);
                *floats.mode.switches()[switch] =
                    matches!(mode, Mode::DenormPreserve | Mode::RoundingModeRTZ);
                self.shader.declared_floats[switch] = true;
            }
            Mode::SignedZeroInfNanPreserve | Mode::FPFastMathDefault => {
                floats.keep_special_values = true;
            }
            _ => {}
        }
        Ok(())
    }

    fn settle_workgroup_size(&mut self) -> Result<()> {
        if let Some(id) = self.entry.workgroup_size_constant {
            let values = self.exactly(id, 3)?;
            let size = |axis: usize| self.ir.as_const(values[axis]).unwrap_or(0) as u32;
            self.shader.workgroup_size = [size(0), size(1), size(2)];
        } else if let Some([x, y, z]) = self.entry.local_size_ids {
            self.shader.workgroup_size = [self.literal(x)?, self.literal(y)?, self.literal(z)?];
        }
        let [x, y, z] = self.shader.workgroup_size.map(u64::from);
        if !(1..=MAX_WORKGROUP_SIZE).contains(&(x * y).saturating_mul(z)) {
            return Err(Error::invalid(format!(
                "a workgroup of {x} x {y} x {z} does not have 1 to {MAX_WORKGROUP_SIZE} invocations"
            )));
        }
        Ok(())
    }

    fn declare_constant(&mut self, inst: Instruction) -> Result<()> {
        let scalar = |reader: &mut Self, default: u64| {
            let id = reader.decorations.get(inst[1], Decoration::SpecId);
            let given = reader.stage.specialization.iter().find(|entry| Some(entry.id) == id);
            let (scalar, _) = reader.result_shape(inst)?;
            let bits = given.map_or(default, |entry| entry.value);
            let bits = match scalar.bits {
                1 => u64::from(bits != 0),
                8 => bits & 0xff,
                _ => bits,
            };
            let value = reader.ir.constant(scalar.ty(), bits);
            reader.result(inst, &[value])
        };
        match inst.op {
            Op::ConstantTrue | Op::SpecConstantTrue => scalar(self, 1)?,
            Op::ConstantFalse | Op::SpecConstantFalse => scalar(self, 0)?,
            Op::Constant | Op::SpecConstant => {
                scalar(self, u64::from(inst[3]) << 32 | u64::from(inst[2]))?;
            }
            Op::ConstantSizeOfEXT => {
                let bytes = self.descriptor_bytes(self.ty(inst[2])?)?;
                let value = self.ir.constant(self.result_shape(inst)?.0.ty(), bytes.into());
                self.result(inst, &[value])?;
            }
            Op::ConstantNull => {
                let zeros = self.blank(self.ty(inst[0])?, true)?;
                self.result(inst, &zeros)?;
            }
            Op::ConstantComposite | Op::SpecConstantComposite => self.construct(inst)?,
            Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT => {
                self.replicate(inst)?;
            }
            Op::SpecConstantOp => {
                let op = Op::from_u32(inst[2]).ok_or_else(mismatch)?;
                let operands = [&[inst[0], inst[1]], inst.from(3)].concat();
                self.compute(inst.with(op, &operands))?;
                self.check_types()?;
            }
            _ => return Err(inst.unsupported()),
        }
        let built_in = self.decorations.get(inst[1], Decoration::BuiltIn);
        if built_in == Some(BuiltIn::WorkgroupSize as u32) {
            self.entry.workgroup_size_constant = Some(inst[1]);
        }
        Ok(())
    }

    /// The evaluation stage may leave it to the control stage to declare the domain.
    pub fn tessellates_triangles(&self) -> bool {
        if let Some(domain) = self.shader.tessellation.domain {
            return domain == Domain::Triangles;
        }
        let control = self.pipeline.stage(StageKind::TessellationControl);
        let words = control.map_or(&[][..], |stage| &stage.spirv);
        let at = |offset| Instruction::at(words, offset).ok();
        std::iter::successors(at(HEADER_WORDS), |inst| at(inst.end()))
            .any(|inst| inst.op == Op::ExecutionMode && inst[1] == ExecutionMode::Triangles as u32)
    }
}
