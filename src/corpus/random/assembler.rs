//! Writes the words of a SPIR-V 1.3 module.

use std::collections::{BTreeSet, HashMap};

use spirv::{
    AddressingModel, Capability, Decoration, ExecutionModel, GlslStd450Op, MemoryModel, Op,
    StorageClass,
};

pub type Id = u32;

const VERSION: u32 = 0x0001_0300;
const GLSL: Id = 1;

/// Integers are all unsigned: the operation says how to read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Int(u32),
    Float(u32),
    /// The id of any other type.
    Other(Id),
}

pub const WORD: Type = Type::Int(32);
pub const FLOAT: Type = Type::Float(32);

#[derive(Default)]
pub struct Assembler {
    ids: u32,
    capabilities: BTreeSet<Capability>,
    interface: Vec<Id>,
    annotations: Vec<u32>,
    globals: Vec<u32>,
    code: Vec<u32>,
    declared: HashMap<(Op, Vec<u32>), Id>,
}

fn push(section: &mut Vec<u32>, op: Op, parts: &[&[u32]]) {
    let operands: usize = parts.iter().map(|part| part.len()).sum();
    section.push((operands as u32 + 1) << 16 | op as u32);
    parts.iter().for_each(|part| section.extend(*part));
}

fn string(text: &str) -> Vec<u32> {
    let padded = [text.as_bytes(), &[0; 4]].concat();
    padded.as_chunks().0.iter().map(|bytes| u32::from_le_bytes(*bytes)).collect()
}

impl Assembler {
    pub fn id(&mut self) -> Id {
        self.ids += 1;
        GLSL + self.ids
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn decorate(&mut self, id: Id, decoration: Decoration, values: &[u32]) {
        push(&mut self.annotations, Op::Decorate, &[&[id, decoration as u32], values]);
    }

    pub fn decorate_member(&mut self, id: Id, member: u32, decoration: Decoration, values: &[u32]) {
        push(
            &mut self.annotations,
            Op::MemberDecorate,
            &[&[id, member, decoration as u32], values],
        );
    }

    /// A type that is distinct from every other, so that it can have a layout.
    pub fn new_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.id();
        push(&mut self.globals, op, &[&[id], operands]);
        id
    }

    pub fn declare_type(&mut self, op: Op, operands: &[u32]) -> Id {
        let key = (op, operands.to_vec());
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.new_type(op, operands);
            self.declared.insert(key, id);
            id
        })
    }

    pub fn type_id(&mut self, ty: Type) -> Id {
        match ty {
            Type::Int(8) => self.require(Capability::Int8),
            Type::Int(16) => self.require(Capability::Int16),
            Type::Int(64) => self.require(Capability::Int64),
            Type::Float(16) => self.require(Capability::Float16),
            _ => {}
        }
        match ty {
            Type::Bool => self.declare_type(Op::TypeBool, &[]),
            Type::Int(bits) => self.declare_type(Op::TypeInt, &[bits, 0]),
            Type::Float(bits) => self.declare_type(Op::TypeFloat, &[bits]),
            Type::Other(id) => id,
        }
    }

    pub fn vector(&mut self, element: Type, length: u32) -> Type {
        let element = self.type_id(element);
        Type::Other(self.declare_type(Op::TypeVector, &[element, length]))
    }

    pub fn array(&mut self, element: Type, length: u32) -> Type {
        let operands = [self.type_id(element), self.word(length)];
        Type::Other(self.declare_type(Op::TypeArray, &operands))
    }

    pub fn pointer(&mut self, class: StorageClass, pointee: Type) -> Type {
        let pointee = self.type_id(pointee);
        Type::Other(self.declare_type(Op::TypePointer, &[class as u32, pointee]))
    }

    pub fn constant(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let ty = self.type_id(ty);
        let key = (op, [&[ty], operands].concat());
        self.declared.get(&key).copied().unwrap_or_else(|| {
            let id = self.id();
            push(&mut self.globals, op, &[&[ty, id], operands]);
            self.declared.insert(key, id);
            id
        })
    }

    /// The low bits of `value`.
    pub fn integer(&mut self, bits: u32, value: u64) -> Id {
        let value = value & u64::MAX >> (64 - bits);
        let words = [value as u32, (value >> 32) as u32];
        self.constant(Op::Constant, Type::Int(bits), &words[..bits.div_ceil(32) as usize])
    }

    pub fn word(&mut self, value: u32) -> Id {
        self.integer(32, value.into())
    }

    pub fn float(&mut self, bits: u32, value: f32) -> Id {
        let word = match bits {
            16 => half::f16::from_f32(value).to_bits().into(),
            _ => value.to_bits(),
        };
        self.constant(Op::Constant, Type::Float(bits), &[word])
    }

    pub fn variable(&mut self, class: StorageClass, pointee: Type) -> Id {
        let pointer = self.pointer(class, pointee);
        let operands = [self.type_id(pointer), self.id(), class as u32];
        match class {
            StorageClass::Function => self.effect(Op::Variable, &operands),
            _ => push(&mut self.globals, Op::Variable, &[&operands]),
        }
        if matches!(class, StorageClass::Input | StorageClass::Output) {
            self.interface.push(operands[1]);
        }
        operands[1]
    }

    /// An instruction without a result.
    pub fn effect(&mut self, op: Op, operands: &[u32]) {
        push(&mut self.code, op, &[operands]);
    }

    pub fn op(&mut self, op: Op, ty: Type, operands: &[u32]) -> Id {
        let head = [self.type_id(ty), self.id()];
        push(&mut self.code, op, &[&head, operands]);
        head[1]
    }

    /// An operation on a 32-bit integer and a constant.
    pub fn op_with(&mut self, op: Op, value: Id, constant: u32) -> Id {
        let constant = self.word(constant);
        self.op(op, WORD, &[value, constant])
    }

    pub fn glsl(&mut self, op: GlslStd450Op, ty: Type, operands: &[Id]) -> Id {
        self.op(Op::ExtInst, ty, &[&[GLSL, op as u32], operands].concat())
    }

    /// A phi whose value from the block `back` is not known yet, and where to [`Self::patch`] it.
    pub fn loop_phi(&mut self, ty: Type, initial: Id, entry: Id, back: Id) -> (Id, usize) {
        (self.op(Op::Phi, ty, &[initial, entry, initial, back]), self.code.len() - 2)
    }

    pub fn patch(&mut self, place: usize, value: Id) {
        self.code[place] = value;
    }

    /// `mode` is an execution mode with its operands, or empty.
    pub fn finish(mut self, model: ExecutionModel, main: Id, mode: &[u32]) -> Vec<u32> {
        self.require(Capability::Shader);
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION, 0, self.id(), 0];
        for &capability in &self.capabilities {
            push(&mut words, Op::Capability, &[&[capability as u32]]);
        }
        if self.capabilities.contains(&Capability::DemoteToHelperInvocation) {
            push(&mut words, Op::Extension, &[&string("SPV_EXT_demote_to_helper_invocation")]);
        }
        push(&mut words, Op::ExtInstImport, &[&[GLSL], &string("GLSL.std.450")]);
        let models = [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32];
        push(&mut words, Op::MemoryModel, &[&models]);
        push(
            &mut words,
            Op::EntryPoint,
            &[&[model as u32, main], &string("main"), &self.interface],
        );
        if !mode.is_empty() {
            push(&mut words, Op::ExecutionMode, &[&[main], mode]);
        }
        [words, self.annotations, self.globals, self.code].concat()
    }
}
