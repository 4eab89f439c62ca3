//! The opcode table: each shape, then the opcodes that have it, with their numbers.

use super::opcodes::flag::*;
use super::opcodes::{Access::*, Class::*, Format::*, Shape, Type::*, alu, memory};

macro_rules! opcodes {
    ($($shape:expr => { $($name:ident $code:literal),* })*) => {
        /// An opcode, spelled as LLVM spells it.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Op {
            $($($name,)*)*
        }

        impl Op {
            pub const ALL: &[Op] = &[$($(Op::$name,)*)*];
        }

        pub(super) static NAMES: [&str; Op::ALL.len()] = [$($(stringify!($name),)*)*];
        pub(super) static SHAPES: [Shape; Op::ALL.len()] = [$($($shape.numbered($code),)*)*];
    };
}

opcodes! {
    alu(Sop2, &[I32], &[I32, I32]).with(WRITES_SCC | COMMUTES) => {
        s_add_u32 0x00, s_add_i32 0x02, s_min_i32 0x06, s_min_u32 0x07, s_max_i32 0x08,
        s_max_u32 0x09, s_and_b32 0x0e, s_or_b32 0x10, s_xor_b32 0x12, s_nand_b32 0x18,
        s_nor_b32 0x1a, s_xnor_b32 0x1c, s_absdiff_i32 0x2c
    }
    alu(Sop2, &[I32], &[I32, I32]).with(WRITES_SCC) => {
        s_sub_u32 0x01, s_sub_i32 0x03, s_andn2_b32 0x14, s_orn2_b32 0x16, s_lshl_b32 0x1e,
        s_lshr_b32 0x20, s_ashr_i32 0x22, s_bfe_u32 0x27, s_bfe_i32 0x28, s_lshl1_add_u32 0x2e,
        s_lshl2_add_u32 0x2f, s_lshl3_add_u32 0x30, s_lshl4_add_u32 0x31
    }
    alu(Sop2, &[I32], &[I32, I32]).with(READS_SCC | WRITES_SCC | COMMUTES) => { s_addc_u32 0x04 }
    alu(Sop2, &[I32], &[I32, I32]).with(READS_SCC | WRITES_SCC) => { s_subb_u32 0x05 }
    alu(Sop2, &[I32], &[I32, I32]).with(READS_SCC) => { s_cselect_b32 0x0a }
    alu(Sop2, &[I64], &[I64, I64]).with(READS_SCC) => { s_cselect_b64 0x0b }
    alu(Sop2, &[I64], &[I64, I64]).with(WRITES_SCC | COMMUTES) => {
        s_and_b64 0x0f, s_or_b64 0x11, s_xor_b64 0x13, s_nand_b64 0x19, s_nor_b64 0x1b,
        s_xnor_b64 0x1d
    }
    alu(Sop2, &[I64], &[I64, I64]).with(WRITES_SCC) => { s_andn2_b64 0x15, s_orn2_b64 0x17 }
    alu(Sop2, &[I64], &[I64, I32]).with(WRITES_SCC) => {
        s_lshl_b64 0x1f, s_lshr_b64 0x21, s_ashr_i64 0x23, s_bfe_u64 0x29, s_bfe_i64 0x2a
    }
    alu(Sop2, &[I32], &[I32, I32]) => {
        s_bfm_b32 0x24, s_pack_ll_b32_b16 0x32, s_pack_lh_b32_b16 0x33, s_pack_hh_b32_b16 0x34
    }
    alu(Sop2, &[I64], &[I32, I32]) => { s_bfm_b64 0x25 }
    alu(Sop2, &[I32], &[I32, I32]).with(COMMUTES) => {
        s_mul_i32 0x26, s_mul_hi_u32 0x35, s_mul_hi_i32 0x36
    }
    alu(Sopk, &[I32], &[]) => { s_movk_i32 0x00, s_getreg_b32 0x12 }
    alu(Sopk, &[I32], &[]).with(READS_SCC | TIED) => { s_cmovk_i32 0x02 }
    alu(Sopk, &[], &[I32]).with(WRITES_SCC) => {
        s_cmpk_eq_i32 0x03, s_cmpk_lg_i32 0x04, s_cmpk_gt_i32 0x05, s_cmpk_ge_i32 0x06,
        s_cmpk_lt_i32 0x07, s_cmpk_le_i32 0x08, s_cmpk_eq_u32 0x09, s_cmpk_lg_u32 0x0a,
        s_cmpk_gt_u32 0x0b, s_cmpk_ge_u32 0x0c, s_cmpk_lt_u32 0x0d, s_cmpk_le_u32 0x0e
    }
    alu(Sopk, &[I32], &[]).with(WRITES_SCC | TIED) => { s_addk_i32 0x0f }
    alu(Sopk, &[I32], &[]).with(TIED) => { s_mulk_i32 0x10 }
    alu(Sopk, &[], &[I32]) => { s_setreg_b32 0x13, s_setreg_imm32_b32 0x15 }
    alu(Sopk, &[], &[I32]).class(Wait) => { s_waitcnt_vscnt 0x17 }
    alu(Sop1, &[I32], &[I32]) => {
        s_mov_b32 0x03, s_brev_b32 0x0b, s_ff0_i32_b32 0x11, s_ff1_i32_b32 0x13,
        s_flbit_i32_b32 0x15, s_flbit_i32 0x17, s_sext_i32_i8 0x19, s_sext_i32_i16 0x1a
    }
    alu(Sop1, &[I64], &[I64]) => { s_mov_b64 0x04, s_brev_b64 0x0c }
    alu(Sop1, &[I32], &[I32]).with(READS_SCC | TIED) => { s_cmov_b32 0x05 }
    alu(Sop1, &[I64], &[I64]).with(READS_SCC | TIED) => { s_cmov_b64 0x06 }
    alu(Sop1, &[I32], &[I32]).with(WRITES_SCC) => {
        s_not_b32 0x07, s_wqm_b32 0x09, s_bcnt0_i32_b32 0x0d, s_bcnt1_i32_b32 0x0f,
        s_quadmask_b32 0x2c, s_abs_i32 0x34
    }
    alu(Sop1, &[I64], &[I64]).with(WRITES_SCC) => {
        s_not_b64 0x08, s_wqm_b64 0x0a, s_quadmask_b64 0x2d
    }
    alu(Sop1, &[I32], &[I64]).with(WRITES_SCC) => { s_bcnt0_i32_b64 0x0e, s_bcnt1_i32_b64 0x10 }
    alu(Sop1, &[I32], &[I64]) => {
        s_ff0_i32_b64 0x12, s_ff1_i32_b64 0x14, s_flbit_i32_b64 0x16, s_flbit_i32_i64 0x18
    }
    alu(Sop1, &[I32], &[I32]).with(TIED) => { s_bitset0_b32 0x1b, s_bitset1_b32 0x1d }
    alu(Sop1, &[I64], &[I32]).with(TIED) => { s_bitset0_b64 0x1c, s_bitset1_b64 0x1e }
    alu(Sop1, &[I64], &[]) => { s_getpc_b64 0x1f }
    alu(Sop1, &[I64], &[I64]).with(WRITES_SCC | READS_EXEC | WRITES_EXEC) => {
        s_and_saveexec_b64 0x24, s_or_saveexec_b64 0x25, s_xor_saveexec_b64 0x26,
        s_andn2_saveexec_b64 0x27, s_orn2_saveexec_b64 0x28, s_nand_saveexec_b64 0x29,
        s_nor_saveexec_b64 0x2a, s_xnor_saveexec_b64 0x2b, s_andn1_saveexec_b64 0x37,
        s_orn1_saveexec_b64 0x38, s_andn1_wrexec_b64 0x39, s_andn2_wrexec_b64 0x3a
    }
    alu(Sop1, &[I32], &[I32]).with(READS_M0) => { s_movrels_b32 0x2e, s_movreld_b32 0x30 }
    alu(Sop1, &[I64], &[I64]).with(READS_M0) => { s_movrels_b64 0x2f, s_movreld_b64 0x31 }
    alu(Sop1, &[I64], &[I32]) => { s_bitreplicate_b64_b32 0x3b }
    alu(Sop1, &[I32], &[I32]).with(WRITES_SCC | READS_EXEC | WRITES_EXEC) => {
        s_and_saveexec_b32 0x3c, s_or_saveexec_b32 0x3d, s_xor_saveexec_b32 0x3e,
        s_andn2_saveexec_b32 0x3f, s_orn2_saveexec_b32 0x40, s_nand_saveexec_b32 0x41,
        s_nor_saveexec_b32 0x42, s_xnor_saveexec_b32 0x43, s_andn1_saveexec_b32 0x44,
        s_orn1_saveexec_b32 0x45, s_andn1_wrexec_b32 0x46, s_andn2_wrexec_b32 0x47
    }
    alu(Sopc, &[], &[I32, I32]).with(WRITES_SCC | COMMUTES) => {
        s_cmp_eq_i32 0x00, s_cmp_lg_i32 0x01, s_cmp_eq_u32 0x06, s_cmp_lg_u32 0x07
    }
    alu(Sopc, &[], &[I32, I32]).with(WRITES_SCC) => {
        s_cmp_gt_i32 0x02, s_cmp_ge_i32 0x03, s_cmp_lt_i32 0x04, s_cmp_le_i32 0x05,
        s_cmp_gt_u32 0x08, s_cmp_ge_u32 0x09, s_cmp_lt_u32 0x0a, s_cmp_le_u32 0x0b,
        s_bitcmp0_b32 0x0c, s_bitcmp1_b32 0x0d
    }
    alu(Sopc, &[], &[I64, I32]).with(WRITES_SCC) => { s_bitcmp0_b64 0x0e, s_bitcmp1_b64 0x0f }
    alu(Sopc, &[], &[I64, I64]).with(WRITES_SCC | COMMUTES) => {
        s_cmp_eq_u64 0x12, s_cmp_lg_u64 0x13
    }
    alu(Sopp, &[], &[]) => {
        s_nop 0x00, s_endpgm 0x01, s_sleep 0x0e, s_setprio 0x0f, s_code_end 0x1f,
        s_inst_prefetch 0x20, s_clause 0x21, s_round_mode 0x24, s_denorm_mode 0x25
    }
    alu(Sopp, &[], &[]).with(BRANCH).class(Branch) => { s_branch 0x02 }
    alu(Sopp, &[], &[]).with(BRANCH | READS_SCC).class(Branch) => {
        s_cbranch_scc0 0x04, s_cbranch_scc1 0x05
    }
    alu(Sopp, &[], &[]).with(BRANCH | READS_VCC).class(Branch) => {
        s_cbranch_vccz 0x06, s_cbranch_vccnz 0x07
    }
    alu(Sopp, &[], &[]).with(BRANCH | READS_EXEC).class(Branch) => {
        s_cbranch_execz 0x08, s_cbranch_execnz 0x09
    }
    alu(Sopp, &[], &[]).class(Wait) => { s_barrier 0x0a, s_waitcnt 0x0c, s_waitcnt_depctr 0x23 }
    alu(Sopp, &[], &[]).with(READS_M0).class(Branch) => { s_sendmsg 0x10 }
    memory(Smem, Load, 4) => { s_load_dword 0x00 }
    memory(Smem, Load, 8) => { s_load_dwordx2 0x01 }
    memory(Smem, Load, 16) => { s_load_dwordx4 0x02 }
    memory(Smem, Load, 32) => { s_load_dwordx8 0x03 }
    memory(Smem, Load, 64) => { s_load_dwordx16 0x04 }
    memory(Smem, Load, 4).with(DESCRIPTOR) => { s_buffer_load_dword 0x08 }
    memory(Smem, Load, 8).with(DESCRIPTOR) => { s_buffer_load_dwordx2 0x09 }
    memory(Smem, Load, 16).with(DESCRIPTOR) => { s_buffer_load_dwordx4 0x0a }
    memory(Smem, Load, 32).with(DESCRIPTOR) => { s_buffer_load_dwordx8 0x0b }
    memory(Smem, Load, 64).with(DESCRIPTOR) => { s_buffer_load_dwordx16 0x0c }
    alu(Smem, &[], &[]) => { s_gl1_inv 0x1f, s_dcache_inv 0x20 }
    alu(Smem, &[I64], &[]) => { s_memtime 0x24, s_memrealtime 0x25 }
    alu(Vop2, &[I32], &[I32, I32, Mask]) => { v_cndmask_b32 0x01 }
    alu(Vop2, &[F32], &[PackedF16, PackedF16]).with(TIED | COMMUTES | SHORT_ONLY | NO_SDWA) => {
        v_dot2c_f32_f16 0x02
    }
    alu(Vop2, &[F32], &[F32, F32]).with(COMMUTES) => {
        v_add_f32 0x03, v_mul_legacy_f32 0x07, v_mul_f32 0x08, v_min_f32 0x0f, v_max_f32 0x10
    }
    alu(Vop2, &[F32], &[F32, F32]) => { v_sub_f32 0x04, v_subrev_f32 0x05 }
    alu(Vop2, &[F32], &[F32, F32]).with(TIED | COMMUTES | NO_SDWA | NO_DPP) => {
        v_fmac_legacy_f32 0x06
    }
    alu(Vop2, &[I32], &[I32, I32]).with(COMMUTES | SATURATES) => {
        v_mul_i32_i24 0x09, v_mul_u32_u24 0x0b, v_add_nc_u32 0x25
    }
    alu(Vop2, &[I32], &[I32, I32]).with(COMMUTES) => {
        v_mul_hi_i32_i24 0x0a, v_mul_hi_u32_u24 0x0c, v_min_i32 0x11, v_max_i32 0x12,
        v_min_u32 0x13, v_max_u32 0x14, v_and_b32 0x1b, v_or_b32 0x1c, v_xor_b32 0x1d,
        v_xnor_b32 0x1e
    }
    alu(Vop2, &[I32], &[I32, I32]).with(TIED | COMMUTES | SHORT_ONLY | NO_SDWA) => {
        v_dot4c_i32_i8 0x0d
    }
    alu(Vop2, &[I32], &[I32, I32]) => { v_lshrrev_b32 0x16, v_ashrrev_i32 0x18, v_lshlrev_b32 0x1a }
    alu(Vop2, &[I32], &[I32, I32]).with(SATURATES) => { v_sub_nc_u32 0x26, v_subrev_nc_u32 0x27 }
    alu(Vop2, &[I32, Mask], &[I32, I32, Mask]).with(COMMUTES | SATURATES) => {
        v_add_co_ci_u32 0x28
    }
    alu(Vop2, &[I32, Mask], &[I32, I32, Mask]).with(SATURATES) => {
        v_sub_co_ci_u32 0x29, v_subrev_co_ci_u32 0x2a
    }
    alu(Vop2, &[F32], &[F32, F32]).with(TIED | COMMUTES | NO_SDWA) => { v_fmac_f32 0x2b }
    alu(Vop2, &[F32], &[F32, F32, F32]).with(SHORT_ONLY | NO_SDWA | NO_DPP) => { v_fmamk_f32 0x2c }
    alu(Vop2, &[F32], &[F32, F32, F32]).with(COMMUTES | SHORT_ONLY | NO_SDWA | NO_DPP) => {
        v_fmaak_f32 0x2d
    }
    alu(Vop2, &[PackedF16], &[F32, F32]) => { v_cvt_pkrtz_f16_f32 0x2f }
    alu(Vop2, &[F16], &[F16, F16]).with(COMMUTES) => {
        v_add_f16 0x32, v_mul_f16 0x35, v_max_f16 0x39, v_min_f16 0x3a
    }
    alu(Vop2, &[F16], &[F16, F16]) => { v_sub_f16 0x33, v_subrev_f16 0x34 }
    alu(Vop2, &[F16], &[F16, F16]).with(TIED | COMMUTES | NO_SDWA) => { v_fmac_f16 0x36 }
    alu(Vop2, &[F16], &[F16, F16, F16]).with(SHORT_ONLY | NO_SDWA | NO_DPP) => { v_fmamk_f16 0x37 }
    alu(Vop2, &[F16], &[F16, F16, F16]).with(COMMUTES | SHORT_ONLY | NO_SDWA | NO_DPP) => {
        v_fmaak_f16 0x38
    }
    alu(Vop2, &[F16], &[F16, I16]) => { v_ldexp_f16 0x3b }
    alu(Vop2, &[PackedF16], &[PackedF16, PackedF16]).with(TIED | COMMUTES | SHORT_ONLY | NO_SDWA | NO_DPP) => {
        v_pk_fmac_f16 0x3c
    }
    alu(Vop1, &[], &[]).with(NO_SDWA | NO_DPP) => { v_nop 0x00 }
    alu(Vop1, &[I32], &[I32]) => {
        v_mov_b32 0x01, v_not_b32 0x37, v_bfrev_b32 0x38, v_ffbh_u32 0x39, v_ffbl_b32 0x3a,
        v_ffbh_i32 0x3b
    }
    alu(Vop1, &[I32], &[I32]).with(SHORT_ONLY | NO_SDWA | NO_DPP) => { v_readfirstlane_b32 0x02 }
    alu(Vop1, &[I32], &[F64]).class(Double) => {
        v_cvt_i32_f64 0x03, v_cvt_u32_f64 0x15, v_frexp_exp_i32_f64 0x3c
    }
    alu(Vop1, &[F64], &[I32]).class(Double) => { v_cvt_f64_i32 0x04, v_cvt_f64_u32 0x16 }
    alu(Vop1, &[F32], &[I32]) => {
        v_cvt_f32_i32 0x05, v_cvt_f32_u32 0x06, v_cvt_off_f32_i4 0x0e, v_cvt_f32_ubyte0 0x11,
        v_cvt_f32_ubyte1 0x12, v_cvt_f32_ubyte2 0x13, v_cvt_f32_ubyte3 0x14
    }
    alu(Vop1, &[I32], &[F32]) => {
        v_cvt_u32_f32 0x07, v_cvt_i32_f32 0x08, v_cvt_rpi_i32_f32 0x0c, v_cvt_flr_i32_f32 0x0d,
        v_frexp_exp_i32_f32 0x3f
    }
    alu(Vop1, &[F16], &[F32]) => { v_cvt_f16_f32 0x0a }
    alu(Vop1, &[F32], &[F16]) => { v_cvt_f32_f16 0x0b }
    alu(Vop1, &[F32], &[F64]).class(Double) => { v_cvt_f32_f64 0x0f }
    alu(Vop1, &[F64], &[F32]).class(Double) => { v_cvt_f64_f32 0x10 }
    alu(Vop1, &[F64], &[F64]).class(Double) => {
        v_trunc_f64 0x17, v_ceil_f64 0x18, v_rndne_f64 0x19, v_floor_f64 0x1a,
        v_frexp_mant_f64 0x3d, v_fract_f64 0x3e
    }
    alu(Vop1, &[F32], &[F32]) => {
        v_fract_f32 0x20, v_trunc_f32 0x21, v_ceil_f32 0x22, v_rndne_f32 0x23, v_floor_f32 0x24,
        v_frexp_mant_f32 0x40
    }
    alu(Vop1, &[F32], &[F32]).class(Transcendental) => {
        v_exp_f32 0x25, v_log_f32 0x27, v_rcp_f32 0x2a, v_rcp_iflag_f32 0x2b, v_rsq_f32 0x2e,
        v_sqrt_f32 0x33, v_sin_f32 0x35, v_cos_f32 0x36
    }
    alu(Vop1, &[F64], &[F64]).class(DoubleTranscendental) => {
        v_rcp_f64 0x2f, v_rsq_f64 0x31, v_sqrt_f64 0x34
    }
    alu(Vop1, &[I32], &[I32]).with(READS_M0 | NO_SDWA | NO_DPP) => {
        v_movreld_b32 0x42, v_movrels_b32 0x43, v_movrelsd_b32 0x44
    }
    alu(Vop1, &[F16], &[I16]) => { v_cvt_f16_u16 0x50, v_cvt_f16_i16 0x51 }
    alu(Vop1, &[I16], &[F16]) => {
        v_cvt_u16_f16 0x52, v_cvt_i16_f16 0x53, v_frexp_exp_i16_f16 0x5a
    }
    alu(Vop1, &[F16], &[F16]).class(Transcendental) => {
        v_rcp_f16 0x54, v_sqrt_f16 0x55, v_rsq_f16 0x56, v_log_f16 0x57, v_exp_f16 0x58,
        v_sin_f16 0x60, v_cos_f16 0x61
    }
    alu(Vop1, &[F16], &[F16]) => {
        v_frexp_mant_f16 0x59, v_floor_f16 0x5b, v_ceil_f16 0x5c, v_trunc_f16 0x5d,
        v_rndne_f16 0x5e, v_fract_f16 0x5f
    }
    alu(Vop1, &[I32], &[I32]).with(TIED | SHORT_ONLY | NO_SDWA | NO_DPP) => { v_swap_b32 0x65 }
    alu(Vopc, &[Mask], &[F32, F32]) => {
        v_cmp_f_f32 0x00, v_cmp_lt_f32 0x01, v_cmp_eq_f32 0x02, v_cmp_le_f32 0x03,
        v_cmp_gt_f32 0x04, v_cmp_lg_f32 0x05, v_cmp_ge_f32 0x06, v_cmp_o_f32 0x07, v_cmp_u_f32 0x08,
        v_cmp_nge_f32 0x09, v_cmp_nlg_f32 0x0a, v_cmp_ngt_f32 0x0b, v_cmp_nle_f32 0x0c,
        v_cmp_neq_f32 0x0d, v_cmp_nlt_f32 0x0e, v_cmp_tru_f32 0x0f
    }
    alu(Vopc, &[], &[F32, F32]).with(WRITES_EXEC) => {
        v_cmpx_f_f32 0x10, v_cmpx_lt_f32 0x11, v_cmpx_eq_f32 0x12, v_cmpx_le_f32 0x13,
        v_cmpx_gt_f32 0x14, v_cmpx_lg_f32 0x15, v_cmpx_ge_f32 0x16, v_cmpx_o_f32 0x17,
        v_cmpx_u_f32 0x18, v_cmpx_nge_f32 0x19, v_cmpx_nlg_f32 0x1a, v_cmpx_ngt_f32 0x1b,
        v_cmpx_nle_f32 0x1c, v_cmpx_neq_f32 0x1d, v_cmpx_nlt_f32 0x1e, v_cmpx_tru_f32 0x1f
    }
    alu(Vopc, &[Mask], &[F64, F64]).class(Double) => {
        v_cmp_f_f64 0x20, v_cmp_lt_f64 0x21, v_cmp_eq_f64 0x22, v_cmp_le_f64 0x23,
        v_cmp_gt_f64 0x24, v_cmp_lg_f64 0x25, v_cmp_ge_f64 0x26, v_cmp_o_f64 0x27, v_cmp_u_f64 0x28,
        v_cmp_nge_f64 0x29, v_cmp_nlg_f64 0x2a, v_cmp_ngt_f64 0x2b, v_cmp_nle_f64 0x2c,
        v_cmp_neq_f64 0x2d, v_cmp_nlt_f64 0x2e, v_cmp_tru_f64 0x2f
    }
    alu(Vopc, &[], &[F64, F64]).with(WRITES_EXEC).class(Double) => {
        v_cmpx_f_f64 0x30, v_cmpx_lt_f64 0x31, v_cmpx_eq_f64 0x32, v_cmpx_le_f64 0x33,
        v_cmpx_gt_f64 0x34, v_cmpx_lg_f64 0x35, v_cmpx_ge_f64 0x36, v_cmpx_o_f64 0x37,
        v_cmpx_u_f64 0x38, v_cmpx_nge_f64 0x39, v_cmpx_nlg_f64 0x3a, v_cmpx_ngt_f64 0x3b,
        v_cmpx_nle_f64 0x3c, v_cmpx_neq_f64 0x3d, v_cmpx_nlt_f64 0x3e, v_cmpx_tru_f64 0x3f
    }
    alu(Vopc, &[Mask], &[I32, I32]) => {
        v_cmp_f_i32 0x80, v_cmp_lt_i32 0x81, v_cmp_eq_i32 0x82, v_cmp_le_i32 0x83,
        v_cmp_gt_i32 0x84, v_cmp_ne_i32 0x85, v_cmp_ge_i32 0x86, v_cmp_t_i32 0x87, v_cmp_f_u32 0xc0,
        v_cmp_lt_u32 0xc1, v_cmp_eq_u32 0xc2, v_cmp_le_u32 0xc3, v_cmp_gt_u32 0xc4,
        v_cmp_ne_u32 0xc5, v_cmp_ge_u32 0xc6, v_cmp_t_u32 0xc7
    }
    alu(Vopc, &[Mask], &[F32, I32]) => { v_cmp_class_f32 0x88 }
    alu(Vopc, &[Mask], &[I16, I16]) => {
        v_cmp_lt_i16 0x89, v_cmp_eq_i16 0x8a, v_cmp_le_i16 0x8b, v_cmp_gt_i16 0x8c,
        v_cmp_ne_i16 0x8d, v_cmp_ge_i16 0x8e, v_cmp_lt_u16 0xa9, v_cmp_eq_u16 0xaa,
        v_cmp_le_u16 0xab, v_cmp_gt_u16 0xac, v_cmp_ne_u16 0xad, v_cmp_ge_u16 0xae
    }
    alu(Vopc, &[Mask], &[F16, I16]) => { v_cmp_class_f16 0x8f }
    alu(Vopc, &[], &[I32, I32]).with(WRITES_EXEC) => {
        v_cmpx_f_i32 0x90, v_cmpx_lt_i32 0x91, v_cmpx_eq_i32 0x92, v_cmpx_le_i32 0x93,
        v_cmpx_gt_i32 0x94, v_cmpx_ne_i32 0x95, v_cmpx_ge_i32 0x96, v_cmpx_t_i32 0x97,
        v_cmpx_f_u32 0xd0, v_cmpx_lt_u32 0xd1, v_cmpx_eq_u32 0xd2, v_cmpx_le_u32 0xd3,
        v_cmpx_gt_u32 0xd4, v_cmpx_ne_u32 0xd5, v_cmpx_ge_u32 0xd6, v_cmpx_t_u32 0xd7
    }
    alu(Vopc, &[], &[F32, I32]).with(WRITES_EXEC) => { v_cmpx_class_f32 0x98 }
    alu(Vopc, &[], &[I16, I16]).with(WRITES_EXEC) => {
        v_cmpx_lt_i16 0x99, v_cmpx_eq_i16 0x9a, v_cmpx_le_i16 0x9b, v_cmpx_gt_i16 0x9c,
        v_cmpx_ne_i16 0x9d, v_cmpx_ge_i16 0x9e, v_cmpx_lt_u16 0xb9, v_cmpx_eq_u16 0xba,
        v_cmpx_le_u16 0xbb, v_cmpx_gt_u16 0xbc, v_cmpx_ne_u16 0xbd, v_cmpx_ge_u16 0xbe
    }
    alu(Vopc, &[], &[F16, I16]).with(WRITES_EXEC) => { v_cmpx_class_f16 0x9f }
    alu(Vopc, &[Mask], &[I64, I64]).class(Valu64) => {
        v_cmp_f_i64 0xa0, v_cmp_lt_i64 0xa1, v_cmp_eq_i64 0xa2, v_cmp_le_i64 0xa3,
        v_cmp_gt_i64 0xa4, v_cmp_ne_i64 0xa5, v_cmp_ge_i64 0xa6, v_cmp_t_i64 0xa7, v_cmp_f_u64 0xe0,
        v_cmp_lt_u64 0xe1, v_cmp_eq_u64 0xe2, v_cmp_le_u64 0xe3, v_cmp_gt_u64 0xe4,
        v_cmp_ne_u64 0xe5, v_cmp_ge_u64 0xe6, v_cmp_t_u64 0xe7
    }
    alu(Vopc, &[Mask], &[F64, I32]).class(Double) => { v_cmp_class_f64 0xa8 }
    alu(Vopc, &[], &[I64, I64]).with(WRITES_EXEC).class(Valu64) => {
        v_cmpx_f_i64 0xb0, v_cmpx_lt_i64 0xb1, v_cmpx_eq_i64 0xb2, v_cmpx_le_i64 0xb3,
        v_cmpx_gt_i64 0xb4, v_cmpx_ne_i64 0xb5, v_cmpx_ge_i64 0xb6, v_cmpx_t_i64 0xb7,
        v_cmpx_f_u64 0xf0, v_cmpx_lt_u64 0xf1, v_cmpx_eq_u64 0xf2, v_cmpx_le_u64 0xf3,
        v_cmpx_gt_u64 0xf4, v_cmpx_ne_u64 0xf5, v_cmpx_ge_u64 0xf6, v_cmpx_t_u64 0xf7
    }
    alu(Vopc, &[], &[F64, I32]).with(WRITES_EXEC).class(Double) => { v_cmpx_class_f64 0xb8 }
    alu(Vopc, &[Mask], &[F16, F16]) => {
        v_cmp_f_f16 0xc8, v_cmp_lt_f16 0xc9, v_cmp_eq_f16 0xca, v_cmp_le_f16 0xcb,
        v_cmp_gt_f16 0xcc, v_cmp_lg_f16 0xcd, v_cmp_ge_f16 0xce, v_cmp_o_f16 0xcf, v_cmp_u_f16 0xe8,
        v_cmp_nge_f16 0xe9, v_cmp_nlg_f16 0xea, v_cmp_ngt_f16 0xeb, v_cmp_nle_f16 0xec,
        v_cmp_neq_f16 0xed, v_cmp_nlt_f16 0xee, v_cmp_tru_f16 0xef
    }
    alu(Vopc, &[], &[F16, F16]).with(WRITES_EXEC) => {
        v_cmpx_f_f16 0xd8, v_cmpx_lt_f16 0xd9, v_cmpx_eq_f16 0xda, v_cmpx_le_f16 0xdb,
        v_cmpx_gt_f16 0xdc, v_cmpx_lg_f16 0xdd, v_cmpx_ge_f16 0xde, v_cmpx_o_f16 0xdf,
        v_cmpx_u_f16 0xf8, v_cmpx_nge_f16 0xf9, v_cmpx_nlg_f16 0xfa, v_cmpx_ngt_f16 0xfb,
        v_cmpx_nle_f16 0xfc, v_cmpx_neq_f16 0xfd, v_cmpx_nlt_f16 0xfe, v_cmpx_tru_f16 0xff
    }
    alu(Vop3, &[F32], &[F32, F32, F32]).with(COMMUTES) => {
        v_fma_legacy_f32 0x140, v_fma_f32 0x14b, v_min3_f32 0x151, v_max3_f32 0x154,
        v_med3_f32 0x157
    }
    alu(Vop3, &[I32], &[I32, I32, I32]).with(COMMUTES | SATURATES) => {
        v_mad_i32_i24 0x142, v_mad_u32_u24 0x143, v_sad_u8 0x15a, v_sad_hi_u8 0x15b,
        v_sad_u16 0x15c, v_sad_u32 0x15d
    }
    alu(Vop3, &[F32], &[F32, F32, F32]) => {
        v_cubeid_f32 0x144, v_cubesc_f32 0x145, v_cubetc_f32 0x146, v_cubema_f32 0x147,
        v_div_fixup_f32 0x15f
    }
    alu(Vop3, &[I32], &[I32, I32, I32]) => {
        v_bfe_u32 0x148, v_bfe_i32 0x149, v_bfi_b32 0x14a, v_lerp_u8 0x14d, v_alignbit_b32 0x14e,
        v_alignbyte_b32 0x14f, v_perm_b32 0x344, v_lshl_add_u32 0x346, v_lshl_or_b32 0x36f
    }
    alu(Vop3, &[F64], &[F64, F64, F64]).with(COMMUTES).class(Double) => { v_fma_f64 0x14c }
    alu(Vop3, &[I32], &[I32, I32, I32]).with(COMMUTES) => {
        v_min3_i32 0x152, v_min3_u32 0x153, v_max3_i32 0x155, v_max3_u32 0x156, v_med3_i32 0x158,
        v_med3_u32 0x159, v_xor3_b32 0x178, v_xad_u32 0x345, v_add_lshl_u32 0x347, v_add3_u32 0x36d,
        v_and_or_b32 0x371, v_or3_b32 0x372
    }
    alu(Vop3, &[I32], &[F32, I32, I32]) => { v_cvt_pk_u8_f32 0x15e }
    alu(Vop3, &[F64], &[F64, F64, F64]).class(Double) => { v_div_fixup_f64 0x160 }
    alu(Vop3, &[F64], &[F64, F64]).with(COMMUTES).class(Double) => {
        v_add_f64 0x164, v_mul_f64 0x165, v_min_f64 0x166, v_max_f64 0x167
    }
    alu(Vop3, &[F64], &[F64, I32]).class(Double) => { v_ldexp_f64 0x168 }
    alu(Vop3, &[I32], &[I32, I32]).with(COMMUTES).class(QuarterRate) => {
        v_mul_lo_u32 0x169, v_mul_hi_u32 0x16a, v_mul_hi_i32 0x16c
    }
    alu(Vop3, &[F32, Mask], &[F32, F32, F32]) => { v_div_scale_f32 0x16d }
    alu(Vop3, &[F64, Mask], &[F64, F64, F64]).class(Double) => { v_div_scale_f64 0x16e }
    alu(Vop3, &[F32], &[F32, F32, F32]).with(READS_VCC) => { v_div_fmas_f32 0x16f }
    alu(Vop3, &[F64], &[F64, F64, F64]).with(READS_VCC).class(Double) => { v_div_fmas_f64 0x170 }
    alu(Vop3, &[I32], &[I32, I32, I32]).with(SATURATES) => { v_msad_u8 0x171 }
    alu(Vop3, &[I64, Mask], &[I32, I32, I64]).with(COMMUTES | SATURATES).class(Valu64) => {
        v_mad_u64_u32 0x176, v_mad_i64_i32 0x177
    }
    alu(Vop3, &[I64], &[I32, I64]).class(Valu64) => {
        v_lshlrev_b64 0x2ff, v_lshrrev_b64 0x300, v_ashrrev_i64 0x301
    }
    alu(Vop3, &[I16], &[I16, I16]).with(COMMUTES | OP_SEL | SATURATES) => {
        v_add_nc_u16 0x303, v_add_nc_i16 0x30d
    }
    alu(Vop3, &[I16], &[I16, I16]).with(OP_SEL | SATURATES) => {
        v_sub_nc_u16 0x304, v_sub_nc_i16 0x30e
    }
    alu(Vop3, &[I16], &[I16, I16]).with(COMMUTES) => {
        v_mul_lo_u16 0x305, v_max_u16 0x309, v_max_i16 0x30a, v_min_u16 0x30b, v_min_i16 0x30c
    }
    alu(Vop3, &[I16], &[I16, I16]) => {
        v_lshrrev_b16 0x307, v_ashrrev_i16 0x308, v_lshlrev_b16 0x314
    }
    alu(Vop3, &[I32, Mask], &[I32, I32]).with(COMMUTES | SATURATES) => { v_add_co_u32 0x30f }
    alu(Vop3, &[I32, Mask], &[I32, I32]).with(SATURATES) => {
        v_sub_co_u32 0x310, v_subrev_co_u32 0x319
    }
    alu(Vop3, &[I32], &[F16, F16]).with(OP_SEL) => { v_pack_b32_f16 0x311 }
    alu(Vop3, &[PackedI16], &[F16, F16]).with(OP_SEL) => {
        v_cvt_pknorm_i16_f16 0x312, v_cvt_pknorm_u16_f16 0x313
    }
    alu(Vop3, &[I16], &[I16, I16, I16]).with(COMMUTES | OP_SEL | SATURATES) => {
        v_mad_u16 0x340, v_mad_i16 0x35e
    }
    alu(Vop3, &[F16], &[F16, F16, F16]).with(COMMUTES | OP_SEL) => {
        v_fma_f16 0x34b, v_min3_f16 0x351, v_max3_f16 0x354, v_med3_f16 0x357
    }
    alu(Vop3, &[I16], &[I16, I16, I16]).with(COMMUTES | OP_SEL) => {
        v_min3_i16 0x352, v_min3_u16 0x353, v_max3_i16 0x355, v_max3_u16 0x356, v_med3_i16 0x358,
        v_med3_u16 0x359
    }
    alu(Vop3, &[F16], &[F16, F16, F16]).with(OP_SEL) => { v_div_fixup_f16 0x35f }
    alu(Vop3, &[I32], &[I32, I32]) => {
        v_readlane_b32 0x360, v_bfm_b32 0x363, v_bcnt_u32_b32 0x364, v_mbcnt_lo_u32_b32 0x365,
        v_mbcnt_hi_u32_b32 0x366
    }
    alu(Vop3, &[I32], &[I32, I32]).with(TIED) => { v_writelane_b32 0x361 }
    alu(Vop3, &[F32], &[F32, I32]) => { v_ldexp_f32 0x362 }
    alu(Vop3, &[PackedI16], &[F32, F32]) => {
        v_cvt_pknorm_i16_f32 0x368, v_cvt_pknorm_u16_f32 0x369
    }
    alu(Vop3, &[PackedI16], &[I32, I32]) => { v_cvt_pk_u16_u32 0x36a, v_cvt_pk_i16_i32 0x36b }
    alu(Vop3, &[I32], &[I16, I16, I32]).with(COMMUTES | OP_SEL | SATURATES) => {
        v_mad_u32_u16 0x373, v_mad_i32_i16 0x375
    }
    alu(Vop3, &[I32], &[I32, I32]).with(SATURATES) => { v_sub_nc_i32 0x376 }
    alu(Vop3, &[I32], &[I32, I32, I32]).with(TIED | OP_SEL) => {
        v_permlane16_b32 0x377, v_permlanex16_b32 0x378
    }
    alu(Vop3, &[I32], &[I32, I32]).with(COMMUTES | SATURATES) => { v_add_nc_i32 0x37f }
    alu(Vop3p, &[PackedI16], &[PackedI16, PackedI16, PackedI16]).with(COMMUTES | SATURATES) => {
        v_pk_mad_i16 0x00, v_pk_mad_u16 0x09
    }
    alu(Vop3p, &[PackedI16], &[PackedI16, PackedI16]).with(COMMUTES) => {
        v_pk_mul_lo_u16 0x01, v_pk_max_i16 0x07, v_pk_min_i16 0x08, v_pk_max_u16 0x0c,
        v_pk_min_u16 0x0d
    }
    alu(Vop3p, &[PackedI16], &[PackedI16, PackedI16]).with(COMMUTES | SATURATES) => {
        v_pk_add_i16 0x02, v_pk_add_u16 0x0a
    }
    alu(Vop3p, &[PackedI16], &[PackedI16, PackedI16]).with(SATURATES) => {
        v_pk_sub_i16 0x03, v_pk_sub_u16 0x0b
    }
    alu(Vop3p, &[PackedI16], &[PackedI16, PackedI16]) => {
        v_pk_lshlrev_b16 0x04, v_pk_lshrrev_b16 0x05, v_pk_ashrrev_i16 0x06
    }
    alu(Vop3p, &[PackedF16], &[PackedF16, PackedF16, PackedF16]).with(COMMUTES) => {
        v_pk_fma_f16 0x0e
    }
    alu(Vop3p, &[PackedF16], &[PackedF16, PackedF16]).with(COMMUTES) => {
        v_pk_add_f16 0x0f, v_pk_mul_f16 0x10, v_pk_min_f16 0x11, v_pk_max_f16 0x12
    }
    alu(Vop3p, &[F32], &[PackedF16, PackedF16, F32]).with(COMMUTES) => { v_dot2_f32_f16 0x13 }
    alu(Vop3p, &[I32], &[PackedI16, PackedI16, I32]).with(COMMUTES | SATURATES) => {
        v_dot2_i32_i16 0x14, v_dot2_u32_u16 0x15
    }
    alu(Vop3p, &[I32], &[I32, I32, I32]).with(COMMUTES | SATURATES) => {
        v_dot4_i32_i8 0x16, v_dot4_u32_u8 0x17, v_dot8_i32_i4 0x18, v_dot8_u32_u4 0x19
    }
    alu(Vop3p, &[F32], &[F32, F32, F32]).with(COMMUTES) => { v_fma_mix_f32 0x20 }
    alu(Vop3p, &[F16], &[F32, F32, F32]).with(TIED | COMMUTES) => {
        v_fma_mixlo_f16 0x21, v_fma_mixhi_f16 0x22
    }
    alu(Vintrp, &[F32], &[F32]).with(READS_M0) => { v_interp_p1_f32 0x00 }
    alu(Vintrp, &[F32], &[F32]).with(READS_M0 | TIED) => { v_interp_p2_f32 0x01 }
    alu(Vintrp, &[F32], &[]).with(READS_M0) => { v_interp_mov_f32 0x02 }
    memory(Ds, Atomic, 4) => {
        ds_add_u32 0x00, ds_sub_u32 0x01, ds_inc_u32 0x03, ds_dec_u32 0x04, ds_min_i32 0x05,
        ds_max_i32 0x06, ds_min_u32 0x07, ds_max_u32 0x08, ds_and_b32 0x09, ds_or_b32 0x0a,
        ds_xor_b32 0x0b, ds_min_f32 0x12, ds_max_f32 0x13, ds_add_f32 0x15
    }
    memory(Ds, Store, 4) => { ds_write_b32 0x0d }
    memory(Ds, Store, 4).with(TWO_ADDRESSES) => { ds_write2_b32 0x0e, ds_write2st64_b32 0x0f }
    memory(Ds, Atomic, 4).with(COMPARES) => { ds_cmpst_b32 0x10, ds_cmpst_f32 0x11 }
    memory(Ds, Store, 1) => { ds_write_b8 0x1e }
    memory(Ds, Store, 2) => { ds_write_b16 0x1f }
    memory(Ds, Atomic, 4).with(RETURNS) => {
        ds_add_rtn_u32 0x20, ds_sub_rtn_u32 0x21, ds_inc_rtn_u32 0x23, ds_dec_rtn_u32 0x24,
        ds_min_rtn_i32 0x25, ds_max_rtn_i32 0x26, ds_min_rtn_u32 0x27, ds_max_rtn_u32 0x28,
        ds_and_rtn_b32 0x29, ds_or_rtn_b32 0x2a, ds_xor_rtn_b32 0x2b, ds_wrxchg_rtn_b32 0x2d,
        ds_min_rtn_f32 0x32, ds_max_rtn_f32 0x33, ds_add_rtn_f32 0x55
    }
    memory(Ds, Atomic, 4).with(COMPARES | RETURNS) => {
        ds_cmpst_rtn_b32 0x30, ds_cmpst_rtn_f32 0x31
    }
    memory(Ds, Load, 4) => {
        ds_swizzle_b32 0x35, ds_read_b32 0x36, ds_permute_b32 0xb2, ds_bpermute_b32 0xb3
    }
    memory(Ds, Load, 4).with(TWO_ADDRESSES) => { ds_read2_b32 0x37, ds_read2st64_b32 0x38 }
    memory(Ds, Load, 1).with(SIGNED) => { ds_read_i8 0x39 }
    memory(Ds, Load, 1) => { ds_read_u8 0x3a }
    memory(Ds, Load, 2).with(SIGNED) => { ds_read_i16 0x3b }
    memory(Ds, Load, 2) => { ds_read_u16 0x3c }
    memory(Ds, Atomic, 8) => {
        ds_add_u64 0x40, ds_sub_u64 0x41, ds_inc_u64 0x43, ds_dec_u64 0x44, ds_min_i64 0x45,
        ds_max_i64 0x46, ds_min_u64 0x47, ds_max_u64 0x48, ds_and_b64 0x49, ds_or_b64 0x4a,
        ds_xor_b64 0x4b, ds_min_f64 0x52, ds_max_f64 0x53
    }
    memory(Ds, Store, 8) => { ds_write_b64 0x4d }
    memory(Ds, Store, 8).with(TWO_ADDRESSES) => { ds_write2_b64 0x4e, ds_write2st64_b64 0x4f }
    memory(Ds, Atomic, 8).with(COMPARES) => { ds_cmpst_b64 0x50, ds_cmpst_f64 0x51 }
    memory(Ds, Atomic, 8).with(RETURNS) => {
        ds_add_rtn_u64 0x60, ds_sub_rtn_u64 0x61, ds_inc_rtn_u64 0x63, ds_dec_rtn_u64 0x64,
        ds_min_rtn_i64 0x65, ds_max_rtn_i64 0x66, ds_min_rtn_u64 0x67, ds_max_rtn_u64 0x68,
        ds_and_rtn_b64 0x69, ds_or_rtn_b64 0x6a, ds_xor_rtn_b64 0x6b, ds_wrxchg_rtn_b64 0x6d,
        ds_min_rtn_f64 0x72, ds_max_rtn_f64 0x73
    }
    memory(Ds, Atomic, 8).with(COMPARES | RETURNS) => {
        ds_cmpst_rtn_b64 0x70, ds_cmpst_rtn_f64 0x71
    }
    memory(Ds, Load, 8) => { ds_read_b64 0x76 }
    memory(Ds, Load, 8).with(TWO_ADDRESSES) => { ds_read2_b64 0x77, ds_read2st64_b64 0x78 }
    memory(Ds, Store, 1).with(D16_HIGH) => { ds_write_b8_d16_hi 0xa0 }
    memory(Ds, Store, 2).with(D16_HIGH) => { ds_write_b16_d16_hi 0xa1 }
    memory(Ds, Load, 1).with(D16 | TIED) => { ds_read_u8_d16 0xa2 }
    memory(Ds, Load, 1).with(D16_HIGH | TIED) => { ds_read_u8_d16_hi 0xa3 }
    memory(Ds, Load, 1).with(SIGNED | D16 | TIED) => { ds_read_i8_d16 0xa4 }
    memory(Ds, Load, 1).with(SIGNED | D16_HIGH | TIED) => { ds_read_i8_d16_hi 0xa5 }
    memory(Ds, Load, 2).with(D16 | TIED) => { ds_read_u16_d16 0xa6 }
    memory(Ds, Load, 2).with(D16_HIGH | TIED) => { ds_read_u16_d16_hi 0xa7 }
    memory(Ds, Store, 12) => { ds_write_b96 0xde }
    memory(Ds, Store, 16) => { ds_write_b128 0xdf }
    memory(Ds, Load, 12) => { ds_read_b96 0xfe }
    memory(Ds, Load, 16) => { ds_read_b128 0xff }
    memory(Mubuf, Load, 4).with(FORMATTED) => { buffer_load_format_x 0x00 }
    memory(Mubuf, Load, 8).with(FORMATTED) => { buffer_load_format_xy 0x01 }
    memory(Mubuf, Load, 12).with(FORMATTED) => { buffer_load_format_xyz 0x02 }
    memory(Mubuf, Load, 16).with(FORMATTED) => { buffer_load_format_xyzw 0x03 }
    memory(Mubuf, Store, 4).with(FORMATTED) => { buffer_store_format_x 0x04 }
    memory(Mubuf, Store, 8).with(FORMATTED) => { buffer_store_format_xy 0x05 }
    memory(Mubuf, Store, 12).with(FORMATTED) => { buffer_store_format_xyz 0x06 }
    memory(Mubuf, Store, 16).with(FORMATTED) => { buffer_store_format_xyzw 0x07 }
    memory(Mubuf, Load, 1) => { buffer_load_ubyte 0x08 }
    memory(Mubuf, Load, 1).with(SIGNED) => { buffer_load_sbyte 0x09 }
    memory(Mubuf, Load, 2) => { buffer_load_ushort 0x0a }
    memory(Mubuf, Load, 2).with(SIGNED) => { buffer_load_sshort 0x0b }
    memory(Mubuf, Load, 4) => { buffer_load_dword 0x0c }
    memory(Mubuf, Load, 8) => { buffer_load_dwordx2 0x0d }
    memory(Mubuf, Load, 16) => { buffer_load_dwordx4 0x0e }
    memory(Mubuf, Load, 12) => { buffer_load_dwordx3 0x0f }
    memory(Mubuf, Store, 1) => { buffer_store_byte 0x18 }
    memory(Mubuf, Store, 1).with(D16_HIGH) => { buffer_store_byte_d16_hi 0x19 }
    memory(Mubuf, Store, 2) => { buffer_store_short 0x1a }
    memory(Mubuf, Store, 2).with(D16_HIGH) => { buffer_store_short_d16_hi 0x1b }
    memory(Mubuf, Store, 4) => { buffer_store_dword 0x1c }
    memory(Mubuf, Store, 8) => { buffer_store_dwordx2 0x1d }
    memory(Mubuf, Store, 16) => { buffer_store_dwordx4 0x1e }
    memory(Mubuf, Store, 12) => { buffer_store_dwordx3 0x1f }
    memory(Mubuf, Load, 1).with(D16 | TIED) => { buffer_load_ubyte_d16 0x20 }
    memory(Mubuf, Load, 1).with(D16_HIGH | TIED) => { buffer_load_ubyte_d16_hi 0x21 }
    memory(Mubuf, Load, 1).with(SIGNED | D16 | TIED) => { buffer_load_sbyte_d16 0x22 }
    memory(Mubuf, Load, 1).with(SIGNED | D16_HIGH | TIED) => { buffer_load_sbyte_d16_hi 0x23 }
    memory(Mubuf, Load, 2).with(D16 | TIED) => { buffer_load_short_d16 0x24 }
    memory(Mubuf, Load, 2).with(D16_HIGH | TIED) => { buffer_load_short_d16_hi 0x25 }
    memory(Mubuf, Atomic, 4).with(TIED) => {
        buffer_atomic_swap 0x30, buffer_atomic_add 0x32, buffer_atomic_sub 0x33,
        buffer_atomic_smin 0x35, buffer_atomic_umin 0x36, buffer_atomic_smax 0x37,
        buffer_atomic_umax 0x38, buffer_atomic_and 0x39, buffer_atomic_or 0x3a,
        buffer_atomic_xor 0x3b, buffer_atomic_inc 0x3c, buffer_atomic_dec 0x3d,
        buffer_atomic_fmin 0x3f, buffer_atomic_fmax 0x40
    }
    memory(Mubuf, Atomic, 4).with(COMPARES | TIED) => {
        buffer_atomic_cmpswap 0x31, buffer_atomic_fcmpswap 0x3e
    }
    memory(Mubuf, Atomic, 8).with(TIED) => {
        buffer_atomic_swap_x2 0x50, buffer_atomic_add_x2 0x52, buffer_atomic_sub_x2 0x53,
        buffer_atomic_smin_x2 0x55, buffer_atomic_umin_x2 0x56, buffer_atomic_smax_x2 0x57,
        buffer_atomic_umax_x2 0x58, buffer_atomic_and_x2 0x59, buffer_atomic_or_x2 0x5a,
        buffer_atomic_xor_x2 0x5b, buffer_atomic_inc_x2 0x5c, buffer_atomic_dec_x2 0x5d,
        buffer_atomic_fmin_x2 0x5f, buffer_atomic_fmax_x2 0x60
    }
    memory(Mubuf, Atomic, 8).with(COMPARES | TIED) => {
        buffer_atomic_cmpswap_x2 0x51, buffer_atomic_fcmpswap_x2 0x5e
    }
    alu(Mubuf, &[], &[]) => { buffer_gl0_inv 0x71, buffer_gl1_inv 0x72 }
    memory(Mubuf, Load, 2).with(FORMATTED | D16 | TIED) => { buffer_load_format_d16_x 0x80 }
    memory(Mubuf, Load, 4).with(FORMATTED | D16) => { buffer_load_format_d16_xy 0x81 }
    memory(Mubuf, Load, 6).with(FORMATTED | D16 | TIED) => { buffer_load_format_d16_xyz 0x82 }
    memory(Mubuf, Load, 8).with(FORMATTED | D16) => { buffer_load_format_d16_xyzw 0x83 }
    memory(Mubuf, Store, 2).with(FORMATTED | D16) => { buffer_store_format_d16_x 0x84 }
    memory(Mubuf, Store, 4).with(FORMATTED | D16) => { buffer_store_format_d16_xy 0x85 }
    memory(Mubuf, Store, 6).with(FORMATTED | D16) => { buffer_store_format_d16_xyz 0x86 }
    memory(Mubuf, Store, 8).with(FORMATTED | D16) => { buffer_store_format_d16_xyzw 0x87 }
    memory(Mtbuf, Load, 4).with(FORMATTED) => { tbuffer_load_format_x 0x00 }
    memory(Mtbuf, Load, 8).with(FORMATTED) => { tbuffer_load_format_xy 0x01 }
    memory(Mtbuf, Load, 12).with(FORMATTED) => { tbuffer_load_format_xyz 0x02 }
    memory(Mtbuf, Load, 16).with(FORMATTED) => { tbuffer_load_format_xyzw 0x03 }
    memory(Mtbuf, Store, 4).with(FORMATTED) => { tbuffer_store_format_x 0x04 }
    memory(Mtbuf, Store, 8).with(FORMATTED) => { tbuffer_store_format_xy 0x05 }
    memory(Mtbuf, Store, 12).with(FORMATTED) => { tbuffer_store_format_xyz 0x06 }
    memory(Mtbuf, Store, 16).with(FORMATTED) => { tbuffer_store_format_xyzw 0x07 }
    memory(Mtbuf, Load, 2).with(FORMATTED | D16 | TIED) => { tbuffer_load_format_d16_x 0x08 }
    memory(Mtbuf, Load, 4).with(FORMATTED | D16) => { tbuffer_load_format_d16_xy 0x09 }
    memory(Mtbuf, Load, 6).with(FORMATTED | D16 | TIED) => { tbuffer_load_format_d16_xyz 0x0a }
    memory(Mtbuf, Load, 8).with(FORMATTED | D16) => { tbuffer_load_format_d16_xyzw 0x0b }
    memory(Mtbuf, Store, 2).with(FORMATTED | D16) => { tbuffer_store_format_d16_x 0x0c }
    memory(Mtbuf, Store, 4).with(FORMATTED | D16) => { tbuffer_store_format_d16_xy 0x0d }
    memory(Mtbuf, Store, 6).with(FORMATTED | D16) => { tbuffer_store_format_d16_xyz 0x0e }
    memory(Mtbuf, Store, 8).with(FORMATTED | D16) => { tbuffer_store_format_d16_xyzw 0x0f }
    memory(Global, Load, 1) => { global_load_ubyte 0x08 }
    memory(Global, Load, 1).with(SIGNED) => { global_load_sbyte 0x09 }
    memory(Global, Load, 2) => { global_load_ushort 0x0a }
    memory(Global, Load, 2).with(SIGNED) => { global_load_sshort 0x0b }
    memory(Global, Load, 4) => { global_load_dword 0x0c }
    memory(Global, Load, 8) => { global_load_dwordx2 0x0d }
    memory(Global, Load, 16) => { global_load_dwordx4 0x0e }
    memory(Global, Load, 12) => { global_load_dwordx3 0x0f }
    memory(Global, Store, 1) => { global_store_byte 0x18 }
    memory(Global, Store, 1).with(D16_HIGH) => { global_store_byte_d16_hi 0x19 }
    memory(Global, Store, 2) => { global_store_short 0x1a }
    memory(Global, Store, 2).with(D16_HIGH) => { global_store_short_d16_hi 0x1b }
    memory(Global, Store, 4) => { global_store_dword 0x1c }
    memory(Global, Store, 8) => { global_store_dwordx2 0x1d }
    memory(Global, Store, 16) => { global_store_dwordx4 0x1e }
    memory(Global, Store, 12) => { global_store_dwordx3 0x1f }
    memory(Global, Load, 1).with(D16 | TIED) => { global_load_ubyte_d16 0x20 }
    memory(Global, Load, 1).with(D16_HIGH | TIED) => { global_load_ubyte_d16_hi 0x21 }
    memory(Global, Load, 1).with(SIGNED | D16 | TIED) => { global_load_sbyte_d16 0x22 }
    memory(Global, Load, 1).with(SIGNED | D16_HIGH | TIED) => { global_load_sbyte_d16_hi 0x23 }
    memory(Global, Load, 2).with(D16 | TIED) => { global_load_short_d16 0x24 }
    memory(Global, Load, 2).with(D16_HIGH | TIED) => { global_load_short_d16_hi 0x25 }
    memory(Global, Atomic, 4) => {
        global_atomic_swap 0x30, global_atomic_add 0x32, global_atomic_sub 0x33,
        global_atomic_smin 0x35, global_atomic_umin 0x36, global_atomic_smax 0x37,
        global_atomic_umax 0x38, global_atomic_and 0x39, global_atomic_or 0x3a,
        global_atomic_xor 0x3b, global_atomic_inc 0x3c, global_atomic_dec 0x3d,
        global_atomic_fmin 0x3f, global_atomic_fmax 0x40
    }
    memory(Global, Atomic, 4).with(COMPARES) => {
        global_atomic_cmpswap 0x31, global_atomic_fcmpswap 0x3e
    }
    memory(Global, Atomic, 8) => {
        global_atomic_swap_x2 0x50, global_atomic_add_x2 0x52, global_atomic_sub_x2 0x53,
        global_atomic_smin_x2 0x55, global_atomic_umin_x2 0x56, global_atomic_smax_x2 0x57,
        global_atomic_umax_x2 0x58, global_atomic_and_x2 0x59, global_atomic_or_x2 0x5a,
        global_atomic_xor_x2 0x5b, global_atomic_inc_x2 0x5c, global_atomic_dec_x2 0x5d,
        global_atomic_fmin_x2 0x5f, global_atomic_fmax_x2 0x60
    }
    memory(Global, Atomic, 8).with(COMPARES) => {
        global_atomic_cmpswap_x2 0x51, global_atomic_fcmpswap_x2 0x5e
    }
    memory(Scratch, Load, 1) => { scratch_load_ubyte 0x08 }
    memory(Scratch, Load, 1).with(SIGNED) => { scratch_load_sbyte 0x09 }
    memory(Scratch, Load, 2) => { scratch_load_ushort 0x0a }
    memory(Scratch, Load, 2).with(SIGNED) => { scratch_load_sshort 0x0b }
    memory(Scratch, Load, 4) => { scratch_load_dword 0x0c }
    memory(Scratch, Load, 8) => { scratch_load_dwordx2 0x0d }
    memory(Scratch, Load, 16) => { scratch_load_dwordx4 0x0e }
    memory(Scratch, Load, 12) => { scratch_load_dwordx3 0x0f }
    memory(Scratch, Store, 1) => { scratch_store_byte 0x18 }
    memory(Scratch, Store, 1).with(D16_HIGH) => { scratch_store_byte_d16_hi 0x19 }
    memory(Scratch, Store, 2) => { scratch_store_short 0x1a }
    memory(Scratch, Store, 2).with(D16_HIGH) => { scratch_store_short_d16_hi 0x1b }
    memory(Scratch, Store, 4) => { scratch_store_dword 0x1c }
    memory(Scratch, Store, 8) => { scratch_store_dwordx2 0x1d }
    memory(Scratch, Store, 16) => { scratch_store_dwordx4 0x1e }
    memory(Scratch, Store, 12) => { scratch_store_dwordx3 0x1f }
    memory(Scratch, Load, 1).with(D16 | TIED) => { scratch_load_ubyte_d16 0x20 }
    memory(Scratch, Load, 1).with(D16_HIGH | TIED) => { scratch_load_ubyte_d16_hi 0x21 }
    memory(Scratch, Load, 1).with(SIGNED | D16 | TIED) => { scratch_load_sbyte_d16 0x22 }
    memory(Scratch, Load, 1).with(SIGNED | D16_HIGH | TIED) => { scratch_load_sbyte_d16_hi 0x23 }
    memory(Scratch, Load, 2).with(D16 | TIED) => { scratch_load_short_d16 0x24 }
    memory(Scratch, Load, 2).with(D16_HIGH | TIED) => { scratch_load_short_d16_hi 0x25 }
    memory(Mimg, Load, 0) => { image_load 0x00, image_load_mip 0x01, image_get_resinfo 0x0e }
    memory(Mimg, Store, 0) => { image_store 0x08, image_store_mip 0x09 }
    memory(Mimg, Atomic, 0).with(TIED) => {
        image_atomic_swap 0x0f, image_atomic_cmpswap 0x10, image_atomic_add 0x11,
        image_atomic_sub 0x12, image_atomic_smin 0x14, image_atomic_umin 0x15,
        image_atomic_smax 0x16, image_atomic_umax 0x17, image_atomic_and 0x18, image_atomic_or 0x19,
        image_atomic_xor 0x1a, image_atomic_inc 0x1b, image_atomic_dec 0x1c,
        image_atomic_fcmpswap 0x1d, image_atomic_fmin 0x1e, image_atomic_fmax 0x1f
    }
    memory(Mimg, Load, 0).with(SAMPLED) => {
        image_sample 0x20, image_sample_cl 0x21, image_sample_d 0x22, image_sample_d_cl 0x23,
        image_sample_l 0x24, image_sample_b 0x25, image_sample_b_cl 0x26, image_sample_lz 0x27,
        image_sample_c 0x28, image_sample_c_cl 0x29, image_sample_c_d 0x2a,
        image_sample_c_d_cl 0x2b, image_sample_c_l 0x2c, image_sample_c_b 0x2d,
        image_sample_c_b_cl 0x2e, image_sample_c_lz 0x2f, image_sample_o 0x30,
        image_sample_cl_o 0x31, image_sample_d_o 0x32, image_sample_d_cl_o 0x33,
        image_sample_l_o 0x34, image_sample_b_o 0x35, image_sample_b_cl_o 0x36,
        image_sample_lz_o 0x37, image_sample_c_o 0x38, image_sample_c_cl_o 0x39,
        image_sample_c_d_o 0x3a, image_sample_c_d_cl_o 0x3b, image_sample_c_l_o 0x3c,
        image_sample_c_b_o 0x3d, image_sample_c_b_cl_o 0x3e, image_sample_c_lz_o 0x3f,
        image_gather4 0x40, image_gather4_cl 0x41, image_gather4_l 0x44, image_gather4_b 0x45,
        image_gather4_b_cl 0x46, image_gather4_lz 0x47, image_gather4_c 0x48,
        image_gather4_c_cl 0x49, image_gather4_c_l 0x4c, image_gather4_c_b 0x4d,
        image_gather4_c_b_cl 0x4e, image_gather4_c_lz 0x4f, image_gather4_o 0x50,
        image_gather4_cl_o 0x51, image_gather4_l_o 0x54, image_gather4_b_o 0x55,
        image_gather4_b_cl_o 0x56, image_gather4_lz_o 0x57, image_gather4_c_o 0x58,
        image_gather4_c_cl_o 0x59, image_gather4_c_l_o 0x5c, image_gather4_c_b_o 0x5d,
        image_gather4_c_b_cl_o 0x5e, image_gather4_c_lz_o 0x5f, image_get_lod 0x60
    }
    alu(Exp, &[], &[I32, I32, I32, I32]) => { exp 0x00 }
}
