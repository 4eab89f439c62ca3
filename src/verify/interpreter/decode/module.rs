//! A module's words, indexed: instructions, decorations, functions and their blocks.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use spirv::{Decoration, Op};

use crate::verify::random::AddressMap;

pub type Id = u32;

#[derive(Clone, Copy, Debug)]
pub struct Instruction<'a> {
    pub op: Op,
    pub words: &'a [u32],
}

impl<'a> Instruction<'a> {
    /// A missing operand reads as 0, which is no id.
    pub fn word(&self, index: usize) -> u32 {
        self.words.get(index).copied().unwrap_or(0)
    }

    pub fn from(&self, index: usize) -> &'a [u32] {
        self.words.get(index..).unwrap_or(&[])
    }

    /// The string at an operand, and the operands after it.
    pub fn string(&self, index: usize) -> (String, &'a [u32]) {
        let bytes = self.from(index).iter().flat_map(|word| word.to_le_bytes());
        let text: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&text).into_owned(), self.from(index + text.len() / 4 + 1))
    }
}

#[derive(Default)]
pub struct Function<'a> {
    pub result_type: Id,
    pub parameters: Vec<Id>,
    /// In structured order: a construct's blocks, a loop's continue target, then the merge block.
    pub blocks: Vec<SourceBlock<'a>>,
}

pub struct SourceBlock<'a> {
    pub label: Id,
    pub instructions: Vec<Instruction<'a>>,
}

#[derive(Default)]
pub struct Module<'a> {
    pub bound: u32,
    /// Everything before the first function, but for decorations.
    pub globals: Vec<Instruction<'a>>,
    pub functions: HashMap<Id, Function<'a>>,
    decorations: AddressMap<Vec<&'a [u32]>>,
}

const HEADER_WORDS: usize = 5;
/// The specification's universal limit.
const MAX_BOUND: u32 = 1 << 22;

fn key(id: Id, member: Option<u32>) -> u64 {
    u64::from(id) << 32 | u64::from(member.unwrap_or(u32::MAX))
}

impl<'a> Module<'a> {
    pub fn new(words: &'a [u32]) -> Result<Self> {
        ensure!(
            words.len() > HEADER_WORDS && words[0] == spirv::MAGIC_NUMBER,
            "not a SPIR-V module"
        );
        ensure!(words[3] <= MAX_BOUND, "more than {MAX_BOUND} ids");
        let mut module = Self { bound: words[3], ..Self::default() };
        let mut open: Option<(Id, Function)> = None;
        let mut rest = &words[HEADER_WORDS..];
        while let Some(&first) = rest.first() {
            let length = (first >> 16) as usize;
            ensure!(
                (1..=rest.len()).contains(&length),
                "an instruction runs past the module's end"
            );
            let opcode = first & 0xffff;
            let op = Op::from_u32(opcode).with_context(|| format!("SPIR-V opcode {opcode}"))?;
            let instruction = Instruction { op, words: &rest[1..length] };
            rest = &rest[length..];
            match (op, &mut open) {
                (Op::Line | Op::NoLine | Op::Nop, _) => {}
                (Op::Function, _) => {
                    let function =
                        Function { result_type: instruction.word(0), ..Function::default() };
                    open = Some((instruction.word(1), function));
                }
                (Op::FunctionEnd, Some(_)) => module.functions.extend(open.take()),
                (Op::FunctionParameter, Some((_, function))) => {
                    function.parameters.push(instruction.word(1));
                }
                (Op::Label, Some((_, function))) => {
                    let label = instruction.word(0);
                    function.blocks.push(SourceBlock { label, instructions: Vec::new() });
                }
                (_, Some((_, function))) => {
                    if let Some(block) = function.blocks.last_mut() {
                        block.instructions.push(instruction);
                    }
                }
                (_, None) => module.add_global(instruction),
            }
        }
        for function in module.functions.values_mut() {
            function.blocks = in_structured_order(std::mem::take(&mut function.blocks))?;
        }
        Ok(module)
    }

    fn add_global(&mut self, instruction: Instruction<'a>) {
        let target = instruction.word(0);
        let group = || self.decorations.get(&key(target, None)).cloned().unwrap_or_default();
        let (keys, decorations): (Vec<u64>, _) = match instruction.op {
            Op::Decorate | Op::DecorateId => (vec![key(target, None)], vec![instruction.from(1)]),
            Op::MemberDecorate | Op::MemberDecorateIdEXT => {
                (vec![key(target, Some(instruction.word(1)))], vec![instruction.from(2)])
            }
            Op::GroupDecorate => {
                (instruction.from(1).iter().map(|&id| key(id, None)).collect(), group())
            }
            Op::GroupMemberDecorate => {
                let members = instruction.from(1).chunks_exact(2);
                (members.map(|pair| key(pair[0], Some(pair[1]))).collect(), group())
            }
            _ => return self.globals.push(instruction),
        };
        for key in keys {
            self.decorations.entry(key).or_default().extend(&decorations);
        }
    }

    /// The decoration's first operand, or 0 if it has none.
    pub fn decoration(&self, id: Id, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        let all = self.decorations.get(&key(id, member))?;
        let found = all.iter().find(|words| words.first() == Some(&(decoration as u32)))?;
        Some(found.get(1).copied().unwrap_or(0))
    }
}

/// Reverse postorder of a search that goes to a construct's merge block first.
fn in_structured_order(blocks: Vec<SourceBlock>) -> Result<Vec<SourceBlock>> {
    let index: HashMap<Id, usize> = blocks.iter().enumerate().map(|(n, b)| (b.label, n)).collect();
    let successors = |block: &SourceBlock| {
        let mut labels = Vec::new();
        for instruction in block.instructions.iter().rev() {
            let word = |index| instruction.word(index);
            match instruction.op {
                Op::Branch | Op::SelectionMerge => labels.push(word(0)),
                Op::BranchConditional => labels.extend([word(1), word(2)]),
                Op::LoopMerge => labels.extend([word(1), word(0)]),
                // Types are not known yet, so the width of the literals is told by where labels are.
                Op::Switch => {
                    let cases = instruction.from(2);
                    let narrow = cases.len() % 2 == 0
                        && cases.chunks_exact(2).all(|case| index.contains_key(&case[1]));
                    labels.push(word(1));
                    let cases = cases.chunks_exact(if narrow { 2 } else { 3 });
                    labels.extend(cases.filter_map(|case| case.last()));
                }
                _ => {}
            }
        }
        labels
    };
    let Some(entry) = blocks.first() else { return Ok(blocks) };
    let mut seen = vec![false; blocks.len()];
    seen[0] = true;
    let mut postorder = Vec::new();
    let mut stack = vec![(0, successors(entry))];
    while let Some((block, labels)) = stack.last_mut() {
        let Some(label) = labels.pop() else {
            postorder.push(*block);
            stack.pop();
            continue;
        };
        let Some(&next) = index.get(&label) else {
            bail!("a branch to %{label}, which is no block")
        };
        if !std::mem::replace(&mut seen[next], true) {
            stack.push((next, successors(&blocks[next])));
        }
    }
    let mut blocks: Vec<_> = blocks.into_iter().map(Some).collect();
    Ok(postorder.into_iter().rev().filter_map(|block| blocks[block].take()).collect())
}
