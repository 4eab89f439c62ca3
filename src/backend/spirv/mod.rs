//! Reads one entry point of a SPIR-V module into the IR.
//!
//! There is no form in between: each instruction goes from the word slice into the folding
//! builder. Composites become runs of scalars, calls are inlined, and code behind a condition that
//! is known is never looked at.

mod amd;
mod arithmetic;
mod atomics;
mod builtins;
mod cells;
mod composites;
mod conversions;
mod declarations;
mod decorations;
mod division;
mod flow;
mod functions;
mod glsl;
mod hindsight;
mod image;
mod instruction;
mod interface;
mod items;
mod math;
mod matrices;
mod memory;
mod operations;
mod pointers;
mod resources;
mod sampling;
mod subgroup;
mod switches;
#[cfg(all(test, feature = "harness"))]
mod tests;
mod translate;
mod types;
mod variable_pointers;

use self::hindsight::Hindsight;
use super::ir::{Builder, FloatRules, Shader, Value};
use super::{Error, Options, Result};
use crate::pipeline::{Pipeline, Stage, StageKind};

/// A SPIR-V result id.
type Id = u32;

const HEADER_WORDS: usize = 5;

/// The largest id bound that the specification's universal limits allow.
const MAX_BOUND: u32 = 0x3f_ffff;

struct Reader<'a> {
    words: &'a [u32],
    stage: &'a Stage,
    pipeline: &'a Pipeline,
    options: &'a Options,
    shader: Shader,
    ir: Builder,

    entry: declarations::EntryPoint<'a>,
    decorations: decorations::Decorations,
    types: types::Types,
    functions: functions::Functions,
    flow: flow::Position,
    hindsight: &'a Hindsight,
    findings: hindsight::Findings,

    /// What each id stands for now. Inlining a function again defines its ids again.
    items: Vec<items::Item>,
    scalars: Vec<Value>,
    pointers: Vec<pointers::Pointer>,
    cells: Vec<cells::Cell>,
    ports: Vec<interface::Port>,
    choices: Vec<pointers::Choice>,
    resources: resources::Resources,
    /// What is written to outputs that every shader has to compute alike.
    invariants: Vec<Value>,
    products: Vec<matrices::Product>,

    /// Instructions and scalars handled so far, which bounds the time that any module takes.
    work: u64,
    /// Arithmetic was asked for on operands that it does not take.
    is_ill_typed: bool,
}

pub fn read(stage: &Stage, pipeline: &Pipeline, options: &Options) -> Result<Shader> {
    read_with(stage, pipeline, options, None)
}

fn read_with(
    stage: &Stage,
    pipeline: &Pipeline,
    options: &Options,
    hindsight: Option<&Hindsight>,
) -> Result<Shader> {
    match stage.kind {
        StageKind::Task | StageKind::Mesh => {
            return Err(Error::unsupported(format!("{} shaders", stage.kind.name())));
        }
        kind if kind > StageKind::Compute => return Err(Error::unsupported("ray tracing")),
        _ => {}
    }
    let words = &stage.spirv[..];
    let &[::spirv::MAGIC_NUMBER, _, _, bound, _, ..] = words else {
        return Err(Error::invalid("the module has no SPIR-V header"));
    };
    if bound > MAX_BOUND {
        return Err(Error::invalid(format!("the id bound {bound} is above SPIR-V's limit")));
    }
    let wave_size = stage.required_subgroup_size.unwrap_or(options.wave_size);
    if !matches!(wave_size, 32 | 64) {
        return Err(Error::unsupported(format!("subgroups of {wave_size} lanes")));
    }
    let expected = (words.len() / 3).min(1 << 16);
    let none = Hindsight::default();
    let mut reader = Reader {
        words,
        stage,
        pipeline,
        options,
        shader: Shader::new(stage.kind, wave_size),
        ir: Builder::new(FloatRules::default(), expected),
        entry: Default::default(),
        decorations: decorations::Decorations::new(bound),
        types: Default::default(),
        functions: Default::default(),
        flow: Default::default(),
        hindsight: hindsight.unwrap_or(&none),
        findings: Default::default(),
        items: vec![items::Item::Undefined; bound as usize],
        scalars: Vec::with_capacity(2 * expected),
        pointers: Vec::with_capacity(expected / 4),
        cells: Vec::new(),
        ports: Vec::new(),
        choices: Vec::new(),
        resources: Default::default(),
        products: Vec::new(),
        invariants: Vec::new(),
        work: 0,
        is_ill_typed: false,
    };
    let first_function = reader.declarations()?;
    reader.find_blocks(first_function)?;
    reader.act_on_hindsight()?;
    reader.run_entry_point().map_err(|error| match (error, reader.entry.left_out.take()) {
        (Error::Invalid(cause), Some(feature)) if !cause.contains("(limit.") => {
            Error::Unsupported(feature)
        }
        (error, _) => error,
    })?;
    if stage.kind != StageKind::Geometry {
        reader.write_outputs();
    }
    let mut shader = reader.shader;
    shader.robust_buffers = pipeline.robust_buffer_access;
    shader.floats = reader.ir.floats;
    shader.function = reader.ir.finish();
    let chosen = reader.resources.choices.any_in_loop.then_some(&reader.resources.list[..]);
    if hindsight.is_none()
        && let Some(found) = reader.findings.hindsight(&shader.function, wave_size, chosen)
    {
        return read_with(stage, pipeline, options, Some(&found));
    }
    reader.resources.mark_read_only(&mut shader.function);
    if !reader.invariants.is_empty() {
        shader.function.make_exact(reader.invariants);
    }
    Ok(shader)
}

impl Reader<'_> {
    /// Counts work that is about to be done against the limit on a shader's size.
    #[inline]
    fn spend(&mut self, scalars: u32) -> Result<()> {
        /// Most of the scalars that a module moves around are no instructions.
        const WORK_PER_INSTRUCTION: u64 = 16;
        let limit = self.options.max_instructions;
        self.work += u64::from(scalars);
        if self.work > WORK_PER_INSTRUCTION * u64::from(limit)
            || self.ir.value_count() > limit as usize
        {
            return Err(Error::too_large(limit));
        }
        Ok(())
    }
}
