//! One run of one executable: the work that the hardware is given, and what comes of it.

use std::collections::BTreeMap;

use super::random::{AddressMap, AddressSet};
use super::world::World;
use crate::isa::abi::{Interpolation, NggAbi};

/// One workgroup, or one wave of fragments.
#[derive(Clone, Debug)]
pub enum Launch {
    Compute(Dispatch),
    /// Patch `n` has the `n`th run of `patch_control_points` vertices.
    Hull {
        draw: Draw,
        /// Without the base vertex.
        vertex_ids: Vec<u32>,
        /// Each patch's number in the draw.
        patch_ids: Vec<u32>,
        /// The control stage's invocations for each patch.
        output_control_points: u32,
    },
    /// Vertex `n` goes to lane `n` of the workgroup. So does primitive `n`, unless a geometry
    /// stage has several invocations: then each primitive takes that many lanes in a row.
    Ngg {
        draw: Draw,
        vertices: Vertices,
        primitives: Vec<Primitive>,
        invocations: std::ops::Range<u32>,
    },
    Fragment(Fragments),
}

/// Lanes are in the order of `LocalInvocationIndex`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dispatch {
    pub workgroup_id: [u32; 3],
    pub workgroup_count: [u32; 3],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Draw {
    pub base_vertex: u32,
    pub base_instance: u32,
    /// Without the base instance.
    pub instance_id: u32,
    pub draw_index: u32,
    pub view_index: u32,
}

#[derive(Clone, Debug)]
pub enum Vertices {
    /// Vertex ids, without the base vertex.
    Fetched(Vec<u32>),
    /// Points in the patches of one hull workgroup, and the [`Outcome::off_chip`] that it left.
    Tessellated { points: Vec<DomainPoint>, off_chip: Vec<Output> },
}

#[derive(Clone, Copy, Debug)]
pub struct DomainPoint {
    pub coordinate: [f32; 2],
    /// The patch's number in its hull workgroup, and in the draw.
    pub relative_patch: u32,
    pub patch_id: u32,
}

#[derive(Clone, Debug)]
pub struct Primitive {
    /// One to six vertex lanes.
    pub vertices: Vec<u32>,
    pub id: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Fragments {
    /// Whole quads, at most a wave. Those of one primitive are adjacent.
    pub lanes: Vec<Fragment>,
    /// For each primitive and each of the ABI's attributes, the channels of its three vertices.
    /// Flat shading has been applied.
    pub attributes: Vec<Vec<[[Output; 4]; 3]>>,
    pub view_index: u32,
    /// The words that an earlier wave, which this one overlaps, is still at work on.
    pub contested: AddressSet,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Fragment {
    /// An index into [`Fragments::attributes`].
    pub primitive: usize,
    /// Its bit in `exec` is clear at launch, but its input registers are set.
    pub helper: bool,
    /// `i` and `j`, in the order of [`Interpolation`].
    pub barycentrics: [[f32; 2]; 6],
    /// Window x, y and z, and clip-space w.
    pub position: [f32; 4],
    pub front_facing: bool,
    pub sample: u32,
    pub layer: u32,
    /// The covered samples of the whole pixel.
    pub coverage: u32,
    /// Whether the primitive covers all of the pixel's area.
    pub is_inside: bool,
    /// The logarithms of its width and height in pixels, each 0 or 1.
    pub size: [u32; 2],
}

impl Fragment {
    pub fn barycentric(&self, interpolation: Interpolation) -> [f32; 2] {
        self.barycentrics[interpolation as usize]
    }
}

/// A word that leaves the machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Output {
    #[default]
    Missing,
    /// Made from something that has no value, such as a register that was never written or a
    /// derivative without its helper lanes. It is wrong wherever SPIR-V defines a value.
    Garbage,
    Value(u32),
}

#[derive(Clone, Debug, Default)]
pub struct Exported {
    /// Whether the channels are the 16-bit halves of two registers.
    pub compressed: bool,
    /// By lane of the workgroup. Lanes past the end exported nothing.
    pub lanes: Vec<[Output; 4]>,
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    /// By export target.
    pub exports: BTreeMap<u8, Exported>,
    pub writes: Writes,
    /// Fragment: the lanes that reach the framebuffer.
    pub survivors: u64,
    /// NGG: the counts in the allocation request.
    pub vertices: u32,
    pub primitives: u32,
    /// Hull: the words of the two rings, from the workgroup's offset on.
    pub factors: Vec<Output>,
    pub off_chip: Vec<Output>,
    /// All that `v_sin_f32` and `v_cos_f32` gave.
    pub sines: Vec<f32>,
}

/// Whether an export for the point size and its like comes before the clip distances.
pub fn has_second_position(ngg: &NggAbi) -> bool {
    ngg.writes_point_size || ngg.writes_layer || ngg.writes_viewport || ngg.writes_shading_rate
}

/// Why the machine stopped short.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// An instruction or an ABI that the emulator does not know, which proves nothing.
    #[error("{0}")]
    Unknown(String),
    /// The code broke a rule that holds for any input, such as a missing wait.
    #[error("{0}")]
    Illegal(String),
    /// What a shader with undefined behaviour may do as well: a bad address or descriptor, a
    /// branch on garbage, running past the limit on steps.
    #[error("{0}")]
    Strayed(String),
}

/// The machine's stores to the world: buffers, device memory and texels.
#[derive(Clone, Debug, Default)]
pub struct Writes {
    /// By word address: the bits, and a mask of those that are garbage.
    words: AddressMap<(u32, u32)>,
}

impl Writes {
    /// Reads 1, 2 or 4 bytes at any address. `None` is garbage.
    pub fn load(&self, world: &World, address: u64, bytes: u32) -> Option<u32> {
        let shift = (address % 4) as u32 * 8;
        if shift + bytes * 8 > 32 {
            let byte = |n: u32| self.load(world, address.wrapping_add(n.into()), 1);
            return (0..bytes).try_fold(0, |value, n| Some(value | byte(n)? << (n * 8)));
        }
        let word = address & !3;
        let (bits, garbage) =
            self.words.get(&word).copied().unwrap_or_else(|| (world.word(word), 0));
        let mask = u32::MAX >> (32 - bytes * 8);
        (garbage >> shift & mask == 0).then_some(bits >> shift & mask)
    }

    /// Writes 1, 2 or 4 bytes at any address. `None` is garbage.
    pub fn store(&mut self, world: &World, address: u64, bytes: u32, value: Option<u32>) {
        let shift = (address % 4) as u32 * 8;
        if shift + bytes * 8 > 32 {
            for n in 0..bytes {
                self.store(world, address.wrapping_add(n.into()), 1, value.map(|v| v >> (n * 8)));
            }
            return;
        }
        let word = address & !3;
        let mask = u32::MAX >> (32 - bytes * 8) << shift;
        let (bits, garbage) = self.words.entry(word).or_insert_with(|| (world.word(word), 0));
        *bits = *bits & !mask | value.unwrap_or(0) << shift & mask;
        *garbage = *garbage & !mask | if value.is_none() { mask } else { 0 };
    }

    /// The addresses of the words that were written, in no order.
    pub fn addresses(&self) -> impl Iterator<Item = u64> {
        self.words.keys().copied()
    }
}
