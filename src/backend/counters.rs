//! How often the backend's rare situations arose, for `--set counters=on`.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counters {
    /// Operands that are still live after their phi.
    pub outliving_phi_operands: u32,
    /// Values that had to move again while room was made for one instruction.
    pub displaced_twice: u32,
    /// Placements that were worked out and not taken.
    pub discarded_plans: u32,
    /// Instructions for which a whole bank was repacked.
    pub compactions: u32,
    /// Register arrays that were copied or moved.
    pub moved_arrays: u32,
    /// Phis that were left in a spill slot.
    pub spilled_phis: u32,
    /// Constants that were loaded again instead of spilled.
    pub rebuilt_constants: u32,
    /// Scalar loads that were repeated, so that their results need not be spilled.
    pub repeated_loads: u32,
    /// Multiplies and clamps that were not made output modifiers, since nothing used them any more.
    pub dead_multiplies: u32,
}

impl Counters {
    pub fn statistics(&self) -> impl Iterator<Item = (&'static str, u64)> {
        [
            ("Outliving Phi Operands", self.outliving_phi_operands),
            ("Displaced Twice", self.displaced_twice),
            ("Discarded Plans", self.discarded_plans),
            ("Compactions", self.compactions),
            ("Moved Arrays", self.moved_arrays),
            ("Spilled Phis", self.spilled_phis),
            ("Rebuilt Constants", self.rebuilt_constants),
            ("Repeated Loads", self.repeated_loads),
            ("Dead Multiplies", self.dead_multiplies),
        ]
        .into_iter()
        .map(|(name, count)| (name, u64::from(count)))
    }
}
