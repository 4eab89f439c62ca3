use crate::backend::mir::{Instr, Opcode, Place, Pseudo, Slot};
use crate::backend::testing::{Allocated, allocate, random};

const TIGHT: &str = "ra.max-vgprs=24 ra.max-sgprs=40";

#[test]
fn random_programs_keep_their_values_under_every_option() {
    let seeds = std::env::var("SHADERDIFF_SEEDS").map_or(120, |count| count.parse().unwrap());
    let mut seen = std::collections::BTreeMap::new();
    for seed in 0..seeds {
        let affinity = ["killed", "all", "none"][seed as usize % 3];
        let path = ["none", "tight", "evict", "compact"][seed as usize % 4];
        for limits in ["", TIGHT] {
            let settings = format!("ra.phi-affinity={affinity} ra.force={path} {limits}");
            println!("seed {seed} with {settings}");
            let Allocated { counters, spilled, used, .. } =
                allocate(random::program(seed), &settings);
            assert!(limits.is_empty() || used.vgprs <= 24 && used.sgprs <= 40, "{used:?}");
            let spills =
                [("SGPR spills", spilled.sgprs.into()), ("VGPR spills", spilled.vgprs.into())];
            for (name, count) in counters.statistics().chain(spills) {
                *seen.entry(name).or_insert(0) += count;
            }
        }
    }
    seen.retain(|_, count| *count == 0);
    assert_eq!(Vec::from_iter(seen.into_keys()), ["Dead Multiplies"], "paths that were not taken");
}

/// Damages each instruction that `damage` accepts, in turn. Gives how many, and how many of those
/// the checker noticed.
fn noticed(damage: impl Fn(&mut Instr) -> Option<()>) -> (usize, usize) {
    let Allocated { mut program, expected, .. } = allocate(random::program(13), TIGHT);
    let (mut tried, mut caught) = (0, 0);
    for block in 0..program.blocks.len() {
        for index in 0..program.blocks[block].instrs.len() {
            let intact = program.blocks[block].instrs[index].clone();
            if tried < 20 && damage(&mut program.blocks[block].instrs[index]).is_some() {
                tried += 1;
                caught += usize::from(expected.verify(&program).is_err());
            }
            program.blocks[block].instrs[index] = intact;
        }
    }
    (tried, caught)
}

/// Not all damage matters: a program may have equal copies of a value, or not need its bits.
#[track_caller]
fn assert_mostly_noticed((tried, caught): (usize, usize)) {
    assert!(tried >= 10 && caught > tried / 2, "{caught} of {tried}");
}

#[test]
fn an_operand_in_the_wrong_register_is_noticed() {
    assert_mostly_noticed(noticed(|instr| {
        instr.machine_op()?;
        let operand = instr.operands.iter_mut().find(|operand| operand.place.reg().is_vgpr())?;
        operand.place = Place(operand.place.0 ^ 2);
        Some(())
    }));
}

#[test]
fn a_lost_copy_is_noticed() {
    assert_mostly_noticed(noticed(|instr| {
        let moves =
            instr.defs.iter().zip(&instr.operands).any(|(def, source)| def.place != source.place);
        (instr.opcode == Opcode::Pseudo(Pseudo::Copy) && moves).then(|| instr.defs.clear())
    }));
}

#[test]
fn a_reload_from_the_wrong_slot_is_noticed() {
    assert_mostly_noticed(noticed(|instr| {
        let Opcode::Pseudo(Pseudo::Reload(Slot::Scratch(slot) | Slot::Lane(slot))) =
            &mut instr.opcode
        else {
            return None;
        };
        *slot ^= 4;
        Some(())
    }));
}
