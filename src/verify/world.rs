//! What lies outside a shader: the resources and the memory that both executors start from.
//!
//! Everything has an address in one sparse 64-bit space, texels included. The interpreter runs
//! first, and gives each byte its value when it first reads it, since only then is it known what
//! kind of value would be of use. Bytes that it never read hold noise.

use super::random::{AddressMap, QuickMap, mix};
use super::texture::{Image, ImageType};
use crate::isa::abi::heap;
use crate::pipeline::{DescriptorKind, Layout};

/// Where the push constants lie.
pub const PUSH_CONSTANTS: u64 = 0x10 << 32;
const VERTEX_BUFFERS: u64 = 0x20 << 32;
const BUFFERS: u64 = 0x100 << 32;
/// Memory that shaders reach by device address.
pub const DEVICE_MEMORY: std::ops::Range<u64> = 0x5000 << 32..0x7000 << 32;

/// Large enough for an index that nothing bounds.
const LARGE_BUFFER: u32 = 1 << 30;
/// Longer descriptor arrays repeat their resources.
const DISTINCT_ELEMENTS: u32 = 61;

/// The set of the resources that lie in a descriptor heap. Their elements are byte offsets in it.
pub const HEAP_SET: u32 = u32::MAX;
pub const HEAP_BYTES: u32 = 1 << 20;
/// Every descriptor's place and size in a heap is a multiple of this.
const HEAP_GRANULE: u32 = 16;

/// One buffer, image or sampler. A combined image sampler is both under one id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ResourceId(pub u16);

impl ResourceId {
    pub const BITS: u32 = 14;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// Below 2^48.
    pub address: u64,
    pub size: u32,
}

impl Buffer {
    #[inline]
    fn bound(id: ResourceId, size: Option<u32>) -> Self {
        Self { address: BUFFERS + (u64::from(id.0) << 32), size: size.unwrap_or(LARGE_BUFFER) }
    }
}

/// One binding of the layout, as the shaders see it.
#[derive(Clone, Debug)]
pub struct Resource {
    pub set: u32,
    pub binding: u32,
    pub kind: DescriptorKind,
    pub count: u32,
    first: u32,
    /// `None` unless a shader declares an image here.
    pub image_type: Option<ImageType>,
    /// The binding is declared with several types of image, and has a resource for each.
    has_rivals: bool,
    /// Set where it matters that a buffer ends.
    pub size: Option<u32>,
    /// It has several variables, and one of them promises that nothing else writes to it.
    pub is_aliased: bool,
}

impl Resource {
    /// [`World::buffer`] for one of its elements.
    #[inline]
    pub fn buffer(&self, id: ResourceId) -> Buffer {
        Buffer::bound(id, self.size)
    }

    pub fn element(&self, element: u32) -> ResourceId {
        ResourceId(((self.first + element % DISTINCT_ELEMENTS) % (1 << ResourceId::BITS)) as u16)
    }
}

#[derive(Clone, Debug, Default)]
pub struct World {
    pub seed: u64,
    pub resources: Vec<Resource>,
    /// By word address: the bits, and a mask of those that were chosen.
    words: AddressMap<(u32, u32)>,
    /// For the resource heap and the sampler heap: by granule, the descriptor that is there, and
    /// where that begins. Like memory, a heap is filled as the interpreter reads it.
    heaps: [AddressMap<(ResourceId, u32)>; 2],
    /// Which of a binding's rival resources has an element: the first to use it.
    occupants: QuickMap<[u32; 3], u32>,
}

impl World {
    pub fn new(layout: &Layout, seed: u64) -> Self {
        let mut world = Self { seed, ..Self::default() };
        for (set, bindings) in (0..).zip(&layout.sets) {
            for binding in bindings {
                let inline = binding.kind == DescriptorKind::InlineUniformBlock;
                let count = if inline { 1 } else { binding.count.max(1) };
                world.add(set, binding.binding, binding.kind, count).size =
                    inline.then_some(binding.count);
            }
        }
        world
    }

    fn add(&mut self, set: u32, binding: u32, kind: DescriptorKind, count: u32) -> &mut Resource {
        let last = self.resources.last();
        let first = last.map_or(0, |last| last.first + last.count.min(DISTINCT_ELEMENTS));
        let index = self.resources.len();
        self.resources.push(Resource {
            set,
            binding,
            kind,
            count,
            first,
            image_type: None,
            has_rivals: false,
            size: None,
            is_aliased: false,
        });
        &mut self.resources[index]
    }

    /// The index of the resource for the images of one type in another resource's binding.
    pub fn image_resource(&mut self, index: usize, image_type: ImageType) -> usize {
        let Resource { set, binding, kind, count, .. } = self.resources[index];
        let is_here = |it: &Resource| (it.set, it.binding) == (set, binding);
        let fits = |it: &Resource| is_here(it) && it.image_type.is_none_or(|it| it == image_type);
        let index = self.resources.iter().position(fits).unwrap_or(self.resources.len());
        if index == self.resources.len() {
            self.add(set, binding, kind, count);
            self.resources.iter_mut().filter(|it| is_here(it)).for_each(|it| it.has_rivals = true);
        }
        self.resources[index].image_type = Some(image_type);
        index
    }

    /// The index of the resource that stands for all of a heap's descriptors of one type.
    pub fn heap_resource(&mut self, kind: DescriptorKind, image_type: ImageType) -> u32 {
        let is_it =
            |it: &Resource| (it.set, it.kind, it.image_type) == (HEAP_SET, kind, Some(image_type));
        let index = self.resources.iter().position(is_it).unwrap_or(self.resources.len());
        if index == self.resources.len() {
            self.add(HEAP_SET, index as u32, kind, HEAP_BYTES).image_type = Some(image_type);
        }
        index as u32
    }

