// Sorts a block of 256 keys by a few of their bits, two at a time.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

#include "../include/scan.glsl"

layout(constant_id = 0) const int KEY = 0; // unsigned, signed, or the Morton code of three 10-bit coordinates
layout(constant_id = 1) const bool PAYLOAD = true;
layout(constant_id = 2) const bool HISTOGRAM = true;
layout(constant_id = 3) const bool SKIP_EQUAL_DIGITS = true;

layout(local_size_x = 64) in;

layout(set = 1, binding = 0) buffer Keys { uvec4 keys[]; };
layout(set = 1, binding = 1) buffer Payloads { uvec4 payloads[]; };
layout(set = 1, binding = 2) buffer Histogram { uint digitCounts[16]; };

layout(push_constant) uniform Parameters {
    uint firstBit;
} params;

shared uint exchangedKeys[256], exchangedPayloads[256];

uint spreadBits(uint x) {
    x = (x | x << 16) & 0x030000ffu;
    x = (x | x << 8) & 0x0300f00fu;
    x = (x | x << 4) & 0x030c30c3u;
    return (x | x << 2) & 0x09249249u;
}

uint sortable(uint key) {
    if (KEY == 2) return spreadBits(key & 1023u) | spreadBits(key >> 10 & 1023u) << 1 | spreadBits(key >> 20 & 1023u) << 2;
    return KEY == 1 ? key ^ 0x80000000u : key;
}

void main() {
    uint lane = gl_LocalInvocationIndex, index = gl_GlobalInvocationID.x;
    bool present = index < uint(min(keys.length(), payloads.length()));
    uvec4 held = present ? keys[index] : uvec4(~0u), payload = PAYLOAD && present ? payloads[index] : uvec4(0u);
    [[unroll]] for (int i = 0; i < 4; i++) held[i] = sortable(held[i]);

    for (uint pass = 0u; pass < 2u; pass++) {
        uvec4 digits = held >> (params.firstBit % 28u + 2u * pass) & 3u;
        // Two 16-bit counters share each scan.
        uvec2 counts = uvec2(0u), totals;
        uvec4 ranks;
        [[unroll]] for (int i = 0; i < 4; i++) {
            ranks[i] = bitfieldExtract(counts[digits[i] >> 1], int(digits[i] & 1u) * 16, 16);
            counts[digits[i] >> 1] += 1u << (digits[i] & 1u) * 16u;
        }
        uvec2 before = uvec2(exclusiveScan(counts.x, totals.x), exclusiveScan(counts.y, totals.y));
        uvec4 sizes = totals.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu;
        if (HISTOGRAM && lane < 4u) atomicAdd(digitCounts[pass * 4u + lane], sizes[lane]);
        if (SKIP_EQUAL_DIGITS && any(equal(sizes, uvec4(256u)))) continue;

        uvec4 starts = uvec4(0u, sizes.x, sizes.x + sizes.y, 256u - sizes.w) + (before.xxyy >> uvec4(0, 16, 0, 16) & 0xffffu);
        [[unroll]] for (int i = 0; i < 4; i++) {
            uint slot = starts[digits[i]] + ranks[i];
            exchangedKeys[slot] = held[i];
            if (PAYLOAD) exchangedPayloads[slot] = payload[i];
        }
        barrier();
        [[unroll]] for (uint i = 0u; i < 4u; i++) {
            held[i] = exchangedKeys[lane * 4u + i];
            if (PAYLOAD) payload[i] = exchangedPayloads[lane * 4u + i];
        }
        barrier();
    }
    if (present) keys[index] = held;
    if (present && PAYLOAD) payloads[index] = payload;
}
