//! Compares the primitives, positions and parameters that an NGG workgroup exports.

use spirv::BuiltIn;

use super::geometry::{Geometry, last_stage};
use super::{builtin, exported_word};
use crate::isa::Export;
use crate::isa::abi::{NggAbi, Varying};
use crate::verify::evidence::{Actual, Evidence, Name};
use crate::verify::interpreter::Values;
use crate::verify::interpreter::cell::{Cell, Trust, from_real, mask, to_real};
use crate::verify::interpreter::program::{Class, Meaning, Scalar};
use crate::verify::launch::{Outcome, has_second_position};
use crate::verify::shaders::Shaders;

const PRIMITIVES: u64 = u64::MAX - 1;
const NULL_PRIMITIVE: u64 = 1 << 31;

/// The names of a scalar's words among the parameters.
pub fn varyings(meaning: Meaning, scalar: Scalar) -> impl Iterator<Item = Varying> {
    (0..scalar.width.div_ceil(32)).filter_map(move |word| {
        Some(match meaning {
            Meaning::User { location, component } => Varying::User {
                location: location.try_into().ok()?,
                component: component as u8 + word,
            },
            Meaning::BuiltIn(BuiltIn::ClipDistance, index) => Varying::ClipDistance(index as u8),
            Meaning::BuiltIn(BuiltIn::CullDistance, index) => Varying::CullDistance(index as u8),
            Meaning::BuiltIn(BuiltIn::PrimitiveId, _) => Varying::PrimitiveId,
            Meaning::BuiltIn(BuiltIn::Layer, _) => Varying::Layer,
            Meaning::BuiltIn(BuiltIn::ViewportIndex, _) => Varying::Viewport,
            _ => return None,
        })
    })
}

/// The lane that holds each of the geometry's vertices, where that is known.
pub type Lanes = Vec<Option<usize>>;

pub fn judge(
    geometry: &Geometry,
    shaders: &Shaders,
    abi: &NggAbi,
    outcome: &Outcome,
    evidence: &mut Evidence,
) -> Lanes {
    let placed = match_primitives(geometry, shaders, outcome, evidence);
    let mut scalars: Vec<(Meaning, Scalar)> = last_stage(shaders)
        .iter()
        .flat_map(|program| &program.outputs)
        .map(|port| (port.meaning, port.scalar))
        .collect();
    scalars.push((builtin(BuiltIn::PrimitiveId), Scalar::WORD));
    let exports = Exports { geometry, shaders, abi, outcome };
    for (meaning, scalar) in scalars {
        let places = exports.parameter_places(meaning, scalar);
        for &(vertex, lane) in &placed {
            let vertex = &geometry.vertices[vertex];
            exports.judge_builtin(vertex, lane, meaning, evidence);
            for &place in &places {
                exports.judge_parameter(vertex, lane, meaning, scalar, place, evidence);
            }
        }
    }
    let mut lanes = vec![None; geometry.vertices.len()];
    placed.into_iter().for_each(|(vertex, lane)| lanes[vertex] = Some(lane));
    lanes
}

/// Pairs each vertex with the lanes that the exported primitives name in its place.
fn match_primitives(
    geometry: &Geometry,
    shaders: &Shaders,
    outcome: &Outcome,
    evidence: &mut Evidence,
) -> Vec<(usize, usize)> {
    let word = |lane| exported_word(outcome, Export::PRIMITIVE, lane, 0);
    let is_null = |word: &Actual| matches!(word, Actual::Bits(bits) if bits & NULL_PRIMITIVE != 0);
    let exported: Vec<Actual> =
        (0..outcome.primitives as usize).map(word).filter(|word| !is_null(word)).collect();
    let sure = |value: usize| Cell::exact(value as u64).doubted(geometry.trust);
    let (wanted, count) = (geometry.primitives.len(), Actual::Bits(exported.len() as u64));
    evidence.compare(
        Name(PRIMITIVES, &"the number of primitives"),
        None,
        sure(wanted),
        Scalar::WORD,
        count,
    );
    if exported.len() != wanted {
        return Vec::new();
    }
    let keeps_lanes = shaders.get(crate::pipeline::StageKind::Geometry).is_none();
    let mut placed: Vec<_> =
        (0..geometry.vertices.len()).filter(|_| keeps_lanes).map(|lane| (lane, lane)).collect();
    for (number, (primitive, word)) in geometry.primitives.iter().zip(exported).enumerate() {
        for (corner, &vertex) in primitive.iter().enumerate() {
            match word.map(|bits| bits >> (10 * corner) & mask(9)) {
                Actual::Bits(lane) if !keeps_lanes => placed.push((vertex, lane as usize)),
                lane => {
                    let name =
                        Name(PRIMITIVES, &format_args!("vertex {corner} of primitive {number}"));
                    evidence.compare(name, None, sure(vertex), Scalar::WORD, lane);
                }
            }
        }
    }
    placed.sort_unstable();
    placed.dedup();
    placed
}

struct Exports<'a> {
    geometry: &'a Geometry,
    shaders: &'a Shaders<'a>,
    abi: &'a NggAbi,
    outcome: &'a Outcome,
}

