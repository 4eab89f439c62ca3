//! Damages good binaries, one instruction each, and counts how many the verifier calls wrong.

use std::collections::BTreeMap;

use super::{backend, binaries, reports};
use crate::corpus::testing;
use crate::isa::abi::Binary;
use crate::isa::{self, Class, Fields, Format, Instruction, Op, Operand, OutputModifier, Reg};
use crate::pipeline::Pipeline;
use crate::verify::Verdict;
use crate::verify::random::Random;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    DroppedInstruction,
    ChangedRegister,
    ChangedOpcode,
    RemovedWait,
    /// A negation, `abs`, `clamp` or an output modifier comes or goes.
    FlippedModifier,
}

use Kind::*;

const KINDS: [Kind; 5] =
    [DroppedInstruction, ChangedRegister, ChangedOpcode, RemovedWait, FlippedModifier];

/// What takes the instruction's place, if it can be damaged in this way.
fn damage(
    kind: Kind,
    mut instruction: Instruction,
    binary: &Binary,
    random: &mut Random,
) -> Option<Instruction> {
    use Op::*;
    let op = instruction.op;
    let is_wait = op.class() == Class::Wait && op != s_barrier;
    // These decide only how fast the code runs.
    if matches!(op, s_nop | s_clause | s_inst_prefetch | s_setprio)
        || is_wait != (kind == RemovedWait)
    {
        return None;
    }
    match kind {
        DroppedInstruction | RemovedWait => {
            return Some(Instruction::new(s_nop, &[], &[], Fields::Immediate(0)));
        }
        ChangedRegister => {
            let mut operands = instruction.defs.iter_mut().chain(&mut instruction.operands);
            let Some(Operand::Reg(reg, dwords)) = operands.nth(random.below(6) as usize) else {
                return None;
            };
            let file = if reg.is_vgpr() { binary.abi.vgprs } else { binary.abi.sgprs.min(106) };
            let number = random.below((file + 1).checked_sub((*dwords).into())?) as u16;
            *reg = if reg.is_vgpr() { Reg::vgpr(number) } else { Reg::sgpr(number) };
        }
        ChangedOpcode => {
            let shape = |op: Op| {
                let is_control = op.format() == Format::Sopp && !op.is_branch();
                (op.format(), op.defs(), op.operands(), op.access(), op.result_dwords(), is_control)
            };
            let alike: Vec<Op> =
                Op::ALL.iter().copied().filter(|&other| shape(other) == shape(op)).collect();
            instruction.op = random.pick(&alike);
        }
        FlippedModifier => {
            let Fields::Vop3(modifiers) = &mut instruction.fields else { return None };
            let source = 1 << random.below(op.operands().len() as u32);
            match (random.below(4), modifiers.omod) {
                (0, _) => modifiers.neg ^= source,
                (1, _) => modifiers.abs ^= source,
                (2, _) => modifiers.clamp ^= true,
                (_, OutputModifier::None) => modifiers.omod = OutputModifier::Mul2,
                _ => modifiers.omod = OutputModifier::None,
            }
        }
    }
    Some(instruction)
}

/// Whether a change is sure to leave every result as it was, for finite inputs.
fn is_equivalent(old: &Instruction, new: &Instruction) -> bool {
    let constant = |index: usize| old.operands[index].constant_bits(*old.op.operands().get(index)?);
    let twin =
        |op: Op| op.name().replace("_legacy", "").replace("_iflag", "").replace("div_fmas", "fma");
    match (old.fields, new.fields) {
        // It only jumps over code in which no lane is active.
        _ if old.op == Op::s_cbranch_execz && new.op == Op::s_nop => true,
        _ if old.op != new.op => {
            let moves = |op: Op| op.name().contains("rev_") && op.name().ends_with("64");
            twin(old.op) == twin(new.op) || moves(old.op) && moves(new.op) && constant(0) == Some(0)
        }
        (Fields::Vop3(before), Fields::Vop3(after)) => (0..3).any(|index| {
            let changed = |before: u8, after: u8| (before ^ after) >> index & 1 != 0;
            let sign =
                if old.op.operands().get(index).is_some_and(|ty| ty.is_16_bit()) { 15 } else { 31 };
            changed(before.abs, after.abs) && constant(index).is_some_and(|bits| bits >> sign == 0)
                || changed(before.neg, after.neg)
                    && constant(index) == Some(0)
                    && old.op != Op::v_cndmask_b32
        }),
        _ => false,
    }
}

