//! Inserts the waits for memory: before a result is used, and before what is still being read or
//! written is overwritten.

use std::ops::Range;

use super::{Block, Code, Item};
use crate::backend::legalize::with_insertions;
use crate::isa::{Access, Class, Export, Fields, Instruction, Op, Operand, Reg, Wait};

/// A wait also covers what should arrive at most this many cycles after it ends.
const SLACK: i32 = 12;

/// Operations of one kind finish in order, but for scalar loads. So do the two kinds of vector
/// load, taken together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Sample,
    Load,
    Store,
    Lds,
    Scalar,
    /// By the first target of its group.
    Export(u8),
}

#[derive(Clone)]
struct Pending {
    kind: Kind,
    /// Its result, or what an export reads. Empty if it only matters to barriers.
    registers: Range<u16>,
    fingerprint: Fingerprint,
    /// How many later operations are known to finish after it.
    younger: u8,
    /// When the cycle model expects it, counted from the start of the block.
    due: i32,
}

/// Register numbers modulo 64. Where two have none in common, no closer look is needed.
#[derive(Clone, Copy)]
struct Fingerprint(u64);

impl Fingerprint {
    fn of(operand: Operand) -> Self {
        let Operand::Reg(first, dwords) = operand else { return Self(0) };
        Self(((1u64 << dwords) - 1).rotate_left(first.0.into()))
    }

    fn of_instruction(Instruction { op, defs, operands, fields }: &Instruction) -> Self {
        let has_unnamed = op.reads_m0() || op.reads_vcc() || op.writes_exec();
        if has_unnamed || matches!(fields, Fields::Image(_)) {
            return Self(u64::MAX);
        }
        Self(defs.iter().chain(operands).fold(0, |bits, &operand| bits | Self::of(operand).0))
    }

    fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

#[derive(Clone, Default)]
struct State {
    pending: Vec<Pending>,
    now: i32,
}

/// What a block needs: waits before some positions, and its barriers' requests removed.
#[derive(Default)]
struct Edits {
    waits: Vec<(usize, Item)>,
    has_requests: bool,
}

pub fn insert(code: &mut Code, merges: bool) {
    let count = code.blocks.len();
    let (mut entries, mut is_stale) = (vec![State::default(); count], vec![true; count]);
    let mut edits: Vec<_> = (0..count).map(|_| Edits::default()).collect();
    let mut index = 0;
    while index < count {
        let mut next = index + 1;
        if std::mem::take(&mut is_stale[index]) {
            let mut state = entries[index].clone();
            edits[index] = state.walk(&code.blocks[index], code.wave_size, merges);
            for successor in code.blocks[index].successors() {
                if entries[successor].join(&state) {
                    is_stale[successor] = true;
                    next = next.min(successor);
                }
            }
        }
        index = next;
    }
    for (block, mut edits) in code.blocks.iter_mut().zip(edits) {
        if edits.has_requests {
            let requests: Vec<_> =
                (0..block.items.len()).filter(|&at| is_request(&block.items[at])).collect();
            edits
                .waits
                .iter_mut()
                .for_each(|(at, _)| *at -= requests.partition_point(|request| request < at));
            block.items.retain(|item| !is_request(item));
        }
        block.items = with_insertions(std::mem::take(&mut block.items), edits.waits);
    }
}

fn is_request(item: &Item) -> bool {
    matches!(item.instruction.op, Op::s_waitcnt | Op::s_waitcnt_vscnt)
}

fn range(operand: Operand) -> Range<u16> {
    let registers = operand.registers();
    registers.start as u16..registers.end as u16
}

impl Kind {
    /// With the cycles that it is expected to take.
    fn of(instruction: &Instruction) -> Option<(Kind, i32)> {
        let op = instruction.op;
        Some(match (op.class(), instruction.fields) {
            (Class::Export, Fields::Export(Export { target, .. })) => {
                let groups = [Export::PARAMETER, Export::PRIMITIVE, Export::POSITION];
                (Kind::Export(groups.into_iter().find(|&first| target >= first).unwrap_or(0)), 16)
            }
            _ if op == Op::s_memrealtime => (Kind::Scalar, 30),
            _ if op.access().is_none() => return None,
            (Class::Lds, _) => (Kind::Lds, 20),
            (Class::ScalarMemory, _)
                if op.has_buffer_base() && instruction.operands[1] != Operand::None =>
            {
                (Kind::Scalar, 200)
            }
            (Class::ScalarMemory, _) => (Kind::Scalar, 30),
            _ if instruction.defs[0] == Operand::None => (Kind::Store, 320),
            _ if op.is_sampled() => (Kind::Sample, 320),
            _ => (Kind::Load, 320),
        })
    }

    fn is_vector_load(self) -> bool {
        matches!(self, Kind::Sample | Kind::Load)
    }

    /// Stores have a counter outside `s_waitcnt`.
    fn counter(self, wait: &mut Wait) -> Option<&mut u8> {
        match self {
            Kind::Sample | Kind::Load => Some(&mut wait.vm),
            Kind::Lds | Kind::Scalar => Some(&mut wait.lgkm),
            Kind::Export(_) => Some(&mut wait.exp),
            Kind::Store => None,
        }
    }
}

impl Pending {
    fn add_to(&self, wait: &mut Wait) {
        if let Some(counter) = self.kind.counter(wait) {
            *counter = self.younger.min(*counter);
        }
    }

    fn is_covered_by(&self, mut wait: Wait) -> bool {
        self.kind.counter(&mut wait).is_some_and(|counter| *counter <= self.younger)
    }

