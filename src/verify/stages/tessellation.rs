//! The two tessellation stages. What passes between them is private to the code, so the control
//! stage's outputs are judged by what the evaluation stage makes of them.

use spirv::{BuiltIn, ExecutionMode};

use super::vertex::{self, draw_builtin};
use super::{builtin, word};
use crate::pipeline::StageKind::{TessellationControl, TessellationEvaluation};
use crate::verify::evidence::{Actual, Evidence, Name};
use crate::verify::interpreter::cell::{Cell, Trust};
use crate::verify::interpreter::program::{Meaning, Port, Program, Scalar};
use crate::verify::interpreter::{Environment, Group, Stop, Values};
use crate::verify::launch::{DomainPoint, Draw, Launch, Outcome};
use crate::verify::random::Random;
use crate::verify::shaders::Shaders;

pub const MAX_CONTROL_POINTS: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Domain {
    Triangles,
    Quads,
    Isolines,
}

/// Either stage may declare a mode.
pub fn mode<'a>(shaders: &'a Shaders, mode: ExecutionMode) -> Option<&'a [u32]> {
    [TessellationControl, TessellationEvaluation]
        .into_iter()
        .find_map(|kind| shaders.get(kind)?.mode(mode))
}

pub fn domain(shaders: &Shaders) -> Option<Domain> {
    let domains = [
        (ExecutionMode::Triangles, Domain::Triangles),
        (ExecutionMode::Quads, Domain::Quads),
        (ExecutionMode::Isolines, Domain::Isolines),
    ];
    domains.into_iter().find_map(|(declared, domain)| mode(shaders, declared).map(|_| domain))
}

#[derive(Default)]
struct Patch {
    id: u32,
    control_points: Vec<Values>,
    whole: Values,
}

pub struct Patches {
    pub launch: Launch,
    patches: Vec<Patch>,
}

/// An input that belongs to one of several vertices.
pub fn of_vertex(vertex: Option<&Values>, port: &Port) -> Option<Cell> {
    Some(vertex.map_or(Cell::UNDEFINED, |vertex| vertex.get(port.meaning)))
}

pub fn control(
    environment: &mut Environment,
    shaders: &Shaders,
    draw: Draw,
    most_patches: u32,
    wave_size: u32,
) -> Result<Patches, Stop> {
    let inputs = shaders.pipeline.graphics.as_ref().map_or(0, |state| state.patch_control_points);
    let outputs =
        mode(shaders, ExecutionMode::OutputVertices).and_then(<[u32]>::first).copied().unwrap_or(0);
    let is_valid = [inputs, outputs].iter().all(|count| (1..=MAX_CONTROL_POINTS).contains(count));
    let Some(program) = shaders.get(TessellationControl).filter(|_| is_valid) else {
        return Err(Stop::Unknown(format!("patches of {inputs} and {outputs} control points")));
    };
    let random = &mut Random::new(environment.choices.seed);
    let count = most_patches
        .clamp(1, if environment.choices.crowded { 256 / inputs.max(outputs) } else { 2 });
    let first_id = random.below(3) * count;
    let vertex_ids = vertex::vertex_ids(count * inputs, random);
    let vertices = vertex::interpret(environment, shaders, &draw, &vertex_ids, wave_size)?;

    let group = Group { same_lanes: false, ..Group::new(outputs as usize, wave_size) };
    let mut patches = Vec::new();
    for (id, vertices) in (first_id..).zip(vertices.chunks(inputs as usize)) {
        let finished = environment.run(program, group, &|_, port, lane| match (
            port.vertex,
            port.meaning,
        ) {
            (Some(vertex), _) => of_vertex(vertices.get(vertex as usize), port),
            (_, Meaning::BuiltIn(BuiltIn::InvocationId, _)) => word(lane as u32),
            (_, Meaning::BuiltIn(BuiltIn::PrimitiveId, _)) => word(id),
            (_, Meaning::BuiltIn(BuiltIn::PatchVertices, _)) => word(inputs),
            (_, Meaning::BuiltIn(builtin, _)) => draw_builtin(&draw, builtin),
            _ => None,
        })?;
        let mut patch = Patch {
            id,
            control_points: vec![Values::default(); outputs as usize],
            ..Patch::default()
        };
        for port in &program.outputs {
            let owner = match port.vertex {
                Some(vertex) => patch.control_points.get_mut(vertex as usize),
                None => Some(&mut patch.whole),
            };
            owner
                .into_iter()
                .for_each(|values| values.set(port.meaning, finished.shared[port.slot as usize]));
        }
        patches.push(patch);
    }
    let patch_ids = patches.iter().map(|patch| patch.id).collect();
    Ok(Patches {
        launch: Launch::Hull { draw, vertex_ids, patch_ids, output_control_points: outputs },
        patches,
    })
}

