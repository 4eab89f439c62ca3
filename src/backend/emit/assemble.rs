//! Places the blocks: loop alignment, branch distances, end markers and constant data.

use super::{Code, Item};
use crate::backend::{Error, Result};
use crate::isa::{self, CODE_END, Fields, Instruction, Op, Operand};

/// Dwords in a line of the instruction cache.
const LINE: usize = 16;
/// `s_inst_prefetch`'s usual mode.
const PREFETCH_DEFAULT: u16 = 3;
const END_MARKERS: usize = 5;
/// Where a branch that cannot reach its target lands first, in dwords.
const HOP: usize = 30_000;

pub struct Assembly {
    /// Each branch's target is an index among them.
    items: Vec<Item>,
    pub bytes: Vec<u8>,
    pub code_size: u32,
}

impl Assembly {
    pub fn new(code: &Code, constant_data: &[u8]) -> Result<Self> {
        let mut items = place(code);
        let offsets = loop {
            let offsets = offsets(&items);
            match set_distances(&mut items, &offsets) {
                Some(too_far) => add_hop(&mut items, &offsets, too_far),
                None => break offsets,
            }
        };
        let code_dwords = offsets[items.len()];
        let mut words = Vec::with_capacity(code_dwords + END_MARKERS);
        for index in 0..items.len() {
            if items[index].instruction.op == Op::s_getpc_b64 {
                let distance = 4 * (code_dwords + END_MARKERS - offsets[index + 1]);
                items[index + 1].instruction.operands[1] = Operand::Literal(distance as u32);
            }
            isa::encode(&items[index].instruction, &mut words)
                .map_err(|error| Error::Internal { pass: "encode", problem: error.to_string() })?;
        }
        words.extend([CODE_END; END_MARKERS]);
        let mut bytes = Vec::with_capacity(4 * words.len() + constant_data.len());
        words.iter().for_each(|word| bytes.extend(word.to_le_bytes()));
        bytes.extend(constant_data);
        Ok(Self { items, bytes, code_size: 4 * code_dwords as u32 })
    }

    pub fn listing(&self) -> String {
        isa::listing(&self.items.iter().map(|item| item.instruction).collect::<Vec<Instruction>>())
    }

    pub fn pressure(&self) -> Vec<u16> {
        self.items.iter().map(|item| item.pressure).collect()
    }
}

fn size(items: &[Item]) -> usize {
    items.iter().map(|item| isa::size(&item.instruction)).sum()
}

/// For each block that begins a loop with none inside it, the loop's last block.
fn innermost_loops(code: &Code) -> Vec<Option<usize>> {
    let mut latches = vec![None; code.blocks.len()];
    for (index, block) in code.blocks.iter().enumerate() {
        block
            .successors()
            .filter(|&target| target <= index)
            .for_each(|header| latches[header] = Some(index));
    }
    let mut next_header = usize::MAX;
    for (header, latch) in latches.iter_mut().enumerate().rev().filter(|(_, latch)| latch.is_some())
    {
        *latch = latch.filter(|&latch| latch < std::mem::replace(&mut next_header, header));
    }
    latches
}

fn place(code: &Code) -> Vec<Item> {
    let mut items: Vec<Item> =
        Vec::with_capacity(code.blocks.iter().map(|block| block.items.len()).sum());
    let (mut starts, mut measured, mut offset) = (Vec::new(), 0, 0);
    let mut restores_prefetch = None;
    for (index, (block, latch)) in code.blocks.iter().zip(innermost_loops(code)).enumerate() {
        let pressure = items.last().map_or(0, |item| item.pressure);
        let mut start = items.len();
        if restores_prefetch == Some(index) {
            items.push(Item::control(Op::s_inst_prefetch, PREFETCH_DEFAULT, pressure));
        }
        if let Some(latch) = latch {
            let length: usize =
                code.blocks[index..=latch].iter().map(|block| size(&block.items)).sum();
            let lines = length.div_ceil(LINE);
            // Such a loop stays in the cache whole if less is fetched ahead.
            if matches!(lines, 2 | 3) {
                items.push(Item::control(Op::s_inst_prefetch, 4 - lines as u16, pressure));
                restores_prefetch = Some(latch + 1);
            }
            offset += size(&items[std::mem::replace(&mut measured, items.len())..]);
            let padding = offset.next_multiple_of(LINE) - offset;
            if (offset % LINE + length).div_ceil(LINE) > lines && (lines <= 3 || padding < LINE / 2)
            {
                items.extend(std::iter::repeat_n(Item::control(Op::s_nop, 0, pressure), padding));
            }
            start = items.len();
        }
        starts.push(start as u32);
        items.extend(&block.items);
    }
    for item in items.iter_mut().filter(|item| item.instruction.op.is_branch()) {
        item.target = starts[item.target as usize];
    }
    items
}

/// In dwords, and one more for the end.
fn offsets(items: &[Item]) -> Vec<usize> {
    let mut offsets = Vec::with_capacity(items.len() + 1);
    offsets.push(0);
    for (index, item) in items.iter().enumerate() {
        offsets.push(offsets[index] + isa::size(&item.instruction));
    }
    offsets
}

/// Stops at a branch whose distance does not fit its 16 bits, and gives it.
fn set_distances(items: &mut [Item], offsets: &[usize]) -> Option<usize> {
    for (index, item) in
        items.iter_mut().enumerate().filter(|(_, item)| item.instruction.op.is_branch())
    {
        let Ok(distance) =
            i16::try_from(offsets[item.target as usize] as isize - offsets[index + 1] as isize)
        else {
            return Some(index);
        };
        item.instruction.fields = Fields::Immediate(distance as u16);
    }
    None
}

/// Sends a branch to a new jump part of the way to its target, which the code there steps over.
fn add_hop(items: &mut Vec<Item>, offsets: &[usize], branch: usize) {
    let target = items[branch].target as usize;
    let halfway = if target > branch { offsets[branch] + HOP } else { offsets[branch] - HOP };
    let mut at = offsets.partition_point(|&offset| offset < halfway);
    // Neither a clause nor the use of the program counter may be torn apart.
    let is_joined = |at: usize| {
        let is_load = |at: usize| items[at].instruction.op.access().is_some();
        let in_clause =
            items[..at].iter().rev().take(64).find(|it| it.instruction.op.access().is_none());
        (is_load(at) && in_clause.is_some_and(|it| it.instruction.op == Op::s_clause))
            || items[at - 1].instruction.op == Op::s_getpc_b64
    };
    while is_joined(at) {
        at += 1;
    }
    let moved = |index: usize| if index >= at { index + 2 } else { index };
    for item in items.iter_mut().filter(|item| item.instruction.op.is_branch()) {
        item.target = moved(item.target as usize) as u32;
    }
    items[branch].target = at as u32 + 1;
    let pressure = items[at].pressure;
    items.splice(
        at..at,
        [at + 2, moved(target)].map(|target| Item::branch(Op::s_branch, target, pressure)),
    );
}
