use super::{compiled, compiled_file, compiled_with};

#[test]
fn a_wait_leaves_the_later_loads_in_flight() {
    let body = "uint sum = 0;
        [[unroll]] for (uint i = 0; i < 4; i++) sum = sum * sum + words[lane + 999 * i].x;
        U = sum;";
    compiled_with("opt.merge-waits=off", body).has(&[
        (1, "vmcnt(3)"),
        (1, "vmcnt(0)"),
        (1, "s_clause 0x3"),
    ]);
}

#[test]
fn the_last_branch_of_a_shader_does_not_save_exec() {
    let body = "if (u.x < u.y) U = u.z;";
    compiled(body).has(&[(1, "v_cmpx"), (0, "saveexec")]);
    compiled_with("opt.peephole=off", body).has(&[(0, "v_cmpx"), (1, "saveexec")]);
}

#[test]
fn a_few_instructions_are_not_worth_a_branch() {
    let body = "uint x = u.x; if (u.y < u.z) x = x * x + 1; U = x;";
    compiled_with("opt.flatten=off", body).has(&[(0, "s_cbranch")]);
    compiled_with("opt.flatten=off opt.drop-skips=off", body).has(&[(1, "s_cbranch")]);
}

#[test]
fn a_branch_can_cross_more_than_its_16_bits_reach() {
    let steps = "x = x * x + 0x12345; x = x * x + 0x54321;".repeat(4500);
    let code = compiled(&format!("uint x = u.x; if (count > 3) {{ {steps} }} U = x;"));
    code.has(&[(2, "s_branch")]);
}

#[test]
fn sizes_come_from_the_descriptor() {
    for query in [
        "ivec3 size = textureSize(layers[1], int(u.x) % textureQueryLevels(layers[1]) & 1);",
        "ivec3 size = textureSize(layers[nonuniformEXT(u.x & 3)], 0);",
        "ivec3 size = textureSize(volume, textureQueryLevels(volume) - 1);",
    ] {
        compiled(&format!("{query} U = size.x + 1000 * size.y + 1000000 * size.z;"))
            .has(&[(0, "image_")]);
    }
}

#[test]
fn a_reduction_of_a_uniform_value_moves_nothing_between_lanes() {
    for reduced in [
        "subgroupAdd(count) + subgroupInclusiveAdd(count) + subgroupExclusiveXor(count)",
        "subgroupMax(count) + subgroupExclusiveMin(count) + subgroupInclusiveOr(count)",
        "uint(subgroupExclusiveAdd(float(count & 63)) + subgroupAdd(2.0))",
    ] {
        compiled(&format!("if ((u.x & 3) != 0) U = {reduced};"))
            .has(&[(0, "_dpp"), (0, "v_readlane")]);
    }
}

#[test]
fn a_long_switch_searches_for_its_case() {
    for (selector, step) in [("count & 31", 1), ("u.x & 63", 3)] {
        let case = |n: u32| format!("case {}: atomicAdd(tile[{n}], u.y); break;", 2 + n * step);
        let cases: String = (0..16).map(case).collect();
        let body = format!(
            "tile[lane] = 0; barrier();
            switch ({selector}) {{ {cases} default: atomicAdd(tile[16], 1); }}
            barrier(); U = tile[lane];"
        );
        let code = compiled(&body);
        if step == 1 {
            code.has(&[(0, "s_cmp_eq"), (0, "s_cmp_lg"), (16, "s_cmp_")]);
        } else {
            code.has(&[(16, "v_cmp _eq_")]);
        }
    }
}

#[test]
fn the_earlier_lanes_of_a_ballot_are_counted_by_the_hardware() {
    for kind in ["Inclusive", "Exclusive"] {
        compiled(&format!("U = subgroupBallot{kind}BitCount(subgroupBallot((u.x & 1) != 0));"))
            .has(&[(2, "v_mbcnt"), (0, "v_bcnt")]);
    }
}

#[test]
fn merged_loads_and_merged_stores_do_not_pass_each_other() {
    let source = "#version 460
        layout(binding = 0) coherent buffer B { uint b[4]; };
        layout(binding = 1) buffer O { uint o[]; };
        layout(push_constant) uniform P { uint p, q; };
        void main() { b[1] = p; uint y = b[0]; b[2] = q; uint x = b[1]; o[0] = x; o[1] = y; }";
    compiled_file("", "comp", source).has(&[(2, "buffer_load")]);
}

#[test]
fn the_halves_of_a_wave_reach_each_other_through_shared_memory() {
    let body =
        "uvec2 got = subgroupShuffle(u.xy, u.z & 63 & gl_SubgroupSize - 1); U = got.x - got.y;";
    compiled(body).has(&[(2, "ds_write"), (2, "ds_read"), (0, "s_cbranch")]);
    compiled_with("wave=32", body).has(&[(2, "ds_bpermute"), (0, "ds_write")]);
    compiled("U = subgroupShuffle(u.x, gl_SubgroupInvocationID & ~7u | u.y & 7);").has(&[
        (1, "ds_bpermute"),
        (0, "ds_write"),
        (0, "s_cbranch"),
    ]);
}

#[test]
fn a_uniform_flag_is_tested_by_the_scalar_unit() {
    compiled("F = (count & 4) != 0 ? f.x : f.y;").has(&[(1, "s_bitcmp"), (0, "v_cmp")]);
    compiled("for (uint i = 0; i < count; i++) f.x = i == 3 ? f.y : f.x * f.z; F = f.x;")
        .has(&[(1, "s_cselect_b64"), (0, "v_cmp")]);
}