/// The mutant, and what was done. Nothing moves, so branches and constant data stay right.
fn mutate(kind: Kind, binary: &Binary, random: &mut Random) -> Option<(Binary, String)> {
    let code =
        isa::decode_all(&binary.bytes[..binary.code_size as usize], binary.abi.wave_size).unwrap();
    (0..20 * code.len()).find_map(|_| {
        let index = random.below(code.len() as u32) as usize;
        let (old, new) = (code[index], damage(kind, code[index], binary, random)?);
        let mut words = Vec::new();
        isa::encode(&new, &mut words).ok().filter(|_| !is_equivalent(&old, &new))?;
        if new.op == Op::s_nop {
            words = words.repeat(isa::size(&old));
        }
        let start = 4 * code[..index].iter().map(isa::size).sum::<usize>();
        let place = start..start + 4 * isa::size(&old);
        let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
        (bytes.len() == place.len() && bytes != binary.bytes[place.clone()]).then(|| {
            let mut mutant = binary.clone();
            mutant.bytes[place].copy_from_slice(&bytes);
            (mutant, format!("byte {start:#x}: `{old}` became `{new}`"))
        })
    })
}

/// Tries one mutant of each kind on pipelines that verify, until there have been `count`. Prints the
/// survivors, and returns the share that was caught.
fn hunt(pipelines: &[(String, Pipeline)], count: u32, seed: u64) -> f64 {
    let (mut backend, mut random) = (backend(&[]), Random::new(seed));
    let mut tally: BTreeMap<Kind, (u32, u32)> = BTreeMap::new();
    let (mut caught, mut tried) = (0, 0);
    for _ in 0..count {
        let (name, pipeline) = &pipelines[random.below(pipelines.len() as u32) as usize];
        let good = binaries(&mut backend, name, pipeline);
        let verdicts = |binaries: &[(String, Binary)]| {
            reports(pipeline, binaries, seed).into_iter().map(|report| report.verdict)
        };
        if verdicts(&good).any(|verdict| verdict != Verdict::Verified) {
            continue;
        }
        for kind in KINDS {
            let index = random.below(good.len() as u32) as usize;
            let Some((mutant, what)) = mutate(kind, &good[index].1, &mut random) else { continue };
            let mut binaries = good.clone();
            binaries[index].1 = mutant;
            let verdicts: Vec<_> = verdicts(&binaries).collect();
            let is_caught = verdicts.iter().any(|verdict| matches!(verdict, Verdict::Wrong(_)));
            if !is_caught {
                println!("{kind:?} in {name}:{}, {what}: {:?}", good[index].0, verdicts[index]);
            }
            let of_kind = tally.entry(kind).or_default();
            *of_kind = (of_kind.0 + u32::from(is_caught), of_kind.1 + 1);
            (caught, tried) = (caught + u32::from(is_caught), tried + 1);
        }
        if tried >= count {
            break;
        }
    }
    tally
        .iter()
        .for_each(|(kind, (caught, tried))| println!("{kind:?}: {caught} of {tried} caught"));
    println!("In all: {caught} of {tried} caught");
    assert!(tried >= count, "too few pipelines verify");
    f64::from(caught) / f64::from(tried)
}

#[test]
fn most_of_a_few_mutants_are_caught() {
    assert!(hunt(&testing::builtin(), 40, 1) >= 0.75);
}

#[test]
#[ignore = "slow: see scripts/acceptance.d"]
fn nine_in_ten_mutants_are_caught() {
    let pipelines = [testing::builtin(), testing::fossils().unwrap_or_default()].concat();
    assert!(hunt(&pipelines, 2000, 2) >= 0.9);
}
