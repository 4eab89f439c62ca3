//! One instruction of the word slice.

use std::sync::LazyLock;

use ::spirv::Op;

use crate::backend::{Error, Result};

/// The core opcodes, which `Op::from_u32` would search for among all the extensions'.
static CORE: LazyLock<[Option<Op>; 512]> =
    LazyLock::new(|| std::array::from_fn(|code| Op::from_u32(code as u32)));

#[derive(Clone, Copy)]
pub struct Instruction<'a> {
    pub op: Op,
    /// The offset of its first word in the module.
    pub offset: usize,
    operands: &'a [u32],
}

/// A missing operand reads as 0, which is no valid id.
impl std::ops::Index<usize> for Instruction<'_> {
    type Output = u32;

    fn index(&self, operand: usize) -> &u32 {
        self.operands.get(operand).unwrap_or(&0)
    }
}

#[cold]
fn unreadable(offset: usize, opcode: u32, is_whole: bool) -> Error {
    /// The opcodes from here on belong to extensions.
    const EXTENSIONS: u32 = 4096;
    match opcode {
        _ if !is_whole => Error::invalid(format!("the instruction at word {offset} is cut off")),
        ..EXTENSIONS => Error::invalid(format!("unknown opcode {opcode}")),
        _ => Error::unsupported(format!("the extension with the opcode {opcode}")),
    }
}

impl<'a> Instruction<'a> {
    #[inline(always)]
    pub fn at(words: &'a [u32], offset: usize) -> Result<Self> {
        let first = words.get(offset).copied().unwrap_or(0);
        let opcode = first & 0xffff;
        let op = CORE.get(opcode as usize).copied().unwrap_or_else(|| Op::from_u32(opcode));
        match (op, words.get(offset + 1..offset + (first >> 16) as usize)) {
            (Some(op), Some(operands)) => Ok(Self { op, offset, operands }),
            (_, operands) => Err(unreadable(offset, opcode, operands.is_some())),
        }
    }

    /// An instruction that is not in the module as such.
    pub fn with(self, op: Op, operands: &[u32]) -> Instruction<'_> {
        Instruction { op, offset: self.offset, operands }
    }

    /// The offset of the next instruction.
    pub fn end(self) -> usize {
        self.offset + 1 + self.operands.len()
    }

    pub fn from(self, first: usize) -> &'a [u32] {
        self.operands.get(first..).unwrap_or(&[])
    }

    /// The string that begins at an operand, and the operands after it.
    pub fn string(self, first: usize) -> (String, &'a [u32]) {
        let bytes = self.from(first).iter().flat_map(|word| word.to_le_bytes());
        let bytes: Vec<u8> = bytes.take_while(|&byte| byte != 0).collect();
        (String::from_utf8_lossy(&bytes).into_owned(), self.from(first + bytes.len() / 4 + 1))
    }

    /// A variable's, or 0.
    pub fn initializer(self) -> u32 {
        self[if self.op == Op::UntypedVariableKHR { 4 } else { 3 }]
    }

    /// Says where in the module a fault was found.
    #[cold]
    pub fn locate(self, error: Error) -> Error {
        match error {
            Error::Invalid(cause) if !cause.contains("(limit.") => {
                Error::invalid(format!("Op{:?} at word {}: {cause}", self.op, self.offset))
            }
            other => other,
        }
    }

    /// The error for an instruction that is not translated, with the feature that it belongs to.
    #[cold]
    pub fn unsupported(self) -> Error {
        const FEATURES: [(&str, &str); 4] = [
            ("RayQuery", "ray queries"),
            ("AccelerationStructure", "ray queries"),
            ("Cooperative", "cooperative matrices"),
            ("Tensor", "cooperative matrices"),
        ];
        let name = format!("Op{:?}", self.op);
        let feature = FEATURES.iter().find(|(part, _)| name.contains(part));
        Error::unsupported(feature.map_or(&name[..], |(_, feature)| feature))
    }
}
