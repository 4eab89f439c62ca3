//! The compiler under test: a pipeline and options in; binaries and their statistics out.

mod allocate;
mod check;
mod copies;
mod counters;
mod error;
mod ir;
mod liveness;
mod lower;
mod mir;
mod optimize;
mod options;
mod schedule;
mod spill;
mod spirv;
#[cfg(test)]
mod testing;

pub use error::{Error, Result};
pub use options::{OPTIONS, Options};

use crate::isa::abi::Binary;
use crate::pipeline::Pipeline;

pub const TARGET: &str = "GFX10.3";

/// The code of one hardware stage.
pub struct Executable {
    /// RADV's name for it, such as `vertex + geometry`.
    pub name: String,
    pub binary: Binary,
    pub statistics: Vec<Statistic>,
    /// The final assembly, if asked for.
    pub assembly: Option<String>,
    /// For each instruction of `assembly`, how many VGPRs hold a live value.
    pub pressure: Vec<u16>,
    /// Each pass's name and the program after it, if asked for.
    pub passes: Vec<(&'static str, String)>,
}

/// One column of the results file, under RADV's name.
pub struct Statistic {
    pub name: &'static str,
    pub value: u64,
    pub more_is_better: bool,
}

/// Which text to produce besides the binaries.
#[derive(Clone, Copy, Default)]
pub struct Listings {
    pub assembly: bool,
    pub passes: bool,
}

/// Recursion follows the nesting of control flow, so call this on a stack of [`STACK_BYTES`].
pub fn compile(_: &Pipeline, _: &Options, _: Listings) -> Result<Vec<Executable>> {
    Err(Error::Unsupported("code generation".into()))
}

pub const STACK_BYTES: usize = 256 << 20;
