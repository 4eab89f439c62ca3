//! Scalar loads, and buffer, global and scratch accesses.

use super::descriptors::BufferDescriptor;
use super::formats::BufferFormat;
use super::inputs::scratch_offset;
use super::memory::SCRATCH;
use super::order::Order;
use super::scalar::signed_field;
use super::wave::{LANES, Vgpr, Wave};
use super::word::{Wide, Word, Words, lanes, low_bits};
use super::{Machine, Result, float, illegal, strayed, unknown};
use crate::isa::{Access, Buffer, Fields, Format, Instruction, Op, Operand, Reg, Type};
use crate::verify::launch::Launch;
use crate::verify::texture::{Image, texel_residency};

/// Puts what a load read into its register.
pub fn write_loaded(register: &mut Vgpr, op: Op, lane: usize, mut word: Word) {
    if op.is_signed_load() {
        word = word
            .rearrange(|bits| signed_field(bits.into(), 8 * u32::from(op.access_bytes())) as u32);
    }
    if op.is_d16() {
        let shift = if op.is_d16_high() { 16 } else { 0 };
        word = register.get(lane).merge(word.rearrange(|bits| bits << shift), 0xffff << shift);
    }
    register.set(lane, word);
}

/// What a store takes from its register.
pub fn read_data(register: &Vgpr, op: Op, lane: usize) -> Word {
    let shift = if op.is_d16_high() { 16 } else { 0 };
    let mask = low_bits(8 * u32::from(op.access_bytes())) as u32;
    register.get(lane).rearrange(|bits| bits >> shift & mask)
}

/// Memory that others can see must not hear from a helper lane.
pub fn refuse_helper_lanes(wave: &Wave, op: Op) -> Result {
    match wave.pixels {
        Some(pixels) if op.access() != Some(Access::Load) && wave.exec() & !pixels != 0 => {
            illegal("a helper lane writes to memory")
        }
        _ => Ok(()),
    }
}

/// Takes the old value, the data, the expected value and their width in bits.
#[derive(Clone, Copy)]
pub struct Atomic(fn(u64, u64, u64, u32) -> u64);

impl Atomic {
    pub fn of(op: Op) -> Option<Atomic> {
        fn signed(bits: u64, width: u32) -> i64 {
            signed_field(bits as i64, width) as i64
        }
        fn real(bits: u64, width: u32) -> f64 {
            if width == 32 { float::from_single(bits) } else { f64::from_bits(bits) }
        }
        if op.access() != Some(Access::Atomic) {
            return None;
        }
        // `buffer_atomic_smin` and `ds_min_rtn_i32` are the same operation.
        let (_, name) = op.name().split_once("atomic_").or(op.name().split_once('_'))?;
        let kind = name.rsplit_once('_').and_then(|(_, ty)| ty.chars().next());
        Some(Atomic(match (name.split('_').next()?, kind) {
            ("swap" | "wrxchg", _) => |_, data, _, _| data,
            ("fcmpswap", _) | ("cmpst", Some('f')) => |old, data, expected, width| {
                if real(old, width) == real(expected, width) { data } else { old }
            },
            ("cmpswap" | "cmpst", _) => {
                |old, data, expected, _| if old == expected { data } else { old }
            }
            ("add", Some('f')) => {
                |old, data, _, _| float::to_single(real(old, 32) + real(data, 32), false)
            }
            ("add", _) => |old, data, _, _| old.wrapping_add(data),
            ("sub", _) => |old, data, _, _| old.wrapping_sub(data),
            ("fmin", _) | ("min", Some('f')) => |old, data, _, width| {
                let least = float::min(real(old, width), real(data, width));
                if least.to_bits() == real(old, width).to_bits() { old } else { data }
            },
            ("fmax", _) | ("max", Some('f')) => |old, data, _, width| {
                let most = float::max(real(old, width), real(data, width));
                if most.to_bits() == real(old, width).to_bits() { old } else { data }
            },
            ("smin", _) | ("min", Some('i')) => {
                |old, data, _, width| signed(old, width).min(signed(data, width)) as u64
            }
            ("smax", _) | ("max", Some('i')) => {
                |old, data, _, width| signed(old, width).max(signed(data, width)) as u64
            }
            ("umin" | "min", _) => |old, data, _, _| old.min(data),
            ("umax" | "max", _) => |old, data, _, _| old.max(data),
            ("and", _) => |old, data, _, _| old & data,
            ("or", _) => |old, data, _, _| old | data,
            ("xor", _) => |old, data, _, _| old ^ data,
            ("inc", _) => |old, data, _, _| if old >= data { 0 } else { old + 1 },
            ("dec", _) => |old, data, _, _| if old == 0 || old > data { data } else { old - 1 },
            _ => return None,
        }))
    }

