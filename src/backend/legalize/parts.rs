//! Lets instructions read a part of a value where the whole lies, if the whole lives on anyway.
//! Otherwise the part would need a register of its own, and a copy.

use crate::backend::mir::{Class, Constraint, Instr, Opcode, Operand, Program, Pseudo};

/// A tuple is not kept for one of its parts beyond this many instructions.
const REACH: usize = 24;
/// In halves: an image's descriptor. What is longer is an array, which a write would have to copy.
const LONGEST: u16 = 16;

#[derive(Clone, Copy)]
struct Part {
    whole: Operand,
    /// The block and the last position at which to read it there. Anywhere will do for `None`.
    until: Option<(usize, usize)>,
}

/// `uses` counts the uses of the first temporaries. Gives whether any operand changed.
pub fn run(program: &mut Program, uses: &[u32]) -> bool {
    let mut parts: Vec<Option<Part>> = Vec::new();
    let mut changed = false;
    let is_shared = |operand: &Operand| {
        operand.temp().and_then(|temp| uses.get(temp.index())).is_some_and(|&count| count > 1)
    };
    for (index, block) in program.blocks.iter_mut().enumerate() {
        for (position, instr) in block.instrs.iter_mut().enumerate() {
            match (instr.opcode, &instr.operands[..]) {
                (Opcode::Pseudo(Pseudo::Split), [whole])
                    if is_shared(whole) && whole.halves <= LONGEST =>
                {
                    parts.resize(program.classes.len(), None);
                    let until = (whole.halves > 2).then_some((index, position + REACH));
                    let mut skip = 0;
                    for def in &instr.defs {
                        parts[def.temp.index()] =
                            Some(Part { whole: Operand { skip, ..*whole }, until });
                        skip += program.classes[def.temp.index()].halves as u8;
                    }
                }
                (Opcode::Pseudo(Pseudo::Collect), halves @ [Operand { halves: 1, .. }, _]) => {
                    parts.resize(program.classes.len(), None);
                    let whole = Operand::of(instr.defs[0].temp, Class::vgprs(1));
                    for (skip, half) in (0..).zip(halves).filter(|(_, half)| is_shared(half)) {
                        let part = Part {
                            whole: Operand { skip, ..whole },
                            until: Some((index, usize::MAX)),
                        };
                        let known = &mut parts[half.temp().expect("it has uses").index()];
                        *known = known.filter(|known| known.until.is_none()).or(Some(part));
                    }
                }
                (Opcode::Machine(op), _) if !parts.is_empty() && (op.is_valu() || op.is_salu()) => {
                    changed |= redirect(instr, op.operands().len(), &parts, (index, position));
                }
                _ => {}
            }
        }
    }
    changed
}

fn redirect(instr: &mut Instr, sources: usize, parts: &[Option<Part>], at: (usize, usize)) -> bool {
    let replaced = match instr.defs.first().map(|def| def.constraint) {
        Some(Constraint::Tied(source) | Constraint::PreferOperand(source)) => source.into(),
        _ => usize::MAX,
    };
    let mut changed = false;
    for (source, operand) in instr.operands.iter_mut().enumerate().take(sources) {
        let Some(Part { whole, until }) = operand.temp().and_then(|temp| parts[temp.index()])
        else {
            continue;
        };
        let is_near = until.is_none_or(|until| until.0 == at.0 && at.1 <= until.1);
        // A pair of SGPRs would have to stay aligned.
        let is_readable = operand.halves <= 2 && (whole.skip % 2 == 0 || operand.any_half);
        if is_near && is_readable && source != replaced && !operand.fixed {
            (*operand, changed) = (whole, true);
        }
    }
    changed
}
