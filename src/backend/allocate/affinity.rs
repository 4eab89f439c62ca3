//! Which values would like to share registers, found in one walk backwards.
//!
//! A phi, a tuple or an image's addresses are a *target*, with a *seat* for each operand. A value
//! that dies in a target is bound for its seat, and so is whatever is tied to that value.

use std::ops::Range;

use super::file::Shape;
use crate::backend::counters::Counters;
use crate::backend::liveness::Liveness;
use crate::backend::mir::{
    Bank, Class, Constraint, Def, Instr, Opcode, Operand, Program, Pseudo, Temp,
};
use crate::backend::options::PhiAffinity;
use crate::isa::{Format, Reg};

const NONE: u32 = u32::MAX;
/// An image instruction's addresses follow its descriptor, sampler and data.
const FIRST_ADDRESS: usize = 3;

/// How far a value looks along targets that are bound for other targets.
pub const HORIZON: usize = 6;

/// Instructions are numbered through the whole program.
pub type Position = u32;

pub struct Target {
    /// What it defines, which may be bound for another target.
    pub temp: Option<Temp>,
    pub shape: Shape,
    pub seats: Range<u32>,
    /// When its last operand arrives.
    pub complete: Position,
    pub is_phi: bool,
}

pub struct Seat {
    pub target: u32,
    pub offset: u16,
    pub halves: u16,
    /// When the first value that is bound for it is defined.
    pub needed: Position,
}

#[derive(Clone, Copy)]
pub struct Leaning {
    seat: u32,
    /// From the seat to the value, which may be a tuple of which only a part is bound there.
    offset: i16,
    /// The target that defines it.
    target: u32,
    /// Its last use, or that of the last value that is tied to it.
    pub end: Position,
    /// `vcc` or `m0`.
    pub register: Option<Reg>,
    pub is_array: bool,
    /// Some instruction cannot read it from a high half.
    pub needs_low_half: bool,
}

pub struct Affinities {
    leanings: Vec<Leaning>,
    pub targets: Vec<Target>,
    pub seats: Vec<Seat>,
}

impl Affinities {
    pub fn of(&self, temp: Temp) -> &Leaning {
        &self.leanings[temp.index()]
    }

    /// The target that a value is bound for, and its offset there.
    pub fn bound_for(&self, temp: Temp) -> Option<(usize, i32)> {
        let leaning = self.of(temp);
        let seat = self.seats.get(leaning.seat as usize)?;
        Some((seat.target as usize, i32::from(seat.offset) + i32::from(leaning.offset)))
    }

    pub fn target_defining(&self, temp: Temp) -> Option<usize> {
        Some(self.of(temp).target).filter(|&target| target != NONE).map(|target| target as usize)
    }

    pub fn seats_of(&self, target: usize) -> &[Seat] {
        let Range { start, end } = self.targets[target].seats;
        &self.seats[start as usize..end as usize]
    }

    pub fn find(
        program: &Program,
        liveness: &Liveness,
        phis: PhiAffinity,
        counters: &mut Counters,
    ) -> Affinities {
        let neutral = Leaning {
            seat: NONE,
            offset: 0,
            target: NONE,
            end: 0,
            register: None,
            is_array: false,
            needs_low_half: false,
        };
        let mut all = Affinities {
            leanings: vec![neutral; program.classes.len()],
            targets: Vec::new(),
            seats: Vec::new(),
        };
        let mut position = program.blocks.iter().map(|block| block.instrs.len() as u32).sum();
        for (index, block) in program.blocks.iter().enumerate().rev() {
            all.leave_block(program, liveness, index, position);
            program.for_each_fed_phi(index, |phi, operand| {
                counters.outliving_phi_operands +=
                    u32::from(operand.temp().is_some() && !operand.kill);
                all.feed_phi(&program.classes, phi, operand, position, phis);
            });
            let mut vcc_taken = position - 1;
            for instr in block.instrs.iter().rev() {
                position -= 1;
                all.visit(&program.classes, instr, position, &mut vcc_taken);
            }
        }
        all
    }

