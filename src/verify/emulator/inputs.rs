//! What the hardware hands to a wave: its launch registers, and a fragment's attributes.

use super::descriptors::{
    PUSH_CONSTANTS, RESOURCE_HEAP, RING_TABLE, SAMPLER_HEAP, SET_TABLE, VERTEX_BUFFERS, set_pointer,
};
use super::memory::{FACTOR_OFFSET, OFF_CHIP_OFFSET};
use super::order::Order;
use super::wave::Wave;
use super::word::{Wide, Word, lanes, low_bits};
use super::{Machine, Result, illegal};
use crate::isa::abi::{Abi, FragmentAbi, HardwareStage, POINTER_HIGH, SgprInput, VgprInput};
use crate::isa::{Fields, Instruction, Op, Reg};
use crate::verify::launch::{Draw, Fragment, Launch, Vertices};
use crate::verify::world::{self, World};

const MAX_WORKGROUP_LANES: u32 = 1024;
/// Any value will do: a shader only copies it to `m0`.
const PRIMITIVE_MASK: u32 = 0x5a40_1230;

pub fn scratch_offset(abi: &Abi, wave: usize) -> u32 {
    0x2_0000 + wave as u32 * (abi.scratch_bytes_per_lane * abi.wave_size).next_multiple_of(1024)
}

struct Workgroup<'a> {
    abi: &'a Abi,
    world: &'a World,
    launch: &'a Launch,
    /// The lanes of the first and of the second merged stage.
    stage_lanes: [u32; 2],
    waves: u32,
}

pub fn launch_waves(abi: &Abi, world: &World, launch: &Launch) -> Result<Vec<Wave>> {
    let mut spare_lanes = 0;
    let stage_lanes = match (&abi.stage, launch) {
        (HardwareStage::Compute { workgroup_size }, Launch::Compute(_)) => {
            [workgroup_size.iter().fold(1, |lanes: u32, &size| lanes.saturating_mul(size)), 0]
        }
        (
            HardwareStage::Hull { .. },
            Launch::Hull { vertex_ids, patch_ids, output_control_points, .. },
        ) => [vertex_ids.len() as u32, patch_ids.len() as u32 * output_control_points],
        (HardwareStage::Ngg(ngg), Launch::Ngg { vertices, primitives, invocations, .. }) => {
            let primitives = primitives.len() as u32 * invocations.len() as u32;
            spare_lanes = ngg.geometry.map_or(0, |limits| {
                limits.output_vertices_per_primitive.saturating_mul(primitives)
            });
            match vertices {
                Vertices::Fetched(ids) => [ids.len() as u32, primitives],
                Vertices::Tessellated { points, .. } => [points.len() as u32, primitives],
            }
        }
        (HardwareStage::Fragment(_), Launch::Fragment(fragments)) => {
            [abi.wave_size.min(fragments.lanes.len() as u32), 0]
        }
        _ => return illegal("the binary is for another hardware stage"),
    };
    let lanes = stage_lanes[0].max(stage_lanes[1]).max(spare_lanes);
    if lanes > MAX_WORKGROUP_LANES {
        return illegal(format!("the hardware cannot have {lanes} lanes in a workgroup"));
    }
    let workgroup =
        Workgroup { abi, world, launch, stage_lanes, waves: lanes.div_ceil(abi.wave_size) };
    (0..workgroup.waves).map(|number| workgroup.wave(number)).collect()
}

