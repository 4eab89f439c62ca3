//! From a module's words to a [`Program`].

mod amd;
mod arithmetic;
mod builder;
mod control;
mod descriptors;
mod glsl;
mod heaps;
mod images;
mod interface;
mod module;
mod pointers;
mod slots;
mod subgroup;
mod types;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use smallvec::smallvec;
use spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use self::builder::Builder;
use self::module::{Id, Instruction, Module};
use self::pointers::Pointer;
use self::types::Types;
use super::cell::{Cell, mask};
use super::hints::{self, Hint};
use super::program::{Exit, Meaning, Program, Scalar, Site, Slot, Slots};
use crate::pipeline::{Stage, StageKind};
use crate::verify::random::mix;
use crate::verify::world::World;

/// The most scalars in one value or private variable, and the most steps after inlining.
const MAX_SCALARS: u32 = 1 << 17;
const MAX_STEPS: usize = 4_000_000;

#[derive(Clone, Debug)]
enum Value {
    Data(Data),
    Pointer(Pointer),
    /// A global variable that has not been used yet.
    Variable {
        pointer_type: Id,
        pointee: Id,
        initializer: Id,
    },
    Extension(Extension),
    Unsupported(String),
}

#[derive(Clone, Debug)]
struct Data {
    ty: Id,
    slots: Slots,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Extension {
    Glsl,
    TrinaryMinMax,
    Gcn,
    Ballot,
    ExplicitVertex,
    NonSemantic,
}

struct Decoder<'a> {
    module: &'a Module<'a>,
    stage: &'a Stage,
    world: &'a mut World,
    types: Types,
    values: Vec<Option<Value>>,
    b: Builder,
    program: Program,
    /// The block that each label stands for, once it has begun.
    labels: Vec<u32>,
    /// The number of each SPIR-V block that was reached.
    reached: HashMap<Id, u32>,
    /// The functions being inlined.
    calls: Vec<Id>,
    /// If one workgroup variable has an explicit layout, all have.
    has_shared_blocks: bool,
    non_uniform_twins: HashMap<Slot, Slot>,
    /// The resources that have a variable, and whether one of those is read-only or restricted.
    declared: HashMap<usize, bool>,
}

/// `consumers` tells how the next stage uses what this one passes on. An error names what the
/// interpreter does not support.
pub fn decode(
    stage: &Stage,
    world: &mut World,
    consumers: &HashMap<Meaning, Hint>,
) -> Result<Program> {
    let module = Module::new(&stage.spirv)?;
    let mut decoder = Decoder {
        module: &module,
        stage,
        world,
        types: Types::default(),
        values: vec![None; module.bound as usize],
        b: Builder::default(),
        program: Program {
            stage: stage.kind as usize,
            granule: 4,
            workgroup_size: [1; 3],
            ..Program::default()
        },
        labels: Vec::new(),
        reached: HashMap::new(),
        calls: Vec::new(),
        has_shared_blocks: false,
        non_uniform_twins: HashMap::new(),
        declared: HashMap::new(),
    };
    let (entry, interface) = decoder.entry_point()?;
    for &instruction in &module.globals {
        decoder.global(instruction)?;
    }
    decoder.read_modes(entry)?;
    for &id in interface {
        if let Some(Some(Value::Variable { initializer: 1.., .. })) =
            decoder.values.get(id as usize)
        {
            decoder.pointer(id)?;
        }
    }
    decoder.inline(entry, &[])?;
    decoder.b.finish_block(Exit::Finish);

    let Decoder { b, mut program, labels, reached, world, .. } = decoder;
    program.spirv_blocks = reached.len() as u32;
    program.blocks = b.blocks;
    for block in &mut program.blocks {
        if let Exit::Branch { cases, default, .. } = &mut block.exit {
            let targets = cases.iter_mut().map(|(_, target)| target).chain([default]);
            targets.for_each(|target| *target = labels[*target as usize]);
        }
    }
    slots::bypass_copies(&mut program, &b.roles);
    slots::remove_dead_steps(&mut program, &b.roles);
    let constant = |slot: Slot| match b.roles[slot as usize] {
        builder::Role::Constant(cell) => Some(cell.bits),
        _ => None,
    };
    let shares_outputs = stage.kind == StageKind::TessellationControl;
    hints::derive(&mut program, b.roles.len(), &constant, world, consumers, shares_outputs);
    slots::assign_rows(&mut program, &b.roles, shares_outputs);
    Ok(program)
}

