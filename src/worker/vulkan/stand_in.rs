//! Stages that stand in for the ones that a pipeline leaves unknown.
//!
//! A driver links whole pipelines: it would drop a lone vertex shader's outputs, and fold a lone
//! fragment shader's inputs away. So a vertex shader writes every input, each component with a
//! value of its own, and a fragment shader reads every output.

use std::borrow::Cow;
use std::collections::HashMap;

use anyhow::{Result, bail};
use ash::vk::{self, ShaderStageFlags};
use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::Unsupported;
use crate::pipeline::reflect::{Reflection, Scalar, Slot};
use crate::pipeline::{ColorAttachment, Format, Pipeline, Stage, StageKind};

/// The pipeline as a driver can take it, and the stages that were added.
pub fn complete(given: &Pipeline) -> Result<(Cow<'_, Pipeline>, ShaderStageFlags)> {
    use StageKind::*;
    let mut whole = Cow::Borrowed(given);
    let mut added = ShaderStageFlags::empty();
    let (Some(state), Some(first), Some(last)) =
        (&given.graphics, given.stages.first(), given.stages.last())
    else {
        return Ok((whole, added));
    };
    let has = |kind| given.stage(kind).is_some();
    if has(TessellationControl) != has(TessellationEvaluation) {
        bail!(Unsupported("one tessellation stage without the other".into()));
    }
    if has(Task) && !has(Mesh) {
        bail!(Unsupported("a task stage without a mesh stage".into()));
    }
    if !has(Vertex) && !has(Mesh) {
        let inputs = Reflection::of(first)?.slots(StorageClass::Input)?;
        whole.to_mut().stages.insert(0, Stage::new(Vertex, writer(&inputs), "main"));
        added |= ShaderStageFlags::VERTEX;
    }
    if state.keeps_outputs && !has(Fragment) {
        let outputs = Reflection::of(last)?.slots(StorageClass::Output)?;
        let whole = whole.to_mut();
        whole.stages.push(Stage::new(Fragment, reader(&outputs), "main"));
        let format = Format(vk::Format::R32_UINT.as_raw() as u32);
        whole.graphics.get_or_insert_default().color_attachments =
            vec![ColorAttachment { format, write_mask: 1, ..ColorAttachment::default() }];
        added |= ShaderStageFlags::FRAGMENT;
    }
    Ok((whole, added))
}

const UINT: Scalar = Scalar::Unsigned(32);

fn writer(slots: &[Slot]) -> Vec<u32> {
    let mut module = Builder::default();
    let uint = module.scalar(UINT);
    let vertex_index = module.variable(StorageClass::Input, uint);
    module.decorate(vertex_index, Decoration::BuiltIn, &[BuiltIn::VertexIndex as u32]);
    let mut state = module.compute(Op::Load, uint, &[vertex_index]);
    let mut write = |module: &mut Builder, variable, scalar, count| {
        let mut parts = Vec::new();
        for _ in 0..count {
            state = module.stir(state, state);
            parts.push(module.convert(state, UINT, scalar));
        }
        let vector = module.vector(scalar, count);
        let value = match count {
            1 => parts[0],
            _ => module.compute(Op::CompositeConstruct, vector, &parts),
        };
        emit(&mut module.code, Op::Store, &[variable, value]);
    };
    let vec4 = module.vector(Scalar::Float(32), 4);
    let position = module.variable(StorageClass::Output, vec4);
    module.decorate(position, Decoration::BuiltIn, &[BuiltIn::Position as u32]);
    write(&mut module, position, Scalar::Float(32), 4);
    for slot in slots {
        let variable = module.varying(StorageClass::Output, slot);
        write(&mut module, variable, slot.scalar, slot.count);
    }
    module.finish(ExecutionModel::Vertex)
}

fn reader(slots: &[Slot]) -> Vec<u32> {
    let mut module = Builder::default();
    let mut state = module.constant(0);
    for slot in slots {
        let variable = module.varying(StorageClass::Input, slot);
        if !matches!(slot.scalar, Scalar::Float(16 | 32)) {
            module.decorate(variable, Decoration::Flat, &[]);
        }
        let (vector, scalar) = (module.vector(slot.scalar, slot.count), module.scalar(slot.scalar));
        let value = module.compute(Op::Load, vector, &[variable]);
        for index in 0..slot.count {
            let part = match slot.count {
                1 => value,
                _ => module.compute(Op::CompositeExtract, scalar, &[value, index]),
            };
            let bits = module.convert(part, slot.scalar, UINT);
            state = module.stir(state, bits);
        }
    }
    let uint = module.scalar(UINT);
    let color = module.variable(StorageClass::Output, uint);
    module.decorate(color, Decoration::Location, &[0]);
    emit(&mut module.code, Op::Store, &[color, state]);
    module.finish(ExecutionModel::Fragment)
}

fn emit(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend(operands);
}

/// Just enough of a SPIR-V writer for one function of one block.
#[derive(Default)]
struct Builder {
    last_id: u32,
    capabilities: Vec<Capability>,
    interface: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    types: HashMap<(Op, Vec<u32>), u32>,
    code: Vec<u32>,
}

impl Builder {
    fn id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn declare(&mut self, op: Op, operands: &[u32]) -> u32 {
        let key = (op, operands.to_vec());
        if let Some(&id) = self.types.get(&key) {
            return id;
        }
        let id = self.id();
        emit(&mut self.globals, op, &[&[id], operands].concat());
        self.types.insert(key, id);
        id
    }

