//! Copies each operand that its instruction cannot read where it is, and tells the allocator
//! which places would give shorter code.

mod parts;

use super::combine::remove_dead_code;
use super::mir::{Bank, Class, Constraint, Def, Instr, Operand, Program, Pseudo, Source};
use crate::isa::{Fields, Format, Modifiers, Op, Type};

/// A copy serves again within this many instructions. Further apart, its register costs more.
const REUSE_DISTANCE: usize = 48;

struct Recent {
    original: Operand,
    copy: Operand,
    last_used: usize,
}

/// `uses` counts the uses of each temporary that was there before combining.
pub fn run(program: &mut Program, uses: &[u32]) {
    let mut recent = Vec::new();
    for block in 0..program.blocks.len() {
        let mut instrs = std::mem::take(&mut program.blocks[block].instrs);
        let mut copies = Vec::new();
        recent.clear();
        for (index, instr) in instrs.iter_mut().enumerate() {
            if !program.misfits(instr).is_empty() {
                recent.retain(|it: &Recent| index - it.last_used <= REUSE_DISTANCE);
                mend(program, instr, index, &mut recent, &mut copies);
            }
            add_hints(program, instr);
        }
        program.blocks[block].instrs = with_insertions(instrs, copies);
    }
    if parts::run(program, uses) {
        remove_dead_code(program);
    }
}

/// Each new item goes before the old one at its index. The indices ascend.
pub fn with_insertions<T>(old: Vec<T>, new: Vec<(usize, T)>) -> Vec<T> {
    if new.is_empty() {
        return old;
    }
    let mut merged = Vec::with_capacity(old.len() + new.len());
    let (mut old, mut taken) = (old.into_iter(), 0);
    for (before, item) in new {
        merged.extend(old.by_ref().take(before - taken));
        merged.push(item);
        taken = before;
    }
    merged.extend(old);
    merged
}

fn mend(
    program: &mut Program,
    instr: &mut Instr,
    index: usize,
    recent: &mut Vec<Recent>,
    copies: &mut Vec<(usize, Instr)>,
) {
    let reuse = |program: &Program, recent: &mut [Recent], operand: &mut Operand, bank: Bank| {
        let suits = |it: &&mut Recent| {
            it.original == *operand && program.is_vgpr(&it.copy) == (bank == Bank::Vgpr)
        };
        recent
            .iter_mut()
            .find(suits)
            .map(|found| (*operand, found.last_used) = (found.copy, index))
            .is_some()
    };
    // Any one source that leaves the constant bus makes room, so one that has a copy goes first.
    let types = instr.machine_op().filter(|op| op.is_valu()).map_or(&[][..], Op::operands);
    for (source, _) in
        types.iter().enumerate().rev().filter(|&(_, &ty)| !matches!(ty, Type::Mask | Type::F64))
    {
        let is_lane = instr.machine_op() == Some(Op::v_readlane_b32) && source == 1;
        if !is_lane
            && reuse(program, recent, &mut instr.operands[source], Bank::Vgpr)
            && program.misfits(instr).is_empty()
        {
            return;
        }
    }
    let misfits = program.misfits(instr);
    for (source, operand) in instr.operands.iter_mut().enumerate() {
        let Some(bank) = misfits.bank_of(source) else { continue };
        let class = Class { bank, halves: operand.halves };
        if let (Some(Type::F64), Source::Constant(high)) = (types.get(source), operand.source) {
            let pair = program.new_temp(class);
            copies.push((
                index,
                Instr::pseudo(
                    Pseudo::Collect,
                    &[Def::new(pair)],
                    &[0, high].map(Operand::constant),
                ),
            ));
            *operand = Operand::of(pair, class);
            continue;
        }
        if reuse(program, recent, operand, bank) {
            continue;
        }
        let temp = program.new_temp(class);
        copies.push((index, Instr::pseudo(Pseudo::Copy, &[Def::new(temp)], &[*operand])));
        recent.push(Recent {
            original: *operand,
            copy: Operand::of(temp, class),
            last_used: index,
        });
        *operand = Operand::of(temp, class);
    }
}

fn add_hints(program: &Program, instr: &mut Instr) {
    let Some(op) = instr.machine_op() else { return };
    let is_plain = || instr.fields == Fields::Vop3(Modifiers::default());
    let literals = || {
        instr.operands.iter().zip(op.operands()).filter_map(|(operand, &ty)| operand.literal(ty))
    };
    let is_vgpr = |source: usize| program.is_vgpr(&instr.operands[source]);
    let preferred = match op {
        Op::v_fma_f32 | Op::v_fma_f16
            if is_plain() && is_vgpr(2) && literals().next().is_none() =>
        {
            (is_vgpr(0) || is_vgpr(1)).then_some(2)
        }
        Op::v_pk_fma_f16 if instr.modifiers() == Modifiers::PLAIN_PACKED && is_vgpr(2) => Some(2),
        Op::s_add_i32 | Op::s_mul_i32 => {
            literals().any(|bits| i16::try_from(bits as i32).is_ok()).then_some(0)
        }
        _ => None,
    };
    if let Some(source) =
        preferred.filter(|&source| instr.operands[usize::from(source)].temp().is_some())
    {
        instr.defs[0].constraint = Constraint::PreferOperand(source);
    }
    for (def, _) in instr.defs.iter_mut().zip(op.defs()).filter(|&(_, &ty)| ty == Type::Mask) {
        def.constraint = Constraint::PreferVcc;
    }
    let makes_half = instr.defs.first().is_some_and(|def| program.class(def.temp) == Class::HALF);
    if makes_half || instr.operands.iter().any(|operand| operand.halves == 1) {
        allow_high_halves(instr, op, makes_half);
    }
}

fn allow_high_halves(instr: &mut Instr, op: Op, makes_half: bool) {
    let mut sources = instr.operands.iter().zip(op.operands());
    let has_literal = sources.any(|(operand, &ty)| operand.literal(ty).is_some());
    let selects_halves = matches!(instr.fields, Fields::Vop3(_))
        && op.format() != Format::Vop3p
        && (op.takes_op_sel()
            || (op.has_sdwa_form() && !has_literal && !op.operands().contains(&Type::Mask)));
    let reads_halves = selects_halves
        || op.format() == Format::Vop3p
        || matches!(op, Op::v_bfe_u32 | Op::v_bfe_i32)
        || op.high_half_store().is_some();
    for (source, operand) in instr.operands.iter_mut().enumerate() {
        let is_field_bound = matches!(op, Op::v_bfe_u32 | Op::v_bfe_i32) && source > 0;
        operand.any_half =
            reads_halves && operand.halves == 1 && operand.temp().is_some() && !is_field_bound;
    }
    if let (Some(def), true) = (instr.defs.first_mut(), selects_halves || op == Op::v_fma_mixlo_f16)
    {
        def.any_half = makes_half;
    }
}