    /// What is live around a loop lasts to its end.
    fn leave_block(&mut self, program: &Program, liveness: &Liveness, block: usize, end: Position) {
        for header in program.blocks[block].linear_succs.iter().filter(|to| to.index() <= block) {
            for bank in Bank::ALLOCATED {
                liveness
                    .live_in(header.index(), bank)
                    .iter()
                    .for_each(|&temp| self.read(temp, end));
            }
        }
    }

    fn read(&mut self, temp: Temp, position: Position) {
        let end = &mut self.leanings[temp.index()].end;
        *end = position.max(*end);
    }

    fn feed_phi(
        &mut self,
        classes: &[Class],
        phi: &Instr,
        operand: &Operand,
        end: Position,
        mode: PhiAffinity,
    ) {
        operand.temp().into_iter().for_each(|temp| self.read(temp, end));
        let def = phi.defs[0];
        if mode == PhiAffinity::None || def.dead {
            return;
        }
        let class = classes[def.temp.index()];
        let target = self.target_defining(def.temp).unwrap_or_else(|| {
            let target = self.add_target(Some(def.temp), Shape::of(class), end, true);
            self.add_seat(0, class.halves, end);
            target
        });
        let Some(temp) = operand.temp().filter(|temp| classes[temp.index()] == class) else {
            return;
        };
        // An operand that outlives the phi cannot share its register. Binding it there would
        // only cost it a better seat, and lead the phi's other operands to an occupied register.
        let bind = if operand.kill { self.of(temp).seat == NONE } else { mode == PhiAffinity::All };
        if bind {
            self.bind(temp, self.targets[target].seats.start, 0);
        }
    }

    fn add_target(
        &mut self,
        temp: Option<Temp>,
        shape: Shape,
        complete: Position,
        is_phi: bool,
    ) -> usize {
        let (target, seat) = (self.targets.len(), self.seats.len() as u32);
        self.targets.push(Target { temp, shape, seats: seat..seat, complete, is_phi });
        if let Some(temp) = temp {
            self.leanings[temp.index()].target = target as u32;
        }
        target
    }

    /// Adds a seat to the newest target.
    fn add_seat(&mut self, offset: u16, halves: u16, needed: Position) -> u32 {
        let target = self.targets.len() - 1;
        self.targets[target].seats.end += 1;
        self.seats.push(Seat { target: target as u32, offset, halves, needed });
        self.seats.len() as u32 - 1
    }

    fn bind(&mut self, temp: Temp, seat: u32, offset: i16) {
        let leaning = &mut self.leanings[temp.index()];
        (leaning.seat, leaning.offset) = (seat, offset);
    }

    /// A dying operand passes its registers on to `heir`, which begins `offset` halves into them.
    fn bequeath(&mut self, classes: &[Class], operand: &Operand, heir: Temp, offset: u16) {
        let Some(temp) = operand.temp().filter(|_| operand.kill) else { return };
        if classes[temp.index()].bank == classes[heir.index()].bank {
            let heir = *self.of(heir);
            self.read(temp, heir.end);
            if self.of(temp).seat == NONE {
                self.bind(temp, heir.seat, heir.offset - offset as i16);
            }
        }
    }

    fn gather(
        &mut self,
        classes: &[Class],
        temp: Option<Temp>,
        class: Class,
        parts: &[Operand],
        position: Position,
    ) {
        self.add_target(temp, Shape::of(class), position, false);
        let mut offset = 0;
        for part in parts {
            let seat = self.add_seat(offset, part.halves, position);
            offset += part.halves;
            // Addresses are only read, so they need not die there.
            if let Some(value) = part.temp().filter(|_| part.kill || temp.is_none())
                && classes[value.index()].bank == class.bank
                && self.of(value).seat == NONE
            {
                self.bind(value, seat, 0);
            }
        }
    }

    /// The phi without a seat of its own that a value leads to, through phis alone.
    fn last_phi(&self, temp: Temp) -> Option<Temp> {
        let next = |&temp: &Temp| {
            let (target, offset) = self.bound_for(temp)?;
            self.targets[target].temp.filter(|_| self.targets[target].is_phi && offset == 0)
        };
        let mut phis = std::iter::successors(next(&temp), next).take(HORIZON - 1);
        phis.find(|&phi| self.of(phi).seat == NONE)
    }

