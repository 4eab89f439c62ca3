#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
// GLSL.std.450, matrices, bit fields and subgroup operations, each into a place of its own.
layout(local_size_x = 16) in;
struct Operands {
    vec4 a, b, c;
    uvec4 u;
    ivec4 s;
    mat4 m;
    dvec2 d;
};
layout(binding = 0) readonly buffer Inputs { Operands operands[16]; };
layout(binding = 1) buffer Floats { vec4 floats[64][16]; };
layout(binding = 2) buffer Words { uvec4 words[32][16]; };

#define F(n, value) floats[n][gl_LocalInvocationIndex] = vec4(value)
#define W(n, value) words[n][gl_LocalInvocationIndex] = uvec4(value)

void main() {
    Operands o = operands[gl_LocalInvocationIndex];
    vec4 a = o.a, b = o.b, c = o.c, whole;
    uvec4 u = o.u, high, low;
    ivec4 s = o.s, exponent;
    mat4 m = o.m;

    F(0, vec4(round(a.x * 9), roundEven(a.y * 4), trunc(a.z * 9), sign(a.w)));
    F(1, vec4(floor(a.x * 9), ceil(a.y * 9), fract(a.z * 9), mod(a.w * 9, b.w)));
    F(2, vec4(radians(a.x), degrees(a.y), sin(a.z * 3), cos(a.w * 3)));
    F(3, vec4(tan(a.x), asin(a.y), acos(a.z), atan(a.w)));
    F(4, vec4(sinh(a.x), cosh(a.y), tanh(a.z), asinh(a.w)));
    F(5, vec4(acosh(1 + abs(a.x)), atanh(a.y), atan(a.z, b.z), pow(abs(a.w), b.w)));
    F(6, vec4(exp(a.x), log(abs(a.y)), exp2(a.z), log2(abs(a.w))));
    F(7, vec4(sqrt(abs(a.x)), inversesqrt(abs(a.y)), min(a.z, b.z), max(a.w, b.w)));
    F(8, vec4(clamp(a.x, -0.3, 0.5), mix(a.y, b.y, c.y), step(a.z, b.z), fma(a.w, b.w, c.w)));
    F(9, smoothstep(b - 1, b + 0.5, a));
    F(10, modf(a * 9, whole));
    F(11, whole);
    F(12, frexp(a, exponent));
    F(13, ldexp(a, s % 8 & 7));
    F(14, vec4(length(a), distance(a, b), dot(a, b), determinant(m)));
    F(15, vec4(cross(a.xyz, b.xyz), determinant(mat3(m))));
    F(16, normalize(a));
    F(17, faceforward(a, b, c));
    F(18, reflect(a, b));
    F(19, refract(a, b, c.x));
    F(20, m * a);
    F(21, a * m);
    F(22, (mat3x4(m) * mat2x3(a.xyz, b.xyz))[1]);
    F(23, transpose(m)[2]);
    F(24, outerProduct(a, b.xyz)[2]);
    F(25, inverse(m + mat4(4))[1]);
    F(26, vec4(inverse(mat3(m) + mat3(4))[2], inverse(mat2(m) + mat2(4))[0][1]));
    F(27, unpackUnorm4x8(u.x));
    F(28, unpackSnorm4x8(u.y));
    F(29, vec4(unpackUnorm2x16(u.z), unpackSnorm2x16(u.w)));
    F(30, vec4(unpackHalf2x16(u.x & 0xbbffbbffu | 0x20002000u), o.d.x * o.d.y, floor(o.d.x * 9)));
    F(31, vec4(subgroupAdd(a.x), subgroupInclusiveMax(a.y), subgroupExclusiveMul(a.z), subgroupMin(a.w)));

    int offset = s.x & 15, count = s.y & 15;
    W(0, exponent);
    W(1, uvec4(packUnorm4x8(a), packSnorm4x8(b), packUnorm2x16(c.xy), packSnorm2x16(c.zw)));
    W(2, uvec4(packHalf2x16(floor(a.xy * 64) + 0.5), abs(s.x), sign(s.y), clamp(s.z, -9, 99)));
    W(3, uvec4(findLSB(u.x), findMSB(u.y), findMSB(s.z), bitCount(u.w)));
    W(4, uvec4(bitfieldExtract(u.x, offset, count), bitfieldExtract(s.z, offset, count),
               bitfieldInsert(u.y, u.z, offset, count), bitfieldReverse(u.w)));
    W(5, uaddCarry(u, u.yzwx, high));
    W(6, high);
    W(7, usubBorrow(u, u.yzwx, high));
    W(8, high);
    umulExtended(u, u.yzwx, high, low);
    W(9, high ^ low);
    ivec4 top, bottom;
    imulExtended(s, s.yzwx, top, bottom);
    W(10, top ^ bottom);
    W(11, uvec4(s.x / (count + 2), u.y / (count + 2), u.z % (count + 2), s.w >> offset));
    W(12, uvec4(int(a.x * 99), uint(abs(a.y) * 99), any(lessThan(a, b)), all(greaterThan(u, uvec4(9)))));
    W(13, subgroupBallot(a.x < b.x));
    W(14, uvec4(subgroupElect(), subgroupAny(u.x < 9), subgroupAll(u.y > 9), subgroupAllEqual(u.z > 9)));
    W(15, uvec4(subgroupShuffle(u.x, u.y % gl_SubgroupSize), subgroupShuffleXor(u.y, 3),
                subgroupBroadcast(u.z, 2), subgroupBroadcastFirst(u.w)));
    W(16, uvec4(subgroupQuadBroadcast(u.x, 1), subgroupQuadSwapHorizontal(u.y),
                subgroupQuadSwapVertical(u.z), subgroupQuadSwapDiagonal(u.w)));
    W(17, uvec4(subgroupShuffleUp(u.x, 1), subgroupShuffleDown(u.y, 2), gl_SubgroupID, gl_NumSubgroups));
    uvec4 votes = subgroupBallot(u.x % 3 != 0 || gl_SubgroupInvocationID == 2);
    W(18, uvec4(subgroupBallotInclusiveBitCount(votes), subgroupBallotExclusiveBitCount(votes),
                subgroupBallotFindLSB(votes), subgroupBallotFindMSB(votes)));
}
