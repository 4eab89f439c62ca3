//! GFX10.3: its instructions, their encodings, and what can be read off machine code.

pub mod abi;
mod constants;
#[cfg(any(feature = "harness", test))]
mod decode;
mod encode;
mod instruction;
mod opcodes;
mod print;
pub mod statistics;
mod table;
#[cfg(test)]
pub mod tests;
mod waits;

#[cfg(test)]
pub use decode::decode;
#[cfg(any(feature = "harness", test))]
pub use decode::{DecodeError, decode_all};
pub use encode::{CODE_END, encode, size};
pub use instruction::*;
pub use opcodes::{Access, Class, Format, Level, Sampling, Type};
pub use print::listing;
pub use table::Op;
pub use waits::Wait;
