//! Descriptors, what can be asked of them, and filtered images.

use super::Stop;
use super::cell::{Cell, Kind, Trust};
use super::machine::{Machine, Subgroup, lanes_of};
use super::program::{Operation, Step};
use crate::verify::texture::{
    FLOAT_OPERANDS, Filter, Image, Lookup, Shape, lookup_residency, texel_residency,
};
use crate::verify::world::{ResourceId, World};

/// What a lookup costs, in scalar operations.
const LOOKUP_WORK: u64 = 12;
/// The hardware takes a cube's coordinates in [1, 2], where floats are this far apart, twice.
const CUBE_ERROR: f32 = 8.0 * f32::EPSILON;

impl Machine<'_, '_> {
    pub(super) fn descriptor(
        &mut self,
        subgroup: &mut Subgroup,
        step: &Step,
        resource: u32,
        non_uniform: bool,
    ) {
        let index = |lane| subgroup.get(step.operands[0], lane);
        let first = index(subgroup.active.trailing_zeros() as usize);
        // Without `NonUniform`, any lane's index may serve them all.
        let agreement = |lane| {
            if index(lane).bits == first.bits { index(lane).bit_trust() } else { Trust::Undefined }
        };
        let others = if non_uniform { 0 } else { subgroup.active };
        let common = lanes_of(others).map(agreement).max().unwrap_or_default();
        let mut worst = Trust::Sure;
        let world = &mut self.environment.world;
        for lane in lanes_of(subgroup.active) {
            let index = subgroup.get(step.operands[0], lane);
            let exists = if world.claim(resource, index.bits) { common } else { Trust::Undefined };
            let id = world.resources[resource as usize].element(index.bits as u32);
            let id = Cell::exact(id.0.into());
            worst = worst.max(exists.max(index.bit_trust()));
            subgroup.set(step.results[0], lane, id.doubted(exists.max(index.bit_trust())));
        }
        self.note_doubt(worst);
    }

    pub(super) fn query(&mut self, subgroup: &mut Subgroup, step: &Step) {
        let (world, samples) = (&self.environment.world, self.environment.samples);
        let mut images = Images::new(world);
        for lane in lanes_of(subgroup.active) {
            let operands = step.operands.iter().map(|&slot| subgroup.get(slot, lane));
            let trust = operands.map(Cell::bit_trust).max().unwrap_or_default();
            let bits = |index: usize| subgroup.get(step.operands[index], lane).bits;
            let (word, id) = (|index| bits(index) as u32, ResourceId(bits(0) as u16));
            let one = |value: u64| [value, 0, 0, 0, 0, 0];
            let answer = match step.operation {
                Operation::BufferAddress => Some(one(world.buffer(id).address)),
                Operation::BytesLeft => World::buffer_at(bits(0)).map(|id| {
                    let buffer = world.buffer(id);
                    one((buffer.address + u64::from(buffer.size)).saturating_sub(bits(0)))
                }),
                Operation::TexelAddress => {
                    let image = images.get(id);
                    let exists = !image.declared.multisampled || word(4) < image.samples;
                    exists.then(|| one(image.texel([1, 2, 3].map(word), word(4))))
                }
                Operation::Residency => Some(one(texel_residency(world.seed, bits(0)).into())),
                Operation::FragmentMask => Image::texel_at(bits(0))
                    .map(|(id, [x, y, z, _])| one(images.get(id).fragment_mask([x, y, z]).into())),
                Operation::Clock => Some(one(world.clock(bits(0) != 0))),
                Operation::ImageSize => {
                    let (image, level) = (images.get(id), word(1));
                    (level < image.levels).then(|| {
                        let [x, y, z] = image.extent.map(|size| (size >> level).max(1));
                        [x, y, z, image.layers, image.levels, image.samples].map(u64::from)
                    })
                }
                _ => (word(0) < samples).then(|| {
                    let [x, y] = world.sample_position(samples, word(0));
                    [x.to_bits().into(), y.to_bits().into(), 0, 0, 0, 0]
                }),
            };
            for (index, &result) in step.results.iter().enumerate() {
                let cell = answer.map_or(Cell::UNDEFINED, |answer| Cell::exact(answer[index]));
                subgroup.set(result, lane, cell.doubted(trust));
            }
        }
    }

