//! Modules that stand in for the stages that a file does not have.
//!
//! One that comes first writes every input of the next stage, each component with a value of its
//! own. One that comes after reads every output. So linking cannot drop anything.

use std::collections::HashMap;

use spirv::{BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::reflect::{Scalar, Slot};

const UINT: Scalar = Scalar::Unsigned(32);
const FLOAT: Scalar = Scalar::Float(32);
/// Enough for an evaluation stage that expects a bicubic patch.
const PATCH_VERTICES: u32 = 16;
const MAX_PATCH_VERTICES: u32 = 32;

pub fn vertex(outputs: &[Slot]) -> Vec<u32> {
    let mut module = Builder::default();
    let mut state = module.built_in_integer(BuiltIn::VertexIndex);
    let position = module.position(StorageClass::Output, None);
    module.write(position, FLOAT, 4, &mut state);
    for slot in outputs {
        let place = module.varying(StorageClass::Output, slot, None);
        module.write(place, slot.scalar, slot.count, &mut state);
    }
    module.finish(ExecutionModel::Vertex, &[])
}

pub fn tessellation_control(outputs: &[Slot]) -> Vec<u32> {
    let mut module = Builder::default();
    let mut of_patch = module.built_in_integer(BuiltIn::PrimitiveId);
    let invocation = module.built_in_integer(BuiltIn::InvocationId);
    let (mut of_vertex, vertex) =
        (module.stir(of_patch, invocation), Some((invocation, PATCH_VERTICES)));
    let position = module.position(StorageClass::Output, vertex);
    module.write(position, FLOAT, 4, &mut of_vertex);
    for slot in outputs {
        let place = module.varying(StorageClass::Output, slot, vertex.filter(|_| !slot.patch));
        let state = if slot.patch { &mut of_patch } else { &mut of_vertex };
        module.write(place, slot.scalar, slot.count, state);
    }
    let (float, two) = (module.scalar(FLOAT), module.constant(2));
    let level = module.convert(two, UINT, FLOAT);
    for (built_in, count) in [(BuiltIn::TessLevelOuter, 4), (BuiltIn::TessLevelInner, 2)] {
        let array = module.array(float, count);
        let variable = module.variable(StorageClass::Output, array);
        module.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        module.decorate(variable, Decoration::Patch, &[]);
        let levels = module.compute(Op::CompositeConstruct, array, &vec![level; count as usize]);
        emit(&mut module.code, Op::Store, &[variable, levels]);
    }
    let modes: [&[u32]; 1] = [&[ExecutionMode::OutputVertices as u32, PATCH_VERTICES]];
    module.finish(ExecutionModel::TessellationControl, &modes)
}

pub fn tessellation_evaluation(
    inputs: &[Slot],
    domain: ExecutionMode,
    outputs: &[Slot],
) -> Vec<u32> {
    let mut module = Builder::default();
    let mut state = module.built_in_integer(BuiltIn::PrimitiveId);
    let vertex = Some((module.constant(0), MAX_PATCH_VERTICES));
    let position = module.position(StorageClass::Input, vertex);
    module.read(position, FLOAT, 4, &mut state);
    for slot in inputs {
        let place = module.varying(StorageClass::Input, slot, vertex.filter(|_| !slot.patch));
        module.read(place, slot.scalar, slot.count, &mut state);
    }
    let position = module.position(StorageClass::Output, None);
    module.write(position, FLOAT, 4, &mut state);
    for slot in outputs {
        let place = module.varying(StorageClass::Output, slot, None);
        module.write(place, slot.scalar, slot.count, &mut state);
    }
    module.finish(ExecutionModel::TessellationEvaluation, &[&[domain as u32]])
}

pub fn fragment(inputs: &[Slot]) -> Vec<u32> {
    let mut module = Builder::default();
    let mut state = module.constant(0);
    for slot in inputs {
        let variable = module.varying(StorageClass::Input, slot, None);
        if !matches!(slot.scalar, Scalar::Float(16 | 32)) {
            module.decorate(variable, Decoration::Flat, &[]);
        }
        module.read(variable, slot.scalar, slot.count, &mut state);
    }
    let uint = module.scalar(UINT);
    let color = module.variable(StorageClass::Output, uint);
    module.decorate(color, Decoration::Location, &[0]);
    emit(&mut module.code, Op::Store, &[color, state]);
    module.finish(ExecutionModel::Fragment, &[&[ExecutionMode::OriginUpperLeft as u32]])
}

/// For a variable that is an array over vertices: the id of an index, and the length.
type Vertex = Option<(u32, u32)>;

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

    fn array(&mut self, element: u32, length: u32) -> u32 {
        let length = self.constant(length);
        self.declare(Op::TypeArray, &[element, length])
    }

    /// A new variable, and the pointer to its value of the type.
    fn interface(&mut self, class: StorageClass, type_id: u32, vertex: Vertex) -> (u32, u32) {
        let whole = vertex.map_or(type_id, |(_, length)| self.array(type_id, length));
        let variable = self.variable(class, whole);
        let Some((index, _)) = vertex else { return (variable, variable) };
        let pointer = self.declare(Op::TypePointer, &[class as u32, type_id]);
        (variable, self.compute(Op::AccessChain, pointer, &[variable, index]))
    }

    fn varying(&mut self, class: StorageClass, slot: &Slot, vertex: Vertex) -> u32 {
        let type_id = self.vector(slot.scalar, slot.count);
        let (variable, pointer) = self.interface(class, type_id, vertex);
        self.decorate(variable, Decoration::Location, &[slot.location]);
        if slot.component != 0 {
            self.decorate(variable, Decoration::Component, &[slot.component]);
        }
        if slot.patch {
            self.decorate(variable, Decoration::Patch, &[]);
        }
        pointer
    }

    fn position(&mut self, class: StorageClass, vertex: Vertex) -> u32 {
        let vec4 = self.vector(FLOAT, 4);
        let (variable, pointer) = self.interface(class, vec4, vertex);
        self.decorate(variable, Decoration::BuiltIn, &[BuiltIn::Position as u32]);
        pointer
    }

    fn built_in_integer(&mut self, built_in: BuiltIn) -> u32 {
        let uint = self.scalar(UINT);
        let variable = self.variable(StorageClass::Input, uint);
        self.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
        self.compute(Op::Load, uint, &[variable])
    }

    fn write(&mut self, pointer: u32, scalar: Scalar, count: u32, state: &mut u32) {
        let mut parts = Vec::new();
        for _ in 0..count {
            *state = self.stir(*state, *state);
            parts.push(self.convert(*state, UINT, scalar));
        }
        let vector = self.vector(scalar, count);
        let value = match count {
            1 => parts[0],
            _ => self.compute(Op::CompositeConstruct, vector, &parts),
        };
        emit(&mut self.code, Op::Store, &[pointer, value]);
    }

    fn read(&mut self, pointer: u32, scalar: Scalar, count: u32, state: &mut u32) {
        let (vector, element) = (self.vector(scalar, count), self.scalar(scalar));
        let value = self.compute(Op::Load, vector, &[pointer]);
        for index in 0..count {
            let part = match count {
                1 => value,
                _ => self.compute(Op::CompositeExtract, element, &[value, index]),
            };
            let bits = self.convert(part, scalar, UINT);
            *state = self.stir(*state, bits);
        }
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
            // Random bits would be NaNs and denormals, for which `verify` cannot vouch.
            (_, Scalar::Float(_)) => Op::ConvertUToF,
            _ if from.bits() == to.bits() => Op::Bitcast,
            (Scalar::Float(_), _) => Op::ConvertFToU,
            _ => Op::SConvert,
        };
        let type_id = self.scalar(to);
        self.compute(op, type_id, &[value])
    }

    fn finish(mut self, model: ExecutionModel, modes: &[&[u32]]) -> Vec<u32> {
        const VERSION_1_3: u32 = 0x0001_0300;
        const LOGICAL_GLSL450: [u32; 2] = [0, 1];
        let void = self.declare(Op::TypeVoid, &[]);
        let signature = self.declare(Op::TypeFunction, &[void]);
        let (main, label) = (self.id(), self.id());
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION_1_3, 0, self.last_id + 1, 0];
        self.capabilities.push(Capability::Shader);
        if !matches!(model, ExecutionModel::Vertex | ExecutionModel::Fragment) {
            self.capabilities.push(Capability::Tessellation);
        }
        self.capabilities.sort();
        self.capabilities.dedup();
        for capability in self.capabilities {
            emit(&mut words, Op::Capability, &[capability as u32]);
        }
        emit(&mut words, Op::MemoryModel, &LOGICAL_GLSL450);
        let entry = [model as u32, main, u32::from_le_bytes(*b"main"), 0];
        emit(&mut words, Op::EntryPoint, &[&entry[..], &self.interface].concat());
        for mode in modes {
            emit(&mut words, Op::ExecutionMode, &[&[main], *mode].concat());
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
    use crate::pipeline::reflect::Reflection;
    use crate::pipeline::{Stage, StageKind};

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
            patch: false,
        });
        let mut of_patches = slots;
        of_patches[2].patch = true;
        let evaluation = tessellation_evaluation(&of_patches, ExecutionMode::Quads, &slots);
        let (input, output) = (StorageClass::Input, StorageClass::Output);
        for (kind, words, class, slots) in [
            (StageKind::Vertex, vertex(&slots), output, slots),
            (StageKind::TessellationControl, tessellation_control(&of_patches), output, of_patches),
            (StageKind::TessellationEvaluation, evaluation.clone(), input, of_patches),
            (StageKind::TessellationEvaluation, evaluation, output, slots),
            (StageKind::Fragment, fragment(&slots), input, slots),
        ] {
            let stage = Stage::new(kind, words, "main");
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
