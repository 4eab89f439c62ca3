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

/// The listing has `.long` for these, which LLVM would assemble whatever the bytes were. Each is
/// the nearest form that it does take, with the bits changed that the manual gives for the field.
#[test]
fn the_forms_that_llvm_lacks_differ_from_its_nearest_in_one_field() {
    type Damage = fn(&mut Vec<u32>);
    let cases: [(&str, &str, Damage); 7] = [
        ("v_mov_b32 v1, 0x5", "v_mov_b32 v1, 100", |words| words[1] = 5),
        ("v_add_f16 v1, 0x12345678, v2", "v_add_f16 v1, 100, v2", |words| words[1] = 0x1234_5678),
        ("v_fma_mix_f32 v0, 0x41200000, v1, v2", "v_fma_mix_f32 v0, 100, v1, v2", |words| {
            words[2] = 0x4120_0000
        }),
        ("v_add_f64 v[0:1], neg(0x40590000), v[2:3]", "v_add_f64 v[0:1], 100.0, v[2:3]", |words| {
            words[1] |= 1 << 29
        }),
        ("v_add_nc_u16 v1, 1.0, v2", "v_add_nc_u16 v1, s0, v2", |words| words[1] |= 242),
        (
            "v_cmp_lt_f32_dpp vcc, v1, v2 row_mirror row_mask:0xf bank_mask:0xf",
            "v_cmp_lt_f32 vcc, s0, v2\nv_mov_b32 v0, v1 row_mirror",
            |words| *words = vec![words[0] | 250, words[2]],
        ),
        ("exp mrt0 v1, v1, off, off compr", "exp mrt0 v1, v1, off, off compr", |words| {
            words[0] ^= 2
        }),
    ];
    for (text, nearest, change) in cases {
        let bytes = llvm::assemble(nearest, 64).unwrap();
        let mut expected = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
        change(&mut expected);
        let (instruction, _) = decode(&expected, 64).unwrap();
        assert_eq!((instruction.to_string(), words(&instruction)), (text.to_owned(), expected));
        assert!(listing(&[instruction]).trim().starts_with(".long"), "{text}");
    }
}

/// LLVM vouches for an opcode's name and number, and the name for its flags.
#[test]
fn a_memory_opcode_does_what_its_name_says() {
    for &op in Op::ALL.iter().filter(|op| op.access().is_some() && op.format() != Format::Mimg) {
        let has = |parts: &[&str]| parts.iter().any(|part| op.name().contains(part));
        let sizes: [(&[&str], u8); 9] = [
            (&["x16"], 64),
            (&["x8"], 32),
            (&["x4", "b128"], 16),
            (&["x3", "b96"], 12),
            (&["x2", "_b64", "_i64", "_u64", "_f64"], 8),
            (&["byte", "_b8", "_i8", "_u8"], 1),
            (&["short", "_b16", "_i16", "_u16"], 2),
            (
                &["format"],
                op.name().rsplit('_').next().unwrap().len() as u8 * if op.is_d16() { 2 } else { 4 },
            ),
            (&[""], 4),
        ];
        let size = sizes.into_iter().find(|(parts, _)| has(parts)).unwrap().1;
        assert_eq!(op.access_bytes(), size, "{op:?}");
        for (flag, parts) in [
            (op.is_signed_load(), &["sbyte", "sshort", "read_i"][..]),
            (op.is_d16(), &["d16"]),
            (op.is_d16_high(), &["d16_hi"]),
            (op.is_formatted(), &["format"]),
            (op.has_two_addresses(), &["read2", "write2"]),
            (op.is_compare_swap(), &["cmp"]),
            (op.returns_old_value(), &["rtn"]),
        ] {
            assert_eq!(flag, has(parts), "{op:?}: {parts:?}");
        }
    }
}

#[test]
fn branches_get_labels() {
    let text = "BB1:\n    s_cbranch_execz BB2\n    v_mov_b32 v0, 0x1234\n    s_cbranch_scc1 BB1\nBB2:\n    s_endpgm\n";
    assert_eq!(listing(&parse(text)), text);
}
