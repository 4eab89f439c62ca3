//! Optional features. Each case has choices, written `‹first|second›`. The code for the first ones
//! must verify, and must be wrong for the source in which any one choice is the second.

use spirv::Op;

use crate::corpus::testing;
use crate::pipeline::Pipeline;
use crate::tests::{backend, binaries, reports};
use crate::verify::Verdict;

/// The pipeline with the second side of one choice, counted across the stages.
fn variant(stages: &[(&str, String)], changed: Option<usize>) -> Pipeline {
    let mut numbers = 0..;
    let mut choose = |text: &str| -> String {
        let side = |(index, piece): (usize, &str)| match piece.split_once('|') {
            Some((_, second)) if index % 2 == 1 && numbers.next() == changed => second.to_owned(),
            Some((first, _)) if index % 2 == 1 => first.to_owned(),
            _ => piece.to_owned(),
        };
        text.split(['‹', '›']).enumerate().map(side).collect()
    };
    let texts: Vec<_> = stages.iter().map(|(kind, text)| (*kind, choose(text))).collect();
    testing::glsl(&texts.iter().map(|(kind, text)| (*kind, text.as_str())).collect::<Vec<_>>())
}

#[track_caller]
fn check(stages: &[(&str, String)]) {
    let pipeline = variant(stages, None);
    let [_, code] = ["32", "64"].map(|wave| {
        let code = binaries(&mut backend(&[("wave", wave)]), "the case", &pipeline);
        for report in reports(&pipeline, &code, 1) {
            assert_eq!(report.verdict, Verdict::Verified, "{} in wave{wave}", report.executable);
        }
        code
    });
    let choices: usize = stages.iter().map(|(_, text)| text.matches('‹').count()).sum();
    assert!(choices > 0);
    for choice in 0..choices {
        let reports = reports(&variant(stages, Some(choice)), &code, 1);
        let is_wrong = reports.iter().any(|report| matches!(report.verdict, Verdict::Wrong(_)));
        assert!(is_wrong, "choice {choice} goes unnoticed: {reports:?}");
    }
}

fn glsl(extensions: &str, declarations: &str, body: &str) -> String {
    let require = |name| format!("#extension GL_{name} : require\n");
    let extensions: String = extensions.split_whitespace().map(require).collect();
    format!("#version 460\n{extensions}{declarations}\nvoid main() {{\n{body}\n}}\n")
}

#[track_caller]
fn compute(extensions: &str, declarations: &str, body: &str) {
    let declarations = format!(
        "layout(local_size_x = 8, local_size_y = 4, local_size_z = 2) in;
        layout(binding = 0) readonly buffer Inputs {{ vec4 floats[64]; uvec4 words[64]; }};
        layout(binding = 1) buffer Outputs {{ vec4 floats_out[64][4]; uvec4 words_out[64][4]; }};
        #define lane gl_LocalInvocationIndex
        #define F floats_out[lane]
        #define U words_out[lane]
        {declarations}"
    );
    let body = format!("vec4 f = floats[lane]; uvec4 u = words[lane];\n{body}");
    check(&[("comp", glsl(extensions, &declarations, &body))]);
}

/// A fragment shader with an input `v` and an output `color`, after a vertex shader.
#[track_caller]
fn fragment(extensions: &str, declarations: &str, body: &str) {
    let vertex = glsl(
        "",
        "layout(location = 0) in vec4 a; layout(location = 1) in vec4 b;
        layout(location = 0) out vec4 v; layout(location = 1) out vec4 w;",
        "gl_Position = a; v = b; w = a * b;",
    );
    let declarations = format!(
        "layout(location = 0) in vec4 v; layout(location = 0) out vec4 color;\n{declarations}"
    );
    check(&[("vert", vertex), ("frag", glsl(extensions, &declarations, body))]);
}

/// An instruction that Debian's assembler is too old for, as its words.
fn spell_out(line: &str) -> Option<String> {
    use Op::*;
    let (result, instruction) = line.split_once(" = ")?;
    let mut words: Vec<&str> = instruction.split_whitespace().collect();
    let recent = [
        TypeUntypedPointerKHR,
        TypeBufferEXT,
        UntypedVariableKHR,
        UntypedAccessChainKHR,
        UntypedArrayLengthKHR,
        UntypedImageTexelPointerEXT,
        ConstantSizeOfEXT,
        BufferPointerEXT,
        GroupNonUniformQuadAllKHR,
        GroupNonUniformQuadAnyKHR,
    ];
    let op = recent.into_iter().find(|op| format!("Op{op:?}") == words[0])?;
    words.insert(if words[0].starts_with("OpType") { 1 } else { 2 }, result);
    // Without `OpNoLine`, the words could pass for more operands of the instruction before.
    Some(format!("OpNoLine\n!{} {}", (words.len() as u32) << 16 | op as u32, words[1..].join(" ")))
}

