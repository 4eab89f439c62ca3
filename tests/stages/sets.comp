#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
// More descriptor sets and push constants than there are user SGPRs.
layout(local_size_x = 16, local_size_y = 6) in;
#define SET(n) layout(set = n, binding = 1) uniform Set##n { uint value##n; };
SET(1) SET(2) SET(3) SET(4) SET(5) SET(6) SET(7) SET(8) SET(9) SET(10) SET(11) SET(12)
layout(set = 0, binding = 0) writeonly buffer Results { uint results[]; };
layout(push_constant) uniform Constants {
    uint8_t bytes[4];
    uint16_t halves[2];
    uint64_t wide;
    uint words[16];
};

void main() {
    uint sum = value1 + value2 + value3 + value4 + value5 + value6 + value7 + value8 + value9;
    sum += value10 + value11 + value12 + uint(bytes[3]) + uint(halves[1]) + uint(wide >> 20);
    for (int i = 0; i < 16; i++) sum = sum * 3u + words[i];
    uvec3 group = gl_WorkGroupID, groups = gl_NumWorkGroups;
    uint index = ((group.z * groups.y + group.y) * groups.x + group.x) * 96u;
    results[index + gl_LocalInvocationIndex] = sum + uint(bytes[gl_LocalInvocationID.x & 3u]) + groups.z;
}
