//! One entry point's inputs, outputs, descriptors and push constants.

use anyhow::{Context, Result, bail, ensure};
use foldhash::{HashMap, HashSet};
use spirv::{Decoration, Dim, ExecutionMode, Op, StorageClass};

use super::{EntryPoint, Module, Scalar, WHOLE, instructions};
use crate::pipeline::{Binding, DescriptorKind, Stage, StageKind};

const MAX_TYPE_DEPTH: u32 = 64;
/// Types form a graph, so a small module can describe an enormous tree.
const MAX_TYPE_STEPS: u32 = 1 << 16;
const MAX_LOCATIONS: u32 = 128;
/// How many descriptors an array without a size is given.
const UNSIZED_ARRAY_COUNT: u32 = 64;

/// A scalar or vector at one location of a stage's inputs or outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slot {
    pub location: u32,
    pub component: u32,
    pub scalar: Scalar,
    pub count: u32,
    /// The second source of dual-source blending.
    pub second_source: bool,
    pub patch: bool,
}

/// An input or output variable. A block goes by the name of its type.
pub struct Varying {
    pub id: u32,
    pub name: String,
    pub location: u32,
}

/// One entry point of a module, with its specialization.
pub struct Reflection<'a> {
    pub module: Module<'a>,
    stage: &'a Stage,
    entry: usize,
    steps: std::cell::Cell<u32>,
}

impl<'a> Reflection<'a> {
    pub fn of(stage: &'a Stage) -> Result<Self> {
        let module = Module::parse(&stage.spirv)?;
        let (kind, name) = (stage.kind, &stage.entry_point);
        let entry = (module.entry_points.iter())
            .position(|entry| entry.kind == kind && entry.name == *name)
            .with_context(|| format!("the module has no {} entry point `{name}`", kind.name()))?;
        Ok(Self { module, stage, entry, steps: 0.into() })
    }

    pub fn kind(&self) -> StageKind {
        self.stage.kind
    }

