//! One instruction of the word slice.

use ::spirv::Op;

use crate::backend::{Error, Result};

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
fn unknown(opcode: u32) -> Error {
    /// The opcodes from here on belong to extensions.
    const EXTENSIONS: u32 = 4096;
    match opcode {
        ..EXTENSIONS => Error::invalid(format!("unknown opcode {opcode}")),
        _ => Error::unsupported(format!("the extension with the opcode {opcode}")),
    }
}

impl<'a> Instruction<'a> {
    #[inline]
    pub fn at(words: &'a [u32], offset: usize) -> Result<Self> {
        let first = words.get(offset).copied().unwrap_or(0);
        let Some(operands) = words.get(offset + 1..offset + (first >> 16) as usize) else {
            return Err(Error::invalid(format!("the instruction at word {offset} is cut off")));
        };
        match Op::from_u32(first & 0xffff) {
            Some(op) => Ok(Self { op, offset, operands }),
            None => Err(unknown(first & 0xffff)),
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
