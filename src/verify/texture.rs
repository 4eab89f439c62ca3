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
    /// A load gives 0, 0, 0, 1 for the channels past these, and a store drops them. A 64-bit
    /// channel counts twice.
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
    /// [`Self::range`], in [`RANGE_STEPS`].
    range: [i32; 2],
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

/// The residency code of a texel: 1 if it is absent. Its channels have values all the same.
pub fn texel_residency(seed: u64, address: u64) -> u32 {
    mix(!seed, address).is_multiple_of(3).into()
}

/// The residency code of a lookup, from the last of its [`Image::waves`].
pub fn lookup_residency(wave: f64) -> u32 {
    (wave < 0.3).into()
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
const RANGE_STEPS: f64 = 256.0;

impl Image {
    pub(super) fn new(id: ResourceId, declared: ImageType, seed: u64) -> Self {
        // These hold for all the images of a trial.
        let is_ordinary = declared.integer || mix(seed, u64::MAX).is_multiple_of(3);
        let is_large = mix(seed, u64::MAX - 1).is_multiple_of(8);
        let seed = mix(seed, id.0.into());
        let draw = |salt: u64, low: u32, span: u64| low + (mix(seed, salt) % span) as u32;
        // The edges of a small image lie within the first few workgroups.
        let is_small = draw(8, 0, 3) == 0;
        let (width, height) = match is_small {
            // A descriptor has 14 bits for the size of a level that may be two above the view's.
            _ if is_large => (draw(0, 256, 3840), draw(1, 256, 3840)),
            true => (draw(0, 16, 12), draw(1, 3, 20)),
            false => (draw(0, 24, 200), draw(1, 24, 200)),
        };
        // A float format holds values that are signed or bright; any format, dark or even ones.
        let range = match draw(5, 0, 8) {
            _ if is_ordinary => [0, 256],
            0 => [-256, 1024],
            1 => [-1024, 1280],
            2 | 3 => [0, 256 << draw(6, 1, 5)],
            4 => [0, 256 >> draw(6, 1, 6)],
            5 => [draw(7, 0, 256) as i32, 256 >> draw(6, 2, 4)],
            _ => [0, 256],
        };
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
            range,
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

    /// The four channels as a shader receives them, and the residency code.
    pub fn sample(&self, lookup: &Lookup) -> ([u32; 4], u32) {
        let waves = self.waves(lookup);
        (waves.map(|wave| self.finish(lookup, wave)), lookup_residency(waves[3]))
    }

    /// The least filtered value, and how far above it the greatest lies.
    #[inline]
    pub fn range(&self, lookup: &Lookup) -> [f64; 2] {
        let is_color = lookup.reference.is_none() && lookup.filter != Filter::QueryLod;
        if is_color { self.range.map(|end| f64::from(end) / RANGE_STEPS) } else { [0.0, 1.0] }
    }

    /// One of [`Self::waves`] as a channel's bits.
    #[inline]
    pub fn finish(&self, lookup: &Lookup, wave: f64) -> u32 {
        let [least, span] = self.range(lookup);
        let value = least + span * wave.clamp(0.0, 1.0);
        match self.declared.integer && lookup.filter != Filter::QueryLod {
            true => (value * INTEGER_STEPS).min(INTEGER_STEPS - 1.0) as u32,
            false => (value as f32).to_bits(),
        }
    }

    /// The four channels before they are cut off at 0 and 1.
    pub fn waves(&self, lookup: &Lookup) -> [f64; 4] {
        let query = lookup.filter == Filter::QueryLod;
        let layer = if query { 0 } else { lookup.layer.clamp(0, self.layers as i32 - 1) };
        let discrete = u64::from(lookup.sampler.0)
            | (layer as u64) << 16
            | u64::from(lookup.reference.is_some()) << 32
            | u64::from(query) << 33;
        let seed = mix(self.seed, discrete);
        let mut weights = [0; 4];
        for (index, weights) in weights.iter_mut().enumerate() {
            // A gather's corners are texel offsets, as `ConstOffsets` and its lowerings need.
            let (channel, corner) = match lookup.filter {
                Filter::Gather(channel) => (4 + channel, [[0, 1], [1, 1], [1, 0], [0, 0]][index]),
                _ => (index as u8, [0, 0]),
            };
            let [x, y, z] = lookup.offset;
            let offset = [x.wrapping_add(corner[0]), y.wrapping_add(corner[1]), z];
            let key = offset.iter().fold(channel.into(), |key, &n| key << 6 | (n as u64 % 64));
            *weights = mix(seed, key);
        }
        let mut phases = weights.map(|weights| f64::from((weights >> 52) as i32) / 4096.0);
        for (index, &operand) in lookup.floats().iter().enumerate().filter(|(_, it)| **it != 0.0) {
            let operand = f64::from(operand);
            let unit = operand * (STEEPEST_WEIGHT / 23.0) / (1.0 + operand.abs()).sqrt();
            for (phase, weights) in phases.iter_mut().zip(weights) {
                *phase += unit * f64::from(((weights >> (4 * index)) as i32 & 15) + 8);
            }
        }
        phases.map(|phase| {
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
