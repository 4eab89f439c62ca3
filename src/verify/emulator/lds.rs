//! The workgroup's local memory.

use super::buffers::{Atomic, read_data, write_loaded};
use super::lanes::permute_through_lds;
use super::wave::{State, Wave};
use super::word::{Wide, Word, Words, lanes};
use super::{Result, strayed};
use crate::isa::{Access, Fields, Instruction, Op, Operand};

/// The last change to a word: by which wave, and by which of its LDS operations.
#[derive(Clone, Copy, Default)]
struct Change {
    wave: usize,
    operation: u32,
}

pub struct Lds {
    size: u32,
    words: Words,
    changes: Vec<Change>,
    /// For each wave, how many of its operations had finished when the last barrier opened.
    published: Vec<u32>,
}

impl Lds {
    pub fn new(size: u32, waves: usize) -> Lds {
        let changes =
            vec![Change::default(); if waves > 1 { size.div_ceil(4) as usize } else { 0 }];
        Lds { size, words: Words::default(), changes, published: vec![0; waves] }
    }

    pub fn pass_barrier(&mut self, waves: &[Wave]) {
        for (published, wave) in self.published.iter_mut().zip(waves) {
            let ended = wave.state == State::Ended;
            *published = if ended { wave.pending.lds_issued } else { wave.pending.lds_finished() };
        }
    }

    /// What another wave wrote is garbage until a wait and a barrier have followed it.
    fn load(&self, wave: &Wave, address: u32, bytes: u32) -> Word {
        match self.changes.get(address as usize / 4) {
            Some(change)
                if bytes == 4
                    && change.wave != wave.number
                    && change.operation > self.published[change.wave] =>
            {
                Word::GARBAGE
            }
            _ => self.words.load(address, bytes),
        }
    }

    fn store(&mut self, wave: &Wave, address: Option<u32>, bytes: u32, word: Word) -> Result {
        let Some(address) = address else { return strayed("the address has no value") };
        if address.saturating_add(bytes) > self.size {
            return strayed(format!(
                "byte {address} lies past the {} bytes of LDS that the shader declares",
                self.size
            ));
        }
        let settled = |change: &Change| change.operation <= self.published[change.wave];
        if let Some(change) = self.changes.get_mut(address as usize / 4)
            && !(settled(change) && self.words.load(address, bytes) == word)
        {
            *change = Change { wave: wave.number, operation: wave.pending.lds_issued };
        }
        self.words.store(address, bytes, word);
        Ok(())
    }

    pub fn execute(&mut self, wave: &mut Wave, instruction: &Instruction) -> Result {
        let &Instruction { op, defs: [def, _], operands: [base, first, second, _], fields } =
            instruction;
        let Fields::Lds { offset0, offset1 } = fields else {
            unreachable!("the decoder gives these fields")
        };
        wave.pending.issue(instruction, wave.exec());
        if matches!(op, Op::ds_swizzle_b32 | Op::ds_permute_b32 | Op::ds_bpermute_b32) {
            return permute_through_lds(wave, instruction, offset0);
        }
        let size = u32::from(op.access_bytes());
        let (bytes, dwords) = (size.min(4), size.div_ceil(4) as usize);
        let stride = if op.name().contains("st64") { 64 * size } else { size };
        let places = match op.has_two_addresses() {
            true => {
                &[(u32::from(offset0) * stride, first), (u32::from(offset1) * stride, second)][..]
            }
            false => &[(offset0.into(), first)][..],
        };
        let atomic = Atomic::of(op);
        for lane in lanes(wave.exec()) {
            let base = wave.lane(base, lane).value();
            let address =
                |offset: u32, dword: usize| Some(base?.wrapping_add(offset + 4 * dword as u32));
            if let Some(atomic) = atomic {
                let word = |dword| match address(offset0.into(), dword) {
                    _ if dword >= dwords => Word::new(0),
                    address => address.map_or(Word::GARBAGE, |address| self.words.load(address, 4)),
                };
                let old = Wide::join(word(0), word(1));
                // Here the expected value comes first.
                let (data, expected) =
                    if op.is_compare_swap() { (second, first) } else { (first, first) };
                let [data, expected] =
                    [data, expected].map(|operand| wave.wide_lane(operand, 0, dwords, lane));
                let new = atomic.apply(old, data, expected, dwords);
                for dword in 0..dwords {
                    self.store(wave, address(offset0.into(), dword), 4, new.word(dword))?;
                    if def != Operand::None {
                        wave.vgpr_mut(def, dword).set(lane, old.word(dword));
                    }
                }
                continue;
            }
            for (place, &(offset, data)) in places.iter().enumerate() {
                for dword in 0..dwords {
                    let address = address(offset, dword);
                    if op.access() == Some(Access::Load) {
                        let word = address
                            .map_or(Word::GARBAGE, |address| self.load(wave, address, bytes));
                        write_loaded(wave.vgpr_mut(def, place * dwords + dword), op, lane, word);
                    } else {
                        self.store(
                            wave,
                            address,
                            bytes,
                            read_data(wave.vgpr(data, dword), op, lane),
                        )?;
                    }
                }
            }
        }
        Ok(())
    }
}
