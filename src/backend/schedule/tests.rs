use crate::backend::mir::*;
use crate::backend::testing::{Allocated, Builder, allocate, random};
use crate::isa::Op;

const DWORD: Class = Class::vgprs(1);
const LOAD: Op = Op::buffer_load_dword;

fn ops(allocated: &Allocated) -> Vec<Op> {
    allocated.instrs().filter_map(Instr::machine_op).collect()
}

/// Each load has an address to compute, and is used at once.
fn sum_of_loads(count: usize, dwords: u32) -> Program {
    let (mut b, inputs) = Builder::new(&[1, 1]);
    let mut sum = inputs[1];
    for _ in 0..count {
        let address = b.op(Op::v_add_nc_u32, DWORD, Constraint::Any, &inputs[..1]);
        let loaded = b.op(LOAD, Class::vgprs(dwords), Constraint::Any, &[address]);
        sum = b.compute(DWORD, &[sum, loaded]);
    }
    b.store(&[sum]);
    b.finish()
}

#[test]
fn independent_loads_form_one_clause() {
    let expected = [[Op::v_add_nc_u32; 3], [LOAD; 3], [Op::v_add_f32; 3]].concat();
    assert_eq!(ops(&allocate(sum_of_loads(3, 1), ""))[..9], expected);
}

#[test]
fn loads_take_occupancy_only_where_their_waits_matter() {
    assert!(allocate(sum_of_loads(30, 4), "opt.schedule=off").used.vgprs <= 8);
    assert!((33..=48).contains(&allocate(sum_of_loads(30, 4), "").used.vgprs));
    assert!((9..=32).contains(&allocate(sum_of_loads(500, 4), "").used.vgprs));
}

#[test]
fn independent_chains_are_interleaved() {
    let (mut b, inputs) = Builder::new(&[1, 1]);
    let ends = [(Op::v_add_f32, inputs[0]), (Op::v_mul_f32, inputs[1])].map(|(op, first)| {
        (0..2).fold(first, |value, _| b.op(op, DWORD, Constraint::Any, &[value]))
    });
    b.store(&ends);
    assert_eq!(ops(&allocate(b.finish(), ""))[..4], [Op::v_add_f32, Op::v_mul_f32].repeat(2));
}

#[test]
fn values_that_are_made_long_before_their_use_wait_for_it() {
    let (mut b, inputs) = Builder::new(&[1]);
    let early: Vec<_> = (0..40).map(|_| b.compute(DWORD, &inputs)).collect();
    b.store(&early);
    assert!(allocate(b.finish(), "").used.vgprs <= 8);
}

/// The buffer accesses, with each run of loads as one set.
fn accesses(allocated: &Allocated) -> Vec<Vec<Option<Temp>>> {
    let mut runs = vec![Vec::new()];
    for instr in allocated.instrs() {
        match instr.machine_op() {
            Some(LOAD) => runs.last_mut().unwrap().push(Some(instr.defs[0].temp)),
            Some(Op::buffer_store_dword) => {
                runs.extend([vec![instr.operands[0].temp()], Vec::new()])
            }
            _ if matches!(instr.opcode, Opcode::Pseudo(Pseudo::RestoreExec | Pseudo::Jump)) => {
                runs.push(Vec::new())
            }
            _ => {}
        }
    }
    runs.iter_mut().for_each(|run| run.sort());
    runs
}

#[test]
fn no_access_passes_a_store_or_a_fence() {
    for seed in 0..40 {
        let [before, after] =
            ["opt.schedule=off", ""].map(|settings| allocate(random::program(seed), settings));
        assert_eq!(accesses(&before), accesses(&after), "seed {seed}");
    }
}
