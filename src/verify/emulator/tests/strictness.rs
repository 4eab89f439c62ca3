//! Each rule, as a program that keeps it and an edit that breaks it.

use super::bench::*;
use crate::isa::abi::{ABI_VERSION, HardwareStage};
use crate::verify::launch::{Fault, Output};

/// What is wrong with a run: a fault, or garbage that left the machine.
fn complaint(bench: &Bench, code: &str) -> Option<String> {
    let outcome = match bench.run_assembly(code) {
        Ok(outcome) => outcome,
        Err(Fault::Unknown(what)) => panic!("{what}"),
        Err(fault) => return Some(fault.to_string()),
    };
    let stored = |address| outcome.writes.load(&bench.world, address, 4).is_none();
    let exported = outcome.exports.values().flat_map(|target| target.lanes.as_flattened());
    let garbage =
        outcome.writes.addresses().any(stored) || { exported }.any(|&word| word == Output::Garbage);
    garbage.then(|| "garbage".to_owned())
}

/// Each edit is the text to find, what replaces it, and a part of the complaint.
fn check(bench: &Bench, code: &str, edits: &[(&str, &str, &str)]) {
    assert_eq!(complaint(bench, code), None);
    for (old, new, expected) in edits {
        assert!(code.contains(old), "{old}");
        let complaint = complaint(bench, &code.replacen(old, new, 1)).unwrap_or_default();
        assert!(complaint.contains(expected), "`{old}` as `{new}` gives `{complaint}`");
    }
}

#[test]
fn a_load_needs_a_wait() {
    let code = "v_lshlrev_b32 v0, 6, v0
        s_load_dword s8, s[0:1], 0
        s_load_dword s9, s[0:1], 4
        global_load_dword v1, v0, s[0:1]
        global_load_dword v2, v0, s[0:1] offset:4
        s_waitcnt vmcnt(1) lgkmcnt(0)
        v_add_nc_u32 v3, s8, v1
        global_store_dword v0, v3, s[2:3]
        s_endpgm";
    check(
        &Bench::compute(4),
        code,
        &[
            ("vmcnt(1)", "vmcnt(2)", "v1 is read before a wait covers the global_load_dword"),
            ("s8, v1", "s8, v2", "v2 is read before a wait"),
            ("u32 v3", "u32 v2", "v2 is overwritten before a wait"),
            // Scalar loads return in any order.
            ("lgkmcnt(0)", "lgkmcnt(1)", "s8 is read before a wait covers the s_load_dword"),
        ],
    );
}

#[test]
fn a_register_must_be_declared_and_written() {
    let mut bench = Bench::compute(4);
    (bench.abi.vgprs, bench.abi.sgprs) = (8, 16);
    let code = "v_lshlrev_b32 v0, 6, v0
        s_mov_b32 s15, 3
        v_cvt_f16_u16 v7, s15
        v_and_b32 v1, 0xffff, v7
        s_cmp_eq_u32 s15, 0
        s_cbranch_scc1 end
        global_store_dword v0, v1, s[2:3]
        end: s_endpgm";
    check(
        &bench,
        code,
        &[
            ("v7, s15", "v8, s15", "v8 lies past the 8 VGPRs"),
            ("s15, 3", "s16, 3", "s16 lies past the 16 SGPRs"),
            ("v7, s15", "v7, s14", "garbage"),
            ("0xffff", "0x1ffff", "garbage"),
            ("v0, v1, s", "v2, v1, s", "the address has no value"),
            ("s_cmp_eq_u32 s15, 0", "", "it branches on something that has no value"),
            ("s_endpgm", "s_nop 0", "it runs past the end of its code"),
            ("s_endpgm", "s_branch end", "it does not end"),
            ("scc1 end", "scc1 1", "a branch leads to no instruction"),
            // v_fma_f32 v1, s0, s1, s2
            ("v_and_b32 v1, 0xffff, v7", ".long 0xd54b0001, 0x00080200", "too many SGPRs"),
        ],
    );
}

