//! One wave of fragments, and their inputs as the interpreter and the machine get them.
//!
//! Where the code reads only parameters that the ABI names, those have been compared already, so
//! both executors get the interpreter's values, as exact ones. Otherwise the machine gets what the
//! code before it exported, and the errors of the earlier stages carry over.

use spirv::BuiltIn;

use super::exports::{Lanes, varyings};
use super::geometry::{Geometry, last_stage};
use super::rasterizer::Rasterizer;
use super::{builtin, exported, word};
use crate::isa::abi::{
    Abi, AttributeSource, Binary, FragmentAbi, HardwareStage, Interpolation, NggAbi, Varying,
    VgprInput,
};
use crate::isa::{self, Export, Fields};
use crate::pipeline::GraphicsState;
use crate::verify::interpreter::cell::{Cell, Trust, from_real, to_real};
use crate::verify::interpreter::float::{Float, FloatOp};
use crate::verify::interpreter::program::{
    Class, Meaning, Operation, Port, Program, Pure, Scalar, Term,
};
use crate::verify::interpreter::{Effects, Environment, Group, Invocation, Stop, Values};
use crate::verify::launch::{Fragment, Fragments, Launch, Outcome, Output};
use crate::verify::random::{QuickMap, Random, mix};
use crate::verify::shaders::Shaders;

/// The point sprite coordinate at the three corners.
const POINT_CORNERS: [[f32; 2]; 3] = [[0.0, 0.0], [1.0, 0.125], [0.25, 1.0]];

/// How the fragment stage's attributes are fed.
pub struct Routing<'a> {
    abi: &'a Abi,
    pub fragment: &'a FragmentAbi,
    /// The name of each attribute's channels.
    names: Vec<[Option<Varying>; 4]>,
    /// The code reads a channel that has no name.
    pub is_private: bool,
}

impl<'a> Routing<'a> {
    pub fn new(binary: &'a Binary, earlier: Option<&NggAbi>) -> Option<Self> {
        let abi = &binary.abi;
        let HardwareStage::Fragment(fragment) = &abi.stage else { return None };
        let names = fragment.attributes.iter().map(|attribute| match attribute.source {
            AttributeSource::Parameter(number) => earlier
                .and_then(|ngg| ngg.parameters.get(usize::from(number)))
                .copied()
                .unwrap_or_default(),
            AttributeSource::Unlinked(names) => names,
            AttributeSource::PointCoord => [None; 4],
        });
        let names: Vec<_> = names.collect();
        let code = binary.bytes.get(..binary.code_size as usize).unwrap_or_default();
        let is_private =
            isa::decode_all(code, abi.wave_size).unwrap_or_default().iter().any(|instruction| {
                let Fields::Interp { attribute, channel, .. } = instruction.fields else {
                    return false;
                };
                let source = fragment
                    .attributes
                    .get(usize::from(attribute))
                    .map(|attribute| attribute.source);
                matches!(source, Some(AttributeSource::Parameter(_)))
                    && names[usize::from(attribute)][usize::from(channel)].is_none()
            });
        Some(Self { abi, fragment, names, is_private })
    }

    fn takes(&self, interpolation: Interpolation) -> bool {
        self.abi.vgpr_inputs.iter().any(|&(_, input)| matches!(input, VgprInput::Barycentric(taken, _) if taken == interpolation))
    }
}

struct Corner {
    /// An index into [`Geometry::vertices`].
    vertex: usize,
    values: Values,
    words: QuickMap<Varying, u32>,
}

pub struct Shading {
    pub lanes: Vec<Fragment>,
    pub invocations: Vec<Invocation>,
    primitives: Vec<[Corner; 3]>,
    view_index: u32,
}

