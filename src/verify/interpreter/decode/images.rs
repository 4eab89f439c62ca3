//! Image instructions.

use anyhow::{Result, ensure};
use smallvec::smallvec;
use spirv::{BuiltIn, ImageOperands, Op};

use super::builder::Builder;
use super::module::{Id, Instruction};
use super::pointers::{Bytes, Place, Pointer};
use super::subgroup::Derivative;
use super::{Decoder, Value};
use crate::verify::interpreter::cell::Cell;
use crate::verify::interpreter::float::{EQUAL, FloatOp, GREATER};
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{Class, Meaning, Operation, Scalar, Slot, Slots, Space};
use crate::verify::texture::{Filter, ImageType, Shape};

/// The optional operands, as 32-bit scalars; empty where they are absent.
#[derive(Default)]
struct Options {
    bias: Slots,
    lod: Slots,
    gradients: [Slots; 2],
    offset: Slots,
    offsets: Slots,
    sample: Slots,
    min_lod: Slots,
}

fn axes(declared: ImageType) -> usize {
    match declared.shape {
        Shape::D1 | Shape::Buffer => 1,
        Shape::D2 | Shape::InputAttachment => 2,
        Shape::D3 | Shape::Cube => 3,
    }
}

/// The instruction that does the same without a residency code.
fn dense(op: Op) -> Op {
    match op {
        Op::ImageSparseSampleImplicitLod => Op::ImageSampleImplicitLod,
        Op::ImageSparseSampleExplicitLod => Op::ImageSampleExplicitLod,
        Op::ImageSparseSampleDrefImplicitLod => Op::ImageSampleDrefImplicitLod,
        Op::ImageSparseSampleDrefExplicitLod => Op::ImageSampleDrefExplicitLod,
        Op::ImageSparseGather => Op::ImageGather,
        Op::ImageSparseDrefGather => Op::ImageDrefGather,
        Op::ImageSparseFetch => Op::ImageFetch,
        Op::ImageSparseRead => Op::ImageRead,
        _ => op,
    }
}

impl Builder {
    fn padded<const N: usize>(&mut self, slots: &[Slot]) -> [Slot; N] {
        let zero = self.bits(0);
        std::array::from_fn(|index| slots.get(index).copied().unwrap_or(zero))
    }

    /// The size of a direction's largest component; whether y is at least as large as x, and
    /// whether z is the largest.
    pub fn major_axis(&mut self, position: [Slot; 3]) -> (Slot, [Slot; 2]) {
        let [x, y, z] = position.map(|axis| self.float(FloatOp::Abs, 32, &[axis]));
        let across = self.float(FloatOp::Max, 32, &[x, y]);
        let major = self.float(FloatOp::Max, 32, &[across, z]);
        let wins = |pair: [Slot; 2]| self.float(FloatOp::Compare(GREATER | EQUAL), 32, &pair);
        (major, [[y, x], [z, across]].map(wins))
    }

    /// Moves a direction onto the surface of the cube, and its gradients along with it.
    fn project_on_cube(&mut self, position: &mut [Slot; 3], gradients: &mut [[Slot; 3]]) {
        let (major, [is_y, is_z]) = self.major_axis(*position);
        *position = position.map(|axis| self.float(FloatOp::Div, 32, &[axis, major]));
        for gradient in gradients {
            let outward =
                [0, 1, 2].map(|n| self.float(FloatOp::Mul, 32, &[gradient[n], position[n]]));
            let sideways = self.select(is_y, outward[1], outward[0]);
            let growth = self.select(is_z, outward[2], sideways);
            *gradient = [0, 1, 2].map(|n| {
                let lost = self.float(FloatOp::Mul, 32, &[position[n], growth]);
                let left = self.float(FloatOp::Sub, 32, &[gradient[n], lost]);
                self.float(FloatOp::Div, 32, &[left, major])
            });
        }
    }

    /// Converts between a channel's 32 bits and the shader's type.
    fn resize(&mut self, slot: Slot, class: Class, from: u8, to: u8) -> Slot {
        match class {
            Class::Float => self.float(FloatOp::Convert(from), to, &[slot]),
            Class::Signed => self.int(IntOp::SConvert(to), from, &[slot]),
            _ => self.int(IntOp::UConvert(to), from, &[slot]),
        }
    }
}