impl<'a> Decoder<'a> {
    fn entry_point(&self) -> Result<(Id, &'a [u32])> {
        let model = match self.stage.kind {
            StageKind::Vertex => ExecutionModel::Vertex,
            StageKind::TessellationControl => ExecutionModel::TessellationControl,
            StageKind::TessellationEvaluation => ExecutionModel::TessellationEvaluation,
            StageKind::Geometry => ExecutionModel::Geometry,
            StageKind::Fragment => ExecutionModel::Fragment,
            StageKind::Compute => ExecutionModel::GLCompute,
            kind => bail!("the {} stage", kind.name()),
        };
        let entries = self.module.globals.iter().filter(|global| global.op == Op::EntryPoint);
        let mut named = entries.filter(|entry| entry.word(0) == model as u32).filter_map(|entry| {
            let (name, interface) = entry.string(2);
            (name == self.stage.entry_point).then_some((entry.word(1), interface))
        });
        named.next().with_context(|| format!("no entry point `{}`", self.stage.entry_point))
    }

    fn read_modes(&mut self, entry: Id) -> Result<()> {
        for global in self.module.globals.iter().filter(|global| global.word(0) == entry) {
            let mut operands = global.from(2).to_vec();
            match (global.op, ExecutionMode::from_u32(global.word(1))) {
                (Op::ExecutionMode, Some(mode)) => self.program.modes.push((mode, operands)),
                (Op::ExecutionModeId, Some(ExecutionMode::LocalSizeId)) => {
                    for operand in &mut operands {
                        *operand = self.literal(*operand)? as u32;
                    }
                    self.program.modes.push((ExecutionMode::LocalSize, operands));
                }
                _ => {}
            }
        }
        for (mode, operands) in &self.program.modes {
            let width = operands.first().copied().unwrap_or(0);
            let float = &mut self.b.floats[(width as usize / 32).min(2)];
            match (mode, operands.as_slice()) {
                (ExecutionMode::LocalSize, &[x, y, z]) => self.program.workgroup_size = [x, y, z],
                (ExecutionMode::DenormPreserve, _) => float.keeps_denormals = true,
                (ExecutionMode::DenormFlushToZero, _) => float.flushes_denormals = true,
                (ExecutionMode::SignedZeroInfNanPreserve, _) => float.keeps_specials = true,
                (ExecutionMode::RoundingModeRTE, _) => float.fixed_rounding = true,
                (ExecutionMode::RoundingModeRTZ, _) => {
                    (float.fixed_rounding, float.toward_zero) = (true, true);
                }
                _ => {}
            }
        }
        for global in &self.module.globals {
            if matches!(global.op, Op::ConstantComposite | Op::SpecConstantComposite)
                && self.decoration(global.word(1), Decoration::BuiltIn)
                    == Some(BuiltIn::WorkgroupSize as u32)
            {
                for axis in 0..3 {
                    self.program.workgroup_size[axis] = self.literal(global.word(2 + axis))? as u32;
                }
            }
        }
        Ok(())
    }

    fn global(&mut self, instruction: Instruction) -> Result<()> {
        let (ty, id) = (instruction.word(0), instruction.word(1));
        match instruction.op {
            Op::ExtInstImport => {
                let name = instruction.string(1).0;
                let value = match name.as_str() {
                    "GLSL.std.450" => Value::Extension(Extension::Glsl),
                    "SPV_AMD_shader_trinary_minmax" => Value::Extension(Extension::TrinaryMinMax),
                    "SPV_AMD_gcn_shader" => Value::Extension(Extension::Gcn),
                    "SPV_AMD_shader_ballot" => Value::Extension(Extension::Ballot),
                    "SPV_AMD_shader_explicit_vertex_parameter" => {
                        Value::Extension(Extension::ExplicitVertex)
                    }
                    _ if name.starts_with("NonSemantic.") || name.contains("DebugInfo") => {
                        Value::Extension(Extension::NonSemantic)
                    }
                    _ => Value::Unsupported(name),
                };
                self.set(instruction.word(0), value)
            }
            Op::Variable => {
                let pointee = self.types.pointee(ty).map_or(0, |(_, pointee)| pointee);
                self.declare_variable(id, ty, pointee, instruction.word(3))
            }
            Op::UntypedVariableKHR => {
                self.declare_variable(id, ty, instruction.word(3), instruction.word(4))
            }
            op if op.is_type() || op == Op::TypeForwardPointer => {
                self.declare_type(instruction);
                Ok(())
            }
            // Another entry point may be the only one to use a constant that is not supported.
            op if op.is_constant() || op == Op::Undef => match self.constant(instruction) {
                Err(error) => self.set(id, Value::Unsupported(error.to_string())),
                done => done,
            },
            _ => Ok(()),
        }
    }

    fn declare_variable(
        &mut self,
        id: Id,
        pointer_type: Id,
        pointee: Id,
        initializer: Id,
    ) -> Result<()> {
        self.has_shared_blocks |=
            matches!(self.types.pointee(pointer_type), Ok((StorageClass::Workgroup, _)))
                && self.decoration(pointee, Decoration::Block).is_some();
        self.set(id, Value::Variable { pointer_type, pointee, initializer })
    }

