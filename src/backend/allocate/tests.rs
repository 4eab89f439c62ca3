use crate::backend::copies;
use crate::backend::mir::*;
use crate::backend::testing::{Allocated, Builder, allocate, random};
use crate::isa::{self, Op, Reg};

const DWORD: Class = Class::vgprs(1);
const IN_ORDER: &str = "opt.schedule=off";
const NO_SPARE: &str = "opt.schedule=off ra.force=tight";

/// The values that a copy of the allocator's own moves, each with its old and new register.
fn moves(instr: &Instr) -> Vec<(Temp, Reg, Reg)> {
    let pairs = instr.defs.iter().zip(&instr.operands);
    let moves =
        pairs.filter(|(def, source)| instr.is_parallel_copy() && source.temp() == Some(def.temp));
    moves.map(|(def, source)| (def.temp, source.place.reg(), def.place.reg())).collect()
}

fn all_moves(allocated: &Allocated) -> Vec<(Temp, Reg, Reg)> {
    allocated.instrs().flat_map(moves).collect()
}

fn copies_with(program: &Program, affinity: &str) -> u32 {
    allocate(program.clone(), &format!("{IN_ORDER} ra.phi-affinity={affinity}")).copies()
}

#[test]
fn a_phi_shares_its_register_with_its_operands_and_what_is_tied_to_them() {
    let (mut b, inputs) = Builder::new(&[1, 1]);
    let mut branch = b.begin_if(true);
    let left = b.compute(DWORD, &[]);
    b.store(&inputs);
    b.begin_else(&mut branch);
    let sum = b.compute(DWORD, &[]);
    let right = b.op(Op::v_fmac_f32, DWORD, Constraint::Tied(0), &[sum]);
    b.end_if(branch);
    let phi = b.phi(DWORD, &b.reads(&[left, right]));
    b.store(&[phi]);
    let program = b.finish();
    assert_eq!(copies_with(&program, "killed"), 0);
    assert!(copies_with(&program, "none") > 0);
}

#[test]
fn an_operand_that_outlives_its_phi_keeps_its_better_affinity() {
    let (mut b, inputs) = Builder::new(&[1, 1, 1]);
    let first = b.compute(DWORD, &[]);
    b.store(&inputs[..1]);
    let outliving = b.compute(DWORD, &[]);
    let mut branch = b.begin_if(true);
    b.begin_else(&mut branch);
    let other = b.compute(DWORD, &[]);
    b.end_if(branch);
    let phi = b.phi(DWORD, &b.reads(&[outliving, other]));
    let tuple = b.collect(Bank::Vgpr, &b.reads(&[first, outliving]));
    b.store(&[tuple, phi, inputs[1], inputs[2]]);
    let program = b.finish();
    // The phi needs a copy of it either way. Only the tuple's copy can be saved.
    assert_eq!(copies_with(&program, "killed"), 1);
    assert_eq!(copies_with(&program, "all"), 2);
    assert_eq!(allocate(program, IN_ORDER).counters.outliving_phi_operands, 1);
}

#[test]
fn nested_phis_stay_in_the_register_of_the_outer_one() {
    let (mut b, inputs) = Builder::new(&[1]);
    let old = b.compute(DWORD, &inputs);
    let mut outer = b.begin_if(true);
    let mut inner = b.begin_if(true);
    // The addend would like the result's register, where `old` still is.
    let addend = b.compute(DWORD, &[]);
    let new = b.op(Op::v_fma_f32, DWORD, Constraint::PreferOperand(0), &[addend, old]);
    b.begin_else(&mut inner);
    b.end_if(inner);
    let inner = b.phi(DWORD, &b.reads(&[new, old]));
    b.begin_else(&mut outer);
    b.end_if(outer);
    let outer = b.phi(DWORD, &b.reads(&[inner, old]));
    b.store(&[outer]);
    assert_eq!(copies_with(&b.finish(), "killed"), 0);
}

#[test]
fn phis_that_take_the_parts_of_one_tuple_lie_side_by_side() {
    let (mut b, _) = Builder::new(&[]);
    let mut defaults: Vec<_> = (0..3).map(|_| b.compute(DWORD, &[])).collect();
    defaults.reverse();
    let mut branch = b.begin_if(true);
    let (loaded, parts) = (b.compute(Class::vgprs(3), &[]), [(); 3].map(|()| b.def(DWORD)));
    b.pseudo(Pseudo::Split, &parts, &b.reads(&[loaded]));
    b.begin_else(&mut branch);
    b.end_if(branch);
    let phis = [0, 1, 2].map(|at| b.phi(DWORD, &b.reads(&[parts[at].temp, defaults[at]])));
    b.store(&phis);
    assert_eq!(copies_with(&b.finish(), "killed"), 0);
}

#[test]
fn a_half_alone_in_its_register_is_set_by_a_plain_move() {
    let (mut b, _) = Builder::new(&[]);
    let half = b.def(Class::HALF);
    b.pseudo(Pseudo::Copy, &[half], &[Operand::new(Source::Constant(0x3c00), 1)]);
    b.store(&[half.temp]);
    assert_eq!(allocate(b.finish(), IN_ORDER).copies(), 1);
}

#[test]
fn a_half_that_is_pushed_aside_alone_moves_as_a_dword() {
    let (mut b, _) = Builder::new(&[]);
    let values = [Class::HALF, DWORD].map(|class| b.compute(class, &[]));
    b.store(&values);
    let allocated = allocate(b.finish(), "opt.schedule=off ra.force=evict");
    let mut code = Vec::new();
    for copy in allocated.instrs().filter(|instr| instr.is_parallel_copy()) {
        copies::lower(copy, &allocated.program, &mut code);
    }
    let forms: Vec<_> =
        code.iter().map(|instruction| (instruction.op, instruction.fields)).collect();
    assert_eq!(forms, [(Op::v_mov_b32, isa::Fields::None)]);
}

