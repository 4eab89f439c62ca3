//! Registers and spill slots that hold symbols, and the machine instructions that move them.

use super::Verdict;
use super::symbols::Symbol;
use crate::backend::mir::{Bank, Home, Place, Program, Slot};
use crate::isa::{Fields, Instruction, Op, Operand, Reg, Select, Type};

/// A bank's registers, then its spill slots, in halves.
pub type Contents = Vec<Symbol>;

const REGISTER_HALVES: usize = 512;

/// Keeps what two paths agree on, and tells whether that is news.
pub fn merge(known: &mut Option<Contents>, arriving: Contents) -> bool {
    let Some(known) = known else {
        *known = Some(arriving);
        return true;
    };
    let mut changed = false;
    for (known, arriving) in known.iter_mut().zip(arriving) {
        if !known.accepts(arriving) {
            (*known, changed) = (Symbol::UNKNOWN, true);
        }
    }
    changed
}

pub struct Machine {
    banks: [Contents; 2],
    /// Whether `exec` holds the lanes that are at this point of the program.
    pub has_lanes: bool,
    wave_size: u32,
    first_whole_wave_vgpr: Reg,
    first_lane: u32,
    first_scratch_byte: u32,
}

impl Machine {
    pub fn new(program: &Program, reserved_bytes: u32, reserved_vgprs: u16) -> Machine {
        let lanes = u32::from(program.whole_wave_vgprs - reserved_vgprs) * program.wave_size;
        let slots = [2 * lanes, (program.scratch_bytes_per_lane - reserved_bytes) / 2];
        Machine {
            banks: slots.map(|halves| vec![Symbol::UNKNOWN; REGISTER_HALVES + halves as usize]),
            has_lanes: true,
            wave_size: program.wave_size,
            first_whole_wave_vgpr: Reg::vgpr(program.first_whole_wave_vgpr),
            first_lane: u32::from(reserved_vgprs) * program.wave_size,
            first_scratch_byte: reserved_bytes,
        }
    }

    pub fn load(&mut self, entry: &[Option<Contents>; 2]) {
        for (bank, entry) in self.banks.iter_mut().zip(entry) {
            match entry {
                Some(contents) => bank.copy_from_slice(contents),
                None => bank.fill(Symbol::UNKNOWN),
            }
        }
        self.forget_exec();
    }

    pub fn contents(&self, bank: Bank) -> &Contents {
        &self.banks[bank as usize]
    }

    pub fn forget_exec(&mut self) {
        for half in Place::of(Reg::EXEC).0..Place::of(Reg::EXEC).0 + 4 {
            self.banks[0][usize::from(half)] = Symbol::register(Place(half));
        }
    }

    pub fn clobber_scc(&mut self) {
        self.banks[0][usize::from(Place::of(Reg::SCC).0)..][..2].fill(Symbol::UNKNOWN);
    }

    pub fn read(&self, place: Place) -> Symbol {
        self.banks[usize::from(place.reg().is_vgpr())][usize::from(place.0) % REGISTER_HALVES]
    }

    pub fn write(&mut self, place: Place, symbol: Symbol) -> Verdict {
        if place.reg() >= self.first_whole_wave_vgpr {
            return Err(format!("{place:?} is beyond the VGPRs that were allocated"));
        } else if place.reg().is_vgpr() {
            self.need_lanes()?;
        }
        self.banks[usize::from(place.reg().is_vgpr())][usize::from(place.0) % REGISTER_HALVES] =
            symbol;
        Ok(())
    }

    fn need_lanes(&self) -> Verdict {
        if self.has_lanes { Ok(()) } else { Err("vector code under another block's `exec`".into()) }
    }

    /// An index into the contents of the home's bank.
    pub fn cell_of(&self, home: Home, half: u16) -> Verdict<usize> {
        let (bank, first) = match home {
            Home::Register(place) => return Ok(usize::from(place.0 + half) % REGISTER_HALVES),
            Home::Spilled(Slot::Lane(lane)) => {
                (0, lane.checked_sub(self.first_lane).map(|lane| 2 * lane))
            }
            Home::Spilled(Slot::Scratch(byte)) => {
                (1, byte.checked_sub(self.first_scratch_byte).map(|byte| byte / 2))
            }
        };
        let cell = first.map(|first| REGISTER_HALVES + first as usize + usize::from(half));
        cell.filter(|&cell| cell < self.banks[bank].len())
            .ok_or_else(|| format!("{home:?} is no spill slot"))
    }