/// `None` if the earlier stages made no primitive.
pub fn interpret(
    environment: &mut Environment,
    shaders: &Shaders,
    program: &Program,
    routing: &Routing,
    geometry: Option<&Geometry>,
    view_index: u32,
) -> Result<Option<Shading>, Stop> {
    if geometry.is_some_and(|geometry| geometry.primitives.is_empty()) {
        return Ok(None);
    }
    let absent = GraphicsState::default();
    let state = shaders.pipeline.graphics.as_ref().unwrap_or(&absent);
    let mut random = Random::new(mix(environment.choices.seed, 1));
    let quads = if environment.choices.crowded { routing.abi.wave_size / 4 } else { 3 };
    let count = if random.one_in(4) { 1 } else { quads.min(6) };
    let primitive = |number: u32| {
        let vertices = geometry.map(|geometry| {
            &geometry.primitives[random.below(geometry.primitives.len() as u32) as usize]
        });
        [0, 1, 2].map(|corner: usize| {
            let vertex = vertices.map_or(3 * number as usize + corner, |vertices| {
                vertices[corner.min(vertices.len() - 1)]
            });
            make_corner(environment, shaders, program, routing, geometry, vertex)
        })
    };
    let primitives: Vec<[Corner; 3]> = (0..count).map(primitive).collect();

    let per_sample = routing.fragment.per_sample
        || state.sample_shading
        || program.reads(BuiltIn::SampleId)
        || program.reads(BuiltIn::SamplePosition)
        || program.inputs.iter().any(|port| port.qualifiers.sample);
    // With helpers about, no subgroup operation has a sure result.
    let is_collective = program.steps().any(|step| {
        matches!(step.operation, Operation::Ballot | Operation::Match(_) | Operation::Scan(..))
    });
    let reads_weights = program.inputs.iter().any(|port| port.meaning.weighed_corner().is_some());
    let reach = if random.one_in(8) { 4096 } else { 1 };
    let mut rasterizer = Rasterizer {
        origin: [0; 2].map(|_| 2 * random.below(reach)),
        world: &environment.world,
        samples: environment.samples,
        per_sample,
        has_helpers: !is_collective || random.one_in(3),
        is_affine: program.reads(BuiltIn::PointCoord),
        axes: geometry.filter(|_| reads_weights).map_or(2, |geometry| geometry.corners - 1),
        is_coarse: program.reads(BuiltIn::ShadingRateKHR) && !per_sample,
        random,
    };
    let quad = |number: u32| {
        let primitive = (number * count / quads) as usize;
        let layer = primitives[primitive][0].values.get(builtin(BuiltIn::Layer)).bits as u32 % 2048;
        rasterizer.quad(number, primitive, if state.view_mask == 0 { layer } else { view_index })
    };
    let lanes: Vec<Fragment> = (0..quads).flat_map(quad).collect();

    let inputs = Inputs {
        takes: &|interpolation| routing.takes(interpolation),
        lanes: &lanes,
        primitives: &primitives,
        per_sample,
        forces_sample: state.sample_shading,
        view_index,
    };
    let invocations = inputs.run(environment, program, routing.abi.wave_size)?;
    Ok(Some(Shading { lanes, invocations, primitives, view_index }))
}

fn make_corner(
    environment: &Environment,
    shaders: &Shaders,
    program: &Program,
    routing: &Routing,
    geometry: Option<&Geometry>,
    vertex: usize,
) -> Corner {
    let mut values = geometry.map(|geometry| geometry.vertices[vertex].clone()).unwrap_or_default();
    let mut words = QuickMap::default();
    for special in [BuiltIn::Layer, BuiltIn::ViewportIndex]
        .map(builtin)
        .into_iter()
        .filter(|_| geometry.is_some())
    {
        if last_stage(shaders)
            .is_some_and(|last| last.outputs.iter().all(|port| port.meaning != special))
        {
            values.set(special, Cell::exact(0));
        }
    }
    for port in program.inputs.iter().filter(|_| !routing.is_private) {
        let is_named = |varying| routing.names.as_flattened().contains(&Some(varying));
        let Some(first) = varyings(port.meaning, port.scalar).next() else { continue };
        if words.contains_key(&first)
            || geometry.is_some() && !varyings(port.meaning, port.scalar).any(is_named)
        {
            continue;
        }
        let cell = values.get(port.meaning);
        let is_finite =
            port.scalar.class != Class::Float || to_real(cell.bits, port.scalar.width).is_finite();
        let site = &program.sites[port.site as usize];
        let bits = match geometry {
            None => environment.choices.value(site, vertex as u64),
            // The code may know that all vertices have the same value.
            Some(_) if cell.trust >= Trust::Undefined && (cell.bits == 0 || !is_finite) => {
                environment.choices.value(site, 0)
            }
            Some(_) => cell.bits,
        };
        values.set(port.meaning, Cell::exact(bits));
        let is_half = port.scalar == Scalar { class: Class::Float, width: 16 };
        let bits = if is_half { from_real(to_real(bits, 16), 32) } else { bits };
        words.extend(varyings(port.meaning, port.scalar).zip([bits as u32, (bits >> 32) as u32]));
    }
    Corner { vertex, values, words }
}