#[test]
fn a_value_that_is_displaced_twice_is_copied_once() {
    // The first result pushes a value into the gap that the second one then needs.
    let (mut b, inputs) = Builder::new(&[1, 1, 1]);
    let defs = [0, 1].map(|index| b.def(DWORD).fixed_to(Reg::vgpr(index)));
    b.push(Instr::new(Opcode::Machine(Op::v_swap_b32), &defs, &b.reads(&inputs[..1])));
    b.store(&[inputs[0], inputs[2], defs[0].temp, defs[1].temp]);
    let allocated = allocate(b.finish(), NO_SPARE);
    assert_eq!(allocated.counters.displaced_twice, 1);
    assert_eq!(all_moves(&allocated), [(inputs[0], Reg::vgpr(0), Reg::vgpr(3))]);
    let user = allocated.instrs().find(|instr| instr.machine_op() == Some(Op::v_swap_b32)).unwrap();
    assert_eq!(user.operands[0].place.reg(), Reg::vgpr(3));
}

#[test]
fn no_value_moves_twice_for_one_instruction() {
    let mut displaced_twice = 0;
    for seed in 0..40 {
        let allocated = allocate(random::program(seed), "ra.force=evict");
        displaced_twice += allocated.counters.displaced_twice;
        for pair in allocated.program.blocks.iter().flat_map(|block| block.instrs.windows(2)) {
            // A tied result may need a duplicate of a value that also moves.
            let is_duplicate = |to: Reg| {
                pair[1]
                    .defs
                    .iter()
                    .any(|def| def.constraint == Constraint::Tied(0) && def.place.reg() == to)
            };
            let mut moved = moves(&pair[0]);
            moved.retain(|&(_, _, to)| !is_duplicate(to));
            moved.sort();
            assert!(moved.windows(2).all(|two| two[0].0 != two[1].0), "seed {seed}: {moved:?}");
        }
    }
    assert!(displaced_twice > 0);
}

#[test]
fn the_cheapest_plan_is_taken_and_the_others_leave_no_trace() {
    // _ a a b b b b _ x y _: room for three is promised most cheaply at `a`, but `a` would push
    // `x` aside in turn.
    let (mut b, inputs) = Builder::new(&[1, 2, 4, 1, 1, 1, 1]);
    let (x, y) = (inputs[4], inputs[5]);
    let result = b.compute(Class::vgprs(3), &[]);
    b.store(&[result, inputs[1], inputs[2], x, y]);
    let allocated = allocate(b.finish(), NO_SPARE);
    assert!(allocated.counters.discarded_plans > 0);
    assert_eq!(Vec::from_iter(all_moves(&allocated).iter().map(|moved| moved.0)), [x, y]);
}

fn read_element(b: &mut Builder, array: Temp, offset: u8) -> Temp {
    let (index, def) = (b.compute(Class::sgprs(1), &[]), b.def(DWORD));
    let mut operands = b.reads(&[array, index]);
    operands[1] = operands[1].fixed_to(Reg::M0);
    b.pseudo(Pseudo::ArrayRead(ElementOffset(offset)), &[def], &operands);
    def.temp
}

#[test]
fn an_array_moves_whole_and_from_its_base() {
    // _ a a a a _: a pair only fits once the array has shifted over itself.
    let (mut b, inputs) = Builder::new(&[1, 4, 1]);
    let array = inputs[1];
    let before = read_element(&mut b, array, 2);
    b.store(&[before]);
    let pair = b.compute(Class::vgprs(2), &[]);
    b.store(&[pair]);
    let after = read_element(&mut b, array, 2);
    b.store(&[after]);
    let allocated = allocate(b.finish(), NO_SPARE);
    assert_eq!(allocated.counters.moved_arrays, 1);
    assert_eq!(all_moves(&allocated), [(array, Reg::vgpr(1), Reg::vgpr(2))]);

    let listing = format!("{:#}", allocated.program);
    assert!(listing.contains(&format!("%{0}:v[2:5] = Copy %{0}:v[1:4]", array.0)), "{listing}");

    let mut code = Vec::new();
    let reads = allocated
        .instrs()
        .filter(|instr| matches!(instr.opcode, Opcode::Pseudo(Pseudo::ArrayRead(_))));
    reads.for_each(|read| _ = copies::lower(read, &allocated.program, &mut code));
    let elements: Vec<_> = code.iter().map(|read| read.operands[0]).collect();
    assert_eq!(elements, [3, 4].map(|index| isa::Operand::Reg(Reg::vgpr(index), 1)));
}

#[test]
fn arrays_change_places_through_a_loop_s_phis() {
    let (mut b, inputs) = Builder::new(&[5, 5]);
    let mut repeat = b.begin_loop();
    let arrays = [0, 1].map(|index| b.phi(Class::vgprs(5), &b.reads(&inputs[index..=index])));
    let elements = arrays.map(|array| read_element(&mut b, array, 3));
    b.store(&elements);
    b.break_some(&mut repeat);
    b.end_loop(repeat, &b.reads(&[arrays[1], arrays[0]]));
    let allocated = allocate(b.finish(), NO_SPARE);
    assert_eq!(allocated.counters.moved_arrays, 2);
    // Five swaps, and the loop's saved mask.
    assert_eq!(allocated.copies(), 6);
}
