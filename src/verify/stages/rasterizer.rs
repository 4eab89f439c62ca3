//! Makes up quads of fragments. Barycentrics are short binary fractions, so that their
//! differences are exact.

use crate::isa::abi::Interpolation;
use crate::verify::launch::Fragment;
use crate::verify::random::Random;
use crate::verify::world::World;

pub struct Rasterizer<'a> {
    pub world: &'a World,
    pub random: Random,
    /// The pixel near which the wave lies. Both coordinates are even.
    pub origin: [u32; 2],
    pub samples: u32,
    pub per_sample: bool,
    /// Whether some pixels are not covered.
    pub has_helpers: bool,
    /// Points have no perspective.
    pub is_affine: bool,
    /// How many of the two barycentrics are not 0.
    pub axes: usize,
    /// Whether a fragment may be larger than a pixel.
    pub is_coarse: bool,
}

impl Rasterizer<'_> {
    /// `number` counts the quads of a wave, no two of which may share a pixel.
    pub fn quad(&mut self, number: u32, primitive: usize, layer: u32) -> [Fragment; 4] {
        let random = &mut self.random;
        let corner =
            [8 * (number % 4) + 2 * random.below(4), 8 * (number / 4) + 2 * random.below(4)];
        // In a steep quad derivatives are large; in a flat one all lanes take the same branches.
        let unit = random.pick(&[1.0 / 128.0, 1.0 / 512.0, 1.0 / 4096.0]);
        let mut plane = || {
            let start = (8 + random.below(112)) as f32 / 256.0;
            [start, unit * (random.below(15) as f32 - 7.5), unit * (random.below(15) as f32 - 7.5)]
        };
        let perspective = [plane(), plane()];
        let linear = if self.is_affine { perspective } else { [plane(), plane()] };
        let (depth, w) = (plane(), plane());
        let (front_facing, sample) =
            (random.one_in(2), if self.per_sample { random.below(self.samples) } else { 0 });
        let covered = if self.has_helpers && random.one_in(3) { 1 + random.below(15) } else { 15 };
        let size = [0; 2].map(|_| if self.is_coarse { random.below(2) } else { 0 });
        let all_samples = u32::MAX >> (32 - self.samples);
        let to_sample =
            self.world.sample_position(self.samples, sample).map(|position| position - 0.5);

        [0, 1, 2, 3].map(|lane| {
            let helper = covered >> lane & 1 == 0;
            let coverage = if random.one_in(2) {
                all_samples
            } else {
                random.bits() as u32 & all_samples | 1 << sample
            };
            let center = [(lane % 2) as f32, (lane / 2) as f32];
            let at_sample = [center[0] + to_sample[0], center[1] + to_sample[1]];
            let centroid = match coverage == all_samples {
                true => center,
                false => [center[0] + 0.25, center[1] - 0.125],
            };
            let value = |[start, along_x, along_y]: [f32; 3], [x, y]: [f32; 2]| {
                start + along_x * x + along_y * y
            };
            let mut barycentrics = [[0.0; 2]; 6];
            for (interpolation, planes, point) in [
                (Interpolation::PerspectiveSample, perspective, at_sample),
                (Interpolation::PerspectiveCenter, perspective, center),
                (Interpolation::PerspectiveCentroid, perspective, centroid),
                (Interpolation::LinearSample, linear, at_sample),
                (Interpolation::LinearCenter, linear, center),
                (Interpolation::LinearCentroid, linear, centroid),
            ] {
                barycentrics[interpolation as usize] = [0, 1]
                    .map(|axis| if axis < self.axes { value(planes[axis], point) } else { 0.0 });
            }
            let [x, y] = if self.per_sample { at_sample } else { center };
            let position = [
                (self.origin[0] + corner[0]) as f32 + x + 0.5,
                (self.origin[1] + corner[1]) as f32 + y + 0.5,
                0.0625 + 1.75 * value(depth, center),
                0.5 + 4.0 * value(w, center),
            ];
            let coverage = if helper { 0 } else { coverage };
            Fragment {
                primitive,
                helper,
                barycentrics,
                position,
                front_facing,
                sample,
                layer,
                coverage,
                is_inside: coverage == all_samples && !random.one_in(3),
                size,
            }
        })
    }
}
