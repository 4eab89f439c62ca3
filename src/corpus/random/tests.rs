use std::collections::HashSet;
use std::io::Write;
use std::process::{Command, Stdio};

use spirv::{Capability, Op};

use crate::corpus::testing::load_all;
use crate::corpus::{Settings, entries, input_hash};

/// Each instruction's opcode and operands.
fn instructions(module: &[u32]) -> impl Iterator<Item = (u32, &[u32])> {
    let mut rest = &module[5..];
    std::iter::from_fn(move || {
        let words = rest.split_off(..(*rest.first()? >> 16) as usize)?;
        Some((words[0] & 0xffff, &words[1..]))
    })
}

#[test]
fn spirv_val_accepts_the_modules() {
    for (name, pipeline) in load_all(&["random:0..60".into()]) {
        for stage in pipeline.stages {
            let mut validator = Command::new("spirv-val")
                .args(["--target-env", "vulkan1.1", "-"])
                .stdin(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .expect("spirv-val (package spirv-tools) is on PATH");
            let bytes: Vec<_> = stage.spirv.iter().flat_map(|word| word.to_le_bytes()).collect();
            validator.stdin.take().unwrap().write_all(&bytes).unwrap();
            let output = validator.wait_with_output().unwrap();
            assert!(output.status.success(), "{name}: {}", String::from_utf8_lossy(&output.stderr));
        }
    }
}

#[test]
fn a_hundred_seeds_use_every_feature() {
    let pipelines = load_all(&["random:0..100".into()]);
    let stages = pipelines.iter().flat_map(|(_, pipeline)| &pipeline.stages);
    let all: Vec<_> = stages.flat_map(|stage| instructions(&stage.spirv)).collect();
    let ops = [
        Op::LoopMerge,
        Op::Switch,
        Op::Phi,
        Op::Kill,
        Op::FunctionCall,
        Op::DPdxFine,
        Op::ControlBarrier,
        Op::AtomicIAdd,
        Op::ImageSampleExplicitLod,
    ];
    for op in ops {
        assert!(all.iter().any(|&(code, _)| code == op as u32), "{op:?}");
    }
    for capability in [Capability::Int8, Capability::Int16, Capability::Int64, Capability::Float16]
    {
        assert!(all.contains(&(Op::Capability as u32, &[capability as u32])), "{capability:?}");
    }
}

#[test]
fn a_seed_stands_for_one_pipeline() {
    let many = load_all(&["random:0..9".into(), "random:5..12".into()]);
    let distinct: HashSet<_> = many.iter().map(|(_, pipeline)| input_hash(pipeline)).collect();
    assert_eq!((many.len(), distinct.len()), (12, 12));
    assert_eq!(load_all(&["random:11".into()]), many[11..]);
    assert_eq!(many[11].0, "random:11");
}

#[test]
fn a_bad_range_is_explained() {
    for root in ["random:", "random:5..5", "random:0..0", "random:9..2", "random:-1", "random:1.."]
    {
        let problem = entries(&[root.into()], &Settings::default()).err().unwrap();
        assert!(problem.place == root && problem.cause.contains("random:A..B"), "{problem}");
    }
}
