//! Collects steps into blocks, folding constants and keeping variables in values within a block.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use crate::verify::interpreter::cell::{Cell, Trust, from_real, mask};
use crate::verify::interpreter::float::{Float, FloatOp};
use crate::verify::interpreter::integer::IntOp;
use crate::verify::interpreter::program::{Block, Exit, Operation, Pure, Slot, Slots, Step};
use crate::verify::random::QuickMap;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Constant(Cell),
    /// Its row is reused once it is dead.
    Temporary,
    /// Part of a variable that is indexed or outlives the function: it keeps its row and its order.
    Pinned,
    /// Never written. It is pinned once it is read.
    Input {
        is_read: bool,
    },
}

/// The value that a variable's scalar has so far in this block.
#[derive(Clone, Copy)]
struct Held {
    value: Slot,
    is_stored: bool,
}

/// The operations that give the same each time within a block.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Repeatable {
    Pure(Pure),
    Descriptor { resource: u32, non_uniform: bool },
    BufferAddress,
}

#[derive(Default)]
pub struct Builder {
    pub roles: Vec<Role>,
    pub blocks: Vec<Block>,
    pub step_count: usize,
    pub covers: SmallVec<[u32; 2]>,
    steps: Vec<Step>,
    constants: QuickMap<(u64, u8), Slot>,
    held: BTreeMap<Slot, Held>,
    computed: QuickMap<(Repeatable, Slots), Slot>,
    /// The rules for floats of 16, 32 and 64 bits.
    pub floats: [Float; 3],
    /// Whether the instruction being decoded is `NoContraction`.
    pub precise: bool,
}

impl Builder {
    /// Returns the first of `count` slots in a row.
    pub fn allocate(&mut self, role: Role, count: u32) -> Slot {
        let first = self.roles.len();
        self.roles.resize(first + count as usize, role);
        first as Slot
    }

    pub fn constant(&mut self, cell: Cell) -> Slot {
        if cell != (Cell { trust: cell.trust, ..Cell::exact(cell.bits) }) {
            return self.allocate(Role::Constant(cell), 1);
        }
        *self.constants.entry((cell.bits, cell.trust as u8)).or_insert_with(|| {
            self.roles.push(Role::Constant(cell));
            self.roles.len() as Slot - 1
        })
    }

    pub fn bits(&mut self, bits: u64) -> Slot {
        self.constant(Cell::exact(bits))
    }

    pub fn real(&mut self, value: f64, width: u8) -> Slot {
        self.bits(from_real(value, width))
    }

    pub fn known(&self, slot: Slot) -> Option<u64> {
        match self.roles[slot as usize] {
            Role::Constant(cell) if cell.bit_trust() == Trust::Sure => Some(cell.bits),
            _ => None,
        }
    }

    pub fn push(&mut self, operation: Operation, results: Slots, operands: &[Slot]) {
        self.step_count += 1;
        self.steps.push(Step { operation, results, operands: operands.into() });
    }

    pub fn emit_many(&mut self, operation: Operation, results: u32, operands: &[Slot]) -> Slots {
        let first = self.allocate(Role::Temporary, results);
        self.push(operation, (first..first + results).collect(), operands);
        (first..first + results).collect()
    }

    pub fn emit(&mut self, operation: Operation, operands: &[Slot]) -> Slot {
        self.emit_many(operation, 1, operands)[0]
    }

    pub fn pure(&mut self, pure: Pure, operands: &[Slot]) -> Slot {
        let cell = |&slot: &Slot| match self.roles[slot as usize] {
            Role::Constant(cell) => Some(cell),
            _ => None,
        };
        match operands.iter().map(cell).collect::<Option<SmallVec<[Cell; 4]>>>() {
            Some(cells) => self.constant(pure.evaluate(&cells)),
            None => self.emit_once(Repeatable::Pure(pure), operands),
        }
    }