/// The channels, counted over all parameters, of a scalar's low word and of its high word.
type Place = [Option<usize>; 2];

impl Exports<'_> {
    fn parameter_places(&self, meaning: Meaning, scalar: Scalar) -> Vec<Place> {
        let channels = self.abi.parameters.as_flattened();
        let mut words = varyings(meaning, scalar);
        let (Some(low), high) = (words.next(), words.next()) else { return Vec::new() };
        let high = high.and_then(|high| channels.iter().position(|&channel| channel == Some(high)));
        let lows = (0..channels.len()).filter(|&channel| channels[channel] == Some(low));
        let mut places: Vec<Place> = lows.map(|low| [Some(low), high]).collect();
        let keeps_outputs = self
            .shaders
            .pipeline
            .graphics
            .as_ref()
            .is_some_and(|state| state.keeps_outputs && !state.rasterizer_discard);
        if places.is_empty() && keeps_outputs && matches!(meaning, Meaning::User { .. }) {
            places.push([None; 2]);
        }
        // The fragment stage may need only one word of a 64-bit value.
        places.retain(|[_, high]| scalar.width < 64 || high.is_some() || keeps_outputs);
        places
    }

    fn judge_parameter(
        &self,
        vertex: &Values,
        lane: usize,
        meaning: Meaning,
        scalar: Scalar,
        place: Place,
        evidence: &mut Evidence,
    ) {
        let [low, high] = place.map(|channel| {
            channel.map_or(Actual::Missing, |n| {
                exported_word(self.outcome, Export::PARAMETER + (n / 4) as u8, lane, n % 4)
            })
        });
        let actual = match (scalar.class, scalar.width) {
            (_, 64) => low.join(high),
            (Class::Float, 16) => low.map(|bits| from_real(to_real(bits, 32), 16)),
            (_, width) => low.map(|bits| bits & mask(width)),
        };
        let expected = vertex.get(meaning).doubted(self.geometry.trust);
        evidence.compare(
            Name(meaning.key(), &format_args!("output {meaning}")),
            Some(lane),
            expected,
            scalar,
            actual,
        );
    }

    fn judge_builtin(
        &self,
        vertex: &Values,
        lane: usize,
        meaning: Meaning,
        evidence: &mut Evidence,
    ) {
        let (Meaning::BuiltIn(builtin, index), Some(state)) =
            (meaning, &self.shaders.pipeline.graphics)
        else {
            return;
        };
        let (abi, index) = (self.abi, index as usize);
        let mut expected = vertex.get(meaning).doubted(self.geometry.trust);
        let position = |number: usize, channel| {
            exported_word(self.outcome, Export::POSITION + number as u8, lane, channel)
        };
        let if_declared =
            |is_declared: bool, actual: Actual| if is_declared { actual } else { Actual::Missing };
        let first_distance = 1 + usize::from(has_second_position(abi));
        let (scalar, actual) = match builtin {
            _ if state.rasterizer_discard => return,
            BuiltIn::Position => (Scalar::FLOAT, position(0, index % 4)),
            BuiltIn::PointSize if abi.writes_point_size || self.geometry.corners == 1 => {
                (Scalar::FLOAT, if_declared(abi.writes_point_size, position(1, 0)))
            }
            BuiltIn::Layer | BuiltIn::ViewportIndex => {
                let (is_declared, shift, bits) = if builtin == BuiltIn::Layer {
                    (abi.writes_layer, 0, 11)
                } else {
                    (abi.writes_viewport, 16, 4)
                };
                let layer = vertex.get(super::builtin(BuiltIn::Layer));
                if expected.bits > mask(bits) || layer.bits > mask(11) {
                    expected = expected.doubted(Trust::Undefined);
                }
                let field = position(1, 2).map(|word| word >> shift & mask(bits));
                (Scalar::WORD, if is_declared { field } else { Actual::Bits(0) })
            }
            BuiltIn::PrimitiveShadingRateKHR => {
                // The logarithms of the height and the width, which the hardware limits to 1.
                let (height, width) = (expected.bits & 3, expected.bits >> 2);
                let trust = if height.max(width) > 2 { Trust::Undefined } else { Trust::Sure };
                expected.bits = height.min(1) << 4 | width.min(1) << 2;
                expected = expected.doubted(trust);
                let field = position(1, 1).map(|word| word & 0x3c);
                (Scalar::WORD, if abi.writes_shading_rate { field } else { Actual::Bits(0) })
            }
            BuiltIn::ClipDistance | BuiltIn::CullDistance => {
                let [clip, cull] = [abi.clip_distances, abi.cull_distances].map(usize::from);
                let (slot, count) = if builtin == BuiltIn::ClipDistance {
                    (index, clip)
                } else {
                    (clip + index, cull)
                };
                // A distance that is never negative does nothing.
                if index >= count && to_real(expected.bits, 32) >= 0.0 {
                    return;
                }
                (
                    Scalar::FLOAT,
                    if_declared(index < count, position(first_distance + slot % 8 / 4, slot % 4)),
                )
            }
            _ => return,
        };
        evidence.compare(Name(meaning.key(), &meaning), Some(lane), expected, scalar, actual);
    }
}
