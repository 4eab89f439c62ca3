use proptest::prelude::*;

use super::lower;
use crate::backend::check::Expected;
use crate::backend::mir::*;
use crate::isa::{self, Op, Reg};

/// Values of one class stand side by side from `first`, and place `i` takes the value from place
/// `sources[i]`. `scc` is live across the copy. Gives the code, once the checker has passed it.
fn shuffle(class: Class, first: Reg, sources: &[usize]) -> Vec<Op> {
    let mut program = Program { wave_size: 64, first_whole_wave_vgpr: 256, ..Program::default() };
    let place = |index: usize| Place(Place::of(first).0 + index as u16 * class.halves);
    let mut def = |class, place| Def { place, any_half: true, ..Def::new(program.new_temp(class)) };
    let mut old: Vec<_> = (0..sources.len()).map(|index| def(class, place(index))).collect();
    let mut new: Vec<_> = (0..sources.len()).map(|index| def(class, place(index))).collect();
    old.push(def(Class::SCC, Place::of(Reg::SCC)));
    let spare = def(Class::sgprs(1), Place::of(Reg::VCC));

    let read = |def: &Def| {
        let halves = program.class(def.temp).halves;
        Operand { place: def.place, any_half: true, ..Operand::new(Source::Temp(def.temp), halves) }
    };
    let end =
        Instr::pseudo(Pseudo::End, &[], &Vec::from_iter(new.iter().chain(old.last()).map(read)));
    new.push(spare);
    let copy = Instr::pseudo(
        Pseudo::Copy,
        &new,
        &Vec::from_iter(sources.iter().map(|&it| read(&old[it]))),
    );
    let mut code = Vec::new();
    assert_eq!(lower(&copy, &program, &mut code) as usize, code.len());
    for instruction in &code {
        assert!(!instruction.op.writes_scc());
        isa::encode(instruction, &mut Vec::new()).unwrap();
    }
    program.blocks.push(Block {
        instrs: vec![Instr::pseudo(Pseudo::Start, &old, &[]), copy, end],
        ..Block::default()
    });
    Expected::of(&program).verify(&program).unwrap();
    code.iter().map(|instruction| instruction.op).collect()
}

#[test]
fn copies_take_as_few_instructions_as_they_should() {
    let (v0, s0) = (Reg::vgpr(0), Reg::sgpr(0));
    assert_eq!(shuffle(Class::vgprs(1), v0, &[0, 1]), []);
    assert_eq!(shuffle(Class::vgprs(1), v0, &[1, 2, 0]), [Op::v_swap_b32; 2]);
    assert_eq!(shuffle(Class::vgprs(1), v0, &[0, 0, 1]), [Op::v_lshrrev_b64]);
    assert_eq!(shuffle(Class::HALF, v0, &[1, 0]), [Op::v_alignbit_b32]);
    assert_eq!(shuffle(Class::sgprs(2), s0, &[1, 1]), [Op::s_mov_b64]);
    assert_eq!(shuffle(Class::sgprs(1), s0, &[1, 0]), [Op::s_mov_b32; 3]);
}

proptest! {
    #[test]
    fn any_shuffle_is_lowered_correctly(sources in prop_oneof![
        prop::collection::vec(0..8usize, 8),
        Just(Vec::from_iter(0..8)).prop_shuffle(),
    ]) {
        for class in [Class::HALF, Class::vgprs(1), Class::vgprs(3)] {
            shuffle(class, Reg::vgpr(1), &sources);
        }
        for class in [Class::sgprs(1), Class::sgprs(4)] {
            shuffle(class, Reg::sgpr(4), &sources);
        }
    }
}
