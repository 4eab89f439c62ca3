//! The backend can emit only what the opcode table holds, so every family of it must have a test.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::{arithmetic, graphics, images, lanes, memory, sequences};
use crate::isa::{self, Fields, Format, Instruction, Op, OutputModifier};

/// The tests in which `llc` chooses the instructions.
const COMPILED: &[fn()] = &[
    arithmetic::compiled_arithmetic_gives_what_llvm_folds_it_to,
    graphics::attributes_are_interpolated_and_exported_by_channel,
    graphics::a_demoted_lane_still_helps_its_quad,
    graphics::an_ngg_shader_allocates_and_exports_its_triangle,
    images::every_sampling_opcode_takes_its_operands_in_llvms_order,
    images::loads_stores_and_atomics_reach_the_texel_that_llvm_names,
    images::queries_give_the_size_of_a_level_and_the_level_of_detail,
    images::a_sparse_load_gives_its_code_after_its_channels,
    images::a_sample_is_found_through_fmask,
    images::a_texel_buffer_is_read_and_written_by_index,
    lanes::dpp_reads_the_lane_that_its_control_names,
    lanes::lanes_are_read_written_and_permuted,
    lanes::llvms_own_scan_adds_up,
    lanes::registers_are_indexed,
    lanes::a_divergent_loop_runs_each_lane_to_its_own_end,
    memory::a_buffer_address_is_the_sum_of_its_offsets,
    memory::past_its_end_a_buffer_reads_zero,
    memory::parts_of_registers_are_loaded_and_stored,
    memory::atomics_return_the_old_value_and_leave_the_new_one,
    memory::float_atomics_compare_and_add_as_floats,
    memory::waves_exchange_values_through_lds,
    memory::each_lane_has_scratch_of_its_own,
    memory::a_typed_load_takes_an_index_and_an_offset,
];

/// The tests in which we do.
const ASSEMBLED: &[fn()] = &[
    arithmetic::inline_assembly_gives_what_the_manual_says,
    lanes::a_swap_exchanges_the_active_lanes,
    memory::vertex_formats_are_read_as_their_names_say,
    sequences::short_sequences_give_what_the_manual_says,
];

/// The families that `llc` never chooses. They rest on the manual.
const BY_THE_MANUAL: &str = "
    atomic_fcmpswap ds_cmpst_f s_absdiff_i s_andn1_saveexec_b s_andn1_wrexec_b s_andn2_wrexec_b
    s_bcnt0_i_b s_bitcmp1_b s_bitreplicate_b_b s_bitset0_b s_bitset1_b s_cbranch_vccnz
    s_cbranch_vccz s_cmov_b s_cmovk_i s_cmp_eq_i s_cmp_lg_i s_cmpk_eq_u s_cmpk_ge_i s_cmpk_ge_u
    s_cmpk_le_i s_cmpk_le_u s_cmpk_lg_u s_ff0_i_b s_flbit_i_i s_getpc_b s_lshl1_add_u
    s_lshl2_add_u s_lshl3_add_u s_lshl4_add_u s_movreld_b s_movrels_b s_mulk_i s_nand_saveexec_b
    s_nor_saveexec_b s_orn1_saveexec_b s_orn2_saveexec_b s_quadmask_b s_round_mode
    s_setreg_imm32_b s_xnor_saveexec_b s_xor_saveexec_b tbuffer_store v_cmp_eq_i v_cmp_f_f
    v_cmp_f_i v_cmp_f_u v_cmp_ne_i v_cmp_t_i v_cmp_t_u v_cmp_tru_f v_cvt_flr_i_f v_cvt_off_f_i
    v_cvt_pk_u_f v_cvt_rpi_i_f v_lerp_u v_mad_i v_movrels_b v_movrelsd_b v_msad_u v_pk_fmac_f
    v_pk_mad_i v_sad_hi_u v_subrev_co_u v_subrev_f v_swap_b";

/// The families without a result to check, and those that make a shader `skipped`.
const WITHOUT_RESULT: &str = "
    buffer_gl1_inv s_code_end s_dcache_inv s_gl1_inv s_memrealtime s_memtime s_setprio s_sleep
    s_waitcnt_depctr v_nop s_getreg_b store_format_d16";

