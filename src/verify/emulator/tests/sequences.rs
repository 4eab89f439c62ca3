//! Instructions that `llc` never chooses and that need a few others around them. They rest on the
//! manual.

use super::Bench;

/// Code that leaves a result in v1, and that result. v0 is 0, and s[2:3] points to the output.
const CASES: &[(&str, u32)] = &[
    ("s_mov_b64 vcc, 0; v_mov_b32 v1, 1; s_cbranch_vccz 1; v_mov_b32 v1, 2", 1),
    ("s_mov_b64 vcc, 0; v_mov_b32 v1, 1; s_cbranch_vccnz 1; v_mov_b32 v1, 2", 2),
    // The address of the next instruction, whose bits are loaded.
    (
        "s_getpc_b64 s[8:9]; s_nop 5; s_load_dword s8, s[8:9]; s_waitcnt 0; v_mov_b32 v1, s8",
        0xbf80_0005,
    ),
    ("s_mov_b32 m0, 2; s_movreld_b32 s8, 7; v_mov_b32 v1, s10", 7),
    ("s_mov_b32 m0, 2; s_mov_b32 s10, 7; s_movrels_b32 s8, s8; v_mov_b32 v1, s8", 7),
    ("s_mov_b32 m0, 2; v_mov_b32 v5, 7; v_movrels_b32 v1, v3", 7),
    ("s_mov_b32 m0, 1; v_mov_b32 v5, 7; v_movrelsd_b32 v0, v4", 7),
    ("s_round_mode 3; v_sub_f32 v1, 1.0, 0x0d000000", 0x3f7f_ffff),
    ("s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3; v_mul_f32 v1, 2.0, 3", 6),
    // As floats, the two zeros are equal.
    (
        "v_mov_b32 v2, 7; v_bfrev_b32 v3, 1; ds_write_b32 v0, v0; ds_cmpst_f32 v0, v3, v2
         ds_read_b32 v1, v0; s_waitcnt 0",
        7,
    ),
    (
        "v_mov_b32 v2, 7; v_bfrev_b32 v3, 1; global_store_dword v0, v0, s[2:3]
         global_atomic_fcmpswap v0, v[2:3], s[2:3]; global_load_dword v1, v0, s[2:3]; s_waitcnt 0",
        7,
    ),
    (
        "s_load_dwordx4 s[8:11], s[6:7], 128; v_mov_b32 v2, 7; s_waitcnt 0
         tbuffer_store_format_x v2, off, s[8:11], 0 format:[BUF_FMT_32_UINT]
         global_load_dword v1, v0, s[2:3]; s_waitcnt 0",
        7,
    ),
];

#[test]
pub fn short_sequences_give_what_the_manual_says() {
    let mut bench = Bench::compute(1);
    bench.abi.lds_bytes = 4;
    let mut code = "s_mov_b32 s6, s4; s_mov_b32 s7, 0xffff8000".to_owned();
    for (index, (case, _)) in CASES.iter().enumerate() {
        code += &format!("; {case}; global_store_dword v0, v1, s[2:3] offset:{}", 4 + 4 * index);
    }
    let outcome = bench.run_assembly(&(code + "; s_endpgm").replace(';', "\n")).unwrap();
    for (dword, &(case, result)) in (1..).zip(CASES) {
        assert_eq!(bench.output(&outcome, 0, dword), Some(result), "{case}");
    }
}