#[test]
fn lds_is_shared_only_after_a_wait_and_a_barrier() {
    let mut bench = Bench::compute(128);
    bench.abi.lds_bytes = 512;
    let code = "v_lshlrev_b32 v0, 2, v0
        ds_write_b32 v0, v0
        s_waitcnt lgkmcnt(0)
        s_barrier
        v_xor_b32 v1, 256, v0
        ds_read_b32 v1, v1
        s_waitcnt 0
        global_store_dword v0, v1, s[2:3]
        s_endpgm";
    check(
        &bench,
        code,
        &[
            ("s_barrier", "", "garbage"),
            ("s_waitcnt lgkmcnt(0)", "", "garbage"),
            ("s_waitcnt 0", "", "v1 is read before a wait covers the ds_read_b32"),
            ("b32 v0, v0", "b32 v0, v0 offset:4", "past the 512 bytes of LDS"),
        ],
    );
}

#[test]
fn scratch_must_be_set_up_and_declared() {
    use crate::isa::abi::SgprInput::{RingTable, ScratchOffset};
    let mut bench = Bench::compute(128).with(&[ScratchOffset, RingTable]);
    bench.abi.scratch_bytes_per_lane = 8;
    let code = "s_load_dwordx2 s[6:7], s[6:7], 0
        s_waitcnt lgkmcnt(0)
        s_add_u32 s6, s6, s5
        s_addc_u32 s7, s7, 0
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_LO), s6
        s_setreg_b32 hwreg(HW_REG_FLAT_SCR_HI), s7
        scratch_store_dword off, v0, off offset:4
        scratch_load_dword v1, off, off offset:4
        s_waitcnt vmcnt(0)
        v_lshlrev_b32 v0, 2, v0
        global_store_dword v0, v1, s[2:3]
        s_endpgm";
    check(
        &bench,
        code,
        &[
            ("s_addc_u32 s7, s7, 0", "", "FLAT_SCRATCH does not point"),
            ("v0, off offset:4", "v0, off offset:8", "past the 8 bytes of scratch"),
            ("off, off offset:4", "off, off", "garbage"),
        ],
    );
}

#[test]
fn a_fragment_shader_needs_its_helpers_and_a_last_export() {
    let code = "s_mov_b64 s[6:7], exec
        s_wqm_b64 exec, exec
        s_mov_b32 m0, s5
        s_movk_i32 s5, 0x8000
        s_load_dwordx8 s[8:15], s[4:5], 256
        s_load_dwordx4 s[16:19], s[4:5], 336
        v_interp_p1_f32 v2, v0, attr0.x
        v_interp_p2_f32 v2, v1, attr0.x
        v_mov_b32 v3, 0
        s_waitcnt lgkmcnt(0)
        image_sample v4, v[2:3], s[8:15], s[16:19] dmask:1 dim:SQ_RSRC_IMG_2D
        v_mov_b32 v5, v2 quad_perm:[1,1,1,1] row_mask:0xf bank_mask:0xf bound_ctrl:1
        s_mov_b64 exec, s[6:7]
        global_store_dword v3, v3, s[2:3]
        s_waitcnt vmcnt(0)
        exp mrt0 v4, v5, off, off done vm
        s_endpgm";
    let edits = [
        ("s_wqm_b64 exec, exec", "", "garbage"),
        ("v_mov_b32 v5", "s_mov_b64 exec, s[6:7]\nv_mov_b32 v5", "garbage"),
        ("s_mov_b64 exec, s[6:7]", "", "a helper lane writes to memory"),
        ("s_mov_b32 m0, s5", "", "m0 does not hold the primitive mask"),
        ("v0, attr0.x", "v0, attr1.x", "does not declare this attribute"),
        ("s[4:5], 256", "s[4:5], 260", "holds no image descriptor"),
        ("s[4:5], 336", "s[4:5], 256", "holds no sampler descriptor"),
        ("done vm", "vm", "no export has `done`"),
        ("done vm", "done", "the last export lacks `vm`"),
        ("mrt0", "mrt2", "does not declare this export"),
        ("exp mrt0", "s_mov_b64 exec, 0\nexp mrt0", "an export without an active lane"),
        ("s_endpgm", "exp null off, off, off, off done vm\ns_endpgm", "it exports after `done`"),
        ("s_endpgm", "v_mov_b32 v4, 0\ns_endpgm", "v4 is overwritten before a wait covers the exp"),
    ];
    check(&Bench::fragment(), code, &edits);
    // The sample alone, without the other derivative.
    check(&Bench::fragment(), &code.replace("v4, v5, off", "v4, off, off"), &edits[..1]);
}

