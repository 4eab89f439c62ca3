// A scan by subgroup operations, as for allocating each emitter's share of a particle pool.
#version 460
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_vote : require

layout(constant_id = 0) const bool INCLUSIVE = true;
layout(constant_id = 1) const bool PACKED_BYTES = true;
layout(constant_id = 2) const bool EXPAND = true;
layout(constant_id = 3) const bool STATISTICS = true;

layout(local_size_x = 128) in;

layout(set = 1, binding = 0) readonly buffer Counts { uvec4 counts[]; };
layout(set = 1, binding = 1) writeonly buffer Offsets { uvec4 offsets[]; };
layout(set = 1, binding = 2) writeonly buffer Owners { uint owners[]; };
layout(set = 1, binding = 3) buffer Statistics { uint largest, nonEmpty; };

shared uint subgroupTotals[32], starts[128];

void main() {
    uint lane = gl_LocalInvocationIndex, index = gl_GlobalInvocationID.x;
    uvec4 own = index < uint(counts.length()) ? counts[index] : uvec4(0u);
    own = (PACKED_BYTES ? own.xxxx >> uvec4(0, 8, 16, 24) : own) & 15u;
    uvec4 running = uvec4(own.x, own.x + own.y, own.x + own.y + own.z, own.x + own.y + own.z + own.w);

    uint before = subgroupExclusiveAdd(running.w), sum = subgroupAdd(running.w);
    if (subgroupElect()) subgroupTotals[gl_SubgroupID] = sum;
    barrier();
    for (uint i = 0u; i < gl_SubgroupID; i++) before += subgroupTotals[i];
    if (index < uint(offsets.length())) offsets[index] = before + (INCLUSIVE ? running : running - own);

    if (STATISTICS && subgroupAny(running.w != 0u)) {
        uint most = subgroupMax(running.w), used = subgroupBallotBitCount(subgroupBallot(running.w != 0u));
        if (subgroupElect()) {
            atomicMax(largest, most);
            atomicAdd(nonEmpty, used);
        }
    }
    if (EXPAND) {
        starts[lane] = before;
        barrier();
        for (uint item = lane; item < 256u && gl_WorkGroupID.x * 256u + item < uint(owners.length()); item += 128u) {
            uint owner = 0u;
            for (uint step = 64u; step > 0u; step /= 2u) {
                if (starts[owner + step] <= item) owner += step;
            }
            owners[gl_WorkGroupID.x * 256u + item] = owner;
        }
    }
}
