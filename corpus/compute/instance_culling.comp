// Culls instances, picks their level of detail, and compacts the survivors into draw commands.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/scan.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool OCCLUSION = true;
layout(constant_id = 1) const bool NORMAL_CONES = true;
layout(constant_id = 2) const bool SMALL_OBJECTS = true;
layout(constant_id = 3) const bool LEVELS_OF_DETAIL = true;
layout(constant_id = 4) const bool SHADOW_CASTERS = true;

layout(local_size_x = 64) in;

struct Instance { vec3 center; float radius; vec4 rotation; vec3 extent; uint mesh; vec4 cone; };
struct Level { uint firstIndex, indexCount; float error; };
struct Draw { uint indexCount, instanceCount, firstIndex, vertexOffset, firstInstance; };

layout(set = 1, binding = 0) readonly buffer Instances { Instance instances[]; };
layout(set = 1, binding = 1) uniform Scene { vec4 frustum[6]; Level levels[16]; };
layout(set = 1, binding = 2) writeonly buffer Draws { Draw draws[]; };
layout(set = 1, binding = 3) buffer Counters { uint drawCount, triangleCount; };
layout(set = 1, binding = 4) uniform sampler2D depthPyramid;

bool inFrustum(Instance instance) {
    for (int i = 0; i < 6; i++) {
        float inside = dot(frustum[i], vec4(instance.center, 1.0)) + 1.0 + abs(instance.radius);
        // A caster counts if its shadow falls into view.
        if (SHADOW_CASTERS) inside += max(-dot(frustum[i].xyz, view.sunDirection), 0.0);
        if (inside < 0.0) return false;
    }
    return true;
}

bool visible(Instance instance) {
    if (!inFrustum(instance)) return false;
    if (NORMAL_CONES && dot(safeNormalize(instance.center - view.eye), rotate(instance.rotation, instance.cone.xyz)) > 0.5 + abs(instance.cone.w)) return false;
    if (!OCCLUSION && !SMALL_OBJECTS) return true;

    vec3 low = vec3(100.0), high = vec3(-100.0);
    for (int corner = 0; corner < 8; corner++) {
        vec3 side = vec3(ivec3(corner, corner >> 1, corner >> 2) & 1) - 0.5;
        vec4 clip = view.worldToClip * vec4(instance.center + rotate(instance.rotation, side * instance.extent), 1.0);
        if (abs(clip.w) < 0.05) return true;
        low = min(low, clip.xyz / clip.w);
        high = max(high, clip.xyz / clip.w);
    }
    float size = max(high.x - low.x, high.y - low.y);
    if (SMALL_OBJECTS && size < 0.5 * abs(view.texelSize.x)) return false;
    if (!OCCLUSION) return true;
    vec4 rect = vec4(low.xy, high.xy) * 0.5 + 0.5;
    float lod = ceil(log2(1.0 + size * 8.0));
    vec4 depths = vec4(textureLod(depthPyramid, rect.xy, lod).r, textureLod(depthPyramid, rect.zy, lod).r,
                       textureLod(depthPyramid, rect.xw, lod).r, textureLod(depthPyramid, rect.zw, lod).r);
    return any(lessThan(depths, vec4(high.z)));
}

void main() {
    uint index = gl_GlobalInvocationID.x, total;
    bool drawn = index < uint(instances.length()) && visible(instances[index]);
    uint slot = gl_WorkGroupID.x * 64u + exclusiveScan(uint(drawn), total);
    if (gl_LocalInvocationIndex == 0u) atomicAdd(drawCount, total);
    if (!drawn || slot >= uint(draws.length())) return;

    uint level = (instances[index].mesh & 3u) * 4u;
    float tolerance = 0.3 * distance(instances[index].center, view.eye);
    while (LEVELS_OF_DETAIL && (level & 3u) < 3u && levels[level + 1u].error < tolerance) level++;
    draws[slot] = Draw(levels[level].indexCount, 1u, levels[level].firstIndex, 0u, index);
    atomicAdd(triangleCount, levels[level].indexCount / 3u);
}
