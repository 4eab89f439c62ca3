//! What the backend says of its code, against the bytes.

use std::collections::BTreeSet;

use super::{backend, binary, copies, executables, statistic};
use crate::corpus::testing;
use crate::isa::abi::Binary;
use crate::isa::statistics::{self, Block, Counts};
use crate::isa::tests::llvm;
use crate::isa::{self, Instruction, Op, Operand};
use crate::pipeline::Pipeline;
use crate::protocol::{Executable, Want};

/// How many executables one run of `llvm-mc` assembles.
const BATCH: usize = 100;

fn assert_llvm_agrees(batch: &[&(String, Executable, Binary)], wave_size: u32) {
    let relabel = |(index, (_, executable, _)): (usize, &&(_, Executable, _))| {
        executable.assembly.as_ref().unwrap().replace("BB", &format!("shader{index}_BB"))
    };
    let text: String = batch.iter().enumerate().map(relabel).collect();
    let bytes =
        llvm::assemble(&text, wave_size).unwrap_or_else(|complaints| panic!("{complaints}"));
    let mut rest = &bytes[..];
    for (name, _, binary) in batch {
        let ours = &binary.bytes[..binary.code_size as usize];
        let differs = ours.iter().zip(rest).position(|(ours, theirs)| ours != theirs);
        assert_eq!(differs, None, "{name}: the first byte that differs");
        rest = &rest[ours.len()..];
    }
    assert!(rest.is_empty());
}

/// The alignment of loops is the assembler's work, and no part of `Instructions`.
fn is_padding(instruction: &Instruction) -> bool {
    matches!(instruction.op, Op::s_nop | Op::s_inst_prefetch)
}

fn assert_recount_agrees(name: &str, executable: &Executable, binary: &Binary) {
    let code =
        isa::decode_all(&binary.bytes[..binary.code_size as usize], binary.abi.wave_size).unwrap();
    let (mut end, mut targets) = (0, BTreeSet::new());
    let starts = code.iter().map(|instruction| {
        let start = end;
        end += isa::size(instruction) as isize;
        targets.extend(instruction.branch_distance().map(|distance| end + distance));
        start
    });
    let starts: Vec<isize> = starts.collect();
    let mut blocks = vec![Vec::new()];
    for (start, instruction) in starts.iter().zip(&code) {
        blocks.extend(targets.contains(start).then(Vec::new));
        blocks.last_mut().unwrap().extend((!is_padding(instruction)).then_some(*instruction));
    }
    let counts = Counts::of(blocks.iter().map(|instructions| Block {
        instructions,
        weight: 1.0,
        predecessors: &[],
    }));

    let operands = code
        .iter()
        .flat_map(|instruction| instruction.defs.into_iter().chain(instruction.operands));
    let vgprs = operands
        .filter(|operand| operand.is_vgpr())
        .map(|operand: Operand| operand.registers().end - 256);
    let reported = |column| statistic(executable, column);
    for (column, recounted) in [
        ("Instructions", counts.instructions),
        ("Code size", binary.code_size.into()),
        ("Branches", counts.branches),
        ("VALU", counts.valu),
        ("SALU", counts.salu),
        ("VMEM", counts.vmem),
        ("SMEM", counts.smem),
        ("Hash", statistics::hash(&binary.bytes).into()),
        ("VGPRs", binary.abi.vgprs.max(1).next_multiple_of(512 / binary.abi.wave_size).into()),
    ] {
        assert_eq!(reported(column), recounted, "{name}: {column}");
    }
    // The bytes do not show where a block falls into the next, nor that an extract moves a half.
    for (column, least) in [
        ("VMEM Clause", counts.vmem_clauses),
        ("SMEM Clause", counts.smem_clauses),
        ("Copies", copies::count(&code)),
        ("VGPRs", vgprs.max().unwrap_or(0) as u64),
    ] {
        assert!(reported(column) >= least, "{name}: {column} is {}, not {least}", reported(column));
    }
}

fn check(pipelines: &[(String, Pipeline)], settings: &[(&str, &str)]) {
    let mut backend = backend(settings);
    let want = Want { binary: true, assembly: true, passes: false };
    for pipelines in pipelines.chunks(BATCH) {
        let mut batch = Vec::new();
        for (name, pipeline) in pipelines {
            for executable in executables(&mut backend, name, pipeline, want) {
                let (name, binary) = (format!("{name}:{}", executable.name), binary(&executable));
                assert_recount_agrees(&name, &executable, &binary);
                batch.push((name, executable, binary));
            }
        }
        for wave_size in [32, 64] {
            let same = batch.iter().filter(|(.., binary)| binary.abi.wave_size == wave_size);
            assert_llvm_agrees(&same.collect::<Vec<_>>(), wave_size);
        }
    }
}

#[test]
fn the_corpus_assembles_to_its_bytes_and_has_its_statistics() {
    check(&testing::builtin(), &[]);
}

#[test]
fn the_fossils_assemble_to_their_bytes_and_have_their_statistics() {
    check(&testing::fossils().unwrap_or_default(), &[]);
}

#[test]
fn so_do_random_shaders_that_spill_in_wave32() {
    let settings = [("wave", "32"), ("ra.max-vgprs", "32"), ("ra.max-sgprs", "48")];
    check(&testing::load_all(&["random:0..30".into()]), &settings);
}
