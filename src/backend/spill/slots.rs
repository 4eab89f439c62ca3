//! Gives each spilled value its lanes or its scratch memory. Values share a slot if their
//! stretches of the code do not overlap.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use crate::backend::copies::MAX_SCRATCH_OFFSET;
use crate::backend::mir::{Bank, Class, Def, Home, Opcode, Program, Pseudo, Slot, Temp};

/// Until [`assign`], a slot is named by the value that owns it.
pub fn slot_of(owner: Temp, bank: Bank) -> Slot {
    if bank == Bank::Vgpr { Slot::Scratch(owner.0) } else { Slot::Lane(owner.0) }
}

fn owner_of(slot: Slot, bank: Bank) -> Option<Temp> {
    let (Slot::Lane(owner) | Slot::Scratch(owner)) = slot;
    Some(Temp(owner)).filter(|&owner| slot == slot_of(owner, bank))
}

/// Gives the dwords that are stored.
pub fn assign(program: &mut Program, bank: Bank, phis: &[(Temp, usize)]) -> u32 {
    let (offsets, dwords) = pack(program, stretches(program, bank, phis));
    let base = if bank == Bank::Vgpr {
        let base = program.scratch_bytes_per_lane.next_multiple_of(4);
        program.scratch_bytes_per_lane = base + 4 * dwords;
        base
    } else {
        let base = u32::from(program.whole_wave_vgprs) * program.wave_size;
        program.whole_wave_vgprs += dwords.div_ceil(program.wave_size) as u16;
        base
    };
    let slot_for = |owner: Temp| match bank {
        Bank::Vgpr => Slot::Scratch(base + 4 * offsets[&owner]),
        _ => Slot::Lane(base + offsets[&owner]),
    };
    program.phi_homes.extend(phis.iter().map(|&(phi, _)| (phi, Home::Spilled(slot_for(phi)))));

    let mut stored = 0;
    for instr in program.blocks.iter_mut().flat_map(|block| &mut block.instrs) {
        let Opcode::Pseudo(Pseudo::Spill(slot) | Pseudo::Reload(slot)) = &mut instr.opcode else {
            continue;
        };
        let Some(owner) = owner_of(*slot, bank) else { continue };
        *slot = slot_for(owner);
        let dwords = program.classes[owner.index()].dwords();
        stored += dwords * instr.operands.len() as u32;
        if matches!(*slot, Slot::Scratch(offset) if offset + 4 * (dwords - 1) > MAX_SCRATCH_OFFSET)
        {
            instr.defs.push(Def::new(Temp(program.classes.len() as u32)));
            program.classes.push(Class::sgprs(1));
        }
    }
    stored
}

/// A block and an index in it.
type Point = (usize, usize);

/// From the first to the last point at which each slot matters.
fn stretches(
    program: &Program,
    bank: Bank,
    phis: &[(Temp, usize)],
) -> BTreeMap<Temp, (Point, Point)> {
    let mut stretches = BTreeMap::new();
    for &(phi, block) in phis {
        let preds = program.blocks[block].preds(bank).iter().map(|pred| pred.index());
        let (first, last) =
            preds.fold((block, 0), |(first, last), pred| (pred.min(first), pred.max(last)));
        stretches.insert(phi, ((first, 0), (last, usize::MAX)));
    }
    let mut loops: Vec<(usize, usize)> = Vec::new();
    for (index, block) in program.blocks.iter().enumerate() {
        loops.truncate(loops.partition_point(|&(_, latch)| latch >= index));
        loops.extend(program.latch_of(index).map(|latch| (index, latch)));
        for (position, instr) in block.instrs.iter().enumerate() {
            let Opcode::Pseudo(Pseudo::Spill(slot) | Pseudo::Reload(slot)) = instr.opcode else {
                continue;
            };
            let Some(owner) = owner_of(slot, bank) else { continue };
            let here = (index, position);
            let (first, last) = stretches.entry(owner).or_insert((here, here));
            // A slot that was filled before a loop must last for all of its iterations.
            let around = loops.get(loops.partition_point(|&(header, _)| header <= first.0));
            *last = around.map_or(here, |&(_, latch)| (latch, usize::MAX)).max(*last);
        }
    }
    stretches
}

/// Gives each slot's offset and the size of them all, in dwords.
fn pack(
    program: &Program,
    stretches: BTreeMap<Temp, (Point, Point)>,
) -> (BTreeMap<Temp, u32>, u32) {
    let mut stretches: Vec<_> = stretches.into_iter().collect();
    stretches.sort_by_key(|&(_, (first, _))| first);
    // For each size, its slots by the end of their latest owner.
    let mut slots: BTreeMap<u32, BinaryHeap<Reverse<(Point, u32)>>> = BTreeMap::new();
    let (mut offsets, mut end) = (BTreeMap::new(), 0);
    for (owner, (first, last)) in stretches {
        let dwords = program.class(owner).dwords();
        let slots = slots.entry(dwords).or_default();
        let offset = match slots.peek() {
            Some(&Reverse((until, offset))) if until < first => {
                slots.pop();
                offset
            }
            _ => {
                end += dwords;
                end - dwords
            }
        };
        slots.push(Reverse((last, offset)));
        offsets.insert(owner, offset);
    }
    (offsets, end)
}