    fn scalar(&mut self, scalar: Scalar) -> u32 {
        let bits = scalar.bits();
        let is_float = matches!(scalar, Scalar::Float(_));
        self.capabilities.extend(match (bits, is_float) {
            (16, true) => &[Capability::Float16, Capability::StorageInputOutput16][..],
            (16, false) => &[Capability::Int16, Capability::StorageInputOutput16],
            (64, true) => &[Capability::Float64],
            (64, false) => &[Capability::Int64],
            _ => &[],
        });
        match is_float {
            true => self.declare(Op::TypeFloat, &[bits]),
            false => self.declare(Op::TypeInt, &[bits, matches!(scalar, Scalar::Signed(_)).into()]),
        }
    }

    fn vector(&mut self, scalar: Scalar, count: u32) -> u32 {
        let element = self.scalar(scalar);
        if count == 1 { element } else { self.declare(Op::TypeVector, &[element, count]) }
    }

    fn constant(&mut self, value: u32) -> u32 {
        let (uint, id) = (self.scalar(UINT), self.id());
        emit(&mut self.globals, Op::Constant, &[uint, id, value]);
        id
    }

    fn variable(&mut self, class: StorageClass, type_id: u32) -> u32 {
        let (pointer, id) = (self.declare(Op::TypePointer, &[class as u32, type_id]), self.id());
        emit(&mut self.globals, Op::Variable, &[pointer, id, class as u32]);
        self.interface.push(id);
        id
    }

    fn varying(&mut self, class: StorageClass, slot: &Slot) -> u32 {
        let type_id = self.vector(slot.scalar, slot.count);
        let id = self.variable(class, type_id);
        self.decorate(id, Decoration::Location, &[slot.location]);
        if slot.component != 0 {
            self.decorate(id, Decoration::Component, &[slot.component]);
        }
        id
    }

    fn decorate(&mut self, id: u32, decoration: Decoration, operands: &[u32]) {
        emit(&mut self.decorations, Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    fn compute(&mut self, op: Op, type_id: u32, operands: &[u32]) -> u32 {
        let id = self.id();
        emit(&mut self.code, op, &[&[type_id, id], operands].concat());
        id
    }

    /// A function of two integers that no optimizer sees through.
    fn stir(&mut self, a: u32, b: u32) -> u32 {
        let (uint, factor) = (self.scalar(UINT), self.constant(0x9e37_79b1));
        let product = self.compute(Op::IMul, uint, &[a, factor]);
        self.compute(Op::BitwiseXor, uint, &[product, b])
    }

    fn convert(&mut self, value: u32, from: Scalar, to: Scalar) -> u32 {
        let op = match (from, to) {
            _ if from == to => return value,
            _ if from.bits() == to.bits() => Op::Bitcast,
            (Scalar::Float(_), _) => Op::ConvertFToU,
            (_, Scalar::Float(_)) => Op::ConvertUToF,
            _ => Op::SConvert,
        };
        let type_id = self.scalar(to);
        self.compute(op, type_id, &[value])
    }

    fn finish(mut self, model: ExecutionModel) -> Vec<u32> {
        const VERSION_1_3: u32 = 0x0001_0300;
        const LOGICAL_GLSL450: [u32; 2] = [0, 1];
        let void = self.declare(Op::TypeVoid, &[]);
        let signature = self.declare(Op::TypeFunction, &[void]);
        let (main, label) = (self.id(), self.id());
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION_1_3, 0, self.last_id + 1, 0];
        self.capabilities.push(Capability::Shader);
        self.capabilities.sort();
        self.capabilities.dedup();
        for capability in self.capabilities {
            emit(&mut words, Op::Capability, &[capability as u32]);
        }
        emit(&mut words, Op::MemoryModel, &LOGICAL_GLSL450);
        let entry = [model as u32, main, u32::from_le_bytes(*b"main"), 0];
        emit(&mut words, Op::EntryPoint, &[&entry[..], &self.interface].concat());
        if model == ExecutionModel::Fragment {
            emit(&mut words, Op::ExecutionMode, &[main, ExecutionMode::OriginUpperLeft as u32]);
        }
        words.extend(self.decorations.into_iter().chain(self.globals));
        emit(&mut words, Op::Function, &[void, main, 0, signature]);
        emit(&mut words, Op::Label, &[label]);
        words.extend(self.code);
        emit(&mut words, Op::Return, &[]);
        emit(&mut words, Op::FunctionEnd, &[]);
        words
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stand_ins_are_valid_and_have_the_given_interface() {
        let types = [
            (0, 0, Scalar::Float(32), 3),
            (0, 3, Scalar::Float(32), 1),
            (1, 0, Scalar::Signed(32), 2),
            (2, 0, Scalar::Float(16), 4),
            (3, 0, Scalar::Unsigned(16), 1),
            (4, 0, Scalar::Float(64), 3),
            (6, 0, Scalar::Signed(64), 1),
        ];
        let slots = types.map(|(location, component, scalar, count)| Slot {
            location,
            component,
            scalar,
            count,
            second_source: false,
        });
        let stages = [
            (Stage::new(StageKind::Vertex, writer(&slots), "main"), StorageClass::Output),
            (Stage::new(StageKind::Fragment, reader(&slots), "main"), StorageClass::Input),
        ];
        for (stage, class) in stages {
            assert_eq!(Reflection::of(&stage).unwrap().slots(class).unwrap(), slots);
            let file = tempfile::NamedTempFile::new().unwrap();
            let bytes: Vec<u8> = stage.spirv.iter().flat_map(|word| word.to_le_bytes()).collect();
            std::fs::write(&file, bytes).unwrap();
            let checked = std::process::Command::new("spirv-val")
                .args(["--target-env", "vulkan1.1"])
                .arg(file.path())
                .output()
                .expect("spirv-val (package spirv-tools)");
            assert!(checked.status.success(), "{checked:?}");
        }
    }
}
