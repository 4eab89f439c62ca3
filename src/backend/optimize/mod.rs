//! The optimizer. Each pass is skipped where it would find nothing, since most shaders are simple.

mod arrays;
mod division;
mod flatten;
mod forward;
mod hoist;
mod lanes;
mod lower;
mod merge;
mod narrow;
mod place;
mod simplify;
mod sink;
#[cfg(all(test, feature = "harness"))]
pub mod tests;
mod unroll;

pub use lanes::{flipped_bits, stays_in_half};
pub use simplify::{max_value, possible_bits, simplify, simplify_arithmetic};

use super::ir::{Alu, Function, Node, Op, Shader};
use super::{Options, Result};

/// Is told each pass's name, and shown the program after it.
pub type AfterPass<'a> = &'a mut dyn FnMut(&'static str, &Function) -> Result<()>;

/// Runs on what the API offers, before and while stages are linked.
pub fn early(shader: &mut Shader, options: &Options, after_pass: AfterPass) -> Result<()> {
    let mut has = Contents::default();
    has.survey(&shader.function, &shader.function.body);
    if has.loops {
        unroll::run(shader, options);
        after_pass("unroll", &shader.function)?;
    }
    if has.work_for_lowering || !shader.arrays.is_empty() {
        lower::run(shader, options)?;
        after_pass("lower-arrays", &shader.function)?;
    }
    if options.forward && has.accesses_of_writable_memory > 1 && forward::run(shader) {
        after_pass("forward", &shader.function)?;
    }
    if options.flatten && (has.ifs || has.loops) && flatten::run(&mut shader.function) {
        after_pass("flatten", &shader.function)?;
    }
    Ok(())
}

/// Runs on what the hardware offers, just before instructions are selected.
pub fn late(shader: &mut Shader, options: &Options, after_pass: AfterPass) -> Result<()> {
    let facts = place::Facts::of(shader);
    if options.hoist && hoist::run(&mut shader.function, &facts) {
        after_pass("hoist", &shader.function)?;
    }
    if options.sink && sink::run(&mut shader.function, &facts) {
        after_pass("sink", &shader.function)?;
    }
    merge::run(shader, facts, options);
    after_pass("merge", &shader.function)
}

#[derive(Default)]
struct Contents {
    ifs: bool,
    loops: bool,
    work_for_lowering: bool,
    accesses_of_writable_memory: u32,
}

impl Contents {
    fn survey(&mut self, function: &Function, region: &[Node]) {
        for node in region {
            match node {
                Node::Inst(value) => match function[*value].op {
                    Op::Alu(Alu::UDiv) | Op::NonUniform => self.work_for_lowering = true,
                    op if lanes::crosses_lanes(op) => self.work_for_lowering = true,
                    Op::Descriptor { .. } => {
                        let index = function.args(*value)[0];
                        self.work_for_lowering |= function.as_const(index).is_none();
                    }
                    Op::Store(_) => self.accesses_of_writable_memory += 1,
                    Op::Load(access) => {
                        self.accesses_of_writable_memory += u32::from(!access.read_only);
                        self.work_for_lowering |= narrow::may_widen(access);
                    }
                    _ => {}
                },
                Node::If(branch) => {
                    self.ifs = true;
                    branch.arms.iter().for_each(|arm| self.survey(function, arm));
                }
                Node::Loop(repeat) => {
                    self.loops = true;
                    self.survey(function, &repeat.body);
                }
                Node::Break(_) => {}
            }
        }
    }
}
