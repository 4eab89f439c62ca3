//! An image's size, read off its descriptor. `image_get_resinfo` would cost a trip to memory.

use smallvec::SmallVec;

use crate::backend::ir::{Alu, Builder, Image, Value};
use crate::isa::ImageDim::{D1Array, D2Msaa, D2MsaaArray, D3};

/// A dword of the descriptor, a first bit and a count. Sizes are stored less one.
type Field = (u32, u32, u32);

const WIDTH_LOW: Field = (1, 30, 2);
const WIDTH_HIGH: Field = (2, 0, 12);
const HEIGHT: Field = (2, 14, 14);
const FIRST_LEVEL: Field = (3, 12, 4);
const LAST_LEVEL: Field = (3, 16, 4);
/// The depth, in a 3D image.
const LAST_LAYER: Field = (4, 0, 13);
const FIRST_LAYER: Field = (4, 16, 13);
/// 1 in a view of some slices of a 3D image, which has them as layers.
const SLICED: Field = (5, 0, 4);

struct Descriptor<'a> {
    b: &'a mut Builder,
    dwords: Value,
}

/// The channels of `image_get_resinfo`: up to three sizes at a level, and the number of levels.
pub fn query(b: &mut Builder, image: Image, descriptor: Value, level: Value) -> Value {
    let mut view = Descriptor { b, dwords: descriptor };
    // A multisampled image has the sample count in place of its levels.
    let level = (!matches!(image.dim, Some(D2Msaa | D2MsaaArray))).then(|| {
        let first = view.field(FIRST_LEVEL);
        view.b.alu(Alu::IAdd, &[first, level])
    });
    let format = view.b.extract(descriptor, 1);
    let is_null = view.b.alu_with(Alu::IEq, format, 0);
    let zero = view.b.u32(0);
    let mut sizes = SmallVec::<[Value; 4]>::new();
    for channel in (0..4).filter(|channel| image.channels >> channel & 1 != 0) {
        let size = match (channel, image.dim) {
            (0, _) => {
                let [low, high] = [WIDTH_LOW, WIDTH_HIGH].map(|part| view.field(part));
                let width = view.b.scaled_sum(high, 4, low);
                view.at_level(width, level)
            }
            (2, Some(D3)) => view.depth(level),
            (1, Some(D1Array)) | (2, _) => view.span(FIRST_LAYER, LAST_LAYER),
            (1, _) => {
                let height = view.field(HEIGHT);
                view.at_level(height, level)
            }
            _ => view.span(FIRST_LEVEL, LAST_LEVEL),
        };
        sizes.push(view.b.select(is_null, zero, size));
    }
    b.tuple(&sizes)
}

impl Descriptor<'_> {
    fn field(&mut self, (dword, offset, count): Field) -> Value {
        let dword = self.b.extract(self.dwords, dword);
        self.b.bit_field(dword, offset, count)
    }

    fn span(&mut self, first: Field, last: Field) -> Value {
        let bounds = [self.field(last), self.field(first)];
        let distance = self.b.alu(Alu::ISub, &bounds);
        self.b.alu_with(Alu::IAdd, distance, 1)
    }

    fn at_level(&mut self, stored: Value, level: Option<Value>) -> Value {
        let size = self.b.alu_with(Alu::IAdd, stored, 1);
        let Some(level) = level else { return size };
        let shrunk = self.b.alu(Alu::UShr, &[size, level]);
        self.b.alu_with(Alu::UMax, shrunk, 1)
    }

    fn depth(&mut self, level: Option<Value>) -> Value {
        let [stored, sliced] = [LAST_LAYER, SLICED].map(|field| self.field(field));
        let (whole, slices) = (self.at_level(stored, level), self.span(FIRST_LAYER, LAST_LAYER));
        let is_sliced = self.b.alu_with(Alu::IEq, sliced, 1);
        self.b.select(is_sliced, slices, whole)
    }
}