/// A compute shader that has `%lane`, the words `%x` and `%y` from the buffer `%a`, and the buffer
/// `%b`. What it calls `%result` is stored.
#[track_caller]
fn assembly(capabilities: &str, decorations: &str, declarations: &str, body: &str) {
    let buffer = |(binding, name)| {
        format!("OpDecorate %{name} DescriptorSet 0\nOpDecorate %{name} Binding {binding}\n")
    };
    let bindings: String = ["a", "b", "out"].into_iter().enumerate().map(buffer).collect();
    let constant = |value| format!("%{value}u = OpConstant %uint {value}\n");
    let constants: String = [0, 1, 2, 3, 7, 64, 264].map(constant).concat();
    let text = format!(
        "OpCapability Shader
        {capabilities}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\" %index
        OpExecutionMode %main LocalSize 64 1 1
        OpDecorate %index BuiltIn LocalInvocationIndex
        OpDecorate %words ArrayStride 4
        OpDecorate %to_word ArrayStride 4
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        {bindings}{decorations}
        %void = OpTypeVoid
        %function = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %words = OpTypeRuntimeArray %uint
        %block = OpTypeStruct %words
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %uint
        %to_input = OpTypePointer Input %uint
        %index = OpVariable %to_input Input
        %a = OpVariable %to_block StorageBuffer
        %b = OpVariable %to_block StorageBuffer
        %out = OpVariable %to_block StorageBuffer
        {constants}{declarations}
        %main = OpFunction %void None %function
        %start = OpLabel
        %lane = OpLoad %uint %index
        %later = OpIAdd %uint %lane %64u
        %at_x = OpAccessChain %to_word %a %0u %lane
        %at_y = OpAccessChain %to_word %a %0u %later
        %x = OpLoad %uint %at_x
        %y = OpLoad %uint %at_y
        %is_less = OpULessThan %bool %x %y
        {body}
        %at_result = OpAccessChain %to_word %out %0u %lane
        OpStore %at_result %result
        OpReturn
        OpFunctionEnd"
    );
    let line = |line: &str| spell_out(line).unwrap_or_else(|| line.to_owned()) + "\n";
    check(&[("spvasm", text.lines().map(str::trim).map(line).collect())]);
}

#[test]
fn sparse_residency() {
    fragment(
        "ARB_sparse_texture2 ARB_sparse_texture_clamp",
        "layout(binding = 0) uniform sampler2D plane;
        layout(binding = 1) uniform sampler2DShadow shadow;
        layout(binding = 2, rgba32f) uniform image2D stored;
        #define ADD(code) color += sparseTexelsResidentARB(code) ? t : vec4(9)",
        "vec4 t; color = vec4(0);
        ADD(sparseTextureARB(plane, v.‹xy|yx›, t));
        ADD(sparseTextureClampARB(plane, v.zw, v.‹x|y›, t));
        ADD(sparseTextureARB(shadow, v.xyz, t.x));
        ADD(sparseTextureGatherARB(plane, v.yz, t, ‹1|2›));
        ADD(sparseImageLoadARB(stored, ivec2(gl_FragCoord.xy), t));
        color.x += float(sparseTexelsResidentARB(
            sparseTexelFetchARB(plane, ivec2(gl_FragCoord.xy), ‹1|2›, t)));",
    );
}

#[test]
fn fragment_interlock() {
    fragment(
        "ARB_fragment_shader_interlock",
        "layout(pixel_interlock_ordered) in;
        layout(binding = 0, rgba32f) coherent uniform image2D canvas;",
        "ivec2 at = ivec2(gl_FragCoord.xy);
        beginInvocationInterlockARB();
        imageStore(canvas, at, imageLoad(canvas, at) ‹*|+› v);
        endInvocationInterlockARB();
        color = v;",
    );
}