impl Shading {
    /// `earlier` is what the NGG stage exported, and from which lanes.
    pub fn launch(
        &self,
        routing: &Routing,
        earlier: Option<(&Outcome, &Lanes)>,
        effects: &Effects,
    ) -> Launch {
        let channel = |corner: &Corner, number: usize, index: usize, channel: usize| {
            let word = routing.names[index][channel].and_then(|name| corner.words.get(&name));
            match (routing.fragment.attributes[index].source, word, earlier) {
                (AttributeSource::PointCoord, ..) if channel < 2 => {
                    Output::Value(POINT_CORNERS[number][channel].to_bits())
                }
                (_, Some(&word), _) => Output::Value(word),
                (AttributeSource::Parameter(parameter @ 0..32), _, Some((outcome, lanes))) => {
                    lanes[corner.vertex].map_or(Output::Missing, |lane| {
                        exported(outcome, Export::PARAMETER + parameter, lane, channel)
                    })
                }
                _ => Output::Missing,
            }
        };
        let attributes = |corners: &[Corner; 3]| {
            let attribute = |index: usize| {
                let numbers =
                    if routing.fragment.attributes[index].flat { [0; 3] } else { [0, 1, 2] };
                numbers
                    .map(|number| [0, 1, 2, 3].map(|n| channel(&corners[number], number, index, n)))
            };
            (0..routing.names.len()).map(attribute).collect()
        };
        let attributes = self.primitives.iter().map(attributes).collect();
        Launch::Fragment(Fragments {
            lanes: self.lanes.clone(),
            attributes,
            view_index: self.view_index,
            contested: effects.memory.guarded_words(),
        })
    }
}

/// The fragments of one triangle, for a test that has a real rasterizer.
#[cfg(test)]
pub fn shade_triangle(
    environment: &mut Environment,
    program: &Program,
    vertices: [Values; 3],
    lanes: &[Fragment],
) -> Result<Vec<Invocation>, Stop> {
    let primitives =
        &[vertices.map(|values| Corner { vertex: 0, values, words: QuickMap::default() })];
    let inputs = Inputs {
        takes: &|_| true,
        lanes,
        primitives,
        per_sample: false,
        forces_sample: false,
        view_index: 0,
    };
    inputs.run(environment, program, lanes.len() as u32)
}

struct Inputs<'a> {
    /// Whether the code is given these barycentrics.
    takes: &'a dyn Fn(Interpolation) -> bool,
    lanes: &'a [Fragment],
    primitives: &'a [[Corner; 3]],
    per_sample: bool,
    forces_sample: bool,
    view_index: u32,
}

fn float(op: FloatOp, width: u8, operands: &[Cell]) -> Cell {
    Pure::Float(op, Float::plain(width)).evaluate(operands)
}

/// The sample, the center and the centroid.
fn interpolations(linear: bool) -> [Interpolation; 3] {
    use Interpolation::*;
    if linear {
        [LinearSample, LinearCenter, LinearCentroid]
    } else {
        [PerspectiveSample, PerspectiveCenter, PerspectiveCentroid]
    }
}

