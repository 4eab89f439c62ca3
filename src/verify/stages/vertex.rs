//! The vertex stage: a draw's ids, and attributes read from their buffers.

use spirv::BuiltIn;

use super::word;
use crate::pipeline::{GraphicsState, StageKind, VertexAttribute};
use crate::verify::formats::{self, Channel, Encoding};
use crate::verify::interpreter::cell::{Cell, mask};
use crate::verify::interpreter::float::{Float, FloatOp};
use crate::verify::interpreter::program::{Class, Meaning, Port, Program, Pure, Scalar, Site};
use crate::verify::interpreter::{Environment, Group, Stop, Values};
use crate::verify::launch::Draw;
use crate::verify::random::Random;
use crate::verify::shaders::Shaders;

pub fn draw(state: &GraphicsState, random: &mut Random) -> Draw {
    let views: Vec<u32> = (0..32).filter(|view| state.view_mask.max(1) >> view & 1 != 0).collect();
    // Shaders index small arrays with these.
    let limit = random.pick(&[1, 2, 3, 6]);
    let [base_vertex, base_instance, instance_id, draw_index] = [0; 4].map(|_| random.below(limit));
    Draw { base_vertex, base_instance, instance_id, draw_index, view_index: random.pick(&views) }
}

pub fn vertex_ids(count: u32, random: &mut Random) -> Vec<u32> {
    let limit = random.pick(&[3, 4, 64, 200, 200_000]);
    (0..count).map(|lane| if lane < 3 { lane } else { random.below(limit) }).collect()
}

/// The built-ins that all the stages of a draw have.
pub fn draw_builtin(draw: &Draw, builtin: BuiltIn) -> Option<Cell> {
    word(match builtin {
        BuiltIn::ViewIndex => draw.view_index,
        BuiltIn::DeviceIndex => 0,
        _ => return None,
    })
}

pub fn interpret(
    environment: &mut Environment,
    shaders: &Shaders,
    draw: &Draw,
    ids: &[u32],
    wave_size: u32,
) -> Result<Vec<Values>, Stop> {
    let (Some(program), Some(state)) = (shaders.get(StageKind::Vertex), &shaders.pipeline.graphics)
    else {
        return Ok(vec![Values::default(); ids.len()]);
    };
    let finished = environment.run(
        program,
        Group::new(ids.len(), wave_size),
        &|environment, port, lane| {
            let vertex = ids[lane] + draw.base_vertex;
            match port.meaning {
                Meaning::User { location, component } => {
                    Fetch { program, state, draw, vertex, port }.read(
                        environment,
                        location,
                        component,
                    )
                }
                Meaning::BuiltIn(BuiltIn::VertexIndex, _) => word(vertex),
                Meaning::BuiltIn(BuiltIn::InstanceIndex, _) => {
                    word(draw.instance_id + draw.base_instance)
                }
                Meaning::BuiltIn(BuiltIn::BaseVertex, _) => word(draw.base_vertex),
                Meaning::BuiltIn(BuiltIn::BaseInstance, _) => word(draw.base_instance),
                Meaning::BuiltIn(BuiltIn::DrawIndex, _) => word(draw.draw_index),
                Meaning::BuiltIn(builtin, _) => draw_builtin(draw, builtin),
                Meaning::Barycentric { .. } => None,
            }
        },
    )?;
    Ok(finished.invocations.into_iter().map(|invocation| invocation.outputs).collect())
}

struct Fetch<'a> {
    program: &'a Program,
    state: &'a GraphicsState,
    draw: &'a Draw,
    vertex: u32,
    port: &'a Port,
}

impl Fetch<'_> {
    fn read(&self, environment: &mut Environment, location: u32, component: u32) -> Option<Cell> {
        let Scalar { class, width } = self.port.scalar;
        let at = |location| self.state.vertex_attributes.iter().find(|it| it.location == location);
        let (attribute, index) = match (at(location), at(location.wrapping_sub(1))) {
            (Some(attribute), _) => {
                (attribute, if width == 64 { component / 2 } else { component })
            }
            (None, Some(attribute)) if width == 64 => (attribute, 2 + component / 2),
            _ => return Some(Cell::UNDEFINED),
        };
        let cell = match formats::channels(attribute.format)?[index as usize] {
            Some(channel) if (channel.bits == 64) == (width == 64) => {
                self.channel(environment, attribute, channel)
            }
            None if width != 64 && index < 3 => Cell::exact(0),
            None if width != 64 && class == Class::Float => Cell::float(1.0),
            None if width != 64 => Cell::exact(1),
            _ => Cell::UNDEFINED,
        };
        Some(match (class, width) {
            (Class::Float, 16) => {
                Pure::Float(FloatOp::Convert(32), Float::plain(16)).evaluate(&[cell])
            }
            _ => Cell { bits: cell.bits & mask(width), ..cell },
        })
    }

    fn channel(
        &self,
        environment: &mut Environment,
        attribute: &VertexAttribute,
        channel: Channel,
    ) -> Cell {
        let Some(binding) =
            self.state.vertex_bindings.iter().find(|it| it.binding == attribute.binding)
        else {
            return Cell::UNDEFINED;
        };
        let index = match binding.instance_divisor {
            Some(divisor) => {
                self.draw.base_instance + self.draw.instance_id.checked_div(divisor).unwrap_or(0)
            }
            None => self.vertex,
        };
        let element = environment.world.vertex_buffer(binding.binding).address
            + u64::from(index) * u64::from(binding.stride)
            + u64::from(attribute.offset);
        let (address, shift) = (element + u64::from(channel.first_bit / 8), channel.first_bit % 8);
        let site = &self.program.sites[self.port.site as usize];
        let choose = || {
            let typed =
                |class| Site { scalar: Scalar { class, width: channel.bits }, ..site.clone() };
            match channel.encoding {
                Encoding::Float => environment.choices.value(&typed(Class::Float), address),
                Encoding::Uint | Encoding::Sint => {
                    environment.choices.value(&typed(Class::Unsigned), address) << shift
                }
                // Without the exponent's top bit, which infinities have.
                Encoding::Ufloat => {
                    Random::new(environment.choices.seed ^ address).bits() & 0x7bdf_7bdf
                }
                _ => Random::new(environment.choices.seed ^ address).bits(),
            }
        };
        let bytes = (shift + u32::from(channel.bits)).div_ceil(8);
        channel.decode(
            environment.world.read_or_choose(address, bytes, choose) >> shift & mask(channel.bits),
        )
    }
}
