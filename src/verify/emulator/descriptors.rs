//! The tables that a driver puts behind a shader's pointers. Each word is made when it is read.

use super::memory::{FACTOR_RING, OFF_CHIP_RING, RING_BYTES, SCRATCH, TEXEL_BUFFERS};
use super::word::Word;
use crate::isa::abi::{Abi, DescriptorPlacement, ring};
use crate::pipeline::{DescriptorKind, Pipeline};
use crate::verify::random::mix;
use crate::verify::texture::{Image, Shape};
use crate::verify::world::{self, ResourceId, World};

// The low halves of the pointers. Each table has `1 << TABLE_BITS` bytes, and a set `1 << SET_BITS`.
const TABLE_BITS: u32 = world::HEAP_BYTES.ilog2();
pub const RING_TABLE: u32 = 1 << TABLE_BITS;
pub const SET_TABLE: u32 = 2 << TABLE_BITS;
pub const PUSH_CONSTANTS: u32 = 3 << TABLE_BITS;
pub const VERTEX_BUFFERS: u32 = 4 << TABLE_BITS;
pub const RESOURCE_HEAP: u32 = 5 << TABLE_BITS;
pub const SAMPLER_HEAP: u32 = 6 << TABLE_BITS;
const SET_BITS: u32 = 26;
const SETS: u32 = 32;

pub fn set_pointer(set: u32) -> Option<u32> {
    (set < SETS).then(|| (set + 1) << SET_BITS)
}

/// A buffer descriptor, taken apart.
#[derive(Clone, Copy)]
pub struct BufferDescriptor {
    pub address: u64,
    pub stride: u32,
    pub records: u32,
    pub format: u8,
    /// `OOB_SELECT`: how an access is held to `records`.
    pub bounds: u32,
}

impl BufferDescriptor {
    pub const BY_INDEX_AND_OFFSET: u32 = 0;
    pub const BY_INDEX: u32 = 1;
    pub const UNLESS_EMPTY: u32 = 2;
    pub const BY_BYTES: u32 = 3;
    const FORMAT_32_FLOAT: u8 = 22;
    /// The channels in their own order, and `RESOURCE_LEVEL`.
    const FIXED_BITS: u32 = 1 << 24 | 0xfac;

    pub fn raw(address: u64, bytes: u32) -> Self {
        Self {
            address,
            stride: 0,
            records: bytes,
            format: Self::FORMAT_32_FLOAT,
            bounds: Self::BY_BYTES,
        }
    }

    fn indexed(address: u64, stride: u32, records: u32) -> Self {
        Self { stride, bounds: Self::BY_INDEX, ..Self::raw(address, records) }
    }

    pub fn pack(self) -> [u32; 4] {
        let last = Self::FIXED_BITS | u32::from(self.format) << 12 | self.bounds << 28;
        [self.address as u32, (self.address >> 32) as u32 | self.stride << 16, self.records, last]
    }

    /// `None` for what is no buffer, or a swizzled one, which no driver of ours makes.
    pub fn unpack([low, high, records, last]: [u32; 4]) -> Option<Self> {
        (high >> 31 == 0 && last >> 30 == 0 && last >> 23 & 1 == 0).then_some(Self {
            address: u64::from(high & 0xffff) << 32 | u64::from(low),
            stride: high >> 16 & 0x3fff,
            records,
            format: (last >> 12 & 0x7f) as u8,
            bounds: last >> 28 & 3,
        })
    }
}

/// What an image descriptor describes.
pub enum View {
    Null,
    Image { image: Image, has_fragment_mask: bool },
    FragmentMask(Image),
}

#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub abi: &'a Abi,
    pub pipeline: &'a Pipeline,
    pub world: &'a World,
}

// Tags in the first word of a descriptor, above the resource's id.
const IMAGE: u32 = 0x0100_0000;
const FRAGMENT_MASK: u32 = 0x0200_0000;
const SAMPLER: u32 = 0x0300_0000;

fn dword<const DWORDS: usize>(descriptor: [u32; DWORDS], offset: u32) -> Option<u32> {
    descriptor.get(offset as usize / 4).copied()
}