    pub fn run(&mut self, mut code: &[Instruction]) -> Verdict {
        while let [first, rest @ ..] = code {
            code = match rest {
                [second, third, rest @ ..] if first.op == Op::v_xor_b32 => {
                    self.swap_halves([first, second, third])?;
                    rest
                }
                _ => {
                    self.step(first)?;
                    rest
                }
            };
        }
        Ok(())
    }

    fn source(&self, operand: Operand, dwords: u8) -> Vec<Symbol> {
        let bits = operand.constant_bits(if dwords == 2 { Type::I64 } else { Type::I32 });
        let half = |half: u16| match (operand, bits) {
            (Operand::Reg(reg, _), _) => self.read(Place(Place::of(reg).0 + half)),
            (_, Some(bits)) => Symbol::constant((bits >> (16 * half)) as u16),
            _ => Symbol::UNKNOWN,
        };
        (0..2 * u16::from(dwords)).map(half).collect()
    }

    fn number(&self, operand: Operand) -> Verdict<u32> {
        let halves = self.source(operand, 1);
        let both = halves[0].as_constant().zip(halves[1].as_constant());
        both.map(|(low, high)| u32::from(high) << 16 | u32::from(low))
            .ok_or_else(|| format!("{operand:?} is not constant"))
    }

    fn write_all(&mut self, def: Operand, first_half: u16, symbols: &[Symbol]) -> Verdict {
        let first = place_of(def)?.0 + first_half;
        (first..).zip(symbols).try_for_each(|(half, &symbol)| self.write(Place(half), symbol))
    }

    fn step(&mut self, instruction: &Instruction) -> Verdict {
        let &Instruction { op, defs: [def, _], operands: [a, b, c, _], fields } = instruction;
        let constant =
            |bits: u32| vec![Symbol::constant(bits as u16), Symbol::constant((bits >> 16) as u16)];
        if op.is_salu() && a.is_vgpr() {
            return Err(format!("{} reads a VGPR", op.name()));
        }
        let result = match (op, fields) {
            (Op::v_mov_b32, Fields::Sdwa(sdwa)) if sdwa.preserve => {
                let moved = self.source(a, 1)[usize::from(word(sdwa.sources[0]))];
                return self.write_all(def, word(sdwa.destination), &[moved]);
            }
            (Op::v_mov_b32 | Op::s_mov_b32, Fields::None) => self.source(a, 1),
            (Op::s_mov_b64, _) => self.source(a, 2),
            (Op::v_lshrrev_b64, _) if self.number(a)? == 0 => self.source(b, 2),
            (Op::s_movk_i32, Fields::Immediate(bits)) => constant(bits as i16 as u32),
            (Op::s_brev_b32 | Op::v_bfrev_b32, _) => constant(self.number(a)?.reverse_bits()),
            (Op::s_bfm_b32, _) => {
                constant(((1 << (self.number(a)? & 31)) - 1) << (self.number(b)? & 31))
            }
            (Op::v_alignbit_b32, _) if self.number(c)? == 16 => {
                vec![self.source(b, 1)[1], self.source(a, 1)[0]]
            }
            (Op::v_and_b32 | Op::v_or_b32, Fields::None) => {
                let halves = self.source(a, 1).into_iter().zip(self.source(b, 1));
                halves.map(|(mask, half)| masked(op, mask, half)).collect()
            }
            (Op::v_swap_b32, _) => {
                let (old, new) = (self.source(def, 1), self.source(a, 1));
                self.write_all(a, 0, &old)?;
                new
            }
            (Op::v_writelane_b32, _) => return self.store(self.lane(def, b)?, self.source(a, 1)),
            (Op::v_readlane_b32, _) => self.fetch(self.lane(a, b)?, 2)?,
            (_, Fields::Memory { offset, .. }) => return self.access_scratch(instruction, offset),
            _ => return Err(format!("{instruction:?} is not known to move values")),
        };
        self.write_all(def, 0, &result)
    }

