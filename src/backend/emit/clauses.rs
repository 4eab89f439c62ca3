//! Marks runs of like loads with `s_clause`, so that other waves do not come between them.

use super::{Code, Item};
use crate::backend::legalize::with_insertions;
use crate::isa::statistics::pairs;
use crate::isa::{Access, Op};

const LONGEST: usize = 63;

pub fn mark(code: &mut Code) {
    let is_load = |item: &Item| item.instruction.op.access() == Some(Access::Load);
    for block in &mut code.blocks {
        let (mut marks, mut start) = (Vec::new(), 0);
        while let Some(first) = block.items.get(start) {
            let joins =
                |item: &&Item| is_load(item) && pairs(&first.instruction, &item.instruction);
            let length = block.items[start..].iter().take(LONGEST).take_while(joins).count();
            if length > 1 {
                marks.push((start, Item::control(Op::s_clause, length as u16 - 1, first.pressure)));
            }
            start += length.max(1);
        }
        block.items = with_insertions(std::mem::take(&mut block.items), marks);
    }
}