#[test]
fn shading_rates() {
    let extension = "EXT_fragment_shading_rate";
    let vertex = glsl(
        extension,
        "layout(location = 0) in vec4 a; layout(location = 1) in int rate;",
        "gl_Position = a; gl_PrimitiveShadingRateEXT = ‹rate|rate & 3›; gl_ClipDistance[0] = a.x;",
    );
    let fragment = glsl(
        extension,
        "layout(location = 0) out vec4 color;",
        "color = vec4(gl_ShadingRateEXT ‹|& 1›);",
    );
    check(&[("vert", vertex), ("frag", fragment)]);
}

#[test]
fn fragment_density_and_full_coverage() {
    fragment(
        "EXT_fragment_invocation_density NV_conservative_raster_underestimation",
        "",
        "color = vec4(gl_FragSizeEXT, gl_FragInvocationCountEXT, ‹gl_FragFullyCoveredNV|true›);",
    );
}

#[test]
fn barycentrics() {
    fragment(
        "EXT_fragment_shader_barycentric",
        "layout(location = 1) pervertexEXT in vec4 w[];",
        "color = w[0] * gl_BaryCoordEXT.‹x|y› + w[‹1|2›] * gl_BaryCoordEXT.z
            + w[2] * gl_BaryCoord‹NoPersp|›EXT.y + v;",
    );
}

#[test]
fn clocks() {
    compute(
        "ARB_shader_clock EXT_shader_realtime_clock",
        "",
        "U[0] = uvec4(clock2x32ARB().‹xy|yx›, ‹clockRealtime2x32EXT|clock2x32ARB›());",
    );
}

#[test]
fn compute_derivatives() {
    for groups in ["‹linear|quads›", "‹quads|linear›"] {
        compute(
            "NV_compute_shader_derivatives",
            &format!(
                "layout(derivative_group_{groups}NV) in;
                layout(binding = 2) uniform sampler2D plane;"
            ),
            "F[0] = vec4(dFdx‹Fine|Coarse›(f.x), dFdyFine(f.y), fwidthCoarse(f.zw));
            F[1] = texture(plane, f.xy);
            U[0] = uvec4(gl_LocalInvocationID, gl_GlobalInvocationID.y);",
        );
    }
}

#[test]
fn images_of_64_bits() {
    compute(
        "EXT_shader_image_int64 EXT_shader_explicit_arithmetic_types_int64",
        "layout(binding = 2, r64ui) uniform u64image2D wide;
        layout(binding = 3, r64i) uniform i64image2D signs;",
        "uint64_t word = packUint2x32(u.xy);
        U[0].xy = unpackUint2x32(imageAtomic‹Max|Min›(wide, ivec2(lane, 0), word));
        U[1].xy = unpackUint2x32(imageLoad(wide, ivec2(lane, ‹1|2›)).x);
        imageStore(signs, ivec2(lane, 1), i64vec4(packUint2x32(u.‹zw|wz›)));
        imageAtomicCompSwap(signs, ivec2(lane, 2), int64_t(u.x), int64_t(word));",
    );
}

#[test]
fn several_types_of_image_at_one_binding() {
    compute(
        "EXT_nonuniform_qualifier",
        "layout(binding = 2, r32ui) uniform uimage2D planes[];
        layout(binding = 2, rgba32f) uniform image3D volumes[];",
        "F[0] = imageLoad(volumes[nonuniformEXT(1 + lane % 2)], ivec3(u.‹xyz|xyw›));
        U[0].xyz = imageSize(volumes[‹1|2›]);
        imageStore(planes[0], ivec2(lane, 0), u);",
    );
}

/// The code may load through `before` ahead of the store, since nothing says that the two alias.
#[test]
fn a_read_only_alias_of_a_buffer() {
    compute(
        "",
        "layout(binding = 2) readonly buffer Before { uint before[]; };
        layout(binding = 2) buffer After { uint after[]; };
        layout(push_constant) uniform Constants { uint shift; };",
        "after[lane] = u.x;
        U[0].x = before[lane + (shift % 8 == 0 ? 0 : ‹64|65›)];",
    );
}

#[test]
fn float_atomics_on_shared_memory_that_may_be_unset() {
    compute(
        "EXT_shader_atomic_float",
        "layout(binding = 2) buffer Sums { float sums[64]; };
        layout(push_constant) uniform Constants { uint mode; };
        shared float partial[64];",
        "if (mode != 3) partial[lane] = f.‹x|y›;
        barrier();
        atomicAdd(sums[lane], partial[63 - lane]);",
    );
}