impl Workgroup<'_> {
    fn wave(&self, number: u32) -> Result<Wave> {
        let mut wave = Wave::new(self.abi, number as usize);
        wave.order = Order::new(self.abi, self.world, self.launch);
        let present = low_bits(self.lanes_in(number)[0]);
        let exec = match self.launch {
            Launch::Compute(_) => Wide::new(present),
            Launch::Fragment(fragments) => {
                let pixels = lanes(present).filter(|&lane| !fragments.lanes[lane].helper);
                Wide::new(*wave.pixels.insert(pixels.map(|lane| 1 << lane).sum()))
            }
            Launch::Hull { .. } | Launch::Ngg { .. } => Wide::GARBAGE,
        };
        wave.set_scalar(wave.mask_operand(Reg::EXEC), exec);
        for &(register, input) in &self.abi.sgpr_inputs {
            if register >= Reg::VCC.0 as u8 {
                return illegal(format!("the hardware cannot put an input in s{register}"));
            }
            wave.set_sgpr(
                Reg::sgpr(register.into()),
                self.scalar(input, number).unwrap_or(Word::GARBAGE),
            );
            if input == SgprInput::RingTable {
                wave.set_sgpr(Reg::sgpr(u16::from(register) + 1), Word::new(POINTER_HIGH));
            }
        }
        for &(register, input) in &self.abi.vgpr_inputs {
            let Some(vgpr) = wave.vgprs.get_mut(usize::from(register)) else {
                return illegal(format!(
                    "the input in v{register} lies past the VGPRs that the shader declares"
                ));
            };
            for lane in 0..wave.size {
                vgpr.set(
                    lane as usize,
                    self.vector(input, number * wave.size + lane).unwrap_or(Word::GARBAGE),
                );
            }
        }
        Ok(wave)
    }

    fn lanes_in(&self, wave: u32) -> [u32; 2] {
        self.stage_lanes
            .map(|lanes| lanes.saturating_sub(wave * self.abi.wave_size).min(self.abi.wave_size))
    }

    fn draw(&self) -> Option<&Draw> {
        if let Launch::Hull { draw, .. } | Launch::Ngg { draw, .. } = self.launch {
            Some(draw)
        } else {
            None
        }
    }

    /// `None` where the stage has no such input.
    fn scalar(&self, input: SgprInput, wave: u32) -> Option<Word> {
        use SgprInput::*;
        Some(Word::new(match (input, self.launch) {
            (RingTable, _) => RING_TABLE,
            (ScratchOffset, _) => scratch_offset(self.abi, wave as usize),
            (DescriptorSet(set), _) => set_pointer(set.into())?,
            (DescriptorSetTable, _) => SET_TABLE,
            (ResourceHeap, _) => RESOURCE_HEAP,
            (SamplerHeap, _) => SAMPLER_HEAP,
            (Collision, _) => {
                return Some(Order::new(self.abi, self.world, self.launch)?.collision());
            }
            (PushConstants, _) => PUSH_CONSTANTS,
            (PushConstant(dword), _) => {
                self.world.word(world::PUSH_CONSTANTS + 4 * u64::from(dword))
            }
            (VertexBuffers, _) => VERTEX_BUFFERS,
            (BaseVertex, _) => self.draw()?.base_vertex,
            (BaseInstance, _) => self.draw()?.base_instance,
            (DrawIndex, _) => self.draw()?.draw_index,
            (ViewIndex, Launch::Fragment(fragments)) => fragments.view_index,
            (ViewIndex, _) => self.draw()?.view_index,
            (WorkgroupId(axis), Launch::Compute(dispatch)) => {
                *dispatch.workgroup_id.get(usize::from(axis))?
            }
            (WorkgroupCount(axis), Launch::Compute(dispatch)) => {
                *dispatch.workgroup_count.get(usize::from(axis))?
            }
            (GroupInfo, Launch::Compute(_)) => {
                return Some(Word::partial(wave << 20 | self.waves, 31 << 20 | 63));
            }
            (GroupInfo, Launch::Ngg { .. }) => {
                let [vertices, primitives] = self.stage_lanes;
                return Some(Word::partial(
                    primitives << 22 | vertices << 12,
                    511 << 22 | 511 << 12,
                ));
            }
            (WaveInfo, Launch::Hull { .. } | Launch::Ngg { .. }) => {
                let [first, second] = self.lanes_in(wave);
                return Some(Word::partial(
                    self.waves << 28 | wave << 24 | second << 8 | first,
                    0xff00_ffff,
                ));
            }
            (OffChipOffset, _) => OFF_CHIP_OFFSET,
            (FactorOffset, Launch::Hull { .. }) => FACTOR_OFFSET,
            (PrimitiveMask, Launch::Fragment(_)) => PRIMITIVE_MASK,
            _ => return None,
        }))
    }

    /// `None` where this lane of the workgroup has no such input.
    fn vector(&self, input: VgprInput, lane: u32) -> Option<Word> {
        use VgprInput::*;
        let is_vertex = lane < self.stage_lanes[0];
        let bits = match (self.launch, input) {
            (Launch::Compute(_), LocalId(axis)) if is_vertex => {
                let HardwareStage::Compute { workgroup_size: [x, y, _] } = self.abi.stage else {
                    return None;
                };
                *[lane % x, lane / x % y, lane / x / y].get(usize::from(axis))?
            }
            (Launch::Fragment(fragments), _) => {
                let HardwareStage::Fragment(abi) = &self.abi.stage else { return None };
                return fragment_input(abi, fragments.lanes.get(lane as usize)?, input);
            }
            (_, InstanceId) if is_vertex => self.draw()?.instance_id,
            (
                Launch::Hull { vertex_ids: ids, .. }
                | Launch::Ngg { vertices: Vertices::Fetched(ids), .. },
                VertexId,
            ) => *ids.get(lane as usize)?,
            (Launch::Hull { .. }, RelativeVertex) if is_vertex => lane,
            (
                Launch::Hull { patch_ids, output_control_points: points, .. },
                PatchId | PatchAndControlPoint,
            ) => {
                let patch = lane.checked_div(*points)?;
                let id = *patch_ids.get(patch as usize)?;
                return Some(if input == PatchId {
                    Word::new(id)
                } else {
                    Word::partial((lane % points) << 8 | patch, 0x1fff)
                });
            }
            (
                Launch::Ngg { vertices: Vertices::Tessellated { points, .. }, .. },
                TessCoord(_) | PatchId | RelativePatch,
            ) => {
                let point = points.get(lane as usize)?;
                match input {
                    TessCoord(axis) => point.coordinate.get(usize::from(axis))?.to_bits(),
                    PatchId => point.patch_id,
                    _ => point.relative_patch,
                }
            }
            (Launch::Ngg { primitives, invocations, .. }, _) => {
                let (first, invocations) = (invocations.start, invocations.len() as u32);
                let primitive = primitives.get((lane / invocations) as usize)?;
                match input {
                    PackedPrimitive => primitive
                        .vertices
                        .iter()
                        .zip([0, 10, 20])
                        .map(|(vertex, shift)| vertex << shift)
                        .sum(),
                    PrimitiveId => primitive.id,
                    InvocationId => return Some(Word::partial(first + lane % invocations, 127)),
                    VertexPair(pair) => {
                        let vertex = |index| {
                            Word::from(
                                primitive.vertices.get(2 * usize::from(pair) + index).copied(),
                            )
                        };
                        return Some(
                            vertex(0).merge(vertex(1).rearrange(|bits| bits << 16), 0xffff << 16),
                        );
                    }
                    _ => return None,
                }
            }
            _ => return None,
        };
        Some(Word::new(bits))
    }
}

