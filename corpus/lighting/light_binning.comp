// Finds the lights that reach each cluster, and keeps the brightest in a sorted list.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/lights.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool CONE_TEST = true;
layout(constant_id = 1) const bool TUBE_TEST = true;
layout(constant_id = 2) const bool BRIGHTEST = true;
layout(constant_id = 3) const bool STATISTICS = true;

layout(local_size_x = 4, local_size_y = 4, local_size_z = 4) in;

layout(set = 1, binding = 0) writeonly buffer Bins { uint masks[CLUSTER_COUNT]; uint brightest[CLUSTER_COUNT]; };
layout(set = 1, binding = 1) buffer Statistics { uint clustersByCount[16]; uint usedLights; };

shared vec4 spheres[12];

bool outsideCone(Light light, vec3 center, float radius) {
    vec3 offset = center - light.position;
    float along = dot(offset, safeNormalize(light.axis)), across = sqrt(max(dot(offset, offset) - along * along, 0.01));
    vec2 edge = unitVector(saturate(light.cone));
    return edge.x * across - edge.y * along > radius || along < -radius;
}

void main() {
    uint cluster = gl_LocalInvocationIndex, count = min(lightCount, 12u);
    if (cluster < count) spheres[cluster] = vec4(lights[cluster].position, lightRange(lights[cluster]));
    barrier();

    vec3 low = vec3(1e4), high = vec3(-1e4);
    for (uint corner = 0u; corner < 8u; corner++) {
        vec3 cell = vec3(gl_LocalInvocationID + (uvec3(corner, corner >> 1, corner >> 2) & 1u));
        vec3 p = worldPosition(cell.xy / 4.0, exp2(-cell.z));
        low = min(low, p);
        high = max(high, p);
    }
    vec3 center = 0.5 * (low + high), extent = 0.5 * (high - low);

    uint mask = 0u, ranked[4] = uint[](255u, 255u, 255u, 255u);
    float strengths[4] = float[](0.0, 0.0, 0.0, 0.0);
    for (uint i = 0u; i < count; i++) {
        vec3 offset = spheres[i].xyz - center;
        uint shape = lights[i].flags & 3u;
        if (TUBE_TEST && shape >= TUBE_LIGHT) offset += lights[i].axis * saturate(-dot(offset, lights[i].axis));
        vec3 gap = max(abs(offset) - extent, 0.0);
        if (dot(gap, gap) > square(spheres[i].w)) continue;
        if (CONE_TEST && shape == SPOT_LIGHT && outsideCone(lights[i], center, length(extent))) continue;
        mask |= 1u << i;
        if (!BRIGHTEST) continue;

        float strength = luminance(abs(lights[i].color)) / (1.0 + dot(offset, offset));
        int slot = 4;
        while (slot > 0 && strengths[slot - 1] < strength) {
            if (--slot < 3) {
                strengths[slot + 1] = strengths[slot];
                ranked[slot + 1] = ranked[slot];
            }
            strengths[slot] = strength;
            ranked[slot] = i;
        }
    }
    if (gl_WorkGroupID != uvec3(0u)) return;
    masks[cluster] = mask;
    if (BRIGHTEST) brightest[cluster] = ranked[0] | ranked[1] << 8 | ranked[2] << 16 | ranked[3] << 24;
    if (STATISTICS) {
        atomicAdd(clustersByCount[bitCount(mask)], 1u);
        atomicOr(usedLights, mask);
    }
}