#[test]
fn partitioned_subgroups() {
    compute(
        "NV_shader_subgroup_partitioned",
        "",
        "uvec4 subset = subgroupPartitionNV(u.‹xy|xx› & 1);
        U[0] = subset;
        U[1].x = subgroupPartitionedAddNV(u.z, subset);
        U[1].y = subgroupPartitioned‹In|Ex›clusiveXorNV(u.w, subset);
        F[0].x = subgroupPartitionedExclusive‹Add|Mul›NV(f.x, subset);",
    );
}

#[test]
fn votes_in_a_quad() {
    assembly(
        "OpCapability GroupNonUniform\nOpCapability !5087",
        "",
        "",
        "%all = OpGroupNonUniformQuadAllKHR %bool %is_less
        %any = OpGroupNonUniformQuadAnyKHR %bool %is_less
        %some = OpSelect %uint %‹any|is_less› %1u %2u
        %result = OpSelect %uint %‹all|is_less› %3u %some",
    );
}

#[test]
fn amds_ballots() {
    compute(
        "AMD_shader_ballot ARB_gpu_shader_int64",
        "",
        "U[0].x = writeInvocationAMD(u.x, words[0].y, ‹5|6›);
        U[0].y = mbcntAMD(packUint2x32(u.‹xy|yx›));
        U[0].z = addInvocations‹In|Ex›clusiveScanAMD(u.z);
        if (lane % 3 != 0) {
            U[1].x = swizzleInvocationsAMD(u.x, uvec4(1, ‹3|2›, 0, 0));
            U[1].y = swizzleInvocationsMaskedAMD(u.y, uvec3(29, 4, ‹17|1›));
            F[0] = ‹max|min›InvocationsNonUniformAMD(f);
        }",
    );
}

#[test]
fn amds_arithmetic() {
    compute(
        "AMD_gcn_shader AMD_shader_trinary_minmax ARB_gpu_shader_int64",
        "",
        "F[0] = vec4(cubeFaceCoordAMD(f.xyz).‹xy|yx›, cubeFaceIndexAMD(f.‹xyz|xzy›), 0);
        F[1].x = ‹mid|max›3(f.x, f.y, f.z);
        U[0].xy = unpackUint2x32(timeAMD());",
    );
}

#[test]
fn amds_vertex_parameters() {
    fragment(
        "AMD_shader_explicit_vertex_parameter",
        "layout(location = 1) __explicitInterpAMD in vec4 w;",
        "color = interpolateAtVertexAMD(w, ‹1|2›) * gl_BaryCoordSmoothAMD.‹x|y›
            + interpolateAtVertexAMD(w, 0) * gl_BaryCoord‹NoPersp|Smooth›CentroidAMD.y;",
    );
}

#[test]
fn amds_images() {
    fragment(
        "AMD_shader_fragment_mask AMD_shader_image_load_store_lod AMD_texture_gather_bias_lod",
        "layout(binding = 0) uniform sampler2DMS samples;
        layout(binding = 1) uniform sampler2D plane;
        layout(binding = 2, rgba32f) uniform image2D levels;",
        "ivec2 at = ivec2(gl_FragCoord.xy);
        uint mask = fragmentMaskFetchAMD(samples, at);
        color = fragmentFetchAMD(samples, at, mask >> ‹4|8› & 7) + fragmentFetchAMD(samples, at, ‹1|2›)
            + imageLoadLodAMD(levels, at, ‹1|2›) + textureGatherLodAMD(plane, v.xy, v.‹z|w›);",
    );
}

#[test]
fn variable_pointers_to_buffers() {
    assembly(
        "OpCapability VariablePointersStorageBuffer",
        "",
        "",
        "%in_b = OpAccessChain %to_word %b %0u %lane
        %either = OpSelect %to_word %is_less %‹at_x|at_y› %in_b
        %next = OpPtrAccessChain %to_word %either %‹1|2›u
        %result = OpLoad %uint %next",
    );
}

#[test]
fn variable_pointers_to_shared_memory() {
    assembly(
        "OpCapability VariablePointers",
        "",
        "%row = OpTypeArray %uint %64u
        %to_row = OpTypePointer Workgroup %row
        %to_shared = OpTypePointer Workgroup %uint
        %left = OpVariable %to_row Workgroup
        %right = OpVariable %to_row Workgroup",
        "%in_left = OpAccessChain %to_shared %left %lane
        %in_right = OpAccessChain %to_shared %right %lane
        OpStore %in_left %x
        OpStore %in_right %y
        %either = OpSelect %to_shared %is_less %‹in_left|in_right› %in_right
        OpStore %either %lane
        OpControlBarrier %2u %2u %264u
        %first = OpAccessChain %to_shared %left %0u
        %other = OpBitwiseXor %uint %lane %‹7|3›u
        %moved = OpPtrAccessChain %to_shared %first %other
        %result = OpLoad %uint %moved",
    );
}