impl Decoder<'_> {
    fn words(&mut self, id: Id) -> Result<Slots> {
        let data = self.data(id)?;
        let Ok(Scalar { class, width }) = self.types.scalar(data.ty) else { return Ok(data.slots) };
        Ok(data.slots.iter().map(|&slot| self.b.resize(slot, class, width, 32)).collect())
    }

    fn options(&mut self, words: &[u32]) -> Result<Options> {
        let mut options = Options::default();
        let Some((&flags, ids)) = words.split_first() else { return Ok(options) };
        let [along_x, along_y] = &mut options.gradients;
        let [mut variable_offset, mut variable_offsets] = [Slots::new(), Slots::new()];
        let [mut available_in, mut visible_in] = [Slots::new(), Slots::new()];
        let fields = [
            (ImageOperands::BIAS, &mut options.bias),
            (ImageOperands::LOD, &mut options.lod),
            (ImageOperands::GRAD, along_x),
            (ImageOperands::GRAD, along_y),
            (ImageOperands::CONST_OFFSET, &mut options.offset),
            (ImageOperands::OFFSET, &mut variable_offset),
            (ImageOperands::CONST_OFFSETS, &mut options.offsets),
            (ImageOperands::SAMPLE, &mut options.sample),
            (ImageOperands::MIN_LOD, &mut options.min_lod),
            (ImageOperands::MAKE_TEXEL_AVAILABLE, &mut available_in),
            (ImageOperands::MAKE_TEXEL_VISIBLE, &mut visible_in),
            (ImageOperands::OFFSETS, &mut variable_offsets),
        ];
        let present = fields.into_iter().filter(|(flag, _)| flags & flag.bits() != 0);
        for ((_, field), &id) in present.zip(ids) {
            *field = self.words(id)?;
        }
        options.offset.extend(variable_offset);
        options.offsets.extend(variable_offsets);
        Ok(options)
    }

    /// Returns whether the instruction was one of these.
    pub(super) fn image(&mut self, instruction: Instruction) -> Result<bool> {
        let word = |index| instruction.word(index);
        let dense = dense(instruction.op);
        let is_sparse = dense != instruction.op;
        let slots = match dense {
            Op::SampledImage => {
                let (image, sampler) = (self.data(word(2))?.slots, self.data(word(3))?.slots);
                image.into_iter().take(1).chain(sampler).collect()
            }
            Op::Image => self.data(word(2))?.slots.into_iter().take(1).collect(),
            Op::ImageSampleImplicitLod
            | Op::ImageSampleExplicitLod
            | Op::ImageSampleDrefImplicitLod
            | Op::ImageSampleDrefExplicitLod
            | Op::ImageSampleProjImplicitLod
            | Op::ImageSampleProjExplicitLod
            | Op::ImageSampleProjDrefImplicitLod
            | Op::ImageSampleProjDrefExplicitLod
            | Op::ImageGather
            | Op::ImageDrefGather
            | Op::ImageQueryLod => {
                let (channels, code) =
                    self.sample(Instruction { op: dense, ..instruction }, is_sparse)?;
                self.texel_as(word(0), &channels, 32, code)?
            }
            Op::ImageFetch | Op::ImageRead => {
                let options = self.options(instruction.from(4))?;
                self.read_texel(instruction, &options, is_sparse)?
            }
            Op::FragmentMaskFetchAMD => smallvec![self.fragment_mask(instruction)?],
            Op::FragmentFetchAMD => {
                let (mask, fragment) = (self.fragment_mask(instruction)?, self.scalar(word(4))?);
                let fragment = self.b.int(IntOp::Index(8), 32, &[fragment]);
                let nibble = [mask, self.multiply_add(fragment, 4, None), self.b.bits(4)];
                let sample = smallvec![self.b.int(IntOp::UExtract, 32, &nibble)];
                self.read_texel(instruction, &Options { sample, ..Options::default() }, false)?
            }
            Op::ImageSparseTexelsResident => {
                let code = self.words(word(2))?;
                code.iter().map(|&code| self.b.int_with(IntOp::Equal, 32, code, 0)).collect()
            }
            Op::ImageWrite => return self.write_texel(instruction).map(|()| true),
            Op::ImageTexelPointer | Op::UntypedImageTexelPointerEXT => {
                let first = if dense == Op::ImageTexelPointer { 2 } else { 3 };
                let mut image = self.pointer(word(first))?;
                image.pointee = if first == 3 { word(2) } else { image.pointee };
                if self.is_non_uniform(word(1)) {
                    image = self.non_uniform_pointer(image);
                }
                let (handle, declared) = (self.load(image)?, self.types.image(image.pointee)?.0);
                let options =
                    Options { sample: self.words(word(first + 2))?, ..Options::default() };
                let address = self.texel_address(handle[0], declared, word(first + 1), &options)?;
                let place = Place::Bytes(Bytes::new(Space::Texel { storage: true }, address, 0));
                let pointer =
                    Pointer { ty: word(0), pointee: self.types.pointee(word(0))?.1, place };
                return self.set(word(1), Value::Pointer(pointer)).map(|()| true);
            }
            Op::ImageQuerySize
            | Op::ImageQuerySizeLod
            | Op::ImageQueryLevels
            | Op::ImageQuerySamples => {
                let image = self.data(word(2))?;
                let declared = self.types.image(image.ty)?.0;
                let level = if word(3) == 0 { self.b.bits(0) } else { self.scalar(word(3))? };
                let size = self.b.emit_many(Operation::ImageSize, 6, &[image.slots[0], level]);
                let extent = if declared.shape == Shape::Cube { 2 } else { axes(declared) };
                let answer: Slots = match instruction.op {
                    Op::ImageQueryLevels => smallvec![size[4]],
                    Op::ImageQuerySamples => smallvec![size[5]],
                    _ => size[..extent].iter().chain([&size[3]]).copied().collect(),
                };
                self.channels_as(word(0), &answer, 32)?
            }
            _ => return Ok(false),
        };
        self.define(instruction, slots).map(|()| true)
    }

    fn channels_as(&mut self, ty: Id, channels: &[Slot], from: u8) -> Result<Slots> {
        let Scalar { class, width } = self.types.scalar(ty)?;
        let wanted = channels.iter().take(self.types.scalars(ty)? as usize);
        Ok(wanted.map(|&channel| self.b.resize(channel, class, from, width)).collect())
    }

    /// A sparse access gives a structure of its residency code and its channels.
    fn texel_as(
        &mut self,
        ty: Id,
        channels: &[Slot],
        from: u8,
        code: Option<Slot>,
    ) -> Result<Slots> {
        let ty = if code.is_some() { self.types.member(ty, 1)?.0 } else { ty };
        Ok(code.into_iter().chain(self.channels_as(ty, channels, from)?).collect())
    }

    fn sample(
        &mut self,
        instruction: Instruction,
        is_sparse: bool,
    ) -> Result<(Slots, Option<Slot>)> {
        use Op::*;
        let (op, word) = (instruction.op, |index| instruction.word(index));
        let projects = (ImageSampleProjImplicitLod as u32..=ImageSampleProjDrefExplicitLod as u32)
            .contains(&(op as u32));
        let compares = matches!(
            op,
            ImageSampleDrefImplicitLod
                | ImageSampleDrefExplicitLod
                | ImageSampleProjDrefImplicitLod
                | ImageSampleProjDrefExplicitLod
                | ImageDrefGather
        );
        let filter = match op {
            ImageGather => Filter::Gather(self.literal(word(4))? as u8 % 4),
            ImageDrefGather => Filter::Gather(0),
            ImageQueryLod => Filter::QueryLod,
            _ => Filter::Sample,
        };
        let image = self.data(word(2))?;
        ensure!(image.slots.len() == 2, "Op{op:?} without a sampler");
        let declared = self.types.image(image.ty)?.0;
        let options =
            self.options(instruction.from(4 + usize::from(compares || op == ImageGather)))?;
        let coordinates = self.words(word(3))?;
        let mut reference = if compares { self.words(word(4))? } else { Slots::new() };
        let b = &mut self.b;
        b.precise = false;

        let axes = axes(declared);
        let mut position: [Slot; 3] = b.padded(&coordinates[..axes.min(coordinates.len())]);
        let mut layer = b.bits(0);
        match coordinates.get(axes) {
            Some(&divisor) if projects => {
                for slot in position[..axes].iter_mut().chain(&mut reference) {
                    *slot = b.float(FloatOp::Div, 32, &[*slot, divisor]);
                }
            }
            Some(&unrounded) if declared.arrayed && filter != Filter::QueryLod => {
                let raised = b.float_with(FloatOp::Max, 32, unrounded, 0.0);
                let capped = b.float_with(FloatOp::Min, 32, raised, 64.0);
                let rounded = b.float(FloatOp::RoundEven, 32, &[capped]);
                layer = b.float(FloatOp::ToInteger { width: 32, signed: true }, 32, &[rounded]);
            }
            _ => {}
        }
        let mut gradients = options.gradients.each_ref().map(|gradient| b.padded::<3>(gradient));
        let has_gradients = !options.gradients[0].is_empty();
        if declared.shape == Shape::Cube {
            b.project_on_cube(&mut position, &mut gradients[..if has_gradients { 2 } else { 0 }]);
        }
        let is_gather = matches!(filter, Filter::Gather(_));
        if options.lod.is_empty() && !has_gradients && !(is_gather && options.bias.is_empty()) {
            for (along_y, gradient) in [false, true].into_iter().zip(&mut gradients) {
                for axis in 0..axes {
                    gradient[axis] = b.derivative(position[axis], 32, along_y, Derivative::Coarse);
                }
            }
        }
        let scalars = [&options.lod, &options.bias, &options.min_lod, &reference];
        let scalars = scalars.map(|slots| b.padded::<1>(slots)[0]);
        let mut look_up = |offset: &[Slot]| {
            let offset: [Slot; 3] = b.padded(offset);
            let floats = [&position[..], gradients.as_flattened(), &scalars].concat();
            let operands = [&image.slots[..], &[layer], &offset, &floats].concat();
            b.emit_many(Operation::Sample { filter, compares }, 4 + u32::from(is_sparse), &operands)
        };
        if options.offsets.is_empty() {
            let results = look_up(&options.offset);
            return Ok((results[..4].into(), results.get(4).copied()));
        }
        let gathers: Vec<Slots> = options.offsets.chunks(2).map(look_up).collect();
        let codes = gathers.iter().filter_map(|results| results.get(4).copied());
        let code = codes.reduce(|left, right| b.int(IntOp::Or, 32, &[left, right]));
        Ok((gathers.iter().map(|results| results[3]).collect(), code))
    }

    fn texel_address(
        &mut self,
        image: Slot,
        declared: ImageType,
        at: Id,
        options: &Options,
    ) -> Result<Slot> {
        let mut coordinates = self.words(at)?;
        coordinates.truncate(axes(declared) + usize::from(declared.arrayed));
        let mut at: [Slot; 3] = self.b.padded(&coordinates);
        let mut offset = options.offset.clone();
        match declared.shape {
            Shape::D1 => at.swap(1, 2),
            Shape::InputAttachment => {
                let to_integer = FloatOp::ToInteger { width: 32, signed: true };
                let pixel = [0, 1].map(|axis| {
                    let meaning = Meaning::BuiltIn(BuiltIn::FragCoord, axis);
                    let coordinate = self.implicit_input(meaning, Scalar::FLOAT);
                    self.b.float(to_integer, 32, &[coordinate])
                });
                (offset, at[2]) = (pixel[..].into(), self.builtin(BuiltIn::Layer));
            }
            _ => {}
        }
        for (axis, offset) in at.iter_mut().zip(offset) {
            *axis = self.b.int(IntOp::Add, 32, &[*axis, offset]);
        }
        let [last] =
            self.b.padded(if declared.multisampled { &options.sample } else { &options.lod });
        Ok(self.b.emit(Operation::TexelAddress, &[image, at[0], at[1], at[2], last]))
    }

    /// The address of a texel, the type of its channels, and the channels that it has.
    fn texel(
        &mut self,
        image: Id,
        at: Id,
        options: &Options,
    ) -> Result<(Slot, Space, Scalar, u32)> {
        let image = self.data(image)?;
        let (declared, texel, storage) = self.types.image(image.ty)?;
        let address = self.texel_address(image.slots[0], declared, at, options)?;
        let channels = if texel.width == 64 { 1 } else { declared.channels.into() };
        Ok((
            address,
            Space::Texel { storage },
            Scalar { width: texel.width.max(32), ..texel },
            channels,
        ))
    }

    fn fragment_mask(&mut self, instruction: Instruction) -> Result<Slot> {
        let (address, ..) =
            self.texel(instruction.word(2), instruction.word(3), &Options::default())?;
        Ok(self.b.emit(Operation::FragmentMask, &[address]))
    }

    fn read_texel(
        &mut self,
        instruction: Instruction,
        options: &Options,
        is_sparse: bool,
    ) -> Result<Slots> {
        let (address, space, scalar, present) =
            self.texel(instruction.word(2), instruction.word(3), options)?;
        let channels = [0, 1, 2, 3].map(|channel| match (channel, scalar.class) {
            _ if channel < present => {
                let access = self.scalar_access(space, 4 * channel, scalar, false);
                self.b.emit(Operation::Load(access), &[address])
            }
            (3, Class::Float) => self.b.real(1.0, 32),
            _ => self.b.bits((channel == 3).into()),
        });
        let code = is_sparse.then(|| self.b.emit(Operation::Residency, &[address]));
        self.texel_as(instruction.word(0), &channels, scalar.width, code)
    }

    fn write_texel(&mut self, instruction: Instruction) -> Result<()> {
        let options = self.options(instruction.from(3))?;
        let (address, space, scalar, present) =
            self.texel(instruction.word(0), instruction.word(1), &options)?;
        let id = instruction.word(2);
        let mut values = if scalar.width == 64 { self.numeric(id)?.0 } else { self.words(id)? };
        values.resize(present as usize, self.b.constant(Cell::UNSET));
        for (channel, value) in (0..).zip(values) {
            let access = self.scalar_access(space, 4 * channel, scalar, true);
            self.b.push(Operation::Store(access), smallvec![], &[address, value]);
        }
        Ok(())
    }
}