    /// Phis that take the parts of one tuple should lie side by side, whichever is placed first.
    fn line_up_phis(&mut self, classes: &[Class], split: &Instr, position: Position) {
        let Some(tuple) = split.operands[0].temp().filter(|_| split.operands[0].kill) else {
            return;
        };
        let class = classes[tuple.index()];
        let takes_part = |def: &&Def| {
            classes[def.temp.index()].bank == class.bank && self.last_phi(def.temp).is_some()
        };
        if split.defs.iter().filter(takes_part).count() < 2 {
            return;
        }
        self.add_target(None, Shape::of(class), position, false);
        let mut offset = 0;
        for def in &split.defs {
            let halves = classes[def.temp.index()].halves;
            let seat = self.add_seat(offset, halves, position);
            offset += halves;
            if let Some(phi) = self.last_phi(def.temp) {
                self.bind(phi, seat, 0);
            }
        }
    }

    fn visit(
        &mut self,
        classes: &[Class],
        instr: &Instr,
        position: Position,
        vcc_taken: &mut Position,
    ) {
        for def in &instr.defs {
            let leaning = &mut self.leanings[def.temp.index()];
            if let Some(seat) = self.seats.get_mut(leaning.seat as usize) {
                // A phi's seat is wanted anew on each path; the last path is the one to plan for.
                let target = &self.targets[seat.target as usize];
                if !target.is_phi || !instr.is_phi() && seat.needed == target.complete {
                    seat.needed = position;
                }
            }
            match def.constraint {
                Constraint::Tied(operand) | Constraint::PreferOperand(operand) => {
                    self.bequeath(classes, &instr.operands[usize::from(operand)], def.temp, 0);
                }
                // Taking the mask that begins last, again and again, gives `vcc` to the most masks.
                Constraint::PreferVcc if leaning.end <= *vcc_taken => {
                    leaning.register = Some(Reg::VCC);
                    *vcc_taken = position;
                }
                _ => {}
            }
        }
        match instr.opcode {
            Opcode::Pseudo(Pseudo::Phi | Pseudo::LinearPhi) => return,
            Opcode::Pseudo(Pseudo::Copy) => {
                for (def, operand) in instr.defs.iter().zip(&instr.operands) {
                    self.bequeath(classes, operand, def.temp, 0);
                }
            }
            Opcode::Pseudo(Pseudo::Split) => {
                self.line_up_phis(classes, instr, position);
                let mut offset = 0;
                for def in &instr.defs {
                    self.bequeath(classes, &instr.operands[0], def.temp, offset);
                    offset += classes[def.temp.index()].halves;
                }
            }
            Opcode::Pseudo(Pseudo::Collect) => {
                let tuple = instr.defs[0].temp;
                self.gather(
                    classes,
                    Some(tuple),
                    classes[tuple.index()],
                    &instr.operands,
                    position,
                );
            }
            Opcode::Pseudo(Pseudo::ArrayRead(_) | Pseudo::ArrayWrite(_)) => {
                if let Some(array) = instr.operands[0].temp() {
                    self.leanings[array.index()].is_array = true;
                }
            }
            Opcode::Machine(op)
                if op.format() == Format::Mimg && instr.operands.len() > FIRST_ADDRESS + 1 =>
            {
                let addresses = &instr.operands
                    [FIRST_ADDRESS..instr.operands.len() - usize::from(instr.masked)];
                let halves = addresses.iter().map(|address| address.halves).sum();
                self.gather(classes, None, Class { bank: Bank::Vgpr, halves }, addresses, position);
            }
            _ => {}
        }
        for operand in &instr.operands {
            let Some(temp) = operand.temp() else { continue };
            let leaning = &mut self.leanings[temp.index()];
            leaning.end = leaning.end.max(position);
            leaning.needs_low_half |= !operand.any_half && !instr.is_parallel_copy();
            if operand.fixed {
                leaning.register = Some(operand.place.reg());
            }
        }
    }
}
