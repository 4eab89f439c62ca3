//! Shrinks a decoded program: dead steps go, and slots that are never live together share a row.

use super::builder::Role;
use crate::verify::interpreter::cell::Cell;
use crate::verify::interpreter::program::{Exit, Operation, Program, Pure, Slot};

/// Within each block, reads the source of a copy in its place, for as long as they are equal.
pub fn bypass_copies(program: &mut Program, roles: &[Role]) {
    // When each slot was last written, and what it was copied from then.
    let mut written: Vec<(usize, Option<Slot>)> = vec![(0, None); roles.len()];
    let mut now = 0;
    for block in &mut program.blocks {
        let start = now;
        let bypass = |slot: &mut Slot, written: &[(usize, Option<Slot>)]| {
            let (time, source) = written[*slot as usize];
            let source = source.filter(|&source| time > start && written[source as usize].0 < time);
            *slot = source.unwrap_or(*slot);
        };
        for step in &mut block.steps {
            now += 1;
            step.operands.iter_mut().for_each(|slot| bypass(slot, &written));
            let is_pinned = |slot: &Slot| roles[*slot as usize] == Role::Pinned;
            let is_copy = step.operation == Operation::Pure(Pure::COPY)
                && !step.operands.iter().chain(&step.results).any(is_pinned);
            for &slot in &step.results {
                written[slot as usize] = (now, is_copy.then(|| step.operands[0]));
            }
        }
        if let Exit::Branch { selector: Some(selector), .. } = &mut block.exit {
            bypass(selector, &written);
        }
    }
}

pub fn remove_dead_steps(program: &mut Program, roles: &[Role]) {
    let mut uses: Vec<u32> = roles.iter().map(|&role| (role == Role::Pinned).into()).collect();
    let selectors = program.blocks.iter().filter_map(|block| block.exit.selector());
    for slot in program.steps().flat_map(|step| step.operands.iter().copied()).chain(selectors) {
        uses[slot as usize] += 1;
    }
    for block in program.blocks.iter_mut().rev() {
        block.steps.reverse();
        block.steps.retain_mut(|step| {
            if step.results.iter().any(|&slot| uses[slot as usize] > 0) {
                return true;
            }
            step.results.clear();
            if !step.operation.has_effect() {
                step.operands.iter().for_each(|&slot| uses[slot as usize] -= 1);
            }
            step.operation.has_effect()
        });
        block.steps.reverse();
    }
    program.inputs.retain(|port| roles[port.slot as usize] == Role::Input { is_read: true });
}

/// The position after which each slot is dead. A step writes only the lanes that run it, so this
/// is a matter of each lane's own path: a loop prolongs only the values that enter it.
fn last_positions(program: &Program, slots: usize) -> Vec<usize> {
    let mut starts = vec![0];
    for block in &program.blocks {
        starts.push(starts[starts.len() - 1] + block.steps.len() + 1);
    }
    let mut loop_ends = vec![0; program.blocks.len()];
    for (index, block) in program.blocks.iter().enumerate() {
        for header in block.exit.targets().filter(|&target| target as usize <= index) {
            loop_ends[header as usize] = starts[index + 1] - 1;
        }
    }
    let (mut first, mut last) = (vec![usize::MAX; slots], vec![0; slots]);
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (index, block) in program.blocks.iter().enumerate() {
        loops.retain(|&(_, end)| end >= starts[index]);
        if loop_ends[index] != 0 {
            loops.push((starts[index], loop_ends[index]));
        }
        let mut mention = |slot: Slot, position: usize| {
            let slot = slot as usize;
            first[slot] = first[slot].min(position);
            let entered = loops.get(loops.partition_point(|&(start, _)| start <= first[slot]));
            last[slot] = last[slot].max(entered.map_or(position, |&(_, end)| end));
        };
        for (position, step) in (starts[index]..).zip(&block.steps) {
            step.operands.iter().chain(&step.results).for_each(|&slot| mention(slot, position));
        }
        block.exit.selector().into_iter().for_each(|slot| mention(slot, starts[index + 1] - 1));
    }
    last
}

struct Rows<'a> {
    roles: &'a [Role],
    of_slot: Vec<Option<Slot>>,
    count: u32,
    free: Vec<Slot>,
    last: Vec<usize>,
    /// The rows that become free after each position.
    expiring: Vec<Vec<Slot>>,
    initial: Vec<(Slot, Cell)>,
}

impl Rows<'_> {
    fn fresh(&mut self) -> Slot {
        self.count += 1;
        self.count - 1
    }

    fn rename(&mut self, slot: &mut Slot) {
        let index = *slot as usize;
        *slot = self.of_slot[index].unwrap_or_else(|| match self.roles[index] {
            Role::Constant(cell) => {
                self.initial.push((self.count, cell));
                self.fresh()
            }
            _ => {
                let row = self.free.pop().unwrap_or_else(|| self.fresh());
                self.expiring[self.last[index]].push(row);
                row
            }
        });
        self.of_slot[index] = Some(*slot);
    }
}

pub fn assign_rows(program: &mut Program, roles: &[Role], shares_outputs: bool) {
    let positions = program.steps().count() + program.blocks.len();
    let mut rows = Rows {
        roles,
        of_slot: vec![None; roles.len()],
        count: 0,
        free: Vec::new(),
        last: last_positions(program, roles.len()),
        expiring: vec![Vec::new(); positions],
        initial: Vec::new(),
    };
    for (slot, role) in roles.iter().enumerate() {
        if matches!(role, Role::Pinned | Role::Input { is_read: true }) {
            rows.of_slot[slot] = Some(rows.fresh());
        }
    }
    let outputs = program.outputs.iter_mut().filter(|_| !shares_outputs);
    program.inputs.iter_mut().chain(outputs).for_each(|port| rows.rename(&mut port.slot));
    program.initial.iter_mut().for_each(|(slot, _)| rows.rename(slot));
    let mut position = 0;
    let mut advance = |rows: &mut Rows| {
        rows.free.append(&mut rows.expiring[position]);
        position += 1;
    };
    for block in &mut program.blocks {
        for step in &mut block.steps {
            step.operands.iter_mut().chain(&mut step.results).for_each(|slot| rows.rename(slot));
            if let Operation::LoadIndexed(element) | Operation::StoreIndexed(element) =
                &mut step.operation
            {
                rows.rename(&mut element.variable);
            }
            advance(&mut rows);
        }
        if let Exit::Branch { selector: Some(selector), .. } = &mut block.exit {
            rows.rename(selector);
        }
        advance(&mut rows);
    }
    program.slots = rows.count;
    program.initial.extend(rows.initial);
}
