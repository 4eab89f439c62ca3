use super::{compiled, compiled_with};

#[test]
fn a_multiply_and_a_clamp_become_modifiers_of_their_producer() {
    compiled("F = (f.x + f.y) * 4.0;").has(&[(1, "v_add_f32 mul:4"), (0, "v_mul_f32")]);
    compiled("F = clamp(min(f.x, f.y) * 0.5, 0.0, 1.0);")
        .has(&[(1, "v_min_f32 div:2 clamp"), (0, "v_mul_f32")]);
}

#[test]
fn a_multiply_that_went_into_an_fma_does_not_also_scale_its_producer() {
    let code = compiled_with("counters=on", "F = min(f.x, f.y) * 4.0 + f.z;");
    code.has(&[(1, "v_fma 4.0"), (1, "v_min_f32"), (0, "mul:4")]);
    assert_eq!(code.statistic("Dead Multiplies"), 1);
}

#[test]
fn a_producer_with_another_use_is_not_scaled() {
    compiled("float least = min(f.x, f.y); F = least * 4.0; U = floatBitsToUint(least);")
        .has(&[(1, "v_mul_f32 4.0"), (0, "mul:4")]);
}

#[test]
fn halves_keep_their_denormals_so_they_are_not_scaled() {
    compiled("F = float(min(h.x, h.y) * 4.0hf);").has(&[(0, "mul:4")]);
}

#[test]
fn precise_arithmetic_is_not_fused() {
    compiled("F = f.x * f.y + f.z;").has(&[(1, "v_fma"), (0, "v_mul_f32")]);
    compiled("precise float sum = f.x * f.y + f.z; F = sum;")
        .has(&[(0, "v_fma"), (1, "v_mul_f32")]);
}

#[test]
fn two_integer_operations_become_one() {
    for (expression, opcode) in [
        ("u.x + u.y + u.z", "v_add3_u32"),
        ("(u.x << 3) + u.y", "v_lshl_add_u32"),
        ("(u.x & u.y) | u.z", "v_and_or_b32"),
        ("clamp(u.x, 3, 60)", "v_med3_u32"),
        ("u.x & ~u.y", "v_bfi_b32"),
        ("(u.x >> 16) + (u.y & 0xff)", "WORD_1 BYTE_0"),
    ] {
        let body = format!("U = {expression};");
        compiled(&body).has(&[(1, opcode)]);
        compiled_with("opt.combine=off", &body).has(&[(0, opcode)]);
    }
}

#[test]
fn the_components_of_16_bit_vectors_are_packed() {
    compiled("H = h.xy * h.wz - h.xx;").has(&[(1, "v_pk_fma_f16"), (1, "_f16"), (0, "v_mov")]);
    compiled("H = max(h.xy * f16vec2(3, 5), 1.5hf);").has(&[(2, "v_pk_"), (2, "_f16")]);
    compiled("U = pack32((unpack16(u.x) + unpack16(u.y)) >> 3us);")
        .has(&[(1, "v_pk_add_u16"), (1, "v_pk_lshrrev_b16")]);
}

#[test]
fn a_pair_stays_packed_through_a_loop() {
    let code = compiled(
        "f16vec2 sum = h.xy;
        for (uint i = lane & 3; i < (u.x & 7); i++) sum += halves[i].xy * h.zw;
        H = sum;",
    );
    code.has(&[(1, "v_pk_fma"), (1, "_f16"), (0, "sdwa"), (0, "v_pack"), (0, "v_perm")]);
}

#[test]
fn shared_accesses_through_one_address_are_paired() {
    let code = compiled(
        "tile[lane] = u.x; tile[lane + 128] = u.y;
        tile[lane + 1024] = u.z; tile[lane + 4096] = u.w;
        barrier();
        uint other = lane ^ 1;
        U = (tile[other] ^ tile[other + 128]) + (tile[other + 1024] ^ tile[other + 4096]);",
    );
    code.has(&[(2, "ds_write2"), (2, "ds_read2"), (4, "ds_")]);
}

