//! A name for every 16 bits that a program computes. A copy has the name of its source.

use crate::backend::mir::{Instr, Opcode, Operand, Place, Program, Pseudo, Source, Temp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol(u32);

const FIRST_REGISTER: u32 = 1 << 16;
const FIRST_VALUE: u32 = 1 << 17;

impl Symbol {
    /// In a register, bits of no use; as a value, bits that nothing depends on.
    pub const UNKNOWN: Symbol = Symbol(u32::MAX);

    pub fn constant(bits: u16) -> Symbol {
        Symbol(bits.into())
    }

    /// The present contents of a register that is not allocated.
    pub fn register(place: Place) -> Symbol {
        Symbol(FIRST_REGISTER + u32::from(place.0))
    }

    pub fn as_constant(self) -> Option<u16> {
        self.0.try_into().ok()
    }

    pub fn accepts(self, found: Symbol) -> bool {
        self == found || self == Symbol::UNKNOWN
    }
}

pub struct Symbols {
    /// Where each temporary's halves begin, and where the last one's end.
    starts: Vec<u32>,
    halves: Vec<Symbol>,
    saved_registers: Vec<Temp>,
}

impl Symbols {
    pub fn of(program: &Program) -> Symbols {
        let (mut starts, mut end) = (vec![0], 0);
        for class in &program.classes {
            end += u32::from(class.halves);
            starts.push(end);
        }
        let halves = (FIRST_VALUE..FIRST_VALUE + end).map(Symbol).collect();
        let mut symbols = Symbols { starts, halves, saved_registers: Vec::new() };
        program
            .blocks
            .iter()
            .flat_map(|block| &block.instrs)
            .for_each(|instr| symbols.learn(instr));
        symbols.saved_registers.sort_unstable();
        symbols
    }

    fn learn(&mut self, instr: &Instr) {
        let Opcode::Pseudo(pseudo) = instr.opcode else { return };
        let (defs, operands) = (&instr.defs[..], &instr.operands[..]);
        match (pseudo, operands) {
            (Pseudo::Copy, _) => {
                for (def, operand) in defs.iter().zip(operands) {
                    match operand.source {
                        Source::Reg(_) => self.saved_registers.push(def.temp),
                        _ => self.name([def.temp], self.spelled(operand)),
                    }
                }
            }
            (Pseudo::Collect | Pseudo::Split, _) => {
                let halves = operands.iter().flat_map(|operand| self.spelled(operand)).collect();
                self.name(defs.iter().map(|def| def.temp), halves);
            }
            (Pseudo::ArrayRead(element), [array]) => {
                self.name(
                    [defs[0].temp],
                    self.spelled(array).split_off(2 * usize::from(element.0)),
                );
            }
            (Pseudo::ArrayWrite(element), [array, value]) => {
                let mut halves = self.spelled(array);
                let (first, value) = (2 * usize::from(element.0), self.spelled(value));
                halves[first..][..value.len()].copy_from_slice(&value);
                self.name([defs[0].temp], halves);
            }
            _ => {}
        }
    }

    fn spelled(&self, operand: &Operand) -> Vec<Symbol> {
        (0..operand.halves).map(|half| self.of_operand(operand, half)).collect()
    }

    fn name(&mut self, temps: impl IntoIterator<Item = Temp>, halves: Vec<Symbol>) {
        let mut halves = halves.into_iter();
        for temp in temps {
            for index in self.starts[temp.index()]..self.starts[temp.index() + 1] {
                self.halves[index as usize] = halves.next().unwrap_or(Symbol::UNKNOWN);
            }
        }
    }

    /// Unknown for a temporary that was added later.
    pub fn of_temp(&self, temp: Temp, half: u16) -> Symbol {
        let Some(&[start, end]) = self.starts.get(temp.index()..temp.index() + 2) else {
            return Symbol::UNKNOWN;
        };
        let halves = &self.halves[start as usize..end as usize];
        halves.get(usize::from(half)).copied().unwrap_or(Symbol::UNKNOWN)
    }

    pub fn of_operand(&self, operand: &Operand, half: u16) -> Symbol {
        match operand.source {
            Source::Undef => Symbol::UNKNOWN,
            Source::Temp(temp) => self.of_temp(temp, half),
            Source::Constant(bits) => {
                Symbol::constant((i64::from(bits as i32) >> (16 * half.min(3))) as u16)
            }
            Source::Reg(reg) => Symbol::register(Place(Place::of(reg).0 + half)),
        }
    }

    pub fn is_saved_register(&self, temp: Temp) -> bool {
        self.saved_registers.binary_search(&temp).is_ok()
    }

    pub fn describe(&self, symbol: Symbol) -> String {
        match symbol {
            Symbol::UNKNOWN => "nothing that all paths agree on".into(),
            Symbol(bits @ ..FIRST_REGISTER) => format!("the constant {bits:#x}"),
            Symbol(..FIRST_VALUE) => "a special register's value".into(),
            Symbol(value) => {
                let temp = self.starts.partition_point(|&start| start <= value - FIRST_VALUE) - 1;
                format!("half {} of %{temp}", value - FIRST_VALUE - self.starts[temp])
            }
        }
    }
}
