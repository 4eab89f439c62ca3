use crate::backend::mir::*;
use crate::backend::testing::{Allocated, Builder, allocate};

const TIGHT: &str = "opt.schedule=off ra.max-vgprs=24 ra.max-sgprs=40";

fn values(b: &mut Builder, class: Class, count: usize) -> Vec<Temp> {
    (0..count).map(|_| b.compute(class, &[])).collect()
}

fn is_spill_code(instr: &Instr) -> bool {
    matches!(instr.opcode, Opcode::Pseudo(Pseudo::Spill(_) | Pseudo::Reload(_)))
}

fn reloaded(allocated: &Allocated) -> Vec<Temp> {
    let reloads = allocated
        .instrs()
        .filter(|instr| matches!(instr.opcode, Opcode::Pseudo(Pseudo::Reload(_))));
    reloads.map(|reload| reload.defs[0].temp).collect()
}

#[test]
fn the_values_that_are_needed_last_are_spilled() {
    let (mut b, _) = Builder::new(&[]);
    let mut all = values(&mut b, Class::vgprs(1), 26);
    all.rotate_left(7);
    b.store(&all);
    let allocated = allocate(b.finish(), TIGHT);
    assert_eq!(reloaded(&allocated), all[24..]);
    assert_eq!((allocated.spilled.vgprs, allocated.program.scratch_bytes_per_lane), (2, 8));
    assert_eq!(allocated.program.blocks[0].instrs[1].opcode, Opcode::Pseudo(Pseudo::InitScratch));
}

#[test]
fn sgprs_go_to_lanes_and_need_no_scratch_memory() {
    let (mut b, _) = Builder::new(&[]);
    let all = values(&mut b, Class::sgprs(4), 30);
    b.store(&all);
    let Allocated { program, spilled, .. } = allocate(b.finish(), TIGHT);
    assert_eq!((spilled.sgprs, spilled.vgprs), (84, 0));
    assert_eq!((program.whole_wave_vgprs, program.scratch_bytes_per_lane), (2, 0));
}

#[test]
fn a_loop_keeps_its_own_values_and_has_no_spill_code() {
    let (mut b, _) = Builder::new(&[]);
    let (inside, after) = (values(&mut b, Class::vgprs(1), 8), values(&mut b, Class::vgprs(1), 16));
    let mut repeat = b.begin_loop();
    b.break_some(&mut repeat);
    let local = values(&mut b, Class::vgprs(1), 10);
    b.store(&local);
    b.store(&inside);
    b.end_loop(repeat, &[]);
    b.store(&after);
    let allocated = allocate(b.finish(), TIGHT);
    assert_eq!(allocated.spilled.vgprs, 10);
    let in_loop = allocated.program.blocks.iter().filter(|block| block.loop_depth > 0);
    assert!(!in_loop.flat_map(|block| &block.instrs).any(is_spill_code));
}

#[test]
fn constants_are_rebuilt() {
    let (mut b, _) = Builder::new(&[]);
    let constant = b.collect(Bank::Vgpr, &[Operand::constant(7), Operand::constant(1234)]);
    b.store(&[constant]);
    let others = values(&mut b, Class::vgprs(1), 24);
    b.store(&others);
    b.store(&[constant]);
    let allocated = allocate(b.finish(), TIGHT);
    assert_eq!(allocated.counters.rebuilt_constants, 1);
    assert!(!allocated.instrs().any(is_spill_code));
    assert_eq!(allocated.program.scratch_bytes_per_lane, 0);
}

#[test]
fn more_phis_than_registers_can_rotate_through_a_loop() {
    let (mut b, _) = Builder::new(&[]);
    let mut repeat = b.begin_loop();
    let mut phis: Vec<_> =
        (0..40).map(|index| b.phi(Class::vgprs(1), &[Operand::constant(index)])).collect();
    b.store(&phis);
    b.break_some(&mut repeat);
    phis.rotate_left(1);
    b.end_loop(repeat, &b.reads(&phis));
    let allocated = allocate(b.finish(), TIGHT);
    assert!(allocated.counters.spilled_phis >= 16 && allocated.used.vgprs <= 24);
}
