//! GFX10.3: its instructions, their encodings, and what can be read off machine code.

pub mod abi;
mod constants;
mod instruction;
mod opcodes;
mod table;
mod waits;

pub use instruction::*;
pub use opcodes::{Access, Class, Format, Level, Sampling, Type};
pub use table::Op;
pub use waits::Wait;
