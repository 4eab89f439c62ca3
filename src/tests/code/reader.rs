//! Corners of SPIR-V's meaning.

use super::{Code, compiled, compiled_file};

#[track_caller]
fn fragment(body: &str) -> Code {
    let source = format!(
        "#version 460
        #extension GL_KHR_shader_subgroup_arithmetic : require
        #extension GL_KHR_shader_subgroup_quad : require
        layout(location = 0) in vec4 v;
        layout(location = 1) flat in ivec4 n;
        layout(location = 0) out vec4 color;
        layout(binding = 0) uniform sampler2D image;
        layout(binding = 1) buffer Counter {{ uint counter; }};
        layout(push_constant) uniform Constants {{ int count; }};
        void main() {{ {body} }}"
    );
    compiled_file("", "frag", &source)
}

/// A compute shader with `%lane`, and `%first` and `%second`: arrays of four buffers of integers.
#[track_caller]
fn assembly(decorations: &str, body: &str) -> Code {
    let module = format!(
        r#"OpCapability Shader
        OpCapability ShaderNonUniform
        OpCapability StorageBufferArrayNonUniformIndexing
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %index %first %second
        OpExecutionMode %main LocalSize 64 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %words ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %first DescriptorSet 0
        OpDecorate %first Binding 0
        OpDecorate %second DescriptorSet 0
        OpDecorate %second Binding 1
        {decorations}
        %void = OpTypeVoid
        %signature = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %zero = OpConstant %uint 0
        %three = OpConstant %uint 3
        %four = OpConstant %uint 4
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %blocks = OpTypeArray %block %four
        %to_input = OpTypePointer Input %uint
        %to_word = OpTypePointer StorageBuffer %uint
        %to_block = OpTypePointer StorageBuffer %block
        %to_blocks = OpTypePointer StorageBuffer %blocks
        %index = OpVariable %to_input Input
        %first = OpVariable %to_blocks StorageBuffer
        %second = OpVariable %to_blocks StorageBuffer
        %main = OpFunction %void None %signature
        %start = OpLabel
        %lane = OpLoad %uint %index
        %out = OpAccessChain %to_word %second %zero %zero %lane
        {body}
        OpReturn
        OpFunctionEnd"#
    );
    compiled_file("", "spvasm", &module)
}

#[test]
fn only_the_last_pointer_needs_to_be_marked_non_uniform() {
    for last in ["OpAccessChain %to_word %buffer %zero %lane", "OpCopyObject %to_word %word"] {
        let body = format!(
            "%which = OpBitwiseAnd %uint %lane %three
            %buffer = OpAccessChain %to_block %first %which
            %word = OpAccessChain %to_word %buffer %zero %lane
            %last = {last}
            %value = OpLoad %uint %last
            OpStore %out %value"
        );
        assembly("OpDecorate %last NonUniform", &body).has(&[(1, "v_readfirstlane")]);
    }
}

#[test]
fn a_read_only_buffer_that_is_aliased_is_read_again_after_a_store() {
    let body = "%in = OpAccessChain %to_word %first %zero %zero %lane
        %before = OpLoad %uint %in
        OpStore %out %lane
        %after = OpLoad %uint %in
        %product = OpIMul %uint %before %after
        OpStore %out %product";
    let read_only = "OpDecorate %first NonWritable";
    assembly(read_only, body).has(&[(1, "buffer_load")]);
    let aliased = format!("{read_only}\nOpDecorate %first Aliased\nOpDecorate %second Aliased");
    assembly(&aliased, body).has(&[(2, "buffer_load")]);
}

#[test]
fn interpolation_at_an_offset_works_where_lanes_diverge() {
    fragment(
        "if ((int(gl_FragCoord.x) & 1) == 0) color = v;
        else { color = interpolateAtOffset(v, vec2(0.25, 0.125)); atomicAdd(counter, 1); }",
    );
}

#[test]
fn killed_lanes_stay_out_of_loops_and_subgroup_operations() {
    fragment(
        "int steps = (int(gl_FragCoord.x) & 7) - 2;
        if (steps <= 0) discard;
        vec4 sum = v;
        for (int i = 0; i != steps; i++) sum = sum * 0.5 + 1.0;
        color = sum + texture(image, v.xy);",
    );
    fragment(
        "if ((int(gl_FragCoord.x) & 3) == 0) discard;
        uint lanes = subgroupAdd(uint(n.x) | 1);
        if (subgroupElect()) atomicAdd(counter, lanes);
        color = texture(image, v.xy);",
    );
}

#[test]
fn a_kill_before_a_uniform_loop_needs_no_branch_around_it() {
    let rest = "color = v; for (int i = 0; i < count; i++) color = color * color + 0.5;";
    fragment(&format!("if (v.w < 0.5) discard; {rest}")).has(&[(0, "saveexec"), (1, "v_cmpx")]);
}

