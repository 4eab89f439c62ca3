// Sorts 128 keys in shared memory, as for the draw order of particles.
#version 460

layout(constant_id = 0) const int KEY = 0; // unsigned, float, or squared distance from the camera
layout(constant_id = 1) const bool DESCENDING = true;
layout(constant_id = 2) const bool PAYLOAD = true;
layout(constant_id = 3) const bool SKIP_SORTED = true;

layout(local_size_x = 64) in;
const uint COUNT = 128u;

layout(set = 1, binding = 0) readonly buffer Input { uvec4 items[]; };
layout(set = 1, binding = 1) writeonly buffer Output { uint sorted[]; };

layout(push_constant) uniform Parameters {
    ivec3 eye;
} params;

shared uint keys[COUNT], payloads[COUNT], inversions;

uint keyOf(uvec4 item) {
    if (KEY == 0) return item.x;
    if (KEY == 1) return item.x ^ (uint(int(item.x) >> 31) | 0x80000000u);
    ivec3 offset = (ivec3(item.xyz) - params.eye) << 20 >> 20;
    return uint(offset.x * offset.x + offset.y * offset.y + offset.z * offset.z);
}

bool outOfOrder(uint a, uint b) {
    if (PAYLOAD && keys[a] == keys[b]) return payloads[a] > payloads[b];
    return DESCENDING ? keys[a] < keys[b] : keys[a] > keys[b];
}

void order(uint a, uint b) {
    if (!outOfOrder(a, b)) return;
    uint key = keys[a];
    keys[a] = keys[b];
    keys[b] = key;
    if (PAYLOAD) {
        uint payload = payloads[a];
        payloads[a] = payloads[b];
        payloads[b] = payload;
    }
}

void main() {
    uint lane = gl_LocalInvocationIndex, base = gl_WorkGroupID.x * COUNT;
    for (uint i = lane; i < COUNT; i += 64u) {
        keys[i] = base + i < uint(items.length()) ? keyOf(items[base + i]) : DESCENDING ? 0u : ~0u;
        payloads[i] = base + i;
    }
    if (lane == 0u) inversions = 0u;
    barrier();
    if (SKIP_SORTED) {
        if (outOfOrder(2u * lane, 2u * lane + 1u) || (lane > 0u && outOfOrder(2u * lane - 1u, 2u * lane))) {
            atomicAdd(inversions, 1u);
        }
        barrier();
    }
    if (!SKIP_SORTED || inversions != 0u) {
        for (uint size = 2u; size <= COUNT; size *= 2u) {
            for (uint stride = size / 2u; stride > 0u; stride /= 2u) {
                uint low = 2u * lane - (lane & (stride - 1u));
                order(low, stride == size / 2u ? low ^ (size - 1u) : low + stride);
                barrier();
            }
        }
    }
    for (uint i = lane; i < COUNT && base + i < uint(sorted.length()); i += 64u) {
        sorted[base + i] = PAYLOAD ? payloads[i] : keys[i];
    }
}
