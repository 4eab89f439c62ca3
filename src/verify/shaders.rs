//! A pipeline's stages, decoded, and the world that they expect.

use std::collections::HashMap;

use spirv::BuiltIn;

use super::interpreter::hints::Hint;
use super::interpreter::program::{Meaning, Program, Tail};
use super::interpreter::{STAGES, decode};
use super::random::{AddressMap, Random};
use super::world::World;
use crate::pipeline::{Pipeline, StageKind};

pub struct Shaders<'a> {
    pub pipeline: &'a Pipeline,
    /// By kind of stage. An error names what the interpreter does not support.
    programs: [Option<Result<Program, String>>; STAGES],
    /// What each trial's world begins as.
    world: World,
}

impl<'a> Shaders<'a> {
    pub fn new(pipeline: &'a Pipeline) -> Self {
        let mut world = World::new(&pipeline.layout, 0);
        let mut programs = [const { None }; STAGES];
        let mut consumers = HashMap::from([
            (Meaning::BuiltIn(BuiltIn::Layer, 0), Hint::below(8)),
            (Meaning::BuiltIn(BuiltIn::ViewportIndex, 0), Hint::below(16)),
            (Meaning::BuiltIn(BuiltIn::PrimitiveShadingRateKHR, 0), Hint::below(11)),
        ]);
        let mut hints: AddressMap<Hint> = AddressMap::default();
        for stage in pipeline.stages.iter().rev().filter(|stage| (stage.kind as usize) < STAGES) {
            let program = decode(stage, &mut world, &consumers).map_err(|error| error.to_string());
            if let Ok(program) = &program {
                for port in &program.inputs {
                    consumers
                        .entry(port.meaning)
                        .or_default()
                        .merge(&program.sites[port.site as usize].hint);
                }
                program
                    .sites
                    .iter()
                    .for_each(|site| hints.entry(site.key).or_default().merge(&site.hint));
            }
            programs[stage.kind as usize] = Some(program);
        }
        // Whichever site reads a value first chooses it for all the others.
        for program in programs.iter_mut().flatten().flatten() {
            program.sites.iter_mut().for_each(|site| site.hint = hints[&site.key]);
        }
        Self { pipeline, programs, world }
    }

    pub fn get(&self, kind: StageKind) -> Option<&Program> {
        self.programs[kind as usize].as_ref()?.as_ref().ok()
    }

    pub fn error(&self, kind: StageKind) -> Option<&str> {
        self.programs[kind as usize].as_ref()?.as_ref().err().map(String::as_str)
    }

    pub fn all(&self) -> impl Iterator<Item = &Program> {
        self.programs.iter().flatten().flatten()
    }

    pub fn world(&self, seed: u64) -> World {
        let mut world = self.world.clone();
        world.seed = seed;
        let mut random = Random::new(seed);
        for &(resource, tail) in self.all().flat_map(|program| &program.tails) {
            let Tail { offset, stride, is_measured } = tail;
            let may_end = is_measured || self.pipeline.robust_buffer_access;
            let is_short = may_end && random.one_in(4);
            if is_measured || is_short {
                let length = if is_short { 8 + random.below(24) } else { 100 + random.below(300) };
                let size = offset.saturating_add(stride.saturating_mul(length)).min(1 << 30);
                world.resources[resource as usize].size = Some(size.next_multiple_of(4));
            }
        }
        world
    }
}
