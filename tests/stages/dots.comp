#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_spirv_intrinsics : require
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Inputs { uvec4 common_, operands[32]; };
layout(binding = 1) buffer Outputs { uint results[16][32]; float sums[32]; };

#define DOT(opcode) spirv_instruction(extensions = ["SPV_KHR_integer_dot_product"], capabilities = [6016, 6017, 6018, 6019], id = opcode)
DOT(4450) int sdot(uint a, uint b, spirv_literal int format);
DOT(4451) uint udot(uint a, uint b, spirv_literal int format);
DOT(4452) int sudot(uint a, uint b, spirv_literal int format);
DOT(4453) int sdotSaturated(uint a, uint b, int sum, spirv_literal int format);
DOT(4454) uint udotSaturated(uint a, uint b, uint sum, spirv_literal int format);
DOT(4455) int sudotSaturated(uint a, uint b, int sum, spirv_literal int format);
DOT(4450) int sdotBytes(i8vec4 a, i8vec4 b);
DOT(4450) int sdotHalves(i16vec2 a, i16vec2 b);
DOT(4451) uint udotHalves(u16vec2 a, u16vec2 b);

#define R(n, value) results[n][gl_LocalInvocationIndex] = uint(value)

void main() {
    uvec4 v = operands[gl_LocalInvocationIndex], u = common_;
    R(0, sdot(v.x, v.y, 0) + v.z);
    R(1, udot(v.x, u.y, 0));
    R(2, sudot(v.x, v.y, 0));
    R(3, sdotSaturated(v.x, v.y, int(v.w), 0));
    R(4, udotSaturated(v.x, v.y, v.w, 0));
    R(5, sudotSaturated(v.x, v.y, int(v.w), 0));
    R(6, sdotBytes(unpack8(int(v.x)), unpack8(int(v.z)).wzyx));
    R(7, sdotHalves(unpack16(int(v.x)), unpack16(int(v.y))));
    R(8, udotHalves(unpack16(v.x), unpack16(v.y).yx));
    R(9, sdot(u.x, u.y, 0) + udot(u.z, 0x01010101u, 0));
    vec2 a = unpackHalf2x16(v.z & 0xbfffbfffu), b = unpackHalf2x16(v.y & 0xbfffbfffu);
    sums[gl_LocalInvocationIndex] = dot(a, b) + a.y;
}