fn fragment_input(abi: &FragmentAbi, fragment: &Fragment, input: VgprInput) -> Option<Word> {
    Some(Word::new(match input {
        VgprInput::Barycentric(interpolation, axis) => {
            fragment.barycentric(interpolation).get(usize::from(axis))?.to_bits()
        }
        VgprInput::FragCoord(axis) => fragment.position.get(usize::from(axis))?.to_bits(),
        VgprInput::FrontFace => if fragment.front_facing { 1f32 } else { -1f32 }.to_bits(),
        VgprInput::Ancillary => {
            let Fragment { layer, sample, size: [width, height], .. } = fragment;
            let fields = layer << 16 | sample << 8 | height << 4 | width << 2;
            return Some(Word::partial(fields, 0x1fff_0f3c));
        }
        VgprInput::Coverage if abi.inner_coverage => fragment.is_inside.into(),
        VgprInput::Coverage => fragment.coverage,
        _ => return None,
    }))
}

impl Machine<'_> {
    pub(super) fn interpolate(&mut self, wave: &mut Wave, instruction: &Instruction) -> Result {
        let &Instruction { op, defs: [def, _], operands: [weight, ..], fields } = instruction;
        let (Fields::Interp { attribute, channel, vertex }, Launch::Fragment(fragments)) =
            (fields, self.launch)
        else {
            return illegal("only fragments have attributes");
        };
        if wave.sgpr(Reg::M0) != Word::new(PRIMITIVE_MASK) {
            return illegal("m0 does not hold the primitive mask");
        }
        let is_per_vertex = matches!(&self.abi.stage, HardwareStage::Fragment(abi)
            if abi.attributes.get(usize::from(attribute)).is_some_and(|it| it.per_vertex));
        for lane in lanes(wave.exec()) {
            let Some(attributes) = fragments
                .lanes
                .get(lane)
                .and_then(|fragment| fragments.attributes.get(fragment.primitive))
            else {
                wave.vgpr_mut(def, 0).set(lane, Word::GARBAGE);
                continue;
            };
            let Some(vertices) = attributes.get(usize::from(attribute)) else {
                return illegal("the shader does not declare this attribute");
            };
            let at = |vertex: usize| Word::from(vertices[vertex][usize::from(channel)]);
            let float = |word: Word| word.value().map(f32::from_bits);
            let slope =
                |vertex| Some(float(at(vertex))? - if is_per_vertex { 0.0 } else { float(at(0))? });
            let step = |vertex, start| {
                let rise = f64::from(slope(vertex)?) * f64::from(float(wave.lane(weight, lane))?);
                Some((rise + f64::from(float(start)?)) as f32)
            };
            let word = match (op, vertex) {
                (Op::v_interp_p1_f32, _) => step(1, at(0)).map(f32::to_bits).into(),
                (Op::v_interp_p2_f32, _) => step(2, wave.lane(def, lane)).map(f32::to_bits).into(),
                (_, 2) => at(0),
                _ if is_per_vertex => at(usize::from(vertex) + 1),
                _ => slope(usize::from(vertex) + 1).map(f32::to_bits).into(),
            };
            wave.vgpr_mut(def, 0).set(lane, word);
        }
        Ok(())
    }
}
