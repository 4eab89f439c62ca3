#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_shader_subgroup_extended_types_float16 : require
#extension GL_EXT_shader_subgroup_extended_types_int8 : require
#extension GL_EXT_shader_subgroup_extended_types_int16 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require
#extension GL_KHR_shader_subgroup_vote : require
// Vectors of the type V in registers, in shared memory and between lanes.
layout(local_size_x = 72) in;
layout(binding = 0) readonly buffer Inputs { V common_, operands[72][3]; uint choices[72]; };
layout(binding = 1) buffer Outputs { V results[32][72]; vec4 converted[72]; };
shared V exchanged[72][2];

#define R(n, value) results[n][lane] = V(value)

void main() {
    uint lane = gl_LocalInvocationIndex, choice = choices[lane];
    V a = operands[lane][0], b = operands[lane][1], c = operands[lane][2], u = common_;
    R(0, a + b.yxwz);
    R(1, a.wzyx - b.xxzz * V(3));
    R(2, a * -b + c.yyww);
    R(3, min(a, max(b.yxzw, V(1, 2, 3, 4))));
    R(4, mix(a, b * u, lessThan(a.yzwx, c)));
    R(5, a / (b * b + V(1)));
    R(6, u * u.wzyx - u.yxwz / (u * u + V(1)));
    R(7, V(a[choice % 4], b.y, c.z + a.w, choice % 99));
    converted[lane] = vec4(a) + vec4(u.yzwx);
#ifdef REAL
    R(8, clamp(fma(a, -abs(b), c.zwxy), V(0), V(1)));
    R(9, V(dot(a, b), floor(c.x * 8.0hf), fract(c.y), sqrt(abs(c.z))));
    R(10, V(vec4(a) * vec4(b) + vec4(c)));
#else
    R(8, a << (b & V(7)) ^ c >> (b.yzwx & V(7)));
    R(9, (a & V(15, 60, 3, 127) | ~b) % (c & V(31) | V(1)) + (u >> V(3)));
    R(10, subgroupXor(a) + subgroupInclusiveMul(b | V(1)));
#endif
    exchanged[lane][0] = a;
    exchanged[lane][1] = b;
    barrier();
    R(11, exchanged[71 - lane][0] + exchanged[71 - lane][1].wzyx);
    R(12, subgroupShuffle(a, choice % 8));
    R(13, subgroupShuffleXor(a, 5) + subgroupQuadSwapDiagonal(b) + subgroupQuadBroadcast(c, 2));
    R(14, subgroupShuffleUp(a, 3));
    R(15, subgroupShuffleDown(a, 1));
    R(16, subgroupClusteredAdd(a, 4) + subgroupClusteredMax(b, 16));
    if (choice % 3 != 0) {
        R(17, subgroupAdd(a));
        R(18, subgroupExclusiveAdd(b));
        R(19, subgroupInclusiveMin(c));
        R(20, subgroupBroadcastFirst(a) + V(subgroupAllEqual(u), subgroupAllEqual(a), 0, 0));
    }
}
