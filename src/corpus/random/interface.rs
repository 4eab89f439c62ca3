//! What a shader reads from outside, and where its results go.

use spirv::{
    BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, ImageFormat, Op, StorageClass,
};

use super::assembler::{Assembler, FLOAT, Id, Type, WORD};

/// Words that each invocation of a compute shader owns in the output buffer, after its results.
pub const OWN_WORDS: u32 = 4;
/// Words that each invocation has in shared memory: two of its own, and a counter for all.
pub const SHARED_WORDS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Vertex,
    Fragment,
    Compute { size: [u32; 2] },
}

impl Role {
    pub fn workgroup_size(self) -> Option<u32> {
        match self {
            Self::Compute { size: [x, y] } => Some(x * y),
            _ => None,
        }
    }

    pub fn finish(self, assembler: Assembler, main: Id) -> Vec<u32> {
        let (model, mode) = match self {
            Self::Vertex => (ExecutionModel::Vertex, vec![]),
            Self::Fragment => {
                (ExecutionModel::Fragment, vec![ExecutionMode::OriginUpperLeft as u32])
            }
            Self::Compute { size: [x, y] } => {
                (ExecutionModel::GLCompute, vec![ExecutionMode::LocalSize as u32, x, y, 1])
            }
        };
        assembler.finish(model, main, &mode)
    }
}

/// An array of scalars in any kind of memory.
#[derive(Clone, Copy)]
pub struct Array {
    variable: Id,
    class: StorageClass,
    pub element: Type,
    pub length: u32,
}

impl Array {
    pub fn new(asm: &mut Assembler, class: StorageClass, element: Type, length: u32) -> Self {
        let mut ty = asm.array(element, length);
        if Self::is_block(class) {
            let operands = [asm.type_id(element), asm.word(length)];
            let array = asm.new_type(Op::TypeArray, &operands);
            asm.decorate(array, Decoration::ArrayStride, &[4]);
            let block = asm.new_type(Op::TypeStruct, &[array]);
            asm.decorate(block, Decoration::Block, &[]);
            asm.decorate_member(block, 0, Decoration::Offset, &[0]);
            ty = Type::Other(block);
        }
        Self { variable: asm.variable(class, ty), class, element, length }
    }

    fn buffer(asm: &mut Assembler, binding: u32, element: Type, length: u32) -> Self {
        let buffer = Self::new(asm, StorageClass::StorageBuffer, element, length);
        bind(asm, buffer.variable, binding);
        buffer
    }

    fn is_block(class: StorageClass) -> bool {
        matches!(class, StorageClass::StorageBuffer | StorageClass::PushConstant)
    }

    pub fn at(self, asm: &mut Assembler, index: Id) -> Id {
        let pointer = asm.pointer(self.class, self.element);
        let member = Self::is_block(self.class).then(|| asm.word(0));
        let path: Vec<_> = [self.variable].into_iter().chain(member).chain([index]).collect();
        asm.op(Op::AccessChain, pointer, &path)
    }

    pub fn load(self, asm: &mut Assembler, index: Id) -> Id {
        let pointer = self.at(asm, index);
        asm.op(Op::Load, self.element, &[pointer])
    }

    pub fn store(self, asm: &mut Assembler, index: Id, value: Id) {
        let pointer = self.at(asm, index);
        asm.effect(Op::Store, &[pointer, value]);
    }

    /// Stores a composite of the whole array's type.
    pub fn fill(self, asm: &mut Assembler, whole: Id) {
        asm.effect(Op::Store, &[self.variable, whole]);
    }
}

fn bind(asm: &mut Assembler, variable: Id, binding: u32) {
    asm.decorate(variable, Decoration::DescriptorSet, &[0]);
    asm.decorate(variable, Decoration::Binding, &[binding]);
}

fn built_in(asm: &mut Assembler, class: StorageClass, ty: Type, built_in: BuiltIn) -> Id {
    let variable = asm.variable(class, ty);
    asm.decorate(variable, Decoration::BuiltIn, &[built_in as u32]);
    variable
}

/// Four words at location 0, and four floats at location 1.
fn locations(asm: &mut Assembler, class: StorageClass) -> [Id; 2] {
    [(0, WORD), (1, FLOAT)].map(|(location, element)| {
        let ty = asm.vector(element, 4);
        let variable = asm.variable(class, ty);
        asm.decorate(variable, Decoration::Location, &[location]);
        variable
    })
}

#[derive(Clone, Copy)]
enum Outputs {
    Locations { variables: [Id; 2], position: Option<Id> },
    Buffers([Array; 2]),
}

#[derive(Clone, Copy)]
pub struct Interface {
    pub role: Role,
    pub push_constants: Array,
    /// Read-only words.
    pub table: Array,
    /// Sums that every invocation may add to.
    pub totals: Option<Array>,
    /// See [`OWN_WORDS`].
    pub own: Option<Array>,
    /// See [`SHARED_WORDS`].
    pub shared: Option<Array>,
    /// The variable, and the type of what it holds.
    pub texture: Option<(Id, Type)>,
    /// The built-in that tells invocations apart.
    identity: Id,
    inputs: Option<[Id; 2]>,
    outputs: Outputs,
}

