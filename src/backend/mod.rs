//! The compiler under test: a pipeline and options in; binaries and their statistics out.

mod allocate;
mod check;
mod combine;
mod copies;
mod counters;
mod emit;
mod error;
mod ir;
mod legalize;
mod liveness;
mod lower;
mod mir;
mod optimize;
mod options;
mod refetch;
mod schedule;
mod select;
mod spill;
mod spirv;
mod statistics;
#[cfg(test)]
mod testing;
mod trace;

pub use error::{Error, Result};
pub use options::{OPTIONS, Options};
pub use statistics::Statistic;

use crate::isa::abi::Binary;
use crate::pipeline::Pipeline;
use counters::Counters;
use lower::Lowered;
use trace::Trace;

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

/// Which text to produce besides the binaries.
#[derive(Clone, Copy, Default)]
pub struct Listings {
    pub assembly: bool,
    pub passes: bool,
}

/// Recursion follows the nesting of control flow, so call this on a stack of [`STACK_BYTES`].
pub fn compile(
    pipeline: &Pipeline,
    options: &Options,
    listings: Listings,
) -> Result<Vec<Executable>> {
    let mut trace = Trace::new(options.validate, listings.passes);
    let mut shaders = Vec::with_capacity(pipeline.stages.len());
    for stage in &pipeline.stages {
        let shader = spirv::read(stage, pipeline, options)?;
        trace.ir(shader.stage, "read", &shader.function)?;
        shaders.push(shader);
    }
    let lowered = lower::run(shaders, pipeline, options, &mut |stage, pass, function| {
        trace.ir(stage, pass, function)
    })?;
    lowered.into_iter().map(|lowered| generate(lowered, options, listings, &mut trace)).collect()
}

/// The passes from the lowered IR to bytes, in order.
fn generate(
    lowered: Lowered,
    options: &Options,
    listings: Listings,
    trace: &mut Trace,
) -> Result<Executable> {
    let stage = lowered.shader.stage;
    let mut counters = Counters::default();

    let mut program = select::run(&lowered)?;
    trace.mir(stage, "select", &program, false)?;
    let uses = combine::run(&mut program, lowered.shader.floats, options.combine, &mut counters);
    trace.mir(stage, "combine", &program, false)?;
    legalize::run(&mut program, &uses);
    trace.mir(stage, "legalize", &program, true)?;

    let mut liveness = liveness::analyze(&mut program);
    if options.refetch {
        refetch::run(&mut program, &mut liveness, options, &mut counters);
        trace.mir(stage, "refetch", &program, true)?;
    }
    let before_scheduling = liveness.peak;
    let expected = options.validate.then(|| check::Expected::of(&program));
    if options.schedule {
        schedule::run(&mut program, &mut liveness, options);
        trace.mir(stage, "schedule", &program, true)?;
    }
    let spilled = spill::run(&mut program, &mut liveness, options, &mut counters);
    trace.list(stage, "spill", &program);
    let used = allocate::run(&mut program, &liveness, options, &mut counters);
    trace.check("allocate", || expected.map_or(Ok(()), |expected| expected.verify(&program)))?;
    trace.list(stage, "allocate", &format_args!("{program:#}"));

    let pressure = if listings.assembly { allocate::live_vgprs(&program) } else { Vec::new() };
    let code = emit::run(&program, &lowered, &pressure, options, &mut |pass, code| {
        trace.list(stage, pass, code)
    });
    let assembly = emit::Assembly::new(&code, &lowered.shader.constant_data)?;
    let listing = listings.assembly.then(|| (assembly.listing(), assembly.pressure()));

    let name = lowered.name();
    let mut abi = lowered.abi;
    abi.sgprs = used.sgprs.max(lowered.input_sgprs);
    abi.vgprs = used.vgprs.max(lowered.input_vgprs);
    abi.scratch_bytes_per_lane = program.scratch_bytes_per_lane;
    let binary = Binary { bytes: assembly.bytes, code_size: assembly.code_size, abi };
    let demands = statistics::Demands { before_scheduling, spilled };
    let mut statistics = statistics::collect(&code, &binary, &lowered.launch, &demands);
    if options.counters {
        let counted = |(name, value)| Statistic { name, value, more_is_better: false };
        statistics.extend(counters.statistics().map(counted));
    }
    let (assembly, pressure) = listing.unzip();
    let passes = trace.take_listings(&lowered.stages);
    Ok(Executable {
        name,
        binary,
        statistics,
        assembly,
        pressure: pressure.unwrap_or_default(),
        passes,
    })
}

pub const STACK_BYTES: usize = 256 << 20;
