//! Links a pipeline's stages, and turns what the API offers into what the hardware offers.

use super::ir::{Function, Shader};
use super::{Error, Options, Result};
use crate::isa::abi::{Abi, SgprInput, VgprInput};
use crate::isa::statistics::Launch;
use crate::pipeline::{Pipeline, StageKind};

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
pub fn run(_: Vec<Shader>, _: &Pipeline, _: &Options, _: AfterStagePass) -> Result<Vec<Lowered>> {
    Err(Error::unsupported("the stage ABI"))
}