    /// `a ^= b; b ^= a; a ^= b`.
    fn swap_halves(&mut self, code: [&Instruction; 3]) -> Verdict {
        let places = |instruction: &Instruction| {
            let (Op::v_xor_b32, Fields::Sdwa(sdwa)) = (instruction.op, instruction.fields) else {
                return None;
            };
            let half = |operand, select| Some(Place(place_of(operand).ok()?.0 + word(select)));
            let sources =
                [0, 1].map(|index| half(instruction.operands[index], sdwa.sources[index]));
            Some((half(instruction.defs[0], sdwa.destination)?, sources[0]?, sources[1]?))
                .filter(|_| sdwa.preserve)
        };
        match code.map(places) {
            [Some((to, a, b)), second, third]
                if to == a && a != b && (second, third) == (Some((b, a, b)), Some((a, a, b))) =>
            {
                let (old_a, old_b) = (self.read(a), self.read(b));
                self.write(a, old_b).and(self.write(b, old_a))
            }
            _ => Err(format!("{code:?} is no swap")),
        }
    }

    fn lane(&self, vgpr: Operand, lane: Operand) -> Verdict<Slot> {
        let vgpr = place_of(vgpr)?.reg().0.checked_sub(self.first_whole_wave_vgpr.0);
        let vgpr = vgpr.ok_or("a spill to the lanes of an ordinary VGPR")?;
        Ok(Slot::Lane(u32::from(vgpr) * self.wave_size + self.number(lane)? % self.wave_size))
    }

    fn access_scratch(&mut self, instruction: &Instruction, offset: i32) -> Verdict {
        let &Instruction { op, defs: [def, _], operands: [_, address, data, _], .. } = instruction;
        self.need_lanes()?;
        if !(0..2048).contains(&offset) {
            return Err(format!("scratch offset {offset} cannot be encoded"));
        }
        let base = if address == Operand::None { 0 } else { self.number(address)? };
        let slot = Slot::Scratch(base + offset as u32);
        let (first, halves) = (u16::from(op.is_d16_high()), u16::from(op.access_bytes() / 2));
        if def == Operand::None {
            self.store(
                slot,
                self.source(data, data.dwords())[first.into()..][..halves.into()].to_vec(),
            )
        } else {
            self.write_all(def, first, &self.fetch(slot, halves)?)
        }
    }

    fn store(&mut self, slot: Slot, symbols: Vec<Symbol>) -> Verdict {
        for (half, symbol) in (0..).zip(symbols) {
            let cell = self.cell_of(Home::Spilled(slot), half)?;
            self.banks[bank_of(slot)][cell] = symbol;
        }
        Ok(())
    }

    fn fetch(&self, slot: Slot, halves: u16) -> Verdict<Vec<Symbol>> {
        (0..halves)
            .map(|half| Ok(self.banks[bank_of(slot)][self.cell_of(Home::Spilled(slot), half)?]))
            .collect()
    }
}

fn bank_of(slot: Slot) -> usize {
    matches!(slot, Slot::Scratch(_)).into()
}

fn word(select: Select) -> u16 {
    (select == Select::Word(1)).into()
}

fn place_of(operand: Operand) -> Verdict<Place> {
    match operand {
        Operand::Reg(reg, _) => Ok(Place::of(reg)),
        _ => Err(format!("{operand:?} is no register")),
    }
}

fn masked(op: Op, mask: Symbol, half: Symbol) -> Symbol {
    match (op, mask.as_constant(), half.as_constant()) {
        (Op::v_and_b32, Some(0xffff), _) | (Op::v_or_b32, Some(0), _) => half,
        (Op::v_and_b32, Some(0), _) | (Op::v_or_b32, Some(_), Some(0)) => mask,
        _ => Symbol::UNKNOWN,
    }
}
