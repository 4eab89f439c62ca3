//! Holds the interpreter and the emulator to the results that piglit expects of its own shaders.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use serde::Deserialize;

use super::choices::{Choices, Temper};
use super::emulator;
use super::interpreter::Environment;
use super::interpreter::cell::{Cell, Trust};
use super::launch::{Dispatch, Launch};
use super::random::{AddressMap, Random};
use super::shaders::Shaders;
use super::stages::compute;
use super::world::World;
use crate::corpus::testing;
use crate::isa::abi::Binary;
use crate::pipeline::{Pipeline, Specialization, StageKind};
use crate::protocol::{Reply, Want};
use crate::worker::{Builtin, Compiler};

const STEP_LIMIT: u64 = 100_000_000;

/// What `scripts/gather piglit-answers` writes beside each module.
#[derive(Deserialize)]
struct Answers {
    /// The operands of every case, for binding 0.
    buffer: Vec<u32>,
    colors: Vec<[f32; 3]>,
}

/// What the executors wrote to one channel of a colour.
struct Channel {
    interpreted: Cell,
    emulated: Option<u32>,
}

fn compile(pipeline: &Pipeline) -> Result<Binary, String> {
    match Builtin::new(&[])?.compile(pipeline, Want { binary: true, ..Want::default() }) {
        Reply::Compiled(executables) => {
            Ok(executables[0].binary.as_ref().unwrap().unpack().unwrap())
        }
        Reply::Unsupported(cause) | Reply::Failed(cause) => Err(cause),
    }
}

fn address(world: &World, binding: u32) -> u64 {
    world.buffer(world.resource(0, binding).unwrap().element(0)).address
}

/// Runs each workgroup, and returns the colours of its first `lanes` invocations.
fn run(
    pipeline: &Pipeline,
    operands: &[u32],
    workgroups: u32,
    lanes: u64,
) -> Result<Vec<[Channel; 3]>, String> {
    let (binary, shaders) = (compile(pipeline)?, Shaders::new(pipeline));
    let machine = emulator::Program::new(&binary).map_err(|fault| fault.to_string())?;
    let program = shaders.get(StageKind::Compute);
    let program = program.ok_or_else(|| shaders.error(StageKind::Compute).unwrap())?;
    let mut world = shaders.world(0);
    for (at, &word) in (address(&world, 0)..).step_by(4).zip(operands) {
        world.read_or_choose(at, 4, || word.into());
    }
    let (choices, target) = (Choices::new(&mut Random::new(0), Temper::Mild), address(&world, 1));
    let mut colors = Vec::new();
    for workgroup in 0..workgroups {
        let dispatch =
            Dispatch { workgroup_id: [workgroup, 0, 0], workgroup_count: [workgroups, 1, 1] };
        let ((), effects) = Environment::new(world.clone(), &choices, STEP_LIMIT)
            .executable(&[program], |it| {
                compute::interpret(it, program, dispatch, binary.abi.wave_size)
            })
            .map_err(|stop| format!("{stop:?}"))?;
        let stores = effects.memory.stores().into_iter();
        let cells: AddressMap<Cell> = stores.map(|(at, stored)| (at, stored.cell)).collect();
        let outcome = (machine.run(pipeline, &world, &Launch::Compute(dispatch), STEP_LIMIT))
            .map_err(|fault| fault.to_string())?;
        colors.extend((0..lanes).map(|lane| {
            [0, 4, 8].map(|offset| target + 16 * lane + offset).map(|at| Channel {
                interpreted: cells.get(&at).copied().unwrap_or(Cell::UNSET),
                emulated: outcome.writes.load(&world, at, 4),
            })
        }));
    }
    Ok(colors)
}

/// The number of cases, each of which ran as vector code and as scalar code.
fn check(path: &Path) -> Result<usize, String> {
    let Answers { buffer, colors } = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let (_, mut pipeline) = testing::load_all(&[path.with_extension("spv")]).remove(0);
    let cases = colors.len();
    for (per_lane, workgroups, lanes) in [(true, 1, cases), (false, cases, 1)] {
        pipeline.stages[0].specialization =
            vec![Specialization { id: 0, value: per_lane.into(), bytes: 4 }];
        let results = run(&pipeline, &buffer, workgroups as u32, lanes as u64)?;
        for (case, (channels, expected)) in results.iter().zip(&colors).enumerate() {
            for (Channel { interpreted, emulated }, &expected) in channels.iter().zip(expected) {
                let is_expected = |bits: u32| f32::from_bits(bits) == expected;
                if !is_expected(interpreted.bits as u32)
                    || interpreted.trust == Trust::Unset
                    || !emulated.is_some_and(is_expected)
                {
                    return Err(format!(
                        "case {case} (per lane: {per_lane}) expects {expected}; \
                         interpreted {interpreted:x?}, emulated {emulated:x?}"
                    ));
                }
            }
        }
    }
    Ok(cases)
}

#[test]
#[ignore = "needs a gathered set: run scripts/acceptance.d/piglit"]
fn both_executors_give_the_results_that_piglit_expects() {
    let folder = std::env::var_os("SHADERDIFF_PIGLIT_ANSWERS").expect("the set's folder");
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let paths: Vec<PathBuf> =
        paths.filter(|path| path.extension().is_some_and(|it| it == "json")).collect();
    let results: Vec<_> = (paths.par_iter())
        .map(|path| check(path).map_err(|cause| format!("{}: {cause}", path.display())))
        .collect();
    let cases: usize = results.iter().flatten().sum();
    let failures: Vec<_> = results.into_iter().filter_map(Result::err).collect();
    println!(
        "{} of {} shaders pass, with {cases} cases",
        paths.len() - failures.len(),
        paths.len()
    );
    assert!(cases > 0 && failures.is_empty(), "{}", failures.join("\n"));
}
