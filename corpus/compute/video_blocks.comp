// Decodes 4x4 blocks of an in-game video in 16-bit integers: prediction plus an inverse transform.
#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require

layout(constant_id = 0) const bool MOTION = true;
layout(constant_id = 1) const bool HALF_PIXELS = true;
layout(constant_id = 2) const bool QUANTIZER_MATRIX = true;
layout(constant_id = 3) const bool DEBLOCK = true;

layout(local_size_x = 8, local_size_y = 8) in;

struct Block {
    uint header; // the mode in bits 0 and 1, then 3 bits for the runs, 3 for the step, and the motion
    uint runs[7];
};

layout(set = 1, binding = 0) readonly buffer Stream { Block blocks[64]; };
layout(set = 1, binding = 1) readonly buffer Reference { uint referenceRows[32][8]; };
layout(set = 1, binding = 2) writeonly buffer Picture { uint rows[32][8]; };

layout(push_constant) uniform Parameters {
    uint weights[4];
    uint deblockLimit;
} params;

const int ZIGZAG[16] = int[](0, 1, 4, 8, 5, 2, 3, 6, 9, 12, 13, 10, 7, 11, 14, 15);

i16vec4 unpackRow(uint bits) { return i16vec4(uvec4(bits) >> uvec4(0, 8, 16, 24) & 255u); }
i16vec4 referenceRow(ivec2 at) { return unpackRow(referenceRows[at.y & 31][at.x & 7]); }

void butterflies(inout i16vec4 m[4]) {
    i16vec4 even = m[0] + m[2], odd = m[0] - m[2], low = (m[1] >> 1s) - m[3], high = m[1] + (m[3] >> 1s);
    m = i16vec4[](even + high, odd + low, odd - low, even - high);
}

void main() {
    ivec2 origin = ivec2(gl_LocalInvocationID.xy) * ivec2(1, 4);
    uint lane = gl_LocalInvocationIndex, header = blocks[lane].header;

    int16_t levels[16];
    [[unroll]] for (int i = 0; i < 16; i++) levels[i] = 0s;
    for (uint i = 0u, at = 0u; i < (header >> 2 & 7u); i++, at++) {
        uint run = blocks[lane].runs[i];
        at += run & 3u;
        if (at > 15u) break;
        int place = ZIGZAG[at];
        int16_t level = int16_t(bitfieldExtract(int(run), 2, 6)) * int16_t(1u + (header >> 5 & 7u));
        levels[place] = QUANTIZER_MATRIX ? level * int16_t(params.weights[place >> 2] >> (place & 3) * 8 & 7u) : level;
    }
    i16vec4 residual[4], columns[4];
    [[unroll]] for (int i = 0; i < 4; i++) columns[i] = i16vec4(levels[i], levels[i + 4], levels[i + 8], levels[i + 12]);
    butterflies(columns);
    [[unroll]] for (int i = 0; i < 4; i++) residual[i] = i16vec4(columns[0][i], columns[1][i], columns[2][i], columns[3][i]);
    butterflies(residual);

    i16vec4 above = referenceRow(origin - ivec2(0, 1));
    ivec2 motion = ivec2(bitfieldExtract(int(header), 8, 3), bitfieldExtract(int(header), 11, 5));
    [[unroll]] for (int y = 0; y < 4; y++) {
        i16vec4 predicted = above;
        int16_t left = referenceRow(origin + ivec2(-1, y)).w;
        if (MOTION && (header & 2u) != 0u) {
            predicted = referenceRow(origin + ivec2(motion.x, y + (motion.y >> 1)));
            if (HALF_PIXELS && (motion.y & 1) != 0) {
                predicted = predicted + referenceRow(origin + ivec2(motion.x, y + 1 + (motion.y >> 1))) + 1s >> 1s;
            }
        } else if ((header & 1u) != 0u) {
            predicted = above * int16_t(3 - y) + left * int16_t(y + 1) + 2s >> 2s;
        }
        i16vec4 row = predicted + (residual[y] + 8s >> 4s);
        if (DEBLOCK) {
            int16_t limit = int16_t(params.deblockLimit & 63u) + 32s, jump = left - row.x;
            if (abs(jump) < limit) row.xy += i16vec2(jump * 3s + 4s, jump + 4s) >> 3s;
        }
        uvec4 bytes = uvec4(clamp(row, 0s, 255s)) << uvec4(0, 8, 16, 24);
        rows[origin.y + y][origin.x] = bytes.x | bytes.y | bytes.z | bytes.w;
    }
}