#[test]
fn a_quad_broadcast_from_any_lane_keeps_the_helper_lanes() {
    fragment("color = subgroupQuadBroadcast(v, count & 3);").has(&[(1, "s_wqm")]);
}

#[test]
fn nested_loops_that_run_twice_are_not_unrolled_without_end() {
    let open: String = (0..11).map(|n| format!("uint i{n} = 0; do {{ ")).collect();
    let close: String = (0..11).rev().map(|n| format!("}} while (++i{n} < 2);")).collect();
    let body = format!("{open} u.x = u.x * u.x + u.y; {close} U = u.x;");
    assert!(compiled(&body).statistic("Instructions") < 2000);
}

#[test]
fn the_arms_of_a_selection_may_meet_before_its_end() {
    for (other, from) in [("%else", "%else"), ("%join", "%start")] {
        let body = format!(
            "%is_low = OpULessThan %bool %lane %three
            OpSelectionMerge %end None
            OpBranchConditional %is_low %then {other}
            %then = OpLabel
            OpBranch %join
            %else = OpLabel
            {}
            %join = OpLabel
            %value = OpPhi %uint %four %then %lane {from}
            OpStore %out %value
            OpBranch %end
            %end = OpLabel",
            if other == "%else" { "OpBranch %join" } else { "OpUnreachable" }
        );
        assembly("", &body).has(&[(1, "buffer_store")]);
    }
}

#[test]
fn helper_lanes_store_to_an_array_in_scratch_memory() {
    fragment(
        "float a[80];
        for (int i = 0; i < 80; i++) a[i] = v.x * float(i + 1);
        a[count & 63] = v.y;
        color = vec4(dFdx(a[count >> 8 & 63]));",
    );
}

#[test]
fn a_matrix_product_that_was_folded_in_a_branch_means_nothing_after_it() {
    compiled(
        "mat4 x = mat4(floats[0], floats[1], floats[2], floats[3]);
        mat4 b = mat4(floats[4], floats[5], floats[6], floats[7]), a = mat4(1);
        bool is_low = lane < 7;
        if (!is_low) a = x;
        if (is_low) U = floatBitsToUint((a * b)[1][2]);
        F = (b * f).y;",
    );
}

#[test]
fn the_source_of_a_copy_has_memory_operands_of_its_own() {
    let copies = |operands: &str| {
        format!(
            "%in = OpAccessChain %to_word %first %zero %zero %lane
            OpCopyMemory %out %in {operands}"
        )
    };
    assembly("", &copies("Aligned 4 Volatile")).has(&[(1, "load glc"), (0, "store glc")]);
    assembly("", &copies("Volatile")).has(&[(1, "load glc"), (1, "store glc")]);
}

#[test]
fn flat_and_interpolated_inputs_may_fill_all_locations() {
    let sum: String = (0..30).map(|index| format!(" + a[{index}]")).collect();
    let source = format!(
        "#version 460
        layout(location = 0) in vec4 a[30];
        layout(location = 30) in vec3 b;
        layout(location = 31) flat in ivec4 c;
        layout(location = 0) out vec4 color;
        void main() {{ color = vec4(b, 1) + vec4(c){sum}; }}"
    );
    compiled_file("", "frag", &source).has(&[(4, "v_interp_mov")]);
}

#[test]
fn arms_may_meet_in_a_loop_s_header_or_after_it() {
    let into_a_loop = "OpSelectionMerge %end None
        OpBranchConditional %is_low %then %else
        %then = OpLabel
        OpBranch %loop
        %else = OpLabel
        OpBranch %loop
        %loop = OpLabel
        %value = OpPhi %uint %zero %then %three %else %next %loop
        %next = OpIAdd %uint %value %four
        %goes_on = OpULessThan %bool %next %lane
        OpLoopMerge %after %loop None
        OpBranchConditional %goes_on %loop %after
        %after = OpLabel
        OpStore %out %next
        OpBranch %end
        %end = OpLabel";
    let from_a_header = "OpBranch %loop
        %loop = OpLabel
        %value = OpPhi %uint %zero %start %next %latch
        OpLoopMerge %end %latch None
        OpBranchConditional %is_low %then %else
        %then = OpLabel
        OpBranch %join
        %else = OpLabel
        OpBranch %join
        %join = OpLabel
        %step = OpPhi %uint %three %then %four %else
        %next = OpIAdd %uint %value %step
        OpBranch %latch
        %latch = OpLabel
        %goes_on = OpULessThan %bool %next %lane
        OpBranchConditional %goes_on %loop %end
        %end = OpLabel
        OpStore %out %next";
    for body in [into_a_loop, from_a_header] {
        assembly("", &format!("%is_low = OpULessThan %bool %lane %three\n{body}"))
            .has(&[(1, "buffer_store")]);
    }
}
