//! Image instructions, on the world's synthetic textures.

use super::buffers::{Atomic, Target, refuse_helper_lanes, uncleared_lanes, write_residency};
use super::descriptors::{View, slices};
use super::wave::{LANES, Wave};
use super::word::{Word, lanes, whole_quads};
use super::{Machine, Result, strayed};
use crate::isa::{self, Access, Fields, ImageDim, Instruction, Level, Op, Operand, Reg, Sampling};
use crate::verify::texture::{Filter, Image, Lookup, Shape, cube_gradient, cube_point};
use crate::verify::world::ResourceId;
use smallvec::SmallVec;

/// The address registers of an instruction, in order.
struct Addresses<'a> {
    wave: &'a Wave,
    registers: &'a [Operand],
}

impl Addresses<'_> {
    fn integer(&self, index: u8, lane: usize) -> Option<u32> {
        self.wave.vgpr(self.registers[usize::from(index)], 0).get(lane).value()
    }

    fn float(&self, index: u8, lane: usize) -> Option<f32> {
        self.integer(index, lane).map(f32::from_bits)
    }

    /// `count` floats from `first` on, then zeros.
    fn vector(&self, first: u8, count: u8, lane: usize) -> Option<[f32; 3]> {
        let axis = |axis: u8| if axis < count { self.float(first + axis, lane) } else { Some(0.0) };
        Some([axis(0)?, axis(1)?, axis(2)?])
    }

    /// x, y, depth or layer; and the level or fragment.
    fn texel(&self, op: Op, dim: ImageDim, lane: usize) -> Option<([u32; 3], u32)> {
        let mut at = [0; 4];
        let axes: &[usize] = match dim {
            ImageDim::D1 => &[0],
            ImageDim::D2 => &[0, 1],
            ImageDim::D1Array => &[0, 2],
            ImageDim::D3 | ImageDim::Cube | ImageDim::D2Array => &[0, 1, 2],
            ImageDim::D2Msaa => &[0, 1, 3],
            ImageDim::D2MsaaArray => &[0, 1, 2, 3],
        };
        let level = matches!(op, Op::image_load_mip | Op::image_store_mip).then_some(&3);
        for (index, &axis) in (0..).zip(axes.iter().chain(level)) {
            at[axis] = self.integer(index, lane)?;
        }
        Some(([at[0], at[1], at[2]], at[3]))
    }

    /// A cube's third coordinate is its face plus 8 times its layer.
    fn face_and_layer(&self, first: u8, lane: usize) -> Option<(u32, i32)> {
        let slice = self.float(first + 2, lane)?.floor() as i32;
        Some((slice as u32 % 8, slice >> 3))
    }

    fn position(&self, dim: ImageDim, first: u8, lane: usize) -> Option<[f32; 3]> {
        let position = self.vector(first, dim.derivatives(), lane)?;
        match dim {
            ImageDim::Cube => {
                Some(cube_point(self.face_and_layer(first, lane)?.0, position[0], position[1]))
            }
            _ => Some(position),
        }
    }

    /// `None` if an operand has no value, in this lane or, for a derivative, in its quad.
    fn lookup(
        &self,
        sampling: Sampling,
        dim: ImageDim,
        mut lookup: Lookup,
        lane: usize,
    ) -> Option<Lookup> {
        let axes = dim.derivatives();
        let mut next = 0;
        let mut take = |count: u8| {
            next += count;
            next - count
        };
        if sampling.offset {
            let packed = self.wave.vgpr(self.registers[usize::from(take(1))], 0).get(lane);
            for axis in 0..usize::from(axes) {
                lookup.offset[axis] =
                    packed.rearrange(|bits| bits >> (8 * axis) & 63).value()? as i32;
            }
        }
        if sampling.level == Level::Bias {
            lookup.bias = self.float(take(1), lane)?;
        }
        if sampling.compare {
            lookup.reference = Some(self.float(take(1), lane)?);
        }
        if sampling.level == Level::Derivatives {
            lookup.gradients =
                [self.vector(take(axes), axes, lane)?, self.vector(take(axes), axes, lane)?];
        }
        let first = take(dim.coordinates());
        lookup.position = self.position(dim, first, lane)?;
        if dim == ImageDim::Cube {
            let face;
            (face, lookup.layer) = self.face_and_layer(first, lane)?;
            lookup.gradients = lookup.gradients.map(|[s, t, _]| cube_gradient(face, s, t));
        } else if dim.coordinates() > axes && lookup.filter != Filter::QueryLod {
            lookup.layer = self.float(first + axes, lane)?.floor() as i32;
        }
        match sampling.level {
            Level::Explicit => lookup.lod = self.float(take(1), lane)?,
            // The sampler reads the whole quad's registers, whatever exec is.
            Level::Implicit | Level::Bias => {
                let origin = self.position(dim, first, lane & !3)?;
                for (gradient, neighbour) in lookup.gradients.iter_mut().zip([1, 2]) {
                    let position = self.position(dim, first, lane & !3 | neighbour)?;
                    *gradient = std::array::from_fn(|axis| position[axis] - origin[axis]);
                }
            }
            Level::Derivatives | Level::Zero => {}
        }
        if sampling.clamp {
            lookup.min_lod = self.float(take(1), lane)?;
        }
        Some(lookup)
    }
}

fn size(image: &Image, level: u32) -> [u32; 4] {
    let [width, height, depth] =
        image.extent.map(|size| size.checked_shr(level).unwrap_or(0).max(1));
    match image.declared.shape {
        _ if level >= image.levels => [0, 0, 0, image.levels],
        Shape::D1 => [width, image.layers, 0, image.levels],
        Shape::D3 => [width, height, depth, image.levels],
        _ => [width, height, slices(image), image.levels],
    }
}