    pub fn apply(self, old: Wide, data: Wide, expected: Wide, dwords: usize) -> Wide {
        let Some((data, expected)) = data.value().zip(expected.value()) else {
            return Wide::GARBAGE;
        };
        let new = |old| self.0(old, data, expected, 32 * dwords as u32);
        // A swap, or an `and` with 0, does not care what was there.
        let garbage =
            (new(old.filled(false)) ^ new(old.bits)) | (new(old.filled(true)) ^ new(old.bits));
        Wide { bits: new(old.bits), garbage }
    }
}

/// Where one lane's access goes.
#[derive(Clone, Copy)]
pub enum Target {
    /// An address, and how many bytes from it on are within bounds.
    Memory(u64, u64),
    Texel(u64),
    Scratch(u32),
    /// The address has no value.
    Unknown,
}

/// A load with `tfe` may leave its results unwritten, so each must be 0 before it. Gives the lanes
/// in which one is not.
pub fn uncleared_lanes(wave: &Wave, def: Operand) -> u64 {
    let registers = 0..usize::from(def.dwords());
    let is_set =
        |&lane: &usize| registers.clone().any(|n| wave.vgpr(def, n).get(lane) != Word::new(0));
    lanes(wave.exec()).filter(is_set).map(|lane| 1 << lane).sum()
}

/// Ends one lane of a load with `tfe`.
pub fn write_residency(
    wave: &mut Wave,
    def: Operand,
    lane: usize,
    code: Option<u32>,
    uncleared: u64,
) {
    let last = usize::from(def.dwords()) - 1;
    wave.vgpr_mut(def, last).set(lane, code.into());
    if uncleared >> lane & 1 != 0 {
        (0..=last).for_each(|index| wave.vgpr_mut(def, index).set(lane, Word::GARBAGE));
    }
}

