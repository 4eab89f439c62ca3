//! Finishes the parallel copies that the allocator makes.

use super::Allocator;
use super::file::{Halves, Shape, Span};
use crate::backend::copies::for_each_piece;
use crate::backend::mir::{Bank, Class, Def, Instr, Place, Pseudo, Source};
use crate::isa::Reg;

/// Any parallel copy as a [`Pseudo::Copy`] of its pieces.
fn flattened(instr: &Instr, classes: &[Class]) -> Instr {
    let mut copy = Instr { order: instr.order, ..Instr::pseudo(Pseudo::Copy, &[], &[]) };
    for_each_piece(instr, classes, |def, operand| {
        copy.defs.push(def);
        copy.operands.push(operand);
    });
    copy
}

/// Makes the moves that clear the way for a copy part of that copy.
pub fn absorb(instr: &mut Instr, moves: &mut Instr, classes: &[Class]) {
    *instr = flattened(instr, classes);
    instr.defs.extend(moves.defs.drain(..));
    instr.operands.extend(moves.operands.drain(..));
}

/// Lets a copy write the whole register of a 16-bit value, if the high half is not in `used`.
pub fn widen_halves(copy: &mut Instr, classes: &[Class], used: &Halves) {
    for def in copy.defs.iter_mut().filter(|def| classes[def.temp.index()] == Class::HALF) {
        let high = Span::new(Place(def.place.0 | 1), 1);
        def.owns_register = !def.place.is_high_half() && !used.touches(high);
    }
}

impl Allocator<'_> {
    /// Gives a copy whose SGPR moves may form a cycle a register to break it with, since a swap by
    /// `s_xor` would destroy `scc`. There always is one outside `used`, which is what is live
    /// after the copy: `vcc` and `m0` are not counted among the registers that demand may fill.
    pub(super) fn provide_spare(&mut self, copy: &mut Instr, used: Halves) {
        let mut written = Halves::default();
        let mut read: smallvec::SmallVec<[Span; 8]> = Default::default();
        for_each_piece(copy, &self.classes, |def, operand| {
            let moves = matches!(operand.source, Source::Temp(_)) && def.place != operand.place;
            if moves && !def.place.reg().is_vgpr() {
                written.insert(Span::new(def.place, operand.halves));
                read.push(Span::new(operand.place, operand.halves));
            }
        });
        if read.into_iter().filter(|&span| written.touches(span)).count() < 2 {
            return;
        }
        let file = &mut self.files[Bank::Sgpr as usize];
        let shape = Shape::of(Class::sgprs(1));
        let special = [Reg::VCC, Reg(Reg::VCC.0 + 1), Reg::M0].map(Place::of);
        let place = file.places(shape).chain(special).find(|&place| !used.touches(shape.at(place)));
        let place = place.expect("more SGPRs than demand");
        file.touch(shape.at(place));
        *copy = flattened(copy, &self.classes);
        copy.defs.push(Def { place, dead: true, ..Def::new(self.spare) });
    }
}
