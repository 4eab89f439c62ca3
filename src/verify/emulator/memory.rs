//! The address space: the world's memory, and around it what the driver sets up.

use super::descriptors::Tables;
use super::word::{Word, Words};
use super::{Result, strayed};
use crate::isa::abi::{Binary, POINTER_HIGH};
use crate::pipeline::Pipeline;
use crate::verify::launch::{Launch, Outcome, Output, Vertices, Writes};
use crate::verify::world::World;

/// Just below a multiple of 2^32, so that a forgotten carry shows.
pub const CODE: u64 = 0x1_ffff_ff80;
pub const SCRATCH: u64 = 0x3_ffff_f000;
pub const FACTOR_RING: u64 = 0x5 << 32;
pub const OFF_CHIP_RING: u64 = 0x6 << 32;
/// A texel buffer's descriptor names its resource by an address here, where no memory is.
pub const TEXEL_BUFFERS: u64 = 0x7 << 32;
const WORLD: u64 = 1 << 36;
const TABLES: u64 = (POINTER_HIGH as u64) << 32 & ADDRESS_MASK;
pub const ADDRESS_MASK: u64 = (1 << 48) - 1;

/// Where the workgroup's part of each ring begins; what lies before it is another's.
pub const FACTOR_OFFSET: u32 = 0x1_0400;
pub const OFF_CHIP_OFFSET: u32 = 0x2_8000;
pub const RING_BYTES: u32 = 1 << 20;

enum Place {
    World(u64),
    Table(u32),
    Code(usize),
    /// Which ring, and where in the workgroup's part of it.
    Ring(usize, u32),
}

pub struct Memory<'a> {
    pub world: &'a World,
    pub tables: Tables<'a>,
    binary: &'a Binary,
    writes: Writes,
    /// Tessellation factors, then off-chip memory.
    rings: [Words; 2],
}

impl<'a> Memory<'a> {
    pub fn new(
        binary: &'a Binary,
        pipeline: &'a Pipeline,
        world: &'a World,
        launch: &Launch,
    ) -> Memory<'a> {
        let off_chip = match launch {
            Launch::Ngg { vertices: Vertices::Tessellated { off_chip, .. }, .. } => &off_chip[..],
            _ => &[],
        };
        let rings =
            [Words::default(), Words(off_chip.iter().map(|&output| output.into()).collect())];
        Memory {
            world,
            tables: Tables { abi: &binary.abi, pipeline, world },
            binary,
            writes: Writes::default(),
            rings,
        }
    }

    pub fn finish(self, outcome: &mut Outcome) {
        [outcome.factors, outcome.off_chip] =
            self.rings.map(|ring| ring.0.into_iter().map(Output::from).collect());
        outcome.writes = self.writes;
    }

    fn place(&self, address: u64) -> Result<Place> {
        let address = address & ADDRESS_MASK;
        let within = |start: u64, bytes: u32| {
            address.checked_sub(start).filter(|&offset| offset < bytes.into())
        };
        let ring = |start: u64, offset: u32| within(start + u64::from(offset), RING_BYTES - offset);
        // The allocation has room for prefetching after the binary.
        let allocation = (self.binary.bytes.len() as u32 + 192).next_multiple_of(64);
        Ok(if (WORLD..TABLES).contains(&address) {
            Place::World(address)
        } else if let Some(offset) = within(TABLES, u32::MAX) {
            Place::Table(offset as u32)
        } else if let Some(offset) = within(CODE, allocation) {
            Place::Code(offset as usize)
        } else if let Some(offset) = ring(FACTOR_RING, FACTOR_OFFSET) {
            Place::Ring(0, offset as u32)
        } else if let Some(offset) = ring(OFF_CHIP_RING, OFF_CHIP_OFFSET) {
            Place::Ring(1, offset as u32)
        } else {
            return strayed(format!("there is no memory at {address:#x}"));
        })
    }

    /// Reads 1, 2 or 4 bytes.
    pub fn load(&self, address: u64, bytes: u32) -> Result<Word> {
        Ok(match self.place(address)? {
            Place::World(address) => self.load_world(address, bytes),
            Place::Table(offset) if bytes == 4 && offset.is_multiple_of(4) => {
                self.tables.word(offset)
            }
            Place::Table(offset) => Word::from_bytes(bytes, |index| {
                let offset = offset.wrapping_add(index);
                self.tables.word(offset & !3).byte(offset % 4)
            }),
            Place::Code(offset) => Word::from_bytes(bytes, |index| {
                self.binary.bytes.get(offset + index as usize).map(|&byte| u32::from(byte)).into()
            }),
            Place::Ring(ring, offset) => self.rings[ring].load(offset, bytes),
        })
    }

    pub fn store(&mut self, address: u64, bytes: u32, word: Word) -> Result {
        match self.place(address)? {
            Place::World(address) => self.store_world(address, bytes, word),
            Place::Ring(ring, offset) => self.rings[ring].store(offset, bytes, word),
            Place::Table(_) | Place::Code(_) => {
                return strayed(format!("the memory at {address:#x} is read-only"));
            }
        }
        Ok(())
    }

    /// Unlike [`Memory::load`], this reaches texels too.
    pub fn load_world(&self, address: u64, bytes: u32) -> Word {
        match self.writes.load(self.world, address, bytes) {
            Some(bits) => Word::new(bits),
            None => Word::from_bytes(bytes, |index| {
                self.writes.load(self.world, address + u64::from(index), 1).into()
            }),
        }
    }

    pub fn store_world(&mut self, address: u64, bytes: u32, word: Word) {
        if word.garbage == 0 {
            return self.writes.store(self.world, address, bytes, Some(word.bits));
        }
        for index in 0..bytes {
            self.writes.store(self.world, address + u64::from(index), 1, word.byte(index).value());
        }
    }
}
