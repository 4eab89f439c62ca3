//! How many VGPRs hold a live value at each instruction of an allocated program, for listings.

use super::file::{Halves, Span};
use crate::backend::copies::for_each_piece;
use crate::backend::mir::{Instr, Program};

/// By block and instruction: the count once the instruction has run, whole-wave VGPRs included.
pub fn live_vgprs(program: &Program) -> Vec<Vec<u16>> {
    let mut counts: Vec<_> =
        program.blocks.iter().map(|block| vec![0; block.instrs.len()]).collect();
    let mut live_in = vec![Halves::default(); program.blocks.len()];
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (index, block) in program.blocks.iter().enumerate().rev() {
            let successors = block.logical_succs.iter().map(|successor| live_in[successor.index()]);
            let mut live = successors.fold(Halves::default(), |all, one| all | one);
            for (instr, count) in block.instrs.iter().zip(&mut counts[index]).rev() {
                *count = live.registers() + program.whole_wave_vgprs;
                step_back(program, instr, &mut live);
            }
            changed |= std::mem::replace(&mut live_in[index], live) != live;
        }
    }
    counts
}

fn step_back(program: &Program, instr: &Instr, live: &mut Halves) {
    let (mut written, mut read) = (Vec::new(), Vec::new());
    if instr.is_parallel_copy() {
        for_each_piece(instr, &program.classes, |def, operand| {
            written.push(Span::new(def.place, operand.halves));
            read.push(operand);
        });
    } else {
        written.extend(
            instr.defs.iter().map(|def| Span::new(def.place, program.class(def.temp).halves)),
        );
        read.extend(&instr.operands);
    }
    written
        .into_iter()
        .filter(|span| span.place.reg().is_vgpr())
        .for_each(|span| live.remove(span));
    for operand in read.iter().filter(|it| it.temp().is_some() && it.place.reg().is_vgpr()) {
        live.insert(Span::new(operand.place, operand.halves));
    }
}
