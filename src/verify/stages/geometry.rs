//! One workgroup of the last stages before the rasterizer, from its vertices to its primitives.

use std::ops::Range;

use spirv::{BuiltIn, ExecutionMode};

use super::tessellation::{self, Domain, Patches, of_vertex};
use super::vertex::{self, draw_builtin};
use super::{builtin, word};
use crate::isa::abi::NggAbi;
use crate::pipeline::{StageKind, Topology};
use crate::verify::interpreter::cell::{Cell, Trust};
use crate::verify::interpreter::program::{Meaning, Program};
use crate::verify::interpreter::{Environment, Group, Stop, Values};
use crate::verify::launch::{Draw, Launch, Primitive, Vertices};
use crate::verify::random::Random;
use crate::verify::shaders::Shaders;

const MAX_LANES: u32 = 256;

/// What reaches the rasterizer.
pub struct Geometry {
    pub launch: Launch,
    pub vertices: Vec<Values>,
    /// Indices into `vertices`, the provoking one first.
    pub primitives: Vec<Vec<usize>>,
    /// How many vertices a primitive has.
    pub corners: usize,
    /// How sure it is that these are the primitives.
    pub trust: Trust,
}

pub fn last_stage<'a>(shaders: &'a Shaders) -> Option<&'a Program> {
    let stages = [StageKind::Geometry, StageKind::TessellationEvaluation, StageKind::Vertex];
    stages.into_iter().find_map(|kind| shaders.get(kind))
}

/// The vertices of each primitive that enters the workgroup.
fn input_corners(shaders: &Shaders) -> u32 {
    use ExecutionMode::*;
    if let Some(program) = shaders.get(StageKind::Geometry) {
        let modes = [
            (InputPoints, 1),
            (InputLines, 2),
            (InputLinesAdjacency, 4),
            (InputTrianglesAdjacency, 6),
        ];
        return modes
            .into_iter()
            .find(|&(mode, _)| program.has_mode(mode))
            .map_or(3, |(_, corners)| corners);
    }
    match (
        tessellation::domain(shaders),
        shaders.pipeline.graphics.as_ref().map(|state| state.topology),
    ) {
        _ if tessellation::mode(shaders, PointMode).is_some() => 1,
        (None, Some(Topology::Points)) => 1,
        (Some(Domain::Isolines), _)
        | (None, Some(Topology::Lines | Topology::LinesWithAdjacency)) => 2,
        _ => 3,
    }
}

/// How many vertices and primitives a workgroup gets, and which invocations of each primitive.
fn workgroup(
    environment: &Environment,
    shaders: &Shaders,
    abi: &NggAbi,
    wave_size: u32,
    random: &mut Random,
) -> (u32, u32, Range<u32>) {
    let crowded = environment.choices.crowded;
    let vertices = if crowded { wave_size + 1 + random.below(6) } else { 6 + random.below(4) };
    let (Some(limits), Some(program)) = (abi.geometry, shaders.get(StageKind::Geometry)) else {
        return (vertices, vertices - random.below(4), 0..1);
    };
    let count = program.count(ExecutionMode::Invocations).unwrap_or(1).clamp(1, 127);
    let only = random.below(count);
    let invocations = if limits.primitives == 1 { only..only + 1 } else { 0..count };
    let lanes = limits.primitives.min(if crowded { MAX_LANES } else { 3 });
    (vertices.min(limits.vertices).max(1), (lanes / invocations.len() as u32).max(1), invocations)
}

