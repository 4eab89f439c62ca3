//! Compute shaders made word by word, for shapes that no front end would write.

use spirv::Op;

const VOID: u32 = 1;
const SIGNATURE: u32 = 2;
const BOOL: u32 = 3;
const UINT: u32 = 4;
const POINTER: u32 = 5;
const ONE: u32 = 6;
const SHARED: u32 = 7;
const MAIN: u32 = 8;

pub struct Module {
    words: Vec<u32>,
    next_id: u32,
}

fn string(text: &str) -> Vec<u32> {
    let bytes = [text.as_bytes(), &[0; 4]].concat();
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

impl Module {
    /// A shader that does nothing, with `comment` somewhere in its bytes.
    pub fn trivial(comment: &str) -> Vec<u8> {
        let mut module = Self::new(comment);
        module.function(MAIN, |_| {});
        module.bytes()
    }

    pub fn nested_ifs(depth: usize) -> Vec<u8> {
        let mut module = Self::new("");
        module.function(MAIN, |module| {
            let mut merges = Vec::new();
            for _ in 0..depth {
                let [value, condition, then, merge] = [(); 4].map(|()| module.id());
                module.add(Op::Load, &[UINT, value, SHARED]);
                module.add(Op::UGreaterThan, &[BOOL, condition, value, ONE]);
                module.add(Op::SelectionMerge, &[merge, 0]);
                module.add(Op::BranchConditional, &[condition, then, merge]);
                module.add(Op::Label, &[then]);
                module.scramble();
                merges.push(merge);
            }
            for merge in merges.into_iter().rev() {
                module.add(Op::Branch, &[merge]);
                module.add(Op::Label, &[merge]);
            }
        });
        module.bytes()
    }

    /// Each function calls the next twice, so inlining doubles the size `levels` times.
    pub fn doubling_calls(levels: usize) -> Vec<u8> {
        let mut module = Self::new("");
        let mut caller = MAIN;
        for _ in 0..levels {
            let [callee, first, second] = [(); 3].map(|()| module.id());
            module.function(caller, |module| {
                module.add(Op::FunctionCall, &[VOID, first, callee]);
                module.add(Op::FunctionCall, &[VOID, second, callee]);
            });
            caller = callee;
        }
        module.function(caller, Self::scramble);
        module.bytes()
    }

    fn new(comment: &str) -> Self {
        let mut module = Self { words: Vec::new(), next_id: MAIN + 1 };
        let workgroup = spirv::StorageClass::Workgroup as u32;
        let compute = spirv::ExecutionModel::GLCompute as u32;
        module.add(Op::Capability, &[spirv::Capability::Shader as u32]);
        module.add(Op::MemoryModel, &[0, spirv::MemoryModel::GLSL450 as u32]);
        module.add(Op::EntryPoint, &[vec![compute, MAIN], string("main")].concat());
        module.add(Op::ExecutionMode, &[MAIN, spirv::ExecutionMode::LocalSize as u32, 1, 1, 1]);
        module.add(Op::SourceExtension, &string(comment));
        module.add(Op::TypeVoid, &[VOID]);
        module.add(Op::TypeFunction, &[SIGNATURE, VOID]);
        module.add(Op::TypeBool, &[BOOL]);
        module.add(Op::TypeInt, &[UINT, 32, 0]);
        module.add(Op::TypePointer, &[POINTER, workgroup, UINT]);
        module.add(Op::Constant, &[UINT, ONE, 1]);
        module.add(Op::Variable, &[POINTER, SHARED, workgroup]);
        module
    }

    /// Work that no optimizer can drop.
    fn scramble(&mut self) {
        let [old, square, new] = [(); 3].map(|()| self.id());
        self.add(Op::Load, &[UINT, old, SHARED]);
        self.add(Op::IMul, &[UINT, square, old, old]);
        self.add(Op::IAdd, &[UINT, new, square, ONE]);
        self.add(Op::Store, &[SHARED, new]);
    }

    fn function(&mut self, id: u32, body: impl FnOnce(&mut Self)) {
        let entry = self.id();
        self.add(Op::Function, &[VOID, id, 0, SIGNATURE]);
        self.add(Op::Label, &[entry]);
        body(self);
        self.add(Op::Return, &[]);
        self.add(Op::FunctionEnd, &[]);
    }

    fn id(&mut self) -> u32 {
        self.next_id += 1;
        self.next_id - 1
    }

    fn add(&mut self, opcode: Op, operands: &[u32]) {
        self.words.push((operands.len() as u32 + 1) << 16 | opcode as u32);
        self.words.extend(operands);
    }

    fn bytes(self) -> Vec<u8> {
        let header = [spirv::MAGIC_NUMBER, 0x0001_0000, 0, self.next_id, 0];
        header.into_iter().chain(self.words).flat_map(u32::to_le_bytes).collect()
    }
}
