//! The emulator against code that LLVM compiled or assembled.

mod arithmetic;
mod bench;
mod families;
mod graphics;
mod images;
mod lanes;
mod memory;
mod sequences;
mod strictness;

pub use bench::Bench;