impl Inputs<'_> {
    fn run(
        &self,
        environment: &mut Environment,
        program: &Program,
        wave_size: u32,
    ) -> Result<Vec<Invocation>, Stop> {
        let helpers =
            (0..).zip(self.lanes).map(|(lane, fragment)| u64::from(fragment.helper) << lane).sum();
        let group = Group { helpers, ..Group::new(self.lanes.len(), wave_size) };
        let demotes = program.reads(BuiltIn::HelperInvocation)
            && program.steps().any(|step| step.operation == Operation::Demote);
        let finished =
            environment.run(program, group, &|it, port, lane| self.get(it, port, lane, demotes))?;
        Ok(finished.invocations)
    }

    fn get(
        &self,
        environment: &Environment,
        port: &Port,
        lane: usize,
        demotes: bool,
    ) -> Option<Cell> {
        let fragment = &self.lanes[lane];
        let corners = &self.primitives[fragment.primitive];
        let varying = || corners.each_ref().map(|corner| corner.values.get(port.meaning));
        if let Some(weighed) = port.meaning.weighed_corner() {
            let corners = [0, 1, 2].map(|corner| Cell::float(u8::from(corner == weighed).into()));
            return Some(self.interpolate(port, fragment, corners));
        }
        let (builtin, index) = match port.meaning {
            Meaning::BuiltIn(builtin, index) => (builtin, index as usize),
            Meaning::User { .. } => return Some(self.interpolate(port, fragment, varying())),
            Meaning::Barycentric { linear, axis, term } => {
                let [_, center, centroid] = interpolations(linear);
                let at = |corner: usize| self.lanes[lane & !3 | corner].barycentric(center)[axis];
                return Some(Cell::float(match term {
                    Term::Center => at(lane % 4),
                    Term::Centroid => fragment.barycentric(centroid)[axis],
                    Term::PerPixelInX => at(1) - at(0),
                    Term::PerPixelInY => at(2) - at(0),
                }));
            }
        };
        Some(match (builtin, index) {
            (
                BuiltIn::ClipDistance
                | BuiltIn::CullDistance
                | BuiltIn::PrimitiveId
                | BuiltIn::ViewportIndex,
                _,
            ) => self.interpolate(port, fragment, varying()),
            (BuiltIn::PointCoord, 0..2) => self.interpolate(
                port,
                fragment,
                POINT_CORNERS.map(|corner| Cell::float(corner[index])),
            ),
            (BuiltIn::Layer, _) => {
                let written = varying()[0];
                let trust = if written.bits < 2048 { written.trust } else { Trust::Undefined };
                Cell::exact(fragment.layer.into()).doubted(trust)
            }
            (BuiltIn::FragCoord, 0..3) => Cell::float(fragment.position[index]),
            (BuiltIn::FragCoord, _) => {
                float(FloatOp::Div, 32, &[Cell::float(1.0), Cell::float(fragment.position[3])])
            }
            (BuiltIn::SamplePosition, 0..2) => Cell::float(
                environment.world.sample_position(environment.samples, fragment.sample)[index],
            ),
            (BuiltIn::HelperInvocation, _) => Cell::exact(fragment.helper.into())
                .doubted(if demotes { Trust::Unsure } else { Trust::Sure }),
            (BuiltIn::FrontFacing, _) => word(fragment.front_facing.into())?,
            (BuiltIn::SampleId, _) => word(fragment.sample)?,
            (BuiltIn::SampleMask, 0) if self.per_sample => {
                word(fragment.coverage & 1 << fragment.sample)?
            }
            (BuiltIn::SampleMask, 0) => word(fragment.coverage)?,
            (BuiltIn::ViewIndex, _) => word(self.view_index)?,
            (BuiltIn::ShadingRateKHR, _) => word(fragment.size[0] << 2 | fragment.size[1])?,
            (BuiltIn::FullyCoveredEXT, _) => word(fragment.is_inside.into())?,
            (BuiltIn::FragSizeEXT | BuiltIn::FragInvocationCountEXT, _) => word(1)?,
            (BuiltIn::DeviceIndex, _) => word(0)?,
            _ => return None,
        })
    }

    fn interpolate(&self, port: &Port, fragment: &Fragment, corners: [Cell; 3]) -> Cell {
        let Port { qualifiers, scalar, .. } = *port;
        if let Some(vertex) = port.vertex.or(qualifiers.flat.then_some(0)) {
            return corners[(vertex as usize).min(2)];
        }
        let [sample, center, centroid] = interpolations(qualifiers.linear);
        let declared = if qualifiers.centroid { centroid } else { center };
        // With an invocation for each sample, any input may be taken at that sample.
        let moved = self.per_sample
            && (self.takes)(sample)
            && (self.forces_sample || !(self.takes)(declared));
        let weights =
            fragment.barycentric(if qualifiers.sample || moved { sample } else { declared });
        let convert = |from, to, cell| {
            if from == to { cell } else { float(FloatOp::Convert(from), to, &[cell]) }
        };
        let [origin, others @ ..] = corners.map(|corner| convert(scalar.width, 32, corner));
        let value = others.into_iter().zip(weights).fold(origin, |value, (corner, weight)| {
            float(
                FloatOp::Fma,
                32,
                &[float(FloatOp::Sub, 32, &[corner, origin]), Cell::float(weight), value],
            )
        });
        if corners.iter().all(|corner| corner.trust == Trust::Unset) {
            Cell::UNSET
        } else {
            convert(32, scalar.width, value)
        }
    }
}
