//! Recognizes copies in machine code, whichever compiler made it.

use crate::isa::{Fields, Instruction, Op, Operand};

/// The plain moves, swaps and constant loads.
pub fn count(code: &[Instruction]) -> u64 {
    let swaps = code.windows(3).filter(|three| is_xor_swap(three)).count();
    (code.iter().filter(|instruction| is_move(instruction)).count() + 3 * swaps) as u64
}

fn is_move(instruction: &Instruction) -> bool {
    use Op::*;
    let &Instruction { op, operands, fields, .. } = instruction;
    let constants = operands.iter().all(|operand| !matches!(operand, Operand::Reg(..)));
    match op {
        s_mov_b32 | s_mov_b64 | s_movk_i32 | v_swap_b32 => true,
        v_mov_b32 => fields == Fields::None,
        s_brev_b32 | s_bfm_b32 | s_bfm_b64 | v_bfrev_b32 => constants,
        v_lshrrev_b64 | v_lshlrev_b64 => Some(operands[0]) == Operand::inline(0, op.operands()[0]),
        _ => false,
    }
}

/// `a ^= b; b ^= a; a ^= b`
fn is_xor_swap(three: &[Instruction]) -> bool {
    let [a, b, again] = [0, 1, 2].map(|index| three[index].defs[0]);
    let mixes = |step: &Instruction| {
        matches!(step.op, Op::s_xor_b32 | Op::s_xor_b64)
            && step.operands.contains(&a)
            && step.operands.contains(&b)
    };
    a == again && a != b && three.iter().all(mixes)
}
