//! Synthetic images.
//!
//! A texel that is read or written by integer coordinates is four words of the world's memory. A
//! filtered value is a continuous function of the image, the sampler and every address operand, so
//! that a wrong operand shows and a rounding error does not.

use super::random::mix;
use super::world::ResourceId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    D1,
    #[default]
    D2,
    D3,
    Cube,
    Buffer,
    InputAttachment,
}

/// What a shader declares of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ImageType {
    pub shape: Shape,
    pub arrayed: bool,
    pub multisampled: bool,
    pub integer: bool,
    /// A load gives 0, 0, 0, 1 for the channels past these, and a store drops them.
    pub channels: u8,
}

impl Default for ImageType {
    fn default() -> Self {
        Self { shape: Shape::D2, arrayed: false, multisampled: false, integer: false, channels: 4 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub id: ResourceId,
    pub declared: ImageType,
    /// Of level 0; 1 on the axes that the shape lacks. No access is held to these bounds.
    pub extent: [u32; 3],
    /// A cube counts as one layer.
    pub layers: u32,
    pub levels: u32,
    pub samples: u32,
    /// Whether its filtered values leave [0, 1], as those of a float format may.
    is_wide: bool,
    seed: u64,
}

/// The operands of a filtered access. Those that an instruction lacks are 0, so that level 0 is
/// the same whether it is named or implied.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Lookup {
    pub sampler: ResourceId,
    pub filter: Filter,
    /// For a cube, a point on its surface: see [`cube_point`].
    pub position: [f32; 3],
    /// Not yet clamped. The hardware rounds its operand down; SPIR-V rounds to nearest.
    pub layer: i32,
    /// Of `position`, along x and along y. Implicit ones are lane 1 and lane 2 of the quad, each
    /// less lane 0.
    pub gradients: [[f32; 3]; 2],
    pub lod: f32,
    pub bias: f32,
    pub min_lod: f32,
    pub reference: Option<f32>,
    /// Only the low 6 bits count.
    pub offset: [i32; 3],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Filter {
    /// With a reference, the result is in channel 0.
    #[default]
    Sample,
    /// This channel of four texels; 0 with a reference.
    Gather(u8),
    /// Two floats, which depend on the gradients alone.
    QueryLod,
}

/// How many of a lookup's operands are floats.
pub const FLOAT_OPERANDS: usize = 13;

impl Lookup {
    /// Position, gradients, lod, bias, minimum lod, reference.
    pub fn floats(&self) -> [f32; FLOAT_OPERANDS] {
        let [x, y, z] = if self.filter == Filter::QueryLod { [0.0; 3] } else { self.position };
        let [[a, b, c], [d, e, f]] = self.gradients;
        [
            x,
            y,
            z,
            a,
            b,
            c,
            d,
            e,
            f,
            self.lod,
            self.bias,
            self.min_lod,
            self.reference.unwrap_or(0.0),
        ]
    }
}

/// The point on the cube from -1 to 1 that the hardware's coordinates, in [1, 2], name.
pub fn cube_point(face: u32, s: f32, t: f32) -> [f32; 3] {
    let mut point = cube_gradient(face, s - 1.5, t - 1.5);
    point[(face as usize / 2).min(2)] = if face.is_multiple_of(2) { 1.0 } else { -1.0 };
    point
}

/// How [`cube_point`] moves when `s` and `t` do.
pub fn cube_gradient(face: u32, ds: f32, dt: f32) -> [f32; 3] {
    let (s, t) = (2.0 * ds, 2.0 * dt);
    match face {
        0 => [0.0, -t, -s],
        1 => [0.0, -t, s],
        2 => [s, 0.0, t],
        3 => [s, 0.0, -t],
        4 => [s, -t, 0.0],
        _ => [-s, -t, 0.0],
    }
}

/// Bits of a texel's address, above the 4 that select a byte: x, y, z, level or sample.
const TEXEL_FIELDS: [u32; 4] = [16, 14, 10, 5];
const TEXELS: u64 = 1 << 63;

/// No operand moves the phase of a channel faster than this.
const STEEPEST_WEIGHT: f64 = 0.7;
/// The wave overshoots [0, 1] by this much and is cut off, so that exactly 0 and 1 do occur.
const OVERSHOOT: f64 = 0.04;
/// An integer image's filtered values are below this.
pub const INTEGER_STEPS: f64 = 6.0;

impl Image {
    pub(super) fn new(id: ResourceId, declared: ImageType, seed: u64) -> Self {
        let seed = mix(seed, id.0.into());
        let draw = |salt: u64, low: u32, span: u64| low + (mix(seed, salt) % span) as u32;
        let (width, height) = (draw(0, 24, 200), draw(1, 24, 200));
        let extent = match declared.shape {
            Shape::D1 | Shape::Buffer => [width, 1, 1],
            Shape::D2 | Shape::InputAttachment => [width, height, 1],
            Shape::D3 => [width, height, draw(2, 9, 24)],
            Shape::Cube => [width, width, 1],
        };
        let has_levels = !declared.multisampled && declared.shape != Shape::Buffer;
        Self {
            id,
            declared,
            extent,
            layers: if declared.arrayed { draw(3, 4, 9) } else { 1 },
            levels: if has_levels { draw(4, 4, 2) } else { 1 },
            samples: if declared.multisampled { 8 } else { 1 },
            is_wide: !declared.integer && draw(5, 0, 4) == 0,
            seed,
        }
    }

    /// The address of a texel's four words. `at` is x, y, then depth or layer, with 0 for what the
    /// image lacks; a 1D array's layer goes third, and a cube has 6 layers.
    pub fn texel(&self, at: [u32; 3], level_or_sample: u32) -> u64 {
        let [x, y, z] = match self.declared.shape {
            Shape::Buffer => [at[0], at[0] >> TEXEL_FIELDS[0], 0],
            _ => at,
        };
        let fields = [x, y, z, level_or_sample].into_iter().zip(TEXEL_FIELDS).rev();
        let pack =
            |high: u64, (value, bits): (u32, u32)| high << bits | u64::from(value % (1 << bits));
        TEXELS | fields.fold(self.id.0.into(), pack) << 4
    }

    /// The inverse of [`Self::texel`].
    pub fn texel_at(address: u64) -> Option<(ResourceId, [u32; 4])> {
        let mut rest = address.checked_sub(TEXELS)? >> 4;
        let fields = TEXEL_FIELDS.map(|bits| {
            let field = (rest % (1 << bits)) as u32;
            rest >>= bits;
            field
        });
        Some((ResourceId(rest as u16), fields))
    }

    /// What a load gives in a channel that the format lacks.
    pub fn absent_channel(&self, channel: usize) -> u32 {
        match (channel, self.declared.integer) {
            (3, true) => 1,
            (3, false) => 1f32.to_bits(),
            _ => 0,
        }
    }

    /// FMASK: nibble `n` is the fragment that holds sample `n`. Storage images have none. The
    /// mapping is its own inverse, so nibble `f` is also the sample that fragment `f` holds.
    pub fn fragment_mask(&self, at: [u32; 3]) -> u32 {
        0x7654_3210 ^ ((mix(self.seed, self.texel(at, 0)) % 8) as u32 * 0x1111_1111)
    }

    /// The four channels as a shader receives them.
    pub fn sample(&self, lookup: &Lookup) -> [u32; 4] {
        self.waves(lookup).map(|wave| self.finish(lookup, wave))
    }

    /// The width of the range of filtered values, which is [0, 1] or [-1, 3].
    pub fn span(&self, lookup: &Lookup) -> f64 {
        let is_color = lookup.reference.is_none() && lookup.filter != Filter::QueryLod;
        if self.is_wide && is_color { 4.0 } else { 1.0 }
    }

    /// One of [`Self::waves`] as a channel's bits.
    pub fn finish(&self, lookup: &Lookup, wave: f64) -> u32 {
        let value = wave.clamp(0.0, 1.0);
        let value = value * self.span(lookup) - (self.span(lookup) - 1.0) / 3.0;
        match self.declared.integer && lookup.filter != Filter::QueryLod {
            true => (value * INTEGER_STEPS).min(INTEGER_STEPS - 1.0) as u32,
            false => (value as f32).to_bits(),
        }
    }

    /// The four channels before they are cut off at 0 and 1.
    pub fn waves(&self, lookup: &Lookup) -> [f64; 4] {
        let operands = lookup.floats().map(|operand| match f64::from(operand) {
            0.0 => 0.0,
            operand => operand / (1.0 + operand.abs()).sqrt(),
        });
        let query = lookup.filter == Filter::QueryLod;
        let layer = if query { 0 } else { lookup.layer.clamp(0, self.layers as i32 - 1) };
        let discrete = u64::from(lookup.sampler.0)
            | (layer as u64) << 16
            | u64::from(lookup.reference.is_some()) << 32
            | u64::from(query) << 33;
        let seed = mix(self.seed, discrete);
        std::array::from_fn(|index| {
            // A gather's corners are texel offsets, as `ConstOffsets` and its lowerings need.
            let (channel, corner) = match lookup.filter {
                Filter::Gather(channel) => (4 + channel, [[0, 1], [1, 1], [1, 0], [0, 0]][index]),
                _ => (index as u8, [0, 0]),
            };
            let [x, y, z] = lookup.offset;
            let offset = [x.wrapping_add(corner[0]), y.wrapping_add(corner[1]), z];
            let key = offset.iter().fold(channel.into(), |key, &n| key << 6 | (n as u64 % 64));
            let mut weights = mix(seed, key);
            let mut phase = (weights >> 52) as f64 / 4096.0;
            for operand in operands {
                phase += operand * (((weights % 16) as f64 + 8.0) * (STEEPEST_WEIGHT / 23.0));
                weights >>= 4;
            }
            let triangle = 2.0 * (phase - (phase as i64) as f64).abs() - 1.0;
            triangle.abs() * (1.0 + 2.0 * OVERSHOOT) - OVERSHOOT
        })
    }

    /// The most that [`Self::waves`] can move when each of [`Lookup::floats`] moves by its error.
    pub fn wave_error(lookup: &Lookup, errors: &[f32; FLOAT_OPERANDS]) -> f64 {
        let moved = lookup.floats().into_iter().zip(errors).filter(|&(_, &error)| error != 0.0);
        let phase: f32 = moved
            .map(|(operand, error)| error / (1.0 + (operand.abs() - error).max(0.0)).sqrt())
            .sum();
        f64::from(phase) * STEEPEST_WEIGHT * 2.0 * (1.0 + 2.0 * OVERSHOOT)
    }
}
