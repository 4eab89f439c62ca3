//! What a module declares: entry points, interface variables, descriptors and constants.
//!
//! The words are not trusted. Whatever makes no sense is an error, and no walk is unbounded.

mod entry_point;

use anyhow::{Context, Result, bail, ensure};
use foldhash::HashMap;
use spirv::{BuiltIn, Capability, Decoration, ExecutionModel, Op, StorageClass};

pub use self::entry_point::{Reflection, Slot};
use super::StageKind;

const HEADER_WORDS: usize = 5;
/// Stands for the object itself, where a decoration could be on a member.
const WHOLE: u32 = u32::MAX;

pub struct EntryPoint<'a> {
    pub kind: StageKind,
    pub name: String,
    function: u32,
    interface: &'a [u32],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scalar {
    Bool,
    Unsigned(u32),
    Signed(u32),
    Float(u32),
}

impl Scalar {
    /// A Boolean is as wide as a `VkBool32`.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 32,
            Self::Unsigned(bits) | Self::Signed(bits) | Self::Float(bits) => bits,
        }
    }
}

pub struct SpecConstant {
    pub id: u32,
    pub name: Option<String>,
    pub scalar: Scalar,
}

/// Each instruction's words, and all the words from its start on.
fn whole_instructions(mut words: &[u32]) -> impl Iterator<Item = Result<(&[u32], &[u32])>> {
    std::iter::from_fn(move || {
        let (start, length) = (words, (words.first()? >> 16) as usize);
        if length == 0 || length > words.len() {
            words = &[];
            let cause = if length == 0 { "has a length of 0" } else { "is cut off" };
            return Some(Err(anyhow::anyhow!("a SPIR-V instruction {cause}")));
        }
        words = &words[length..];
        Some(Ok((&start[..length], start)))
    })
}

/// Those with a known opcode, each with its operands and all the words from its start on.
fn instructions(words: &[u32]) -> impl Iterator<Item = Result<(Op, &[u32], &[u32])>> {
    whole_instructions(words).filter_map(|instruction| {
        let known = instruction.map(|(own, from_here)| {
            Op::from_u32(own[0] & 0xffff).map(|op| (op, &own[1..], from_here))
        });
        known.transpose()
    })
}

/// Replaces the value of each decoration for which `edit` gives one.
pub fn edit_decorations(words: &mut [u32], mut edit: impl FnMut(u32, Decoration) -> Option<u32>) {
    const DECORATE_WITH_VALUE: u32 = 4 << 16 | Op::Decorate as u32;
    let mut position = HEADER_WORDS;
    while let Some(&first) = words.get(position) {
        if let [DECORATE_WITH_VALUE, id, decoration, value, ..] = &mut words[position..] {
            let edited = Decoration::from_u32(*decoration).and_then(|known| edit(*id, known));
            *value = edited.unwrap_or(*value);
        }
        position += (first as usize >> 16).max(1);
    }
}

/// A string operand and the operands after it.
fn string(operands: &[u32]) -> (String, &[u32]) {
    let bytes: Vec<u8> =
        operands.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0).collect();
    let rest = operands.get(bytes.len() / 4 + 1..).unwrap_or_default();
    (String::from_utf8_lossy(&bytes).into_owned(), rest)
}

fn stage_kind(model: u32) -> Result<StageKind> {
    use ExecutionModel as Model;
    Ok(match Model::from_u32(model) {
        Some(Model::Vertex) => StageKind::Vertex,
        Some(Model::TessellationControl) => StageKind::TessellationControl,
        Some(Model::TessellationEvaluation) => StageKind::TessellationEvaluation,
        Some(Model::Geometry) => StageKind::Geometry,
        Some(Model::Fragment) => StageKind::Fragment,
        Some(Model::GLCompute) => StageKind::Compute,
        Some(Model::TaskNV | Model::TaskEXT) => StageKind::Task,
        Some(Model::MeshNV | Model::MeshEXT) => StageKind::Mesh,
        Some(Model::RayGenerationKHR) => StageKind::RayGeneration,
        Some(Model::IntersectionKHR) => StageKind::Intersection,
        Some(Model::AnyHitKHR) => StageKind::AnyHit,
        Some(Model::ClosestHitKHR) => StageKind::ClosestHit,
        Some(Model::MissKHR) => StageKind::Miss,
        Some(Model::CallableKHR) => StageKind::Callable,
        Some(Model::Kernel) => bail!("this is an OpenCL kernel, not a Vulkan shader"),
        None => bail!("unknown SPIR-V execution model {model}"),
    })
}

