//! How many registers values and instructions need, and how many there are.

use std::ops::{Add, AddAssign, Sub, SubAssign};

use crate::backend::Options;
use crate::backend::mir::{Bank, Class, Constraint, Def, Instr, Program};

/// Dwords in each bank.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Demand {
    pub sgprs: u32,
    pub vgprs: u32,
}

impl Demand {
    /// Halves and odd SGPR tuples are rounded up, so that whatever fits by count can be packed.
    #[inline]
    pub fn of(class: Class) -> Demand {
        let dwords = class.dwords();
        match class.bank {
            Bank::Sgpr if dwords > 2 => Demand { sgprs: dwords.next_multiple_of(4), vgprs: 0 },
            Bank::Sgpr => Demand { sgprs: dwords, vgprs: 0 },
            Bank::Vgpr => Demand { sgprs: 0, vgprs: dwords },
            Bank::Scc => Demand::default(),
        }
    }

    /// What the options and the hardware leave for temporaries.
    pub fn limit(program: &Program, options: &Options) -> Demand {
        // All waves of a workgroup share the four SIMDs of one processor.
        let waves = program.workgroup_lanes.div_ceil(program.wave_size).div_ceil(4).max(1);
        let granule = vgpr_granule(program);
        let resident = 64 * granule / waves / granule * granule;
        let vgprs = resident.min(options.max_vgprs.into());
        Demand {
            sgprs: options.max_sgprs.into(),
            vgprs: vgprs.saturating_sub(program.whole_wave_vgprs.into()),
        }
    }

    pub fn in_bank(self, bank: Bank) -> u32 {
        if bank == Bank::Vgpr { self.vgprs } else { self.sgprs }
    }

    pub fn max(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs.max(other.sgprs), vgprs: self.vgprs.max(other.vgprs) }
    }

    pub fn min(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs.min(other.sgprs), vgprs: self.vgprs.min(other.vgprs) }
    }

    pub fn fits(self, limit: Demand) -> bool {
        self.sgprs <= limit.sgprs && self.vgprs <= limit.vgprs
    }
}

/// The hardware hands out VGPRs in multiples of this.
pub fn vgpr_granule(program: &Program) -> u32 {
    512 / program.wave_size
}

impl Add for Demand {
    type Output = Demand;

    fn add(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs + other.sgprs, vgprs: self.vgprs + other.vgprs }
    }
}

impl Sub for Demand {
    type Output = Demand;

    fn sub(self, other: Demand) -> Demand {
        Demand { sgprs: self.sgprs - other.sgprs, vgprs: self.vgprs - other.vgprs }
    }
}

impl AddAssign for Demand {
    fn add_assign(&mut self, other: Demand) {
        *self = *self + other;
    }
}

impl SubAssign for Demand {
    fn sub_assign(&mut self, other: Demand) {
        *self = *self - other;
    }
}

/// Whether a result needs registers of its own while the operands are still being read.
pub fn is_early(instr: &Instr, def: &Def) -> bool {
    match def.constraint {
        Constraint::EarlyClobber => true,
        Constraint::Tied(operand) => !instr.operands[usize::from(operand)].kill,
        _ => false,
    }
}

/// Whether a result gets registers. Copies leave out what nothing uses.
pub fn is_written(instr: &Instr, def: &Def) -> bool {
    !(def.dead && def.constraint != Constraint::Fixed && instr.is_parallel_copy())
}
