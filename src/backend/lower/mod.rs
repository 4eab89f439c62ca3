//! Links a pipeline's stages, and turns what the API offers into what the hardware offers.
//!
//! Stages are lowered from last to first, so that each knows what the next one reads.

mod color;
mod compute;
mod fetch;
mod formats;
mod fragment;
mod geometry;
mod hardware;
mod hull;
mod link;
mod ngg;
mod program;
mod record;
mod registers;
mod resources;
mod sizes;
#[cfg(all(test, feature = "harness"))]
mod tests;
mod usage;
mod vertex;

use self::link::Parameters;
use self::vertex::VertexSource;
use super::ir::{Function, Shader};
use super::{Error, Options, Result, optimize};
use crate::isa::abi::{Abi, SgprInput, VgprInput};
use crate::isa::statistics::Launch;
use crate::pipeline::{GraphicsState, Pipeline, StageKind};

const MAX_LDS_BYTES: u32 = Shader::MAX_SHARED_BYTES;

/// The program of one hardware stage, ready for instruction selection.
pub struct Lowered {
    /// The one or two API stages in it. `shader.stage` is the last.
    pub stages: Vec<StageKind>,
    pub shader: Shader,
    /// Complete, but for the register counts and the spills' share of scratch memory.
    pub abi: Abi,
    pub launch: Launch,
    /// How many registers the hardware writes at launch, whether or not the code reads them.
    pub input_sgprs: u32,
    pub input_vgprs: u32,
}

impl Lowered {
    /// RADV's name for the executable.
    pub fn name(&self) -> String {
        self.stages.iter().map(|stage| stage.name()).collect::<Vec<_>>().join(" + ")
    }

    /// The register of a live `Op::Sgpr`. The ring table and the scratch offset always have one.
    pub fn sgpr(&self, input: SgprInput) -> u8 {
        register_of(&self.abi.sgpr_inputs, input)
    }

    /// The register of a live `Op::Vgpr`.
    pub fn vgpr(&self, input: VgprInput) -> u8 {
        register_of(&self.abi.vgpr_inputs, input)
    }
}

fn register_of<T: PartialEq>(inputs: &[(u8, T)], input: T) -> u8 {
    inputs.iter().find(|(_, held)| *held == input).expect("a live input has a register").0
}

/// Is told of each pass, with the stage that it ran on.
pub type AfterStagePass<'a> = &'a mut dyn FnMut(StageKind, &'static str, &Function) -> Result<()>;

/// Takes the pipeline's shaders as they were read, and gives its executables in the same order.
pub fn run(
    mut shaders: Vec<Shader>,
    pipeline: &Pipeline,
    options: &Options,
    after_pass: AfterStagePass,
) -> Result<Vec<Lowered>> {
    check_stages(&shaders)?;
    for index in 0..shaders.len() {
        let (earlier, later) = shaders.split_at_mut(index);
        let shader = &mut later[0];
        let stage = shader.stage;
        if earlier.last().is_some_and(|producer| link::forward(producer, shader)) {
            after_pass(stage, "link", &shader.function)?;
        }
        let indexes_inputs = link::indexes_inputs(shader);
        optimize::early(shader, options, &mut |pass, function| after_pass(stage, pass, function))?;
        // Unrolling may have told which inputs those are.
        if indexes_inputs && earlier.last().is_some_and(|producer| link::forward(producer, shader))
        {
            after_pass(stage, "link", &shader.function)?;
        }
    }
    let mut executables = match (shaders.as_slice(), &pipeline.graphics) {
        ([only], _) if only.stage == StageKind::Compute => vec![compute::lower(only, pipeline)?],
        (_, Some(state)) => graphics(shaders, pipeline, state)?,
        _ => return Err(Error::invalid("a graphics pipeline has no state")),
    };
    for lowered in &mut executables {
        let stage = lowered.shader.stage;
        let after_pass = &mut |pass, function: &Function| after_pass(stage, pass, function);
        after_pass("lower", &lowered.shader.function)?;
        optimize::late(&mut lowered.shader, options, after_pass)?;
        registers::assign(lowered);
    }
    Ok(executables)
}

fn check_stages(shaders: &[Shader]) -> Result<()> {
    use StageKind::*;
    let has = |stage| shaders.iter().any(|shader| shader.stage == stage);
    if shaders.is_empty()
        || !shaders.is_sorted_by(|a, b| a.stage < b.stage)
        || (has(Compute) && shaders.len() > 1)
    {
        return Err(Error::invalid("these stages do not make a pipeline"));
    }
    for shader in shaders {
        let needs: &[StageKind] = match shader.stage {
            Vertex | Fragment | Compute => &[],
            TessellationControl => &[Vertex, TessellationEvaluation],
            TessellationEvaluation => &[TessellationControl],
            Geometry => &[Vertex],
            other => return Err(Error::unsupported(format!("{} shaders", other.name()))),
        };
        if let Some(missing) = needs.iter().find(|&&needed| !has(needed)) {
            let (stage, missing) = (shader.stage.name(), missing.name());
            return Err(Error::unsupported(format!("a {stage} stage without a {missing} stage")));
        }
    }
    Ok(())
}

fn graphics(
    mut shaders: Vec<Shader>,
    pipeline: &Pipeline,
    state: &GraphicsState,
) -> Result<Vec<Lowered>> {
    let mut executables = Vec::with_capacity(3);
    let parameters = match shaders.pop_if(|last| last.stage == StageKind::Fragment) {
        Some(fragment) => {
            let is_linked = !shaders.is_empty();
            let (lowered, parameters) = fragment::lower(fragment, is_linked, pipeline, state)?;
            executables.push(lowered);
            parameters
        }
        None => match shaders.last() {
            Some(last) if state.keeps_outputs => Parameters::of_outputs(last)?,
            _ => Parameters::default(),
        },
    };
    if let Some(last) = shaders.last_mut() {
        link::keep_outputs(last, |slot| ngg::is_rasterized(slot) || parameters.holds(slot));
    }
    let geometry = shaders.pop_if(|last| last.stage == StageKind::Geometry);
    let geometry = geometry.map(geometry::Geometry::new).transpose()?;
    let Some(mut shader) = shaders.pop() else { return Ok(executables) };
    if let Some(geometry) = &geometry {
        link::keep_outputs(&mut shader, |slot| geometry.reads(slot));
    }

    let mut source = VertexSource::new(shader, state);
    let mut hull = None;
    if let Ok([vertex, control]) = <[Shader; 2]>::try_from(shaders) {
        let (lowered, off_chip) = hull::lower(vertex, control, &source, pipeline)?;
        source.off_chip = Some(off_chip);
        hull = Some(lowered);
    }
    executables.push(match &geometry {
        Some(geometry) => geometry.lower(&source, &parameters, pipeline)?,
        None => ngg::lower(&source, &parameters, pipeline)?,
    });
    executables.extend(hull);
    executables.reverse();
    Ok(executables)
}