/// The declarations that precede a module's functions.
#[derive(Default)]
pub struct Module<'a> {
    pub entry_points: Vec<EntryPoint<'a>>,
    capabilities: Vec<u32>,
    modes: Vec<&'a [u32]>,
    names: HashMap<u32, &'a [u32]>,
    /// By target, member and decoration; the value is the first operand, or 0.
    decorations: HashMap<(u32, u32, Decoration), u32>,
    built_ins: Vec<u32>,
    types: HashMap<u32, (Op, &'a [u32])>,
    /// The operands begin with the type and the result.
    constants: HashMap<u32, (Op, &'a [u32])>,
    variables: Vec<Variable>,
    functions: &'a [u32],
}

struct Variable {
    id: u32,
    pointer: u32,
    class: StorageClass,
    /// What an untyped variable holds.
    data: Option<u32>,
}

impl<'a> Module<'a> {
    pub fn parse(words: &'a [u32]) -> Result<Self> {
        ensure!(words.first() == Some(&spirv::MAGIC_NUMBER), "not a SPIR-V module");
        let body = words.get(HEADER_WORDS..).context("the SPIR-V header is cut off")?;
        let mut module = Self::default();
        // Enough for most modules, whose tables then never move.
        module.names.reserve(200);
        module.decorations.reserve(100);
        module.types.reserve(100);
        module.constants.reserve(100);
        for instruction in instructions(body) {
            let (op, operands, from_here) = instruction?;
            match (op, operands) {
                (Op::Function, _) => {
                    module.functions = from_here;
                    break;
                }
                (Op::Capability, &[capability]) => module.capabilities.push(capability),
                (Op::EntryPoint, &[model, function, ref rest @ ..]) => {
                    let (name, interface) = string(rest);
                    let kind = stage_kind(model)?;
                    module.entry_points.push(EntryPoint { kind, name, function, interface });
                }
                (Op::ExecutionMode, _) => module.modes.push(operands),
                (Op::Name, &[id, ref name @ ..]) => _ = module.names.insert(id, name),
                (Op::Decorate, &[id, decoration, ref rest @ ..]) => {
                    module.decorate(id, WHOLE, decoration, rest);
                }
                (Op::MemberDecorate, &[id, member, decoration, ref rest @ ..]) => {
                    module.decorate(id, member, decoration, rest);
                }
                (Op::GroupDecorate, &[group, ref targets @ ..]) => {
                    targets.iter().for_each(|&target| module.apply_group(group, target));
                }
                (Op::Variable, &[pointer, id, class, ..]) => {
                    let variable = StorageClass::from_u32(class).map(|class| Variable {
                        id,
                        pointer,
                        class,
                        data: None,
                    });
                    module.variables.extend(variable);
                }
                // A descriptor heap has no type, and no place in a layout.
                (Op::UntypedVariableKHR, &[pointer, id, class, data, ..])
                    if module.decoration(id, Decoration::BuiltIn).is_none() =>
                {
                    let variable = StorageClass::from_u32(class).map(|class| Variable {
                        id,
                        pointer,
                        class,
                        data: Some(data),
                    });
                    module.variables.extend(variable);
                }
                (_, &[id, ref rest @ ..]) if op.is_type() => {
                    module.types.insert(id, (op, rest));
                }
                (_, &[_, id, ..]) if op.is_constant() => {
                    module.constants.insert(id, (op, operands));
                }
                _ => {}
            }
        }
        ensure!(!module.entry_points.is_empty(), "the SPIR-V module has no entry point");
        ensure!(!module.functions.is_empty(), "the SPIR-V module ends before its functions");
        Ok(module)
    }

    /// Fails unless the functions are whole instructions, to the end of the last one.
    pub fn check_complete(&self) -> Result<()> {
        let mut last = 0;
        for instruction in whole_instructions(self.functions) {
            let opcode = instruction?.0[0] & 0xffff;
            if opcode == Op::Function as u32 || opcode == Op::FunctionEnd as u32 {
                last = opcode;
            }
        }
        let open = last == Op::Function as u32;
        ensure!(!open, "the SPIR-V module is cut off inside a function");
        Ok(())
    }

    fn decorate(&mut self, id: u32, member: u32, decoration: u32, operands: &[u32]) {
        let Some(decoration) = Decoration::from_u32(decoration) else { return };
        let value = operands.first().copied().unwrap_or(0);
        if decoration == Decoration::BuiltIn {
            self.built_ins.push(value);
        }
        self.decorations.insert((id, member, decoration), value);
    }

    fn apply_group(&mut self, group: u32, target: u32) {
        use Decoration::*;
        for decoration in [DescriptorSet, Binding, Location, Component, Patch, Block, BufferBlock] {
            if let Some(value) = self.decoration(group, decoration) {
                self.decorations.insert((target, WHOLE, decoration), value);
            }
        }
    }

    fn decoration(&self, id: u32, decoration: Decoration) -> Option<u32> {
        self.member_decoration(id, WHOLE, decoration)
    }

    fn member_decoration(&self, id: u32, member: u32, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(id, member, decoration)).copied()
    }

    pub fn has_capability(&self, capability: Capability) -> bool {
        self.capabilities.contains(&(capability as u32))
    }

    pub fn has_built_in(&self, built_in: BuiltIn) -> bool {
        self.built_ins.contains(&(built_in as u32))
    }

    fn name(&self, id: u32) -> Option<String> {
        self.names.get(&id).map(|name| string(name).0)
    }

    fn type_of(&self, id: u32) -> Result<(Op, &'a [u32])> {
        self.types.get(&id).copied().with_context(|| format!("SPIR-V id {id} is not a type"))
    }

    fn pointee(&self, variable: &Variable) -> Result<u32> {
        if let Some(data) = variable.data {
            return Ok(data);
        }
        match self.type_of(variable.pointer)? {
            (Op::TypePointer, &[_, pointee]) => Ok(pointee),
            _ => bail!("the type of SPIR-V variable {} is not a pointer", variable.id),
        }
    }

    fn scalar(&self, id: u32) -> Result<Scalar> {
        Ok(match self.type_of(id)? {
            (Op::TypeBool, _) => Scalar::Bool,
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), 0]) => Scalar::Unsigned(bits),
            (Op::TypeInt, &[bits @ (8 | 16 | 32 | 64), _]) => Scalar::Signed(bits),
            (Op::TypeFloat, &[bits @ (8 | 16 | 32 | 64), ..]) => Scalar::Float(bits),
            _ => bail!("SPIR-V type {id} is not a scalar"),
        })
    }

    /// In the order of their ids.
    pub fn spec_constants(&self) -> Result<Vec<SpecConstant>> {
        let mut found = Vec::new();
        for (&result, &(_, operands)) in &self.constants {
            if let Some(id) = self.decoration(result, Decoration::SpecId) {
                found.push((id, result, operands[0]));
            }
        }
        found.sort_unstable();
        let describe = |(id, result, type_id)| {
            Ok(SpecConstant { id, name: self.name(result), scalar: self.scalar(type_id)? })
        };
        found.into_iter().map(describe).collect()
    }
}