    fn entry(&self) -> &EntryPoint<'a> {
        &self.module.entry_points[self.entry]
    }

    /// The operands of an execution mode, if the entry point has it.
    pub fn mode(&self, mode: ExecutionMode) -> Option<&'a [u32]> {
        let key = [self.entry().function, mode as u32];
        self.module.modes.iter().find_map(|operands| operands.strip_prefix(&key))
    }

    fn step(&self, depth: u32) -> Result<u32> {
        self.steps.set(self.steps.get().saturating_add(1));
        ensure!(
            depth < MAX_TYPE_DEPTH && self.steps.get() < MAX_TYPE_STEPS,
            "a SPIR-V type or constant contains itself, or is too large for an interface"
        );
        Ok(depth + 1)
    }

    /// The value of a constant that gives an array's length.
    fn integer(&self, id: u32, depth: u32) -> Result<u32> {
        let depth = self.step(depth)?;
        let specialized = self.module.decoration(id, Decoration::SpecId).and_then(|spec_id| {
            self.stage.specialization.iter().find(|constant| constant.id == spec_id)
        });
        if let Some(constant) = specialized {
            return Ok(constant.value as u32);
        }
        let value = |id| self.integer(id, depth);
        let result = match self.module.constants.get(&id).copied() {
            Some((Op::Constant | Op::SpecConstant, &[_, _, value, ..])) => Some(value),
            Some((Op::ConstantTrue | Op::SpecConstantTrue, _)) => Some(1),
            Some((Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _)) => Some(0),
            Some((Op::SpecConstantOp, &[_, _, op, ref operands @ ..])) => {
                match (Op::from_u32(op), operands) {
                    (Some(Op::UConvert | Op::SConvert), &[a]) => Some(value(a)?),
                    (Some(Op::Select), &[condition, a, b]) => {
                        Some(value(if value(condition)? != 0 { a } else { b })?)
                    }
                    (Some(op), &[a, b]) => binary(op, value(a)?, value(b)?),
                    _ => None,
                }
            }
            _ => None,
        };
        result.with_context(|| format!("cannot work out the array length in SPIR-V id {id}"))
    }

    /// The user-defined inputs or outputs, by location. Arrays over vertices count once.
    pub fn slots(&self, class: StorageClass) -> Result<Vec<Slot>> {
        use StageKind::*;
        let module = &self.module;
        let over_vertices = match (self.kind(), class) {
            (TessellationEvaluation | Geometry, StorageClass::Input) => true,
            (kind, _) => matches!(kind, TessellationControl | Mesh),
        };
        let interface: HashSet<u32> = self.entry().interface.iter().copied().collect();
        let mut slots = Vec::new();
        for variable in module.variables.iter().filter(|variable| variable.class == class) {
            let decoration = |decoration| module.decoration(variable.id, decoration);
            if !interface.contains(&variable.id) || decoration(Decoration::BuiltIn).is_some() {
                continue;
            }
            let mut type_id = module.pointee(variable)?;
            let patch =
                decoration(Decoration::Patch).is_some() || self.has_patch_members(type_id)?;
            let arrayed =
                (over_vertices && !patch) || decoration(Decoration::PerVertexKHR).is_some();
            if let (true, (Op::TypeArray, &[element, _])) = (arrayed, module.type_of(type_id)?) {
                type_id = element;
            }
            let mut next = Place {
                location: decoration(Decoration::Location),
                component: decoration(Decoration::Component).unwrap_or(0),
                second_source: decoration(Decoration::Index) == Some(1),
                patch,
            };
            self.flatten(type_id, &mut next, &mut slots, 0)?;
        }
        slots.sort_by_key(|slot| (slot.location, slot.component));
        Ok(slots)
    }

    fn has_patch_members(&self, mut id: u32) -> Result<bool> {
        if let (Op::TypeArray, &[element, _]) = self.module.type_of(id)? {
            id = element;
        }
        Ok(self.module.member_decoration(id, 0, Decoration::Patch).is_some())
    }

    fn flatten(&self, id: u32, next: &mut Place, slots: &mut Vec<Slot>, depth: u32) -> Result<()> {
        let depth = self.step(depth)?;
        let module = &self.module;
        let mut repeat =
            |element, times| (0..times).try_for_each(|_| self.flatten(element, next, slots, depth));
        let (scalar, count) = match module.type_of(id)? {
            (Op::TypeArray, &[element, length]) => {
                return repeat(element, self.integer(length, 0)?);
            }
            (Op::TypeMatrix, &[column, columns]) => return repeat(column, columns),
            (Op::TypeStruct, members) => {
                for (member, &type_id) in (0..).zip(members) {
                    let decoration = |decoration| module.member_decoration(id, member, decoration);
                    self.step(depth)?;
                    if decoration(Decoration::BuiltIn).is_none() {
                        next.location = decoration(Decoration::Location).or(next.location);
                        next.component = decoration(Decoration::Component).unwrap_or(0);
                        self.flatten(type_id, next, slots, depth)?;
                    }
                }
                return Ok(());
            }
            (Op::TypeVector, &[element, count @ 2..=4]) => (module.scalar(element)?, count),
            _ => (module.scalar(id)?, 1),
        };
        let location = next.location.context("an input or output has no location")?;
        ensure!(location < MAX_LOCATIONS, "location {location} is out of range");
        ensure!(next.component < 4, "component {} is out of range", next.component);
        let Place { component, second_source, patch, .. } = *next;
        slots.push(Slot { location, component, scalar, count, second_source, patch });
        next.location = Some(location + (scalar.bits() * count).div_ceil(128));
        Ok(())
    }

    /// The user-defined inputs or outputs that have a location of their own, in that order.
    pub fn varyings(&self, class: StorageClass) -> Result<Vec<Varying>> {
        let module = &self.module;
        let mut found = Vec::new();
        for variable in module.variables.iter().filter(|variable| variable.class == class) {
            let Some(location) = module.decoration(variable.id, Decoration::Location) else {
                continue;
            };
            let mut type_id = module.pointee(variable)?;
            if let (Op::TypeArray, &[element, _]) = module.type_of(type_id)? {
                type_id = element;
            }
            let is_block = module.decoration(type_id, Decoration::Block).is_some();
            let name =
                module.name(if is_block { type_id } else { variable.id }).unwrap_or_default();
            found.push(Varying { id: variable.id, name, location });
        }
        found.sort_by_key(|varying| varying.location);
        Ok(found)
    }

    /// The ids that the entry point's code, and all that it calls, uses as pointers.
    fn used_pointers(&self) -> Result<HashSet<u32>> {
        let mut mentioned: HashMap<u32, Vec<u32>> = HashMap::default();
        let mut function = 0;
        for instruction in instructions(self.module.functions) {
            let (op, operands, _) = instruction?;
            let ids = match (op, operands) {
                (Op::Function, &[_, id, ..]) => {
                    function = id;
                    continue;
                }
                (Op::Store | Op::CopyMemory | Op::CopyMemorySized | Op::AtomicStore, _) => {
                    operands.get(..2)
                }
                (Op::FunctionCall | Op::Select | Op::Phi | Op::PtrEqual | Op::PtrNotEqual, _) => {
                    operands.get(2..)
                }
                (Op::ReturnValue, _) => operands.get(..1),
                (
                    Op::UntypedAccessChainKHR
                    | Op::UntypedInBoundsAccessChainKHR
                    | Op::UntypedPtrAccessChainKHR
                    | Op::UntypedInBoundsPtrAccessChainKHR
                    | Op::UntypedArrayLengthKHR
                    | Op::UntypedImageTexelPointerEXT,
                    _,
                ) => operands.get(3..4),
                _ if (Op::AtomicLoad..=Op::AtomicXor).contains(&op) => operands.get(2..3),
                (
                    Op::Load
                    | Op::AccessChain
                    | Op::InBoundsAccessChain
                    | Op::PtrAccessChain
                    | Op::ArrayLength
                    | Op::ImageTexelPointer
                    | Op::Bitcast
                    | Op::CopyObject,
                    _,
                ) => operands.get(2..3),
                _ => continue,
            };
            mentioned.entry(function).or_default().extend(ids.unwrap_or_default());
        }
        let mut used = HashSet::default();
        let mut pending = vec![self.entry().function];
        while let Some(id) = pending.pop() {
            used.insert(id);
            pending.extend(mentioned.remove(&id).unwrap_or_default());
        }
        Ok(used)
    }

    /// Each descriptor with its set and its variable: all that are declared, or only those that the code uses.
    pub fn descriptors(&self, only_used: bool) -> Result<Vec<(u32, Binding, u32)>> {
        use StorageClass::{StorageBuffer, Uniform, UniformConstant};
        let module = &self.module;
        let used = only_used.then(|| self.used_pointers()).transpose()?;
        let mut found = Vec::new();
        for variable in &module.variables {
            if !matches!(variable.class, Uniform | UniformConstant | StorageBuffer)
                || used.as_ref().is_some_and(|used| !used.contains(&variable.id))
            {
                continue;
            }
            let (mut type_id, mut count, mut depth) = (module.pointee(variable)?, 1u32, 0);
            loop {
                let length;
                (type_id, length) = match module.type_of(type_id)? {
                    (Op::TypeArray, &[element, length]) => (element, self.integer(length, 0)?),
                    (Op::TypeRuntimeArray, &[element]) => (element, UNSIZED_ARRAY_COUNT),
                    _ => break,
                };
                count = count.checked_mul(length).context("a descriptor array is too long")?;
                depth = self.step(depth)?;
            }
            let kind = self.descriptor_kind(variable.class, type_id)?;
            let number = |decoration| module.decoration(variable.id, decoration).unwrap_or(0);
            let binding = Binding { binding: number(Decoration::Binding), kind, count };
            found.push((number(Decoration::DescriptorSet), binding, variable.id));
        }
        Ok(found)
    }

    fn descriptor_kind(&self, class: StorageClass, id: u32) -> Result<DescriptorKind> {
        use DescriptorKind::*;
        let module = &self.module;
        let image_kind = |operands: &[u32], otherwise| match *operands {
            [_, dim, _, _, _, sampled, ..] => match (Dim::from_u32(dim), sampled) {
                (Some(Dim::DimSubpassData), _) => InputAttachment,
                (Some(Dim::DimBuffer), 2) => StorageTexelBuffer,
                (Some(Dim::DimBuffer), _) => UniformTexelBuffer,
                (_, 2) => StorageImage,
                _ => otherwise,
            },
            _ => otherwise,
        };
        Ok(match (class, module.type_of(id)?) {
            (StorageClass::StorageBuffer, _) => StorageBuffer,
            (StorageClass::Uniform, _) => match module.decoration(id, Decoration::BufferBlock) {
                Some(_) => StorageBuffer,
                None => UniformBuffer,
            },
            (_, (Op::TypeSampler, _)) => Sampler,
            (_, (Op::TypeImage, operands)) => image_kind(operands, SampledImage),
            (_, (Op::TypeSampledImage, &[image])) => {
                image_kind(module.type_of(image)?.1, CombinedImageSampler)
            }
            (_, (Op::TypeAccelerationStructureKHR, _)) => AccelerationStructure,
            _ => bail!("a uniform outside a block: this SPIR-V is for OpenGL, not Vulkan"),
        })
    }

    pub fn push_constant_bytes(&self) -> Result<u32> {
        let mut bytes = 0;
        for variable in &self.module.variables {
            if variable.class == StorageClass::PushConstant {
                bytes = bytes.max(self.size(self.module.pointee(variable)?, (0, WHOLE), 0)?);
            }
        }
        bytes.checked_next_multiple_of(4).context("the push constants are too large")
    }

    /// Bytes from the start of a type to its end. A matrix has its layout on the `member` it is in.
    fn size(&self, id: u32, member: (u32, u32), depth: u32) -> Result<u32> {
        let depth = self.step(depth)?;
        let module = &self.module;
        let layout = |decoration| module.member_decoration(member.0, member.1, decoration);
        Ok(match module.type_of(id)? {
            (Op::TypePointer | Op::TypeUntypedPointerKHR, _) => 8,
            (Op::TypeVector, &[element, count]) => {
                count.saturating_mul(self.size(element, member, depth)?)
            }
            (Op::TypeMatrix, &[column, columns]) => {
                let vectors = match (layout(Decoration::RowMajor), module.type_of(column)?) {
                    (Some(_), (_, &[_, rows])) => rows,
                    _ => columns,
                };
                vectors.saturating_mul(layout(Decoration::MatrixStride).unwrap_or(16))
            }
            (Op::TypeArray, &[element, length]) => {
                let stride = module.decoration(id, Decoration::ArrayStride).unwrap_or(0);
                let last = self.integer(length, 0)?.saturating_sub(1).saturating_mul(stride);
                last.saturating_add(self.size(element, member, depth)?)
            }
            (Op::TypeStruct, members) => {
                let mut end = 0;
                for (index, &type_id) in (0..).zip(members) {
                    let offset = module.member_decoration(id, index, Decoration::Offset);
                    let size = self.size(type_id, (id, index), depth)?;
                    end = size.saturating_add(offset.unwrap_or(0)).max(end);
                }
                end
            }
            _ => module.scalar(id)?.bits() / 8,
        })
    }
}

/// Where the next scalar or vector of an interface variable goes.
struct Place {
    location: Option<u32>,
    component: u32,
    second_source: bool,
    patch: bool,
}

fn binary(op: Op, a: u32, b: u32) -> Option<u32> {
    let (signed_a, signed_b) = (a as i32, b as i32);
    Some(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)? as u32,
        Op::UMod | Op::SMod | Op::SRem => a.checked_rem(b)?,
        Op::ShiftLeftLogical => a.checked_shl(b)?,
        Op::ShiftRightLogical | Op::ShiftRightArithmetic => a.checked_shr(b)?,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::IEqual => (a == b).into(),
        Op::INotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        _ => return None,
    })
}
