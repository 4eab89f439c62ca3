mod encoding;
mod forms;
pub mod llvm;

use super::{Instruction, decode_all};

/// The instructions that LLVM assembles from `text`, for wave64.
pub fn parse(text: &str) -> Vec<Instruction> {
    let bytes = llvm::assemble(text, 64).unwrap_or_else(|complaints| panic!("{complaints}"));
    decode_all(&bytes, 64).unwrap()
}