impl Tables<'_> {
    /// The word at the low half of an address. Where the driver put nothing, it is garbage.
    pub fn word(&self, address: u32) -> Word {
        let offset = address % (1 << TABLE_BITS);
        match address - offset {
            RING_TABLE => self.ring_table(offset),
            SET_TABLE => set_pointer(offset / 4),
            PUSH_CONSTANTS => self
                .descriptor(|placement| placement.dynamic, offset)
                .or_else(|| Some(self.world.word(world::PUSH_CONSTANTS + u64::from(offset)))),
            VERTEX_BUFFERS => self.vertex_buffer(offset),
            heap @ (RESOURCE_HEAP | SAMPLER_HEAP) => {
                let found = self.world.in_heap(heap == SAMPLER_HEAP, offset);
                found.and_then(|(id, offset)| {
                    self.describe(self.world.owner(id)?.0.kind, id, offset)
                })
            }
            _ => (address >> SET_BITS).checked_sub(1).and_then(|set| {
                self.descriptor(
                    |placement| !placement.dynamic && placement.set == set,
                    address % (1 << SET_BITS),
                )
            }),
        }
        .into()
    }

    fn ring_table(&self, offset: u32) -> Option<u32> {
        let ring = |address, start: u32| {
            dword(BufferDescriptor::raw(address, RING_BYTES).pack(), offset.checked_sub(start)?)
        };
        let position = || {
            let pair = offset.checked_sub(ring::SAMPLE_POSITIONS)? / 8;
            let samples = 1 << (pair + 1).ilog2();
            let position =
                (samples <= 16).then(|| self.world.sample_position(samples, pair + 1 - samples))?;
            dword(position.map(f32::to_bits), offset % 8)
        };
        dword([SCRATCH as u32, (SCRATCH >> 32) as u32], offset - ring::SCRATCH)
            .or(ring(FACTOR_RING, ring::TESSELLATION_FACTORS))
            .or(ring(OFF_CHIP_RING, ring::OFF_CHIP))
            .or_else(position)
    }

    fn vertex_buffer(&self, offset: u32) -> Option<u32> {
        let binding = *self.abi.vertex_buffers.get(offset as usize / 16)?;
        let bindings = &self.pipeline.graphics.as_ref()?.vertex_bindings;
        let stride = bindings.iter().find(|candidate| candidate.binding == binding)?.stride;
        let buffer = self.world.vertex_buffer(binding);
        let descriptor = match buffer.size.checked_div(stride) {
            Some(vertices) => {
                BufferDescriptor::indexed(buffer.address, stride % (1 << 14), vertices)
            }
            None => BufferDescriptor::raw(buffer.address, buffer.size),
        };
        dword(descriptor.pack(), offset % 16)
    }

    fn descriptor(
        &self,
        in_table: impl Fn(&DescriptorPlacement) -> bool,
        offset: u32,
    ) -> Option<u32> {
        let before = self
            .abi
            .descriptors
            .iter()
            .filter(|placement| in_table(placement) && placement.offset <= offset);
        let placement = before.max_by_key(|placement| placement.offset)?;
        let resource = self.world.resource(placement.set, placement.binding)?;
        let offset = offset - placement.offset;
        if resource.kind == DescriptorKind::InlineUniformBlock {
            let buffer = self.world.buffer(resource.element(0));
            return (offset < buffer.size)
                .then(|| self.world.word(buffer.address + u64::from(offset)));
        }
        let element =
            offset.checked_div(placement.stride).filter(|&element| element < resource.count)?;
        self.describe(
            resource.kind,
            self.world.occupant(resource, element),
            offset % placement.stride,
        )
    }

    /// One word of a resource's descriptor.
    fn describe(&self, kind: DescriptorKind, id: ResourceId, offset: u32) -> Option<u32> {
        use DescriptorKind::*;
        match (kind, offset) {
            (UniformBuffer | StorageBuffer | UniformBufferDynamic | StorageBufferDynamic, _) => {
                let buffer = self.world.buffer(id);
                dword(BufferDescriptor::raw(buffer.address, buffer.size).pack(), offset)
            }
            (UniformTexelBuffer | StorageTexelBuffer, _) => {
                dword(self.texel_buffer(id).pack(), offset)
            }
            (Sampler, _) => dword(sampler(id), offset),
            (CombinedImageSampler, 80..) => dword(sampler(id), offset - 80),
            (AccelerationStructure | InlineUniformBlock, _) => None,
            (StorageImage, _) | (_, ..32) => {
                dword(image_descriptor(&self.world.image(id), IMAGE), offset)
            }
            _ if self.has_fragment_mask(id) => {
                dword(image_descriptor(&self.world.image(id), FRAGMENT_MASK), offset - 32)
            }
            _ => dword([0; 8], offset - 32),
        }
    }

    fn has_fragment_mask(&self, id: ResourceId) -> bool {
        let owner = self.world.owner(id);
        owner.is_some_and(|(owner, _)| {
            owner.image_type.is_some_and(|it| it.multisampled)
                && owner.kind != DescriptorKind::StorageImage
        })
    }

    fn texel_buffer(&self, id: ResourceId) -> BufferDescriptor {
        BufferDescriptor::indexed(
            TEXEL_BUFFERS | u64::from(id.0) << 16,
            16,
            self.world.image(id).extent[0],
        )
    }

    // Each of these recognizes a descriptor only if not one bit of it has changed.

    pub fn as_texel_buffer(&self, descriptor: [u32; 4]) -> Option<Image> {
        let id = ResourceId((descriptor[0] >> 16) as u16);
        (descriptor == self.texel_buffer(id).pack()).then(|| self.world.image(id))
    }

    pub fn as_sampler(&self, descriptor: [u32; 4]) -> Option<ResourceId> {
        let id = ResourceId(descriptor[0] as u16);
        (descriptor == sampler(id)).then_some(id)
    }

    pub fn as_image(&self, descriptor: [u32; 8]) -> Option<View> {
        let image = self.world.image(ResourceId(descriptor[0] as u16));
        if descriptor == image_descriptor(&image, IMAGE) {
            Some(View::Image { image, has_fragment_mask: self.has_fragment_mask(image.id) })
        } else if descriptor == image_descriptor(&image, FRAGMENT_MASK) {
            Some(View::FragmentMask(image))
        } else {
            (descriptor == [0; 8]).then_some(View::Null)
        }
    }
}

