//! The operand of `s_waitcnt`.

/// How many operations may still be outstanding on each counter. Stores have a counter of their
/// own, which `s_waitcnt_vscnt` takes as a plain number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub vm: u8,
    pub exp: u8,
    pub lgkm: u8,
}

impl Wait {
    /// Each counter's largest value, which waits for nothing.
    pub const NONE: Wait = Wait { vm: 63, exp: 7, lgkm: 63 };

    /// A count past a counter's range is met already, so it becomes no wait.
    pub fn pack(self) -> u16 {
        let vm = u16::from(self.vm.min(Wait::NONE.vm));
        let exp = u16::from(self.exp.min(Wait::NONE.exp));
        let lgkm = u16::from(self.lgkm.min(Wait::NONE.lgkm));
        vm & 15 | exp << 4 | lgkm << 8 | vm >> 4 << 14
    }

    pub fn unpack(bits: u16) -> Wait {
        Wait {
            vm: (bits & 15 | bits >> 14 << 4) as u8,
            exp: (bits >> 4 & 7) as u8,
            lgkm: (bits >> 8 & 63) as u8,
        }
    }
}