#[test]
fn untyped_pointers_to_buffers() {
    assembly(
        "OpCapability !4473",
        "OpDecorate %c DescriptorSet 0\nOpDecorate %c Binding 3\nOpDecorate %pairs ArrayStride 8",
        "%pair = OpTypeVector %uint 2
        %pairs = OpTypeRuntimeArray %pair
        %untyped = OpTypeUntypedPointerKHR 12
        %c = OpUntypedVariableKHR %untyped 12 %block",
        "%at_pair = OpUntypedAccessChainKHR %untyped %‹pairs|words› %c %lane
        %real = OpLoad %float %at_pair
        %bits = OpBitcast %uint %real
        %length = OpUntypedArrayLengthKHR %uint %block %c 0
        %result = OpIAdd %uint %bits %‹length|0u›",
    );
}

#[test]
fn untyped_pointers_to_shared_memory() {
    assembly(
        "OpCapability !4473\nOpCapability WorkgroupMemoryExplicitLayoutKHR",
        "OpDecorate %row ArrayStride 4\nOpDecorate %pairs ArrayStride 8
        OpDecorate %tile Block\nOpMemberDecorate %tile 0 Offset 0",
        "%row = OpTypeArray %uint %64u
        %pair = OpTypeVector %uint 2
        %pairs = OpTypeArray %pair %7u
        %tile = OpTypeStruct %row
        %untyped = OpTypeUntypedPointerKHR 4
        %shared = OpUntypedVariableKHR %untyped 4 %tile",
        "%own = OpUntypedAccessChainKHR %untyped %tile %shared %0u %lane
        OpStore %own %x
        OpControlBarrier %2u %2u %264u
        %few = OpBitwiseAnd %uint %lane %3u
        %other = OpUntypedAccessChainKHR %untyped %pairs %shared %few %‹1|0›u
        %result = OpLoad %uint %other",
    );
}

/// The lanes' indices differ, so if the decoration were missed, no result would be defined.
#[test]
fn non_uniform_on_the_last_operand_alone() {
    let uses = [
        "%first = OpAccessChain %to_words %buffers %few %0u
        %last = OpAccessChain %to_word %first %lane
        %result = OpLoad %uint %last",
        "%first = OpAccessChain %to_word %buffers %few %0u %lane
        %last = OpCopyObject %to_word %first
        %result = OpLoad %uint %last",
        "%first = OpAccessChain %to_counter %counters %few
        %last = OpImageTexelPointer %to_texel %first %lane %0u
        %result = OpAtomicIAdd %uint %last %1u %0u %y",
        "%first = OpAccessChain %to_counter %counters %few
        %image = OpLoad %counter %first
        %last = OpCopyObject %counter %image
        %texel = OpImageRead %uvec4 %last %lane
        %result = OpCompositeExtract %uint %texel 0",
    ];
    for body in uses {
        assembly(
            "OpCapability ShaderNonUniform\nOpCapability Image1D",
            "OpDecorate %last NonUniform
            OpDecorate %buffers DescriptorSet 0\nOpDecorate %buffers Binding 3
            OpDecorate %counters DescriptorSet 0\nOpDecorate %counters Binding 4",
            "%uvec4 = OpTypeVector %uint 4
            %counter = OpTypeImage %uint 1D 0 0 0 2 R32ui
            %blocks = OpTypeArray %block %7u
            %images = OpTypeArray %counter %7u
            %to_words = OpTypePointer StorageBuffer %words
            %to_blocks = OpTypePointer StorageBuffer %blocks
            %to_counter = OpTypePointer UniformConstant %counter
            %to_images = OpTypePointer UniformConstant %images
            %to_texel = OpTypePointer Image %uint
            %buffers = OpVariable %to_blocks StorageBuffer
            %counters = OpVariable %to_images UniformConstant",
            &format!("%few = OpBitwiseAnd %uint %lane %‹3|1›u\n{body}"),
        );
    }
}

