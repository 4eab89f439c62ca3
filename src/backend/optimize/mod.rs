//! The optimizer.

mod simplify;

pub use simplify::{max_value, simplify};

use super::ir::{Function, Shader, rewrite};
use super::{Options, Result};

/// Is told each pass's name, and shown the program after it.
pub type AfterPass<'a> = &'a mut dyn FnMut(&'static str, &Function) -> Result<()>;

/// Runs on what the API offers, before and while stages are linked.
pub fn early(shader: &mut Shader, _: &Options, after_pass: AfterPass) -> Result<()> {
    shader.function = rewrite(&shader.function, shader.floats, &mut ());
    after_pass("clean-up", &shader.function)
}

/// Runs on what the hardware offers, just before instructions are selected.
pub fn late(shader: &mut Shader, options: &Options, after_pass: AfterPass) -> Result<()> {
    early(shader, options, after_pass)
}