#[test]
fn a_shared_load_does_not_pass_a_store() {
    compiled(
        "uint own = 16 * lane;
        tile[own] = u.x; tile[own + 8] = u.y;
        barrier();
        uint first = tile[own];
        tile[own + 8 * (u.z & 1)] = u.w;
        U = first - tile[own + 8];",
    )
    .has(&[(0, "ds_read2")]);
}

#[test]
fn conversions_from_and_to_halves_go_into_the_arithmetic() {
    compiled("H = f16vec2(vec2(h.xy) * f.xy + f.zw);").has(&[
        (1, "v_fma_mixlo_f16"),
        (1, "v_fma_mixhi_f16"),
        (0, "v_cvt"),
    ]);
}

#[test]
fn a_half_is_read_where_its_dword_lies() {
    compiled("f16vec2 sum = h.xy + h.zw; F = float(sum.y); H = sum * h.xy;")
        .has(&[(1, "v_cvt_f32_f16 WORD_1"), (0, "v_mov")]);
}

#[test]
fn a_uniform_division_stays_on_the_scalar_unit() {
    compiled("U = gl_WorkGroupID.x / (count | 1);").has(&[(0, "v_mul_hi"), (0, "v_cndmask")]);
}

#[test]
fn a_product_in_which_zero_wins_is_one_instruction() {
    let guarded = |x: &str, y: &str| format!("({y} == 0 ? 0 : {x}), ({x} == 0 ? 0 : {y})");
    let (factors, scaled) = (guarded("f.x", "-f.y"), guarded("f.x", "3.0"));
    for (body, expected) in [
        (format!("F = {};", factors.replace(',', " *")), "v_mul_legacy"),
        (format!("F = fma({factors}, f.z);"), "v_fma_legacy"),
        (format!("precise float x = fma({factors}, f.z); F = x;"), "v_fma_legacy"),
        (format!("F = {};", scaled.replace(',', " *")), "v_mul_f32"),
    ] {
        compiled(&body).has(&[(1, expected), (0, "v_cndmask")]);
    }
}

#[test]
fn booleans_that_are_kept_as_masks_or_floats_become_logic() {
    for test in [
        "((f.x < f.y ? ~0u : 0u) & (f.z < f.w ? ~0u : 0u)) != 0",
        "((f.x < f.y ? ~0u : 0u) ^ (f.z < f.w ? 0u : ~0u)) != 0",
        "max(float(f.x < f.y), float(f.z < f.w)) != 0",
        "float(f.x < f.y) * float(f.z < f.w) != 0",
    ] {
        compiled(&format!("U = {test} ? u.x : u.y;")).has(&[(2, "v_cmp"), (1, "v_cndmask")]);
    }
}

#[test]
fn idioms_of_translated_hlsl() {
    compiled("U = bitfieldExtract(u.x, int(u.y & 31), int(u.z & 15));").has(&[(1, "v_and")]);
    compiled("F = f.x - fract(f.x);").has(&[(1, "v_floor"), (0, "v_fract")]);
    compiled("U = packHalf2x16(vec2(u.x & 255, 0)) | packHalf2x16(vec2(u.y & 255, 0)) << 16;")
        .has(&[(1, "v_cvt_pkrtz"), (0, "v_lshl_or")]);
}

#[test]
fn slow_multiplications_are_avoided() {
    compiled("U = u.x * 17;").has(&[(1, "v_lshl_add_u32"), (0, "v_mul_lo")]);
    compiled("U = u.x % (u.y | 1);").has(&[(2, "v_mul_lo")]);
    compiled("U = (int(u.x) >> 1) % (int(u.y) | 1);").has(&[(2, "v_mul_lo")]);
}

#[test]
fn the_address_of_a_table_is_computed_once() {
    let entries = Vec::from_iter((0..64u32).map(|n| (n * n * 37 % 64).to_string())).join(", ");
    compiled(&format!("const uint t[] = {{ {entries} }}; U = t[t[t[u.x & 63] & 63] & 63];"))
        .has(&[(1, "s_getpc")]);
}