impl Machine<'_> {
    pub(super) fn residency(&self, texel: Target) -> Option<u32> {
        let Target::Texel(address) = texel else { return None };
        Some(texel_residency(self.memory.world.seed, address))
    }

    /// Whether an overlapped wave may yet write here, or a later one may already read.
    #[inline]
    fn is_out_of_turn(&self, wave: &Wave, target: Target, offset: u32) -> bool {
        let (Launch::Fragment(fragments), Target::Memory(address, _) | Target::Texel(address)) =
            (self.launch, target)
        else {
            return false;
        };
        !fragments.contested.is_empty()
            && fragments.contested.contains(&(address.wrapping_add(offset.into()) & !3))
            && !wave.order.is_some_and(Order::has_its_turn)
    }

    fn load(
        &self,
        wave: &Wave,
        lane: usize,
        target: Target,
        offset: u32,
        bytes: u32,
    ) -> Result<Word> {
        Ok(match target {
            Target::Memory(_, room) if u64::from(offset + bytes) > room => Word::new(0),
            _ if self.is_out_of_turn(wave, target, offset) => Word::GARBAGE,
            Target::Memory(address, _) => {
                self.memory.load(address.wrapping_add(offset.into()), bytes)?
            }
            Target::Texel(address) => self.memory.load_world(address + u64::from(offset), bytes),
            Target::Scratch(address) => {
                wave.scratch[lane].load(address.saturating_add(offset), bytes)
            }
            Target::Unknown => Word::GARBAGE,
        })
    }

    fn store(
        &mut self,
        wave: &mut Wave,
        lane: usize,
        target: Target,
        offset: u32,
        bytes: u32,
        word: Word,
    ) -> Result {
        let scratch_bytes = self.abi.scratch_bytes_per_lane;
        match target {
            Target::Memory(_, room) if u64::from(offset + bytes) > room => {}
            _ if self.is_out_of_turn(wave, target, offset) => {
                return strayed("it stores outside its turn to what an interlock guards");
            }
            Target::Memory(address, _) => {
                self.memory.store(address.wrapping_add(offset.into()), bytes, word)?
            }
            Target::Texel(address) => {
                self.memory.store_world(address + u64::from(offset), bytes, word)
            }
            Target::Scratch(address) if address.saturating_add(offset + bytes) > scratch_bytes => {
                return strayed(format!(
                    "byte {address} lies past the {scratch_bytes} bytes of scratch that the shader declares"
                ));
            }
            Target::Scratch(address) => wave.scratch[lane].store(address + offset, bytes, word),
            Target::Unknown => return strayed("the address has no value"),
        }
        Ok(())
    }

    /// One lane of an atomic. The data's second half, if it has one, is the expected value.
    pub(super) fn atomic(
        &mut self,
        wave: &mut Wave,
        lane: usize,
        target: Target,
        atomic: Atomic,
        [def, data]: [Operand; 2],
        dwords: usize,
    ) -> Result {
        let high = if dwords == 2 { self.load(wave, lane, target, 4, 4)? } else { Word::new(0) };
        let old = Wide::join(self.load(wave, lane, target, 0, 4)?, high);
        let expected = wave.wide_lane(data, usize::from(data.dwords()) - dwords, dwords, lane);
        let new = atomic.apply(old, wave.wide_lane(data, 0, dwords, lane), expected, dwords);
        for dword in 0..dwords {
            self.store(wave, lane, target, 4 * dword as u32, 4, new.word(dword))?;
            if def != Operand::None {
                wave.vgpr_mut(def, dword).set(lane, old.word(dword));
            }
        }
        Ok(())
    }

    /// An unformatted access by every active lane.
    fn transfer(
        &mut self,
        wave: &mut Wave,
        instruction: &Instruction,
        data: Operand,
        target: impl Fn(&Wave, usize) -> Target,
    ) -> Result {
        let &Instruction { op, defs: [def, _], .. } = instruction;
        let size = u32::from(op.access_bytes());
        let (bytes, dwords) = (size.min(4), size.div_ceil(4) as usize);
        let atomic = Atomic::of(op);
        for lane in lanes(wave.exec()) {
            let target = target(wave, lane);
            if let Some(atomic) = atomic {
                self.atomic(wave, lane, target, atomic, [def, data], dwords)?;
                continue;
            }
            for (dword, offset) in (0..size).step_by(4).enumerate() {
                if op.access() == Some(Access::Load) {
                    let word = self.load(wave, lane, target, offset, bytes)?;
                    write_loaded(wave.vgpr_mut(def, dword), op, lane, word);
                } else {
                    let word = read_data(wave.vgpr(data, dword), op, lane);
                    self.store(wave, lane, target, offset, bytes, word)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn scalar_load(&mut self, wave: &mut Wave, instruction: &Instruction) -> Result {
        let &Instruction { op, defs: [def, _], operands: [base, register, ..], fields } =
            instruction;
        let Fields::Memory { offset, .. } = fields else {
            unreachable!("the decoder gives these fields")
        };
        wave.pending.issue(instruction, u64::MAX);
        if op == Op::s_memrealtime {
            wave.set_scalar(def, Wide::new(self.memory.world.clock(true)));
            return Ok(());
        }
        let offset = wave
            .lane(register, 0)
            .value()
            .map(|register| (i64::from(register) + i64::from(offset)) as u64 & !3);
        let target = match offset {
            // `s_memtime` is nothing that a result may depend on.
            _ if op.access().is_none() => None,
            None => None,
            Some(offset) if op.has_buffer_base() => {
                wave.descriptor(base).and_then(BufferDescriptor::unpack).map(|buffer| {
                    let size = u64::from(buffer.records) * u64::from(buffer.stride.max(1));
                    Target::Memory(
                        (buffer.address & !3).wrapping_add(offset),
                        size.saturating_sub(offset),
                    )
                })
            }
            Some(offset) => wave
                .scalar(base, Type::I64)
                .value()
                .map(|base| Target::Memory((base & !3).wrapping_add(offset), u64::MAX)),
        };
        for (dword, register) in def.registers().enumerate() {
            let word =
                self.load(wave, 0, target.unwrap_or(Target::Unknown), 4 * dword as u32, 4)?;
            wave.set_sgpr(Reg(register as u16), word);
        }
        Ok(())
    }

    pub(super) fn flat(&mut self, wave: &mut Wave, instruction: &Instruction) -> Result {
        let &Instruction { op, operands: [vector, scalar, data, _], fields, .. } = instruction;
        let Fields::Memory { offset, .. } = fields else {
            unreachable!("the decoder gives these fields")
        };
        wave.pending.issue(instruction, wave.exec());
        let base = wave.scalar(scalar, Type::I64).value();
        let address = |wave: &Wave, lane| {
            let vector = wave.wide_lane(vector, 0, vector.dwords().into(), lane).value()?;
            Some(base?.wrapping_add(vector).wrapping_add_signed(offset.into()))
        };
        if op.format() == Format::Global {
            refuse_helper_lanes(wave, op)?;
            let target = |address| Target::Memory(address, u64::MAX);
            return self.transfer(wave, instruction, data, |wave, lane| {
                address(wave, lane).map_or(Target::Unknown, target)
            });
        }
        let [low, high] = wave.flat_scratch;
        if Wide::join(low, high)
            != Wide::new(SCRATCH + u64::from(scratch_offset(self.abi, wave.number)))
        {
            return illegal("FLAT_SCRATCH does not point to this wave's scratch memory");
        }
        wave.scratch.resize(LANES, Words::default());
        let target = |address| Target::Scratch(address as u32);
        self.transfer(wave, instruction, data, |wave, lane| {
            address(wave, lane).map_or(Target::Unknown, target)
        })
    }

    pub(super) fn buffer(&mut self, wave: &mut Wave, instruction: &Instruction) -> Result {
        let &Instruction { op, operands: [descriptor, address, scalar, data], fields, .. } =
            instruction;
        let Fields::Buffer(Buffer { offset, idxen, offen, format, tfe, .. }) = fields else {
            unreachable!("the decoder gives these fields")
        };
        wave.pending.issue(instruction, wave.exec());
        refuse_helper_lanes(wave, op)?;
        let words = wave.descriptor(descriptor);
        let (buffer, scalar) =
            (words.and_then(BufferDescriptor::unpack), wave.lane(scalar, 0).value());
        let index_and_offset = |wave: &Wave, lane| {
            let part = |present, index| {
                if present { wave.vgpr(address, index).get(lane).value() } else { Some(0) }
            };
            let offset =
                part(offen, idxen.into())?.wrapping_add(offset.into()).wrapping_add(scalar?);
            Some((part(idxen, 0)?, offset))
        };

        if let Some(image) = words.and_then(|words| self.memory.tables.as_texel_buffer(words)) {
            let texel = |wave: &Wave, lane| match index_and_offset(wave, lane) {
                Some((index, 0)) => Target::Texel(image.texel([index, 0, 0], 0)),
                _ => Target::Unknown,
            };
            return match op.format() == Format::Mubuf && op.is_formatted() {
                true => self.texel_buffer(wave, instruction, &image, tfe, texel),
                false if op.access() == Some(Access::Atomic) => {
                    self.transfer(wave, instruction, data, texel)
                }
                false => strayed("a texel buffer is accessed without its format"),
            };
        }
        let target = |wave: &Wave, lane| {
            let Some((buffer, (index, offset))) = buffer.zip(index_and_offset(wave, lane)) else {
                return Target::Unknown;
            };
            let start = u64::from(index) * u64::from(buffer.stride) + u64::from(offset);
            let room = match buffer.bounds {
                BufferDescriptor::BY_BYTES => buffer.records.saturating_sub(offset),
                BufferDescriptor::UNLESS_EMPTY if buffer.records > 0 => u32::MAX,
                _ if index >= buffer.records => 0,
                BufferDescriptor::BY_INDEX_AND_OFFSET if offset >= buffer.stride => 0,
                _ => u32::MAX,
            };
            Target::Memory(buffer.address + start, room.into())
        };
        match buffer {
            _ if tfe => unknown("`tfe` on something other than a texel buffer"),
            Some(buffer) if op.is_formatted() => {
                let format = if op.format() == Format::Mtbuf { format } else { buffer.format };
                self.formatted(wave, instruction, format, target)
            }
            _ => self.transfer(wave, instruction, data, target),
        }
    }

    fn texel_buffer(
        &mut self,
        wave: &mut Wave,
        instruction: &Instruction,
        image: &Image,
        tfe: bool,
        texel: impl Fn(&Wave, usize) -> Target,
    ) -> Result {
        let &Instruction { op, defs: [def, _], operands: [.., data], .. } = instruction;
        if op.is_d16() {
            return unknown("16-bit texel buffer data");
        }
        let channels = low_bits(op.result_dwords().into()) as u8;
        let uncleared = if tfe { uncleared_lanes(wave, def) } else { 0 };
        for lane in lanes(wave.exec()) {
            let texel = texel(wave, lane);
            self.transfer_texel(wave, lane, texel, image, [def, data], channels)?;
            if tfe {
                write_residency(wave, def, lane, self.residency(texel), uncleared);
            }
        }
        Ok(())
    }

    /// Loads the `channels` of a texel into `def`, or stores `data` to them and 0 to the others.
    pub(super) fn transfer_texel(
        &mut self,
        wave: &mut Wave,
        lane: usize,
        texel: Target,
        image: &Image,
        [def, data]: [Operand; 2],
        channels: u8,
    ) -> Result {
        for channel in 0..4 {
            let register = (channels >> channel & 1 != 0)
                .then(|| (channels % (1 << channel)).count_ones() as usize);
            let (exists, offset) = (channel < image.declared.channels, 4 * u32::from(channel));
            if data != Operand::None && exists {
                let word =
                    register.map_or(Word::new(0), |register| wave.vgpr(data, register).get(lane));
                self.store(wave, lane, texel, offset, 4, word)?;
            } else if let (Operand::None, Some(register)) = (data, register) {
                let word = if exists {
                    self.load(wave, lane, texel, offset, 4)?
                } else {
                    Word::new(image.absent_channel(channel.into()))
                };
                wave.vgpr_mut(def, register).set(lane, word);
            }
        }
        Ok(())
    }

    fn formatted(
        &mut self,
        wave: &mut Wave,
        instruction: &Instruction,
        format: u8,
        target: impl Fn(&Wave, usize) -> Target,
    ) -> Result {
        let &Instruction { op, defs: [def, _], operands: [.., data], .. } = instruction;
        let Some(format) = BufferFormat::from_number(format) else {
            return illegal(format!("there is no buffer format {format}"));
        };
        let channels = usize::from(op.access_bytes()) / if op.is_d16() { 2 } else { 4 };
        for lane in lanes(wave.exec()) {
            let target = target(wave, lane);
            if matches!(target, Target::Memory(address, _) if !address.is_multiple_of(format.alignment().into()))
            {
                return strayed("a typed access is not aligned to its channels");
            }
            if op.access() == Some(Access::Store) {
                let given = |channel: usize| match op.is_d16() {
                    _ if channel >= channels => Word::GARBAGE,
                    true => format.widen(wave.vgpr(data, channel / 2).get(lane), channel % 2),
                    false => wave.vgpr(data, channel).get(lane),
                };
                let element = format.element([0, 1, 2, 3].map(given));
                for (word, offset) in element.into_iter().zip((0..format.bytes()).step_by(4)) {
                    self.store(wave, lane, target, offset, format.bytes().min(4), word)?;
                }
                continue;
            }
            let mut element = [Word::new(0); 4];
            for (word, offset) in element.iter_mut().zip((0..format.bytes()).step_by(4)) {
                *word = self.load(wave, lane, target, offset, format.bytes().min(4))?;
            }
            for channel in 0..channels {
                let mut word = format.channel(&element, channel);
                if !op.is_d16() {
                    wave.vgpr_mut(def, channel).set(lane, word);
                    continue;
                }
                if !format.is_integer() {
                    word = word
                        .value()
                        .map(|bits| float::to_half(float::from_single(bits.into()), false) as u32)
                        .into();
                }
                let (register, shift) = (wave.vgpr_mut(def, channel / 2), channel % 2 * 16);
                register.set(
                    lane,
                    register.get(lane).merge(word.rearrange(|bits| bits << shift), 0xffff << shift),
                );
            }
        }
        Ok(())
    }
}