    fn blocks(&self, instruction: &Instruction) -> bool {
        let (op, own) = (instruction.op, &self.registers);
        let touches = |&operand: &Operand| {
            let mut other = range(operand);
            // An indexed move reaches any register from its base on.
            if op.reads_m0()
                && operand.is_vgpr()
                && matches!(op, Op::v_movrels_b32 | Op::v_movreld_b32)
            {
                other.end = u16::MAX;
            }
            other.start < own.end && own.start < other.end
        };
        let is_written = instruction.defs.iter().any(touches);
        if let Kind::Export(_) = self.kind {
            let is_swapped = op == Op::v_swap_b32 && touches(&instruction.operands[0]);
            return is_written || is_swapped || (op.writes_exec() && own.start == Reg::EXEC.0);
        }
        let follows_in_order = || {
            self.kind != Kind::Scalar
                && op.access() == Some(Access::Load)
                && !op.is_tied()
                && Kind::of(instruction).is_some_and(|(kind, _)| kind == self.kind)
        };
        (is_written && !follows_in_order())
            || instruction.operands.iter().any(touches)
            || (op.reads_vcc() && touches(&Operand::Reg(Reg::VCC, 2)))
            || matches!(&instruction.fields, Fields::Image(image)
                if image.more_addresses[..image.more_address_count.into()].iter().any(|&it| own.contains(&Reg::vgpr(it.into()).0)))
    }
}

impl State {
    /// Gives whether that added anything to wait for.
    fn join(&mut self, other: &State) -> bool {
        let mut changed = false;
        for new in &other.pending {
            let due = new.due - other.now;
            match self
                .pending
                .iter_mut()
                .find(|old| old.kind == new.kind && old.registers == new.registers)
            {
                Some(old) => {
                    changed |= new.younger < old.younger;
                    (old.younger, old.due) = (old.younger.min(new.younger), old.due.max(due));
                }
                None => {
                    changed = true;
                    self.pending.push(Pending { due, ..new.clone() });
                }
            }
        }
        changed
    }

    fn walk(&mut self, block: &Block, wave_size: u32, merges: bool) -> Edits {
        let mut edits = Edits::default();
        for (index, item) in block.items.iter().enumerate() {
            let instruction = &item.instruction;
            edits.has_requests |= is_request(item);
            let mut wait = Wait::NONE;
            match (instruction.op, instruction.fields) {
                (Op::s_waitcnt_vscnt, _) => {
                    if self.pending.extract_if(.., |it| it.kind == Kind::Store).count() > 0 {
                        edits.waits.push((index, *item));
                    }
                }
                (Op::s_waitcnt, Fields::Immediate(request)) => {
                    let is_asked = |it: &&Pending| {
                        it.kind != Kind::Scalar && it.is_covered_by(Wait::unpack(request))
                    };
                    self.pending.iter().filter(is_asked).for_each(|it| it.add_to(&mut wait));
                }
                _ if self.pending.is_empty() => {}
                _ => {
                    let touched = Fingerprint::of_instruction(instruction);
                    let suspects = self.pending.iter().filter(|it| it.fingerprint.meets(touched));
                    suspects
                        .filter(|it| it.blocks(instruction))
                        .for_each(|it| it.add_to(&mut wait));
                }
            }
            if wait != Wait::NONE {
                let wait = self.wait(wait, merges);
                edits.waits.push((index, Item::control(Op::s_waitcnt, wait.pack(), item.pressure)));
            }
            self.now += if instruction.op.reads_exec() { wave_size as i32 / 32 } else { 1 };
            if let Some((kind, latency)) = Kind::of(instruction) {
                self.issue(instruction, kind, self.now + latency);
            }
        }
        edits
    }

    /// Gives the wait, widened to what costs next to nothing more.
    fn wait(&mut self, mut wait: Wait, merges: bool) -> Wait {
        let end = |pending: &[Pending], wait| {
            pending.iter().filter(|it| it.is_covered_by(wait)).map(|it| it.due).max()
        };
        self.now = self.now.max(end(&self.pending, wait).unwrap_or(0));
        for pending in self
            .pending
            .iter()
            .filter(|it| merges && it.due <= self.now + SLACK && !it.registers.is_empty())
        {
            let mut wider = wait;
            pending.add_to(&mut wider);
            if wider != wait && end(&self.pending, wider) <= Some(self.now + SLACK) {
                wait = wider;
            }
        }
        self.pending.retain(|it| !it.is_covered_by(wait));
        wait
    }

    fn issue(&mut self, instruction: &Instruction, kind: Kind, due: i32) {
        let mut none = Wait::NONE;
        if let Some(&mut most) = kind.counter(&mut none).filter(|_| kind != Kind::Scalar) {
            let is_ordered = |it: &&mut Pending| {
                it.kind == kind || (it.kind.is_vector_load() && kind.is_vector_load())
            };
            self.pending
                .iter_mut()
                .filter(is_ordered)
                .for_each(|it| it.younger = (it.younger + 1).min(most - 1));
        }
        let mut add = |operand: Operand| {
            let registers = range(operand);
            self.pending.retain(|old| old.kind != kind || old.registers != registers);
            let fingerprint = Fingerprint::of(operand);
            self.pending.push(Pending { kind, registers, fingerprint, younger: 0, due });
        };
        if let Kind::Export(_) = kind {
            instruction.operands.into_iter().filter(|source| source.is_vgpr()).for_each(&mut add);
            add(Operand::Reg(Reg::EXEC, 2));
        } else {
            add(instruction.defs[0]);
        }
    }
}
