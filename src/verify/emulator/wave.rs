//! One wave's registers.

use super::exports::Progress;
use super::order::Order;
use super::pending::Pending;
use super::word::{Wide, Word, Words};
use super::{Result, strayed};
use crate::isa::abi::{Abi, FloatMode};
use crate::isa::{Operand, Reg, Type};

pub const LANES: usize = 64;

#[derive(Clone)]
pub struct Vgpr {
    pub bits: [u32; LANES],
    /// Meaningful only in the lanes of `tainted`.
    pub garbage: [u32; LANES],
    /// The lanes that have any garbage.
    pub tainted: u64,
}

impl Vgpr {
    #[inline]
    pub fn get(&self, lane: usize) -> Word {
        let garbage = if self.tainted >> lane & 1 != 0 { self.garbage[lane] } else { 0 };
        Word { bits: self.bits[lane], garbage }
    }

    #[inline]
    pub fn set(&mut self, lane: usize, word: Word) {
        self.bits[lane] = word.bits;
        self.garbage[lane] = word.garbage;
        self.tainted = self.tainted & !(1 << lane) | u64::from(word.garbage != 0) << lane;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum State {
    Running,
    AtBarrier,
    Ended,
}

pub struct Wave {
    /// Its number in the workgroup.
    pub number: usize,
    pub size: u32,
    pub state: State,
    /// The next instruction's index.
    pub next: usize,
    /// Numbered as source fields number them, so with `vcc`, `m0`, `exec` and `scc`.
    sgprs: [Word; 256],
    pub sgpr_count: u32,
    pub vgprs: Vec<Vgpr>,
    pub mode: FloatMode,
    pub pending: Pending,
    pub flat_scratch: [Word; 2],
    /// Each lane's private memory, once the wave has used any.
    pub scratch: Vec<Words>,
    /// The lanes that have a pixel to write, if this is a wave of fragments.
    pub pixels: Option<u64>,
    pub exported: Progress,
    pub order: Option<Order>,
}

impl Wave {
    pub fn new(abi: &Abi, number: usize) -> Wave {
        let vgpr = Vgpr {
            bits: [Word::GARBAGE.bits; LANES],
            garbage: [u32::MAX; LANES],
            tainted: u64::MAX,
        };
        Wave {
            number,
            size: abi.wave_size,
            state: State::Running,
            next: 0,
            sgprs: [Word::GARBAGE; 256],
            sgpr_count: abi.sgprs,
            vgprs: vec![vgpr; abi.vgprs as usize],
            mode: abi.float_mode,
            pending: Pending::default(),
            flat_scratch: [Word::GARBAGE; 2],
            scratch: Vec::new(),
            pixels: None,
            exported: Progress::default(),
            order: None,
        }
    }

    /// `vcc` or `exec`, in this wave's width.
    pub fn mask_operand(&self, reg: Reg) -> Operand {
        Operand::Reg(reg, Type::Mask.dwords(self.size))
    }

    #[inline]
    pub fn exec(&self) -> u64 {
        self.exec_mask().bits
    }

    #[inline]
    pub fn exec_mask(&self) -> Wide {
        let exec = usize::from(Reg::EXEC.0);
        Wide::join(
            self.sgprs[exec],
            if self.size == 64 { self.sgprs[exec + 1] } else { Word::new(0) },
        )
    }

    pub fn require_defined_exec(&self) -> Result {
        if self.exec_mask().garbage == 0 {
            Ok(())
        } else {
            strayed("exec has bits without a value")
        }
    }

    pub fn sgpr(&self, reg: Reg) -> Word {
        let is_zero = |reg| {
            let mask = self.scalar(self.mask_operand(reg), Type::Mask);
            Word {
                bits: (mask.bits == 0).into(),
                garbage: (mask.filled(false) == 0 && mask.garbage != 0).into(),
            }
        };
        match reg {
            Reg::NULL => Word::new(0),
            Reg::VCCZ => is_zero(Reg::VCC),
            Reg::EXECZ => is_zero(Reg::EXEC),
            _ => self.sgprs[usize::from(reg.0)],
        }
    }

    #[inline]
    pub fn set_sgpr(&mut self, reg: Reg, word: Word) {
        self.sgprs[usize::from(reg.0)] = word;
    }

    /// An SGPR operand or a constant; 0 for no operand.
    pub fn scalar(&self, operand: Operand, ty: Type) -> Wide {
        match operand {
            Operand::Reg(reg, 2) if reg != Reg::NULL && reg.0 < 128 => {
                Wide::join(self.sgpr(reg), self.sgpr(Reg(reg.0 + 1)))
            }
            Operand::Reg(reg, _) => self.sgpr(reg).into(),
            constant => Wide::new(constant.constant_bits(ty).unwrap_or(0)),
        }
    }

    pub fn set_scalar(&mut self, operand: Operand, value: Wide) {
        for (index, register) in operand.registers().enumerate() {
            self.sgprs[register] = value.word(index);
        }
    }

    /// A descriptor, unless it has garbage.
    pub fn descriptor<const DWORDS: usize>(&self, operand: Operand) -> Option<[u32; DWORDS]> {
        let words: &[Word; DWORDS] = self.sgprs[operand.registers()].try_into().ok()?;
        words.iter().all(|word| word.garbage == 0).then(|| words.map(|word| word.bits))
    }

    /// Register `index` of a VGPR operand.
    #[inline]
    pub fn vgpr(&self, operand: Operand, index: usize) -> &Vgpr {
        &self.vgprs[operand.registers().start - 256 + index]
    }

    #[inline]
    pub fn vgpr_mut(&mut self, operand: Operand, index: usize) -> &mut Vgpr {
        &mut self.vgprs[operand.registers().start - 256 + index]
    }

    /// What one lane reads from any 32-bit operand.
    pub fn lane(&self, operand: Operand, lane: usize) -> Word {
        if operand.is_vgpr() {
            self.vgpr(operand, 0).get(lane)
        } else {
            self.scalar(operand, Type::I32).word(0)
        }
    }

    /// One lane of `dwords` registers of a VGPR operand, from its register `first` on.
    pub fn wide_lane(&self, operand: Operand, first: usize, dwords: usize, lane: usize) -> Wide {
        let word = |index| {
            if index < dwords { self.vgpr(operand, first + index).get(lane) } else { Word::new(0) }
        };
        Wide::join(word(0), word(1))
    }
}