    /// Like [`Self::emit`], unless this block has computed the same already.
    pub fn emit_once(&mut self, operation: Repeatable, operands: &[Slot]) -> Slot {
        let key = (operation, Slots::from(operands));
        if let Some(&slot) = self.computed.get(&key) {
            return slot;
        }
        let operation = match operation {
            Repeatable::Pure(pure) => Operation::Pure(pure),
            Repeatable::Descriptor { resource, non_uniform } => {
                Operation::Descriptor { resource, non_uniform }
            }
            Repeatable::BufferAddress => Operation::BufferAddress,
        };
        let slot = self.emit(operation, operands);
        self.computed.insert(key, slot);
        slot
    }

    pub fn int(&mut self, op: IntOp, width: u8, operands: &[Slot]) -> Slot {
        let known = |index: usize| self.known(operands[index]);
        match op {
            IntOp::And if known(0) == Some(0) || known(1) == Some(0) => self.bits(0),
            IntOp::Or if [known(0), known(1)].contains(&Some(mask(width))) => {
                self.bits(mask(width))
            }
            IntOp::UConvert(to) | IntOp::SConvert(to) if to == width => operands[0],
            _ => self.pure(Pure::Int(op, width), operands),
        }
    }

    /// With a constant as the second operand.
    pub fn int_with(&mut self, op: IntOp, width: u8, left: Slot, right: u64) -> Slot {
        let right = self.bits(right & mask(width));
        self.int(op, width, &[left, right])
    }

    pub fn select(&mut self, condition: Slot, yes: Slot, no: Slot) -> Slot {
        match self.known(condition) {
            Some(0) => no,
            Some(_) => yes,
            None => self.int(IntOp::Select, 1, &[condition, yes, no]),
        }
    }

    pub fn rules(&self, width: u8) -> Float {
        Float { width, precise: self.precise, ..self.floats[usize::from(width / 32)] }
    }

    pub fn float(&mut self, op: FloatOp, width: u8, operands: &[Slot]) -> Slot {
        match op {
            FloatOp::Convert(from) if from == width => operands[0],
            _ => self.pure(Pure::Float(op, self.rules(width)), operands),
        }
    }

    /// With a constant as the second operand.
    pub fn float_with(&mut self, op: FloatOp, width: u8, left: Slot, right: f64) -> Slot {
        let right = self.real(right, width);
        self.float(op, width, &[left, right])
    }

    pub fn copy(&mut self, to: Slot, from: Slot) {
        self.push(Operation::Pure(Pure::COPY), smallvec![to], &[from]);
    }

    pub fn read(&mut self, variable: Slot) -> Slot {
        if let Role::Input { is_read } = &mut self.roles[variable as usize] {
            *is_read = true;
            return variable;
        }
        if let Some(held) = self.held.get(&variable) {
            return held.value;
        }
        let value = self.emit(Operation::Pure(Pure::COPY), &[variable]);
        self.held.insert(variable, Held { value, is_stored: true });
        value
    }

    pub fn write(&mut self, variable: Slot, value: Slot) {
        self.held.insert(variable, Held { value, is_stored: false });
    }

    /// Brings the rows of these variables up to date, and forgets what they hold.
    pub fn settle(&mut self, variables: std::ops::Range<Slot>) {
        let held: Vec<_> = self.held.range(variables).map(|(&slot, &held)| (slot, held)).collect();
        for (variable, held) in held {
            self.held.remove(&variable);
            if !held.is_stored {
                self.copy(variable, held.value);
            }
        }
    }

    /// Prepares a variable for an access by index.
    pub fn pin(&mut self, variable: std::ops::Range<Slot>) {
        self.settle(variable.clone());
        for role in &mut self.roles[variable.start as usize..variable.end as usize] {
            *role = match role {
                Role::Input { .. } => Role::Input { is_read: true },
                _ => Role::Pinned,
            };
        }
    }

    pub fn finish_block(&mut self, exit: Exit) {
        self.settle(0..Slot::MAX);
        self.computed = QuickMap::default();
        let (steps, covers) = (std::mem::take(&mut self.steps), std::mem::take(&mut self.covers));
        self.blocks.push(Block { steps, exit, covers, steered_by: 0 });
    }
}
