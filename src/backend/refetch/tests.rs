use crate::backend::mir::*;
use crate::backend::testing::{Builder, allocate};
use crate::isa::Op;

const LOAD: Op = Op::s_buffer_load_dwordx4;

/// Loads 128 dwords, uses each at once, and again on both sides of a branch in a loop.
fn two_rounds_of_uniforms(order: Order) -> Program {
    let (mut b, _) = Builder::new(&[]);
    let descriptor = b.compute(Class::sgprs(4), &[]);
    let mut uniforms = Vec::new();
    for _ in 0..32 {
        let (whole, parts) = (b.def(Class::sgprs(4)), [(); 4].map(|()| b.def(Class::sgprs(1))));
        b.push(Instr {
            order,
            ..Instr::new(Opcode::Machine(LOAD), &[whole], &b.reads(&[descriptor]))
        });
        b.pseudo(Pseudo::Split, &parts, &b.reads(&[whole.temp]));
        b.store(&parts.map(|part| part.temp));
        uniforms.extend(parts.map(|part| part.temp));
    }
    let mut repeat = b.begin_loop();
    b.break_some(&mut repeat);
    let mut branch = b.begin_if(true);
    b.store(&uniforms);
    b.begin_else(&mut branch);
    b.store(&uniforms);
    b.end_if(branch);
    b.end_loop(repeat, &[]);
    b.finish()
}

#[test]
fn uniforms_are_loaded_again_rather_than_spilled() {
    let program = two_rounds_of_uniforms(Order::Free);
    assert!(allocate(program.clone(), "opt.refetch=off").spilled.sgprs > 0);
    let allocated = allocate(program, "");
    assert_eq!(allocated.spilled.sgprs, 0);
    // Nine loads have to give way, each on both sides.
    let loads = allocated.instrs().filter(|instr| instr.machine_op() == Some(LOAD)).count();
    assert!((32 + 2 * 8..=32 + 2 * 12).contains(&loads), "{loads}");
}

#[test]
fn memory_that_may_change_is_not_read_again() {
    let allocated = allocate(two_rounds_of_uniforms(Order::Read), "");
    assert!(allocated.counters.repeated_loads == 0 && allocated.spilled.sgprs > 0);
}
