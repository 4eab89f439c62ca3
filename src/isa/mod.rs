//! GFX10.3: its instructions, their encodings, and what can be read off machine code.

pub mod abi;
mod instruction;
mod opcodes;

pub use instruction::*;
pub use opcodes::Op;