pub fn interpret(
    environment: &mut Environment,
    shaders: &Shaders,
    abi: &NggAbi,
    wave_size: u32,
    draw: Draw,
    patches: Option<&Patches>,
) -> Result<Geometry, Stop> {
    let random = &mut Random::new(!environment.choices.seed);
    let (count, primitive_count, invocations) =
        workgroup(environment, shaders, abi, wave_size, random);
    let (given, mut vertices) = match (shaders.get(StageKind::TessellationEvaluation), patches) {
        (Some(program), Some(patches)) => {
            let points = patches.points(shaders, count, random);
            let vertices =
                patches.evaluate(environment, shaders, program, &draw, &points, wave_size)?;
            (Vertices::Tessellated { points, off_chip: Vec::new() }, vertices)
        }
        (Some(_), None) => {
            return Err(Stop::Unknown("tessellation without a control stage".to_owned()));
        }
        _ => {
            let ids = vertex::vertex_ids(count, random);
            let vertices = vertex::interpret(environment, shaders, &draw, &ids, wave_size)?;
            (Vertices::Fetched(ids), vertices)
        }
    };

    // No two primitives share their first vertex while there are enough, and it is another lane's.
    let (corners, first_id, shift) =
        (input_corners(shaders), random.below(3) * 5, random.below(count));
    let primitive = |number: u32| {
        let first = (number + shift) % count;
        let step = 1 + random.below((count / corners).max(1));
        let id = match &given {
            Vertices::Tessellated { points, .. } => points[first as usize].patch_id,
            Vertices::Fetched(_) => first_id + number,
        };
        Primitive {
            vertices: (0..corners).map(|corner| (first + corner * step) % count).collect(),
            id,
        }
    };
    let primitives: Vec<Primitive> = (0..primitive_count).map(primitive).collect();
    let launch = Launch::Ngg {
        draw,
        vertices: given,
        primitives: primitives.clone(),
        invocations: invocations.clone(),
    };

    let Some(program) = shaders.get(StageKind::Geometry) else {
        for primitive in &primitives {
            vertices[primitive.vertices[0] as usize]
                .set(builtin(BuiltIn::PrimitiveId), Cell::exact(primitive.id.into()));
        }
        let lanes =
            |primitive: &Primitive| primitive.vertices.iter().map(|&lane| lane as usize).collect();
        let primitives = primitives.iter().map(lanes).collect();
        return Ok(Geometry {
            launch,
            vertices,
            primitives,
            corners: corners as usize,
            trust: Trust::Sure,
        });
    };
    let group = Group::new(primitives.len() * invocations.len(), wave_size);
    let finished = environment.run(program, group, &|_, port, lane| {
        let primitive = &primitives[lane / invocations.len()];
        match (port.vertex, port.meaning) {
            (Some(corner), _) => of_vertex(
                primitive.vertices.get(corner as usize).map(|&lane| &vertices[lane as usize]),
                port,
            ),
            (_, Meaning::BuiltIn(BuiltIn::PrimitiveId, _)) => word(primitive.id),
            (_, Meaning::BuiltIn(BuiltIn::InvocationId, _)) => {
                word(invocations.start + (lane % invocations.len()) as u32)
            }
            (_, Meaning::BuiltIn(builtin, _)) => draw_builtin(&draw, builtin),
            _ => None,
        }
    })?;
    let outputs = [(ExecutionMode::OutputPoints, 1), (ExecutionMode::OutputLineStrip, 2)];
    let corners = outputs
        .into_iter()
        .find(|&(mode, _)| program.has_mode(mode))
        .map_or(3, |(_, corners)| corners);
    let mut geometry = Geometry {
        launch,
        vertices: Vec::new(),
        primitives: Vec::new(),
        corners,
        trust: Trust::Sure,
    };
    for invocation in finished.invocations {
        geometry.trust = geometry.trust.max(invocation.fate);
        invocation.strips.into_iter().for_each(|strip| geometry.add_strip(strip));
    }
    Ok(geometry)
}

impl Geometry {
    fn add_strip(&mut self, strip: Vec<Values>) {
        for (number, first) in
            (self.vertices.len()..).take((strip.len() + 1).saturating_sub(self.corners)).enumerate()
        {
            let mut primitive: Vec<usize> = (first..first + self.corners).collect();
            if self.corners == 3 && number % 2 == 1 {
                primitive.swap(1, 2);
            }
            self.primitives.push(primitive);
        }
        self.vertices.extend(strip);
    }
}