#[test]
fn a_gather_with_four_variable_offsets() {
    assembly(
        "OpCapability ImageGatherExtended",
        "OpDecorate %plane DescriptorSet 0\nOpDecorate %plane Binding 3",
        "%int = OpTypeInt 32 1
        %ivec2 = OpTypeVector %int 2
        %vec2 = OpTypeVector %float 2
        %vec4 = OpTypeVector %float 4
        %4u = OpConstant %uint 4
        %four = OpTypeArray %ivec2 %4u
        %half = OpConstant %float 0.5
        %middle = OpConstantComposite %vec2 %half %half
        %texture = OpTypeImage %float 2D 0 0 0 1 Unknown
        %combined = OpTypeSampledImage %texture
        %to_plane = OpTypePointer UniformConstant %combined
        %plane = OpVariable %to_plane UniformConstant",
        "%s = OpBitwiseAnd %int %x %7u
        %t = OpBitwiseAnd %int %y %7u
        %st = OpCompositeConstruct %ivec2 %s %t
        %ts = OpCompositeConstruct %ivec2 %t %s
        %offsets = OpCompositeConstruct %four %st %‹ts|st› %st %‹st|ts›
        %both = OpLoad %combined %plane
        %texels = OpImageGather %vec4 %both %middle %1u !65536 %offsets
        %sum = OpDot %float %texels %texels
        %result = OpBitcast %uint %sum",
    );
}

#[test]
fn descriptor_heaps() {
    assembly(
        "OpCapability !4473\nOpCapability !5128",
        "OpDecorate %resources BuiltIn !5123\nOpDecorate %samplers BuiltIn !5122
        OpDecorateId %buffers !5124 %buffer_bytes
        OpDecorateId %textures !5124 %image_bytes
        OpDecorateId %counters !5124 %image_bytes
        OpDecorateId %filters !5124 %sampler_bytes",
        "%vec2 = OpTypeVector %float 2
        %vec4 = OpTypeVector %float 4
        %uvec2 = OpTypeVector %uint 2
        %half = OpConstant %float 0.5
        %middle = OpConstantComposite %vec2 %half %half
        %in_heap = OpTypeUntypedPointerKHR 0
        %in_image = OpTypeUntypedPointerKHR 11
        %in_buffer = OpTypeUntypedPointerKHR 12
        %buffer = OpTypeBufferEXT 12
        %texture = OpTypeImage %float 2D 0 0 0 1 Unknown
        %counter = OpTypeImage %uint 2D 0 0 0 2 R32ui
        %sampler = OpTypeSampler
        %combined = OpTypeSampledImage %texture
        %buffer_bytes = OpConstantSizeOfEXT %uint %buffer
        %image_bytes = OpConstantSizeOfEXT %uint %texture
        %sampler_bytes = OpConstantSizeOfEXT %uint %sampler
        %buffers = OpTypeRuntimeArray %buffer
        %textures = OpTypeRuntimeArray %texture
        %counters = OpTypeRuntimeArray %counter
        %filters = OpTypeRuntimeArray %sampler
        %resources = OpUntypedVariableKHR %in_heap 0
        %samplers = OpUntypedVariableKHR %in_heap 0",
        "%few = OpBitwiseAnd %uint %lane %‹3|1›u
        %at_buffer = OpUntypedAccessChainKHR %in_heap %buffers %resources %few
        %data = OpBufferPointerEXT %in_buffer %at_buffer
        %at_word = OpUntypedAccessChainKHR %in_buffer %block %data %0u %lane
        %word = OpLoad %uint %at_word
        %at_texture = OpUntypedAccessChainKHR %in_heap %textures %resources %‹2|3›u
        %at_sampler = OpUntypedAccessChainKHR %in_heap %filters %samplers %‹1|2›u
        %image = OpLoad %texture %at_texture
        %filter = OpLoad %sampler %at_sampler
        %both = OpSampledImage %combined %image %filter
        %texel = OpImageSampleExplicitLod %vec4 %both %middle Lod %half
        %red = OpCompositeExtract %float %texel 0
        %bits = OpBitcast %uint %red
        %at_counter = OpUntypedAccessChainKHR %in_heap %counters %resources %‹7|64›u
        %place = OpCompositeConstruct %uvec2 %lane %1u
        %at_count = OpUntypedImageTexelPointerEXT %in_image %counter %at_counter %place %0u
        %count = OpAtomicIAdd %uint %at_count %1u %0u %word
        %result = OpBitwiseXor %uint %count %bits",
    );
}
