//! Removes the blocks and branches that turned out not to be needed, and writes out the rest.

use super::{Block, Code, Item};
use crate::isa::{Format, Op};

/// Code is run without lanes, rather than skipped, up to this cost. An instruction costs 1 on the
/// vector unit and 2 on the scalar one.
const CHEAPER_THAN_A_BRANCH: u32 = 16;

/// An edge whose copies have all vanished leaves an empty block, which takes its branch with it.
pub fn bypass_empty_blocks(code: &mut Code) {
    let destination = |blocks: &[Block], mut at: usize| loop {
        match &blocks[at] {
            Block { items, branch: None, next: Some(next), .. } if items.is_empty() => at = *next,
            _ => return at,
        }
    };
    for index in (0..code.blocks.len()).rev() {
        let block = &code.blocks[index];
        let next = block.next.map(|next| destination(&code.blocks, next));
        let branch = block.branch.map(|(op, target)| (op, destination(&code.blocks, target)));
        code.blocks[index].next = next;
        code.blocks[index].branch = branch.filter(|&(_, target)| Some(target) != next);
    }
}

pub fn drop_short_skips(code: &mut Code) {
    for index in (0..code.blocks.len()).rev() {
        if code.blocks[index].may_drop_branch && is_short_skip(&code.blocks, index).is_some() {
            code.blocks[index].branch = None;
        }
    }
}

fn is_short_skip(blocks: &[Block], head: usize) -> Option<()> {
    let (_, target) = blocks[head].branch?;
    let join = blocks[target].next.filter(|_| blocks[target].is_bypass);
    let (mut at, mut cost) = (blocks[head].next?, 0);
    while at != target && Some(at) != join {
        for item in &blocks[at].items {
            let op = item.instruction.op;
            cost += match op {
                Op::s_cbranch_scc0 => 0,
                Op::s_waitcnt_vscnt => return None,
                _ if op.is_salu() => 2,
                _ if op.is_valu() => 1 + 2 * u32::from(op.has_scalar_result() || op.writes_exec()),
                _ => return None,
            };
            (cost <= CHEAPER_THAN_A_BRANCH).then_some(())?;
        }
        at = blocks[at].next.filter(|&next| next > at && blocks[at].branch.is_none())?;
    }
    Some(())
}

/// Keeps the blocks that can be reached, and ends each with the branches that it needs.
pub fn lay_out(code: &mut Code) {
    let mut is_reached = vec![false; code.blocks.len()];
    let mut pending = vec![0];
    while let Some(index) = pending.pop() {
        if !std::mem::replace(&mut is_reached[index], true) {
            let block = &code.blocks[index];
            pending.extend(block.successors());
            let exits =
                block.items.iter().filter(|item| item.instruction.op.format() == Format::Sopp);
            pending.extend(
                exits
                    .filter(|item| item.instruction.op.is_branch())
                    .map(|item| item.target as usize),
            );
        }
    }
    let count = |next: &mut usize, &is_reached: &bool| {
        Some(std::mem::replace(next, *next + usize::from(is_reached)))
    };
    let numbers: Vec<usize> = is_reached.iter().scan(0, count).collect();
    let mut is_reached = is_reached.into_iter();
    code.blocks.retain(|_| is_reached.next() == Some(true));

    let end = code
        .blocks
        .iter()
        .position(|block| matches!(block.items[..], [item] if item.instruction.op == Op::s_endpgm));
    let mut pressure = 0;
    for (index, block) in code.blocks.iter_mut().enumerate() {
        for item in block.items.iter_mut().filter(|item| item.instruction.op.is_branch()) {
            item.target = numbers[item.target as usize] as u32;
        }
        pressure = block.items.last().map_or(pressure, |item| item.pressure);
        block.next = block.next.map(|next| numbers[next]);
        block.branch = block.branch.map(|(op, target)| (op, numbers[target]));
        if let (Some((op, target)), Some(next)) = (block.branch, block.next) {
            if target == index + 1 {
                block.branch = Some((op.inverse().expect("a conditional branch"), next));
                block.next = Some(target);
            }
            block.items.extend(block.branch.map(|(op, target)| Item::branch(op, target, pressure)));
        }
        match block.next.filter(|&next| next != index + 1) {
            None => {}
            next if next == end => {
                block.next = None;
                block.items.push(Item::control(Op::s_endpgm, 0, pressure));
            }
            Some(next) => block.items.push(Item::branch(Op::s_branch, next, pressure)),
        }
    }
}