type HasForm = fn(&Instruction) -> bool;

const FORMS: [(&str, HasForm); 14] = {
    macro_rules! fields {
        ($($pattern:tt)*) => { |instruction| matches!(instruction.fields, $($pattern)*) };
    }
    [
        ("neg", fields!(Fields::Vop3(modifiers) if modifiers.neg != 0)),
        ("abs", fields!(Fields::Vop3(modifiers) if modifiers.abs != 0)),
        ("clamp", fields!(Fields::Vop3(modifiers) if modifiers.clamp)),
        ("omod", fields!(Fields::Vop3(modifiers) if modifiers.omod != OutputModifier::None)),
        ("op_sel", fields!(Fields::Vop3(modifiers) if modifiers.op_sel != 0)),
        ("sdwa", fields!(Fields::Sdwa(_))),
        ("sext", fields!(Fields::Sdwa(sdwa) if sdwa.sign_extend != 0)),
        ("dpp", fields!(Fields::Dpp(_))),
        ("nsa", fields!(Fields::Image(image) if image.more_address_count != 0)),
        ("tfe", fields!(Fields::Image(image) if image.tfe)),
        ("idxen", fields!(Fields::Buffer(buffer) if buffer.idxen)),
        ("offen", fields!(Fields::Buffer(buffer) if buffer.offen)),
        ("compr", fields!(Fields::Export(export) if export.compressed)),
        ("cmpx", |instruction| instruction.op.is_valu() && instruction.op.writes_exec()),
    ]
};

/// Opcodes that differ only in width are one family: `v_min_i16` and `v_min_i32` are `v_min_i`. A
/// vector memory opcode is in two, one for its addressing and one for what it does there.
fn families(op: Op) -> Vec<String> {
    let is_type =
        |part: &str| part.starts_with(['b', 'f', 'i', 'u']) && part[1..].parse::<u8>().is_ok();
    let parts = op.name().split('_').filter_map(|part| match part {
        "x" | "xy" | "xyz" | "xyzw" | "x2" | "rtn" => None,
        "cmpx" => Some("cmp"),
        _ if part.starts_with("dword") => Some("dword"),
        // In LDS, these are other operations on the register.
        "b8" | "b16" | "i8" | "i16" | "u8" | "u16" if op.format() == Format::Ds => Some(part),
        _ => Some(if is_type(part) { &part[..1] } else { part }),
    });
    let parts: Vec<&str> = parts.collect();
    match op.is_vmem() && !op.is_sampled() {
        true => vec![parts[..2].join("_"), parts[1..].join("_")],
        false => vec![parts.join("_")],
    }
}

thread_local! {
    static REACHED: RefCell<BTreeSet<String>> = const { RefCell::new(BTreeSet::new()) };
}

/// Notes the families in some code that a test runs.
pub fn note(code: &[u8], wave_size: u32) {
    REACHED.with_borrow_mut(|reached| {
        for instruction in isa::decode_all(code, wave_size).unwrap_or_default() {
            let forms = FORMS.iter().filter(|(_, has)| has(&instruction));
            reached.extend(forms.map(|&(name, _)| name.to_owned()).chain(families(instruction.op)));
        }
    });
}

fn reached_by(tests: &[fn()]) -> BTreeSet<String> {
    tests.iter().for_each(|test| test());
    REACHED.take()
}

#[test]
fn every_family_is_held_to_llcs_code_or_listed() {
    let (compiled, assembled) = (reached_by(COMPILED), reached_by(ASSEMBLED));
    let forms = FORMS.map(|(name, _)| name.to_owned());
    let mut missing: BTreeSet<_> =
        Op::ALL.iter().flat_map(|&op| families(op)).chain(forms).collect();
    for family in BY_THE_MANUAL.split_whitespace() {
        assert!(missing.remove(family) && assembled.contains(family), "no test runs {family}");
    }
    WITHOUT_RESULT
        .split_whitespace()
        .for_each(|family| assert!(missing.remove(family), "{family}"));
    missing.retain(|family| !compiled.contains(family));
    assert!(missing.is_empty(), "llc chooses none of {missing:?}");
}