    /// Whether a resource has this element. It has, unless another lies in its way.
    pub fn claim(&mut self, index: u32, element: u64) -> bool {
        use DescriptorKind::*;
        let resource = &self.resources[index as usize];
        if element >= resource.count.into() {
            return false;
        } else if resource.set != HEAP_SET {
            let place = [resource.set, resource.binding, element as u32];
            return !resource.has_rivals || *self.occupants.entry(place).or_insert(index) == index;
        }
        let bytes = match resource.kind {
            Sampler => heap::SAMPLER_BYTES,
            UniformBuffer | StorageBuffer => heap::BUFFER_BYTES,
            _ => heap::IMAGE_BYTES,
        };
        let (start, heap) =
            (element as u32, &mut self.heaps[usize::from(resource.kind == Sampler)]);
        let entry = (resource.element(start), start);
        let mut granules = (start / HEAP_GRANULE..(start + bytes) / HEAP_GRANULE).map(u64::from);
        start.is_multiple_of(HEAP_GRANULE)
            && start + bytes <= HEAP_BYTES
            && granules.all(|granule| *heap.entry(granule).or_insert(entry) == entry)
    }

    /// What the driver puts in an element of a resource's binding.
    pub fn occupant(&self, resource: &Resource, element: u32) -> ResourceId {
        let rival = self.occupants.get(&[resource.set, resource.binding, element]);
        rival.map_or(resource, |&index| &self.resources[index as usize]).element(element)
    }

    /// The descriptor that a byte of a heap belongs to, and the byte's offset in it.
    pub fn in_heap(&self, of_samplers: bool, offset: u32) -> Option<(ResourceId, u32)> {
        let &(id, start) =
            self.heaps[usize::from(of_samplers)].get(&(offset / HEAP_GRANULE).into())?;
        Some((id, offset - start))
    }

    /// The device's clock or a subgroup's. Time stands still during a trial.
    pub fn clock(&self, of_device: bool) -> u64 {
        mix(!self.seed, of_device.into()) >> if of_device { 8 } else { 44 }
    }

    pub fn resource(&self, set: u32, binding: u32) -> Option<&Resource> {
        self.resources.iter().find(|resource| (resource.set, resource.binding) == (set, binding))
    }

    /// The binding that an id belongs to, and its element there.
    pub fn owner(&self, id: ResourceId) -> Option<(&Resource, u32)> {
        let after = self.resources.partition_point(|resource| resource.first <= id.0.into());
        let resource = self.resources.get(after.checked_sub(1)?)?;
        let element = u32::from(id.0) - resource.first;
        (element < resource.count.min(DISTINCT_ELEMENTS)).then_some((resource, element))
    }

    /// [`Self::owner`] of the buffer or the image that an address lies in.
    pub fn owner_at(&self, address: u64) -> Option<(&Resource, u32)> {
        self.owner(Image::texel_at(address).map(|(id, _)| id).or(Self::buffer_at(address))?)
    }

    /// A uniform or storage buffer, or the data of an inline uniform block.
    pub fn buffer(&self, id: ResourceId) -> Buffer {
        Buffer::bound(id, self.owner(id).and_then(|(resource, _)| resource.size))
    }

    /// The inverse of [`Self::buffer`], for any address in the buffer.
    pub fn buffer_at(address: u64) -> Option<ResourceId> {
        let id = address.checked_sub(BUFFERS)? >> 32;
        (id < 1 << ResourceId::BITS).then_some(ResourceId(id as u16))
    }

    pub fn vertex_buffer(&self, binding: u32) -> Buffer {
        Buffer { address: VERTEX_BUFFERS + (u64::from(binding % 0xe0) << 32), size: LARGE_BUFFER }
    }

    /// An image, an input attachment or a texel buffer.
    pub fn image(&self, id: ResourceId) -> Image {
        let image_type = self.owner(id).and_then(|(resource, _)| resource.image_type);
        Image::new(id, image_type.unwrap_or_default(), self.seed)
    }

    /// In [0, 1), on the hardware's grid of sixteenths.
    pub fn sample_position(&self, samples: u32, sample: u32) -> [f32; 2] {
        if samples <= 1 {
            return [0.5; 2];
        }
        [(sample * 7 + samples + 1) % 16, (sample * 11 + samples / 2) % 16].map(|n| n as f32 / 16.0)
    }

    /// The word at a multiple of 4, before any shader wrote to it.
    pub fn word(&self, address: u64) -> u32 {
        match self.words.get(&address) {
            Some(&(bits, _)) => bits,
            None => self.noise(address),
        }
    }

    fn noise(&self, address: u64) -> u32 {
        mix(self.seed, address) as u32
    }

    /// Reads up to 8 bytes. Those that have no value yet take theirs from `choose`.
    pub fn read_or_choose(&mut self, address: u64, bytes: u32, choose: impl Fn() -> u64) -> u64 {
        let mut value = 0;
        let mut done = 0;
        while done < bytes {
            let at = address.wrapping_add(done.into());
            let shift = (at % 4) as u32 * 8;
            let count = (bytes - done).min(4 - shift / 8);
            let mask = (u32::MAX >> (32 - count * 8)) << shift;
            let seed = self.seed;
            let word = at & !3;
            let (bits, chosen) =
                self.words.entry(word).or_insert_with(|| (mix(seed, word) as u32, 0));
            let open = mask & !*chosen;
            if open != 0 {
                *bits = *bits & !open | ((choose() >> (done * 8)) as u32) << shift & open;
                *chosen |= open;
            }
            value |= u64::from((*bits & mask) >> shift) << (done * 8);
            done += count;
        }
        value
    }
}