impl Interface {
    pub fn declare(asm: &mut Assembler, role: Role, shares: bool, samples: bool) -> Self {
        use StorageClass::{Input, Output, PushConstant, Workgroup};
        let table = Array::buffer(asm, 0, WORD, 512);
        asm.decorate(table.variable, Decoration::NonWritable, &[]);
        let size = role.workgroup_size();
        let four_floats = asm.vector(FLOAT, 4);
        let identity = match role {
            Role::Vertex => built_in(asm, Input, WORD, BuiltIn::VertexIndex),
            Role::Fragment => built_in(asm, Input, four_floats, BuiltIn::FragCoord),
            Role::Compute { .. } => built_in(asm, Input, WORD, BuiltIn::LocalInvocationIndex),
        };
        let inputs = size.is_none().then(|| locations(asm, Input));
        if let (Role::Fragment, Some([words, _])) = (role, inputs) {
            asm.decorate(words, Decoration::Flat, &[]);
        }
        let outputs = match size {
            Some(size) => Outputs::Buffers([
                Array::buffer(asm, 1, WORD, size * 4),
                Array::buffer(asm, 2, FLOAT, size * 4),
            ]),
            None => Outputs::Locations {
                variables: locations(asm, Output),
                position: (role == Role::Vertex)
                    .then(|| built_in(asm, Output, four_floats, BuiltIn::Position)),
            },
        };
        let texture = samples.then(|| {
            let (texel, format) = (asm.type_id(FLOAT), ImageFormat::Unknown as u32);
            let image = [texel, Dim::Dim2D as u32, 0, 0, 0, 1, format];
            let image = asm.declare_type(Op::TypeImage, &image);
            let ty = Type::Other(asm.declare_type(Op::TypeSampledImage, &[image]));
            let variable = asm.variable(StorageClass::UniformConstant, ty);
            bind(asm, variable, 5);
            (variable, ty)
        });
        Self {
            role,
            push_constants: Array::new(asm, PushConstant, WORD, 16),
            table,
            totals: (role != Role::Vertex).then(|| Array::buffer(asm, 3, WORD, 4)),
            own: size.map(|size| Array::buffer(asm, 4, WORD, size * OWN_WORDS)),
            shared: (size.filter(|_| shares))
                .map(|size| Array::new(asm, Workgroup, WORD, size * SHARED_WORDS)),
            texture,
            identity,
            inputs,
            outputs,
        }
    }

    /// A number that differs between invocations. In a workgroup it is the local index.
    pub fn lane(&self, asm: &mut Assembler) -> Id {
        if self.role != Role::Fragment {
            return asm.op(Op::Load, WORD, &[self.identity]);
        }
        let [x, y] = [0, 1].map(|axis| {
            let coordinate = component(asm, self.identity, FLOAT, axis);
            asm.op(Op::ConvertFToU, WORD, &[coordinate])
        });
        let row = asm.op_with(Op::IMul, y, 37);
        asm.op(Op::IAdd, WORD, &[row, x])
    }

    /// One of the four words or floats from the vertex buffer or the stage before.
    pub fn input(&self, asm: &mut Assembler, ty: Type, index: u32) -> Option<Id> {
        Some(component(asm, self.inputs?[usize::from(ty == FLOAT)], ty, index))
    }

    /// Writes four words and four floats.
    pub fn write(&self, asm: &mut Assembler, lane: Id, results: [[Id; 4]; 2]) {
        match self.outputs {
            Outputs::Buffers(buffers) => {
                let first = asm.op_with(Op::IMul, lane, 4);
                for (buffer, values) in buffers.into_iter().zip(results) {
                    for (offset, value) in (0..).zip(values) {
                        let index = asm.op_with(Op::IAdd, first, offset);
                        buffer.store(asm, index, value);
                    }
                }
            }
            Outputs::Locations { variables, position } => {
                let [x, y, z, _] = results[1];
                let place = [z, x, y, asm.float(32, 1.0)];
                let stores = [
                    (Some(variables[0]), WORD, results[0]),
                    (Some(variables[1]), FLOAT, results[1]),
                    (position, FLOAT, place),
                ];
                for (variable, element, values) in stores {
                    let Some(variable) = variable else { continue };
                    let ty = asm.vector(element, 4);
                    let vector = asm.op(Op::CompositeConstruct, ty, &values);
                    asm.effect(Op::Store, &[variable, vector]);
                }
            }
        }
    }
}

fn component(asm: &mut Assembler, variable: Id, element: Type, index: u32) -> Id {
    let ty = asm.vector(element, 4);
    let vector = asm.op(Op::Load, ty, &[variable]);
    asm.op(Op::CompositeExtract, element, &[vector, index])
}