    fn constant(&mut self, instruction: Instruction) -> Result<()> {
        let (ty, id) = (instruction.word(0), instruction.word(1));
        let specialized = self.decoration(id, Decoration::SpecId).and_then(|wanted| {
            self.stage
                .specialization
                .iter()
                .find(|given| given.id == wanted)
                .map(|given| given.value)
        });
        let slots = match instruction.op {
            Op::ConstantTrue | Op::ConstantFalse | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                let default = matches!(instruction.op, Op::ConstantTrue | Op::SpecConstantTrue);
                smallvec![self.b.bits(specialized.map_or(default, |value| value != 0).into())]
            }
            Op::Constant | Op::SpecConstant => {
                let default = u64::from(instruction.word(2)) | u64::from(instruction.word(3)) << 32;
                let width = self.types.scalar(ty)?.width;
                smallvec![self.b.bits(specialized.unwrap_or(default) & mask(width))]
            }
            Op::ConstantComposite | Op::SpecConstantComposite => {
                self.concatenate(instruction.from(2))?
            }
            Op::ConstantSizeOfEXT => {
                let bytes = self.descriptor_bytes(instruction.word(2))?;
                smallvec![self.b.bits(bytes.into())]
            }
            Op::ConstantNull => self.filled(ty, Cell::exact(0))?,
            Op::Undef => self.filled(ty, Cell::UNSET)?,
            Op::SpecConstantOp => {
                let op =
                    Op::from_u32(instruction.word(2)).context("an unknown constant operation")?;
                let words = [&[ty, id], instruction.from(3)].concat();
                return self.arithmetic(Instruction { op, words: &words });
            }
            op => bail!("Op{op:?}"),
        };
        self.define(instruction, slots)
    }

    fn filled(&mut self, ty: Id, cell: Cell) -> Result<Slots> {
        Ok(smallvec![self.b.constant(cell); self.size(ty)? as usize])
    }

    fn size(&self, ty: Id) -> Result<u32> {
        let scalars = self.types.scalars(ty)?;
        ensure!(scalars <= MAX_SCALARS, "a value of more than {MAX_SCALARS} scalars");
        ensure!(self.b.roles.len() <= 2 * MAX_STEPS, "more than {} scalars", 2 * MAX_STEPS);
        Ok(scalars)
    }

    fn concatenate(&mut self, ids: &[Id]) -> Result<Slots> {
        let mut slots = Slots::new();
        for &id in ids {
            slots.extend(self.data(id)?.slots);
            ensure!(
                slots.len() <= MAX_SCALARS as usize,
                "a value of more than {MAX_SCALARS} scalars"
            );
        }
        Ok(slots)
    }

    fn decoration(&self, id: Id, decoration: Decoration) -> Option<u32> {
        self.module.decoration(id, None, decoration)
    }

    fn set(&mut self, id: Id, value: Value) -> Result<()> {
        let value = self.as_decorated(id, value);
        *self.values.get_mut(id as usize).context("an id past the module's bound")? = Some(value);
        Ok(())
    }

    /// Gives an instruction its result.
    fn define(&mut self, instruction: Instruction, slots: Slots) -> Result<()> {
        let ty = instruction.word(0);
        let fits = slots.len() == self.size(ty)? as usize;
        ensure!(fits, "Op{:?} does not give a value of its type", instruction.op);
        self.set(instruction.word(1), Value::Data(Data { ty, slots }))
    }

    fn value(&mut self, id: Id) -> Result<Value> {
        match self.values.get(id as usize).cloned().flatten() {
            Some(Value::Variable { pointer_type, pointee, initializer }) => {
                let pointer =
                    Value::Pointer(self.global_variable(id, pointer_type, pointee, initializer)?);
                self.set(id, pointer.clone())?;
                Ok(pointer)
            }
            Some(Value::Unsupported(reason)) => bail!(reason),
            Some(value) => Ok(value),
            None => bail!("%{id} is used before it has a value"),
        }
    }

    fn data(&mut self, id: Id) -> Result<Data> {
        match self.value(id)? {
            Value::Data(data) => Ok(data),
            Value::Pointer(pointer) => self.pointer_as_data(pointer),
            _ => bail!("%{id} is not a value"),
        }
    }

    /// A scalar, vector or matrix, which is never empty, and the width of its components.
    fn numeric(&mut self, id: Id) -> Result<(Slots, u8)> {
        let data = self.data(id)?;
        Ok((data.slots, self.types.scalar(data.ty)?.width))
    }

    fn scalar(&mut self, id: Id) -> Result<Slot> {
        Ok(self.numeric(id)?.0[0])
    }

    fn literal(&mut self, id: Id) -> Result<u64> {
        let slot = self.scalar(id)?;
        self.b.known(slot).with_context(|| format!("%{id} is not a constant"))
    }

    fn site(&mut self, place: u64, scalar: Scalar) -> u32 {
        let key = mix(place, scalar.class as u64 * 256 + u64::from(scalar.width));
        self.program.sites.push(Site { key, scalar, hint: Hint::default() });
        self.program.sites.len() as u32 - 1
    }
}