impl Machine<'_> {
    pub(super) fn image(&mut self, wave: &mut Wave, instruction: &Instruction) -> Result {
        let &Instruction {
            op,
            defs: [def, _],
            operands: [descriptor, sampler, data, address],
            fields,
        } = instruction;
        let Fields::Image(fields) = fields else { unreachable!("the decoder gives these fields") };
        let exec = wave.exec();
        let more = fields.more_addresses[..fields.more_address_count.into()]
            .iter()
            .map(|&number| Reg::vgpr(number.into()));
        let registers = address.registers().map(|number| Reg(number as u16)).chain(more);
        let registers: SmallVec<[Operand; 13]> =
            registers.map(|reg| Operand::Reg(reg, 1)).collect();
        if op.is_sampled()
            && matches!(Sampling::of(op).unwrap_or_default().level, Level::Implicit | Level::Bias)
        {
            registers
                .iter()
                .try_for_each(|&register| wave.pending.check_read(register, whole_quads(exec)))?;
        }
        wave.pending.issue(instruction, exec);
        refuse_helper_lanes(wave, op)?;
        if exec == 0 {
            return Ok(());
        }
        let Some(view) =
            wave.descriptor(descriptor).and_then(|words| self.memory.tables.as_image(words))
        else {
            return strayed(format!("{descriptor} holds no image descriptor"));
        };
        let sampler =
            match wave.descriptor(sampler).and_then(|words| self.memory.tables.as_sampler(words)) {
                None if op.is_sampled() => {
                    return strayed(format!("{sampler} holds no sampler descriptor"));
                }
                sampler => sampler.unwrap_or_default(),
            };

        let uncleared = if fields.tfe { uncleared_lanes(wave, def) } else { 0 };
        if let View::Image { image, has_fragment_mask } = view
            && !op.is_sampled()
            && op != Op::image_get_resinfo
        {
            let atomic = Atomic::of(op);
            for lane in lanes(exec) {
                let texel = Addresses { wave, registers: &registers }.texel(op, fields.dim, lane);
                let texel = texel.map_or(Target::Unknown, |(at, last)| {
                    let sample = |fragment: u32| {
                        image.fragment_mask(at) >> (fragment % 8 * 4) & 15 | fragment & !7
                    };
                    Target::Texel(
                        image.texel(at, if has_fragment_mask { sample(last) } else { last }),
                    )
                });
                match atomic {
                    Some(atomic) => {
                        let compares =
                            matches!(op, Op::image_atomic_cmpswap | Op::image_atomic_fcmpswap);
                        let dwords = usize::from(data.dwords() >> u8::from(compares)).clamp(1, 2);
                        self.atomic(wave, lane, texel, atomic, [def, data], dwords)?;
                    }
                    None => {
                        self.transfer_texel(wave, lane, texel, &image, [def, data], fields.dmask)?
                    }
                }
                if fields.tfe {
                    write_residency(wave, def, lane, self.residency(texel), uncleared);
                }
            }
            return Ok(());
        } else if op.access() != Some(Access::Load) {
            return strayed(format!("{descriptor} holds no image that can be written"));
        }

        // A result may replace an address that other lanes of the quad still need.
        let mut results = [None; LANES];
        for lane in lanes(exec) {
            results[lane] = query(
                op,
                &fields,
                &view,
                sampler,
                &Addresses { wave, registers: &registers },
                lane,
            );
        }
        let gathers = Sampling::of(op).is_some_and(|sampling| sampling.gather);
        let channels = if gathers { 15 } else { fields.dmask.into() };
        for (index, channel) in lanes(channels).enumerate() {
            let register = wave.vgpr_mut(def, index);
            lanes(exec).for_each(|lane| {
                register.set(lane, Word::from(results[lane].map(|(all, _)| all[channel])))
            });
        }
        for lane in lanes(if fields.tfe { exec } else { 0 }) {
            write_residency(wave, def, lane, results[lane].map(|(_, code)| code), uncleared);
        }
        Ok(())
    }
}

/// The four channels and the residency code of a load that reads no memory.
fn query(
    op: Op,
    fields: &isa::Image,
    view: &View,
    sampler: ResourceId,
    addresses: &Addresses,
    lane: usize,
) -> Option<([u32; 4], u32)> {
    match view {
        View::Null => Some(([0; 4], 0)),
        View::FragmentMask(image) if op == Op::image_load => {
            Some(([image.fragment_mask(addresses.texel(op, fields.dim, lane)?.0); 4], 0))
        }
        View::FragmentMask(_) => None,
        View::Image { image, .. } if op == Op::image_get_resinfo => {
            Some((size(image, addresses.integer(0, lane)?), 0))
        }
        View::Image { image, .. } => {
            let sampling = Sampling::of(op);
            let filter = match sampling {
                None => Filter::QueryLod,
                Some(Sampling { gather: false, .. }) => Filter::Sample,
                Some(Sampling { compare: true, .. }) => Filter::Gather(0),
                Some(_) => Filter::Gather(fields.dmask.trailing_zeros() as u8),
            };
            let lookup = Lookup { sampler, filter, ..Default::default() };
            let mut lookup =
                addresses.lookup(sampling.unwrap_or_default(), fields.dim, lookup, lane)?;
            if fields.unnormalized {
                lookup.position =
                    std::array::from_fn(|axis| lookup.position[axis] / image.extent[axis] as f32);
            }
            Some(image.sample(&lookup))
        }
    }
}
