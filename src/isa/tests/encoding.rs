use super::forms::Forms;
use super::{llvm, parse};
use crate::isa::*;

fn words(instruction: &Instruction) -> Vec<u32> {
    let mut words = Vec::new();
    encode(instruction, &mut words).unwrap();
    words
}

fn every_form(wave_size: u32) -> Vec<Instruction> {
    let mut forms = Forms::new(wave_size.into(), wave_size);
    let rounds = |op: &Op| if *op == Op::exp { 100 } else { 8 };
    Op::ALL
        .iter()
        .flat_map(|op| std::iter::repeat_n(*op, rounds(op)))
        .flat_map(|op| forms.of(op))
        .collect()
}

fn assert_llvm_agrees(code: &[Instruction], wave_size: u32) {
    let bytes = llvm::assemble(&listing(code), wave_size)
        .unwrap_or_else(|complaints| panic!("{complaints}"));
    let mut rest = &bytes[..];
    for instruction in code {
        let ours: Vec<u8> = words(instruction).into_iter().flat_map(u32::to_le_bytes).collect();
        assert_eq!(ours, rest[..ours.len()], "{instruction}");
        rest = &rest[ours.len()..];
    }
    assert!(rest.is_empty());
}

#[test]
fn llvm_assembles_every_form_to_our_bytes() {
    for wave_size in [32, 64] {
        assert_llvm_agrees(&every_form(wave_size), wave_size);
    }
}

#[test]
fn every_form_decodes_to_itself() {
    for wave_size in [32, 64] {
        for instruction in every_form(wave_size) {
            let words = words(&instruction);
            assert_eq!(size(&instruction), words.len(), "{instruction}");
            assert_eq!(decode(&words, wave_size), Ok((instruction, words.len())));
            assert_eq!(decode(&words[..words.len() - 1], wave_size), Err(DecodeError::Truncated));
        }
    }
}

#[test]
fn branches_get_labels() {
    let text = "BB1:\n    s_cbranch_execz BB2\n    v_mov_b32 v0, 0x1234\n    s_cbranch_scc1 BB1\nBB2:\n    s_endpgm\n";
    assert_eq!(listing(&parse(text)), text);
}