impl Patches {
    pub fn judge(&self, shaders: &Shaders, outcome: &Outcome, evidence: &mut Evidence) {
        let (outer, inner): (&[u32], &[u32]) = match domain(shaders) {
            Some(Domain::Triangles) => (&[0, 1, 2], &[0]),
            Some(Domain::Quads) => (&[0, 1, 2, 3], &[0, 1]),
            Some(Domain::Isolines) => (&[1, 0], &[]),
            None => return evidence.skip("tessellation without a domain"),
        };
        let outer = outer.iter().map(|&n| Meaning::BuiltIn(BuiltIn::TessLevelOuter, n));
        let levels =
            outer.chain(inner.iter().map(|&n| Meaning::BuiltIn(BuiltIn::TessLevelInner, n)));
        let mut factors = outcome.factors.iter();
        for (number, patch) in self.patches.iter().enumerate() {
            for level in levels.clone() {
                let actual = factors.next().map_or(Actual::Missing, |&factor| factor.into());
                let name = Name(level.key(), &format_args!("{level} of patch {number}"));
                evidence.compare(name, None, patch.whole.get(level), Scalar::FLOAT, actual);
            }
        }
        if factors.len() > 0 {
            evidence.wrong(
                "the tessellation factor ring",
                None,
                "no store past the last patch",
                "one",
            );
        }
    }

    /// Patches that their levels cull are left out, unless that is all of them.
    pub fn points(&self, shaders: &Shaders, count: u32, random: &mut Random) -> Vec<DomainPoint> {
        let is_culled = |patch: &Patch| {
            let level = |n| patch.whole.get(Meaning::BuiltIn(BuiltIn::TessLevelOuter, n));
            (0..4).map(level).any(|level| {
                level.trust < Trust::Undefined && f32::from_bits(level.bits as u32) <= 0.0
            })
        };
        let mut patches: Vec<_> = (0..).zip(&self.patches).collect();
        if !self.patches.iter().all(is_culled) {
            patches.retain(|(_, patch)| !is_culled(patch));
        }
        let is_triangle = domain(shaders) == Some(Domain::Triangles);
        let point = |lane: u32| {
            let (relative_patch, patch) = patches[(lane * patches.len() as u32 / count) as usize];
            let u = random.below(65);
            let v = random.below(if is_triangle { 65 - u } else { 65 });
            DomainPoint {
                coordinate: [u, v].map(|n| n as f32 / 64.0),
                relative_patch,
                patch_id: patch.id,
            }
        };
        (0..count).map(point).collect()
    }

    pub fn evaluate(
        &self,
        environment: &mut Environment,
        shaders: &Shaders,
        program: &Program,
        draw: &Draw,
        points: &[DomainPoint],
        wave_size: u32,
    ) -> Result<Vec<Values>, Stop> {
        let is_triangle = domain(shaders) == Some(Domain::Triangles);
        let finished =
            environment.run(program, Group::new(points.len(), wave_size), &|_, port, lane| {
                let DomainPoint { coordinate: [u, v], relative_patch, patch_id } = points[lane];
                let patch = &self.patches[relative_patch as usize];
                match (port.vertex, port.meaning) {
                    (Some(vertex), _) => of_vertex(patch.control_points.get(vertex as usize), port),
                    (_, Meaning::BuiltIn(BuiltIn::TessCoord, axis @ 0..3)) => Some(Cell::float(
                        [u, v, if is_triangle { 1.0 - u - v } else { 0.0 }][axis as usize],
                    )),
                    (_, Meaning::BuiltIn(BuiltIn::PrimitiveId, _)) => word(patch_id),
                    (_, Meaning::BuiltIn(BuiltIn::PatchVertices, _)) => {
                        word(patch.control_points.len() as u32)
                    }
                    (
                        _,
                        Meaning::User { .. }
                        | Meaning::BuiltIn(BuiltIn::TessLevelOuter | BuiltIn::TessLevelInner, _),
                    ) => Some(patch.whole.get(port.meaning)),
                    (_, Meaning::BuiltIn(builtin, _)) => draw_builtin(draw, builtin),
                    _ => None,
                }
            })?;
        let vertices =
            finished.invocations.into_iter().zip(points).map(|(mut invocation, point)| {
                invocation
                    .outputs
                    .set(builtin(BuiltIn::PrimitiveId), Cell::exact(point.patch_id.into()));
                invocation.outputs
            });
        Ok(vertices.collect())
    }
}