    pub(super) fn sample(
        &mut self,
        subgroup: &mut Subgroup,
        step: &Step,
        filter: Filter,
        compares: bool,
    ) -> Result<(), Stop> {
        self.spend(LOOKUP_WORK * u64::from(subgroup.active.count_ones()))?;
        let mut images = Images::new(&self.environment.world);
        for lane in lanes_of(subgroup.active) {
            let operand = |index: usize| subgroup.get(step.operands[index], lane);
            let integers: [Cell; 6] = std::array::from_fn(operand);
            let cells: [Cell; FLOAT_OPERANDS] = std::array::from_fn(|index| operand(6 + index));
            let floats = cells.map(|cell| f32::from_bits(cell.bits as u32));
            let [image, sampler, layer, offset @ ..] = integers.map(|cell| cell.bits as i32);
            let [x, y, z, a, b, c, d, e, f, lod, bias, min_lod, reference] = floats;
            let lookup = Lookup {
                sampler: ResourceId(sampler as u16),
                filter,
                position: [x, y, z],
                layer,
                gradients: [[a, b, c], [d, e, f]],
                lod,
                bias,
                min_lod,
                reference: compares.then_some(reference),
                offset,
            };
            let image = images.get(ResourceId(image as u16));
            let mut errors = cells.map(|cell| cell.error);
            if image.declared.shape == Shape::Cube {
                errors[..9].iter_mut().for_each(|error| *error += CUBE_ERROR);
            }
            let trusts = integers
                .iter()
                .map(|cell| cell.bit_trust())
                .chain(cells.iter().map(|cell| cell.trust));
            let is_defined = floats.iter().all(|float| float.is_finite())
                && offset.iter().all(|offset| (-32..32).contains(offset));
            let trust =
                if is_defined { trusts.max().unwrap_or_default() } else { Trust::Undefined };
            let error = Image::wave_error(&lookup, &errors);
            let waves = image.waves(&lookup);
            for (&result, wave) in step.results.iter().zip(waves) {
                subgroup.set(result, lane, channel(image, &lookup, wave, error).doubted(trust));
            }
            if let Some(&result) = step.results.get(waves.len()) {
                let [low, code, high] =
                    [-error, 0.0, error].map(|by| lookup_residency(waves[3] + by));
                let trust = trust.max(if low == high { Trust::Sure } else { Trust::Unsure });
                subgroup.set(result, lane, Cell::exact(code.into()).doubted(trust));
            }
        }
        Ok(())
    }
}

#[inline]
fn channel(image: &Image, lookup: &Lookup, wave: f64, error: f64) -> Cell {
    let cell = Cell::exact(image.finish(lookup, wave).into());
    if error == 0.0 || wave + error < 0.0 || wave - error > 1.0 {
        cell
    } else if image.declared.integer && lookup.filter != Filter::QueryLod {
        let is_level = image.finish(lookup, wave - error) == image.finish(lookup, wave + error);
        cell.doubted(if is_level { Trust::Sure } else { Trust::Unsure })
    } else {
        let [least, span] = image.range(lookup);
        let error = (error.min(1.0) * span) as f32 + f32::EPSILON * (least.abs() + span) as f32;
        Cell { error, kind: Kind::F32, ..cell }
    }
}

/// Remembers the last image, which is most often the next lane's as well.
struct Images<'a> {
    world: &'a World,
    last: Option<Image>,
}

impl<'a> Images<'a> {
    fn new(world: &'a World) -> Self {
        Self { world, last: None }
    }

    fn get(&mut self, id: ResourceId) -> &Image {
        self.last.take_if(|image| image.id != id);
        self.last.get_or_insert_with(|| self.world.image(id))
    }
}