#[test]
fn an_ngg_shader_must_export_what_it_allocates() {
    let code = "s_mov_b32 m0, 0x1003
        s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)
        s_mov_b64 exec, 1
        exp prim v0, off, off, off done
        s_waitcnt expcnt(0)
        s_mov_b64 exec, 7
        exp pos0 v1, v1, v1, v1 done
        s_endpgm";
    let mut bench = Bench::triangle();
    check(
        &bench,
        code,
        &[
            (
                "s_sendmsg sendmsg(MSG_GS_ALLOC_REQ)",
                "",
                "it exports before the workgroup has allocated",
            ),
            ("s_mov_b32 m0, 0x1003", "s_endpgm", "the workgroup never allocates"),
            ("s_mov_b64 exec, 1", "", "exec has bits without a value"),
            ("exp prim v0, off, off, off done", "", "1 primitives, but exports 3 and 0"),
            ("off done", "off", "the primitive export lacks `done`"),
            ("v1 done", "v1", "no position export has `done`"),
            ("exec, 7", "exec, 15", "more vertices than the 3 that it allocated"),
            ("s_waitcnt expcnt(0)", "", "exec is overwritten before a wait"),
        ],
    );

    let HardwareStage::Ngg(ngg) = &mut bench.abi.stage else { unreachable!() };
    ngg.parameters.clear();
    let store =
        "v_mov_b32 v2, 0\nglobal_store_dword v2, v1, s[2:3]\ns_waitcnt_vscnt null, 0\nexp pos0";
    check(
        &bench,
        &code.replace("exp pos0", store),
        &[("null, 0", "null, 1", "stores must finish")],
    );
}

#[test]
fn the_float_mode_decides_denormals_rounding_and_output_modifiers() {
    let result = |instruction: &str, change: fn(&mut crate::isa::abi::FloatMode)| {
        let mut bench = Bench::compute(1);
        change(&mut bench.abi.float_mode);
        let code = format!("{instruction}\nglobal_store_dword v0, v1, s[2:3]\ns_endpgm");
        bench.output(&bench.run_assembly(&code).unwrap(), 0, 0).unwrap()
    };
    let (denormal, doubled) = ("v_mul_f32 v1, 2.0, 3", "v_add_f32 v1, 1.0, 1.0 mul:2");
    assert_eq!(result(denormal, |_| {}), 0);
    assert_eq!(result(denormal, |mode| mode.keep_denormals_32 = true), 6);
    assert_eq!(result(doubled, |_| {}), 4f32.to_bits());
    assert_eq!(result(doubled, |mode| mode.keep_denormals_32 = true), 2f32.to_bits());
    let nearly_one = "v_sub_f32 v1, 1.0, 0x0d000000";
    assert_eq!(result(nearly_one, |_| {}), 1f32.to_bits());
    assert_eq!(result(nearly_one, |mode| mode.round_to_zero_32 = true), 1f32.to_bits() - 1);
}

#[test]
fn what_the_emulator_does_not_know_is_no_error_of_the_shader() {
    let mut bench = Bench::compute(1);
    let unknown = |bench: &Bench, code| match bench.run_assembly(code) {
        Err(Fault::Unknown(what)) => what,
        other => panic!("{other:?}"),
    };
    assert_eq!(unknown(&bench, "s_trap 2"), "unknown Sopp opcode 0x12");
    bench.abi.version = ABI_VERSION + 1;
    assert_eq!(unknown(&bench, "s_endpgm"), format!("ABI version {}", ABI_VERSION + 1));
}