fn sampler(id: ResourceId) -> [u32; 4] {
    let noise = |dword| mix(id.0.into(), dword) as u32;
    [SAMPLER | u32::from(id.0), noise(1), noise(2), noise(3)]
}

/// The layers of an image as the hardware counts them: six to a cube.
pub fn slices(image: &Image) -> u32 {
    match image.declared.shape {
        Shape::D3 => image.extent[2],
        Shape::Cube => 6 * image.layers,
        _ => image.layers,
    }
}

/// The size, levels, samples and type are where the hardware has them. As a view may, it begins at
/// a later level and layer of its image.
fn image_descriptor(image: &Image, tag: u32) -> [u32; 8] {
    let (arrayed, multisampled) = (u32::from(image.declared.arrayed), image.declared.multisampled);
    let kind = match image.declared.shape {
        _ if multisampled => 14 + arrayed,
        Shape::D1 | Shape::Buffer => 8 + 4 * arrayed,
        Shape::D2 | Shape::InputAttachment => 9 + 4 * arrayed,
        Shape::D3 => 10,
        Shape::Cube => 11,
    };
    let first_level = if image.levels > 1 { image.extent[0] % 3 } else { 0 };
    let last_level =
        if multisampled { image.samples.ilog2() } else { first_level + image.levels - 1 };
    let [width, height, depth] = image.extent.map(|size| (size << first_level) - 1);
    let first_layer = arrayed * (image.extent[0] / 3 % 3) * 6;
    let layers = match image.declared.shape {
        Shape::D3 => depth,
        _ => first_layer << 16 | (first_layer + slices(image) - 1),
    };
    let format = 77 << 20;
    let noise = |dword| mix(image.id.0.into(), dword) as u32;
    [
        tag | u32::from(image.id.0),
        width << 30 | format,
        1 << 31 | height << 14 | width >> 2,
        kind << 28 | last_level << 16 | first_level << 12 | 0xfac,
        layers,
        last_level << 4,
        noise(6),
        noise(7),
    ]
}
