// Morph targets, then skinning with matrices or dual quaternions.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool DUAL_QUATERNIONS = true;
layout(constant_id = 1) const bool MORPH_TARGETS = true;
layout(constant_id = 2) const bool MOTION_VECTORS = true;

const uint BONES = 32u;
struct Bone { mat3x4 matrix; vec4 real, dual; };
struct Morph { vec3 position; uint target; vec3 normal; };

// This frame's pose, then the last one's.
layout(set = 1, binding = 0) readonly buffer Skeleton { Bone bones[2u * BONES]; };
layout(set = 1, binding = 1) readonly buffer Morphs {
    float morphWeights[16];
    uint morphRanges[64];
    Morph morphs[64];
};

layout(location = 0) in vec3 inPosition;
layout(location = 1) in vec4 inNormal;
layout(location = 2) in vec2 inUv;
layout(location = 3) in uvec4 inBones;
layout(location = 4) in vec4 inWeights;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec2 uv;
layout(location = 3) out vec4 previousClip;

void skin(uint firstBone, inout vec3 p, inout vec3 n) {
    mat3x4 matrix = mat3x4(0.0);
    vec4 real = vec4(0.0), dual = vec4(0.0);
    for (int i = 0; i < 4; i++) {
        float weight = inWeights[i];
        if (i > 0 && weight < 0.1) break;
        Bone bone = bones[firstBone + inBones[i] % BONES];
        if (DUAL_QUATERNIONS) {
            if (dot(real, bone.real) < 0.0) weight = -weight;
            real += bone.real * weight;
            dual += bone.dual * weight;
        } else {
            matrix += bone.matrix * weight;
        }
    }
    if (DUAL_QUATERNIONS) {
        float scale = 1.0 / positive(length(real));
        real *= scale;
        dual *= scale;
        p = rotate(real, p) + 2.0 * (real.w * dual.xyz - dual.w * real.xyz + cross(real.xyz, dual.xyz));
        n = rotate(real, n);
    } else {
        p = vec4(p, 1.0) * matrix;
        n = vec4(n, 0.0) * matrix;
    }
}

void main() {
    vec3 p = inPosition, n = inNormal.xyz;
    if (MORPH_TARGETS) {
        uint range = morphRanges[gl_VertexIndex & 63];
        for (uint i = 0u; i < (range & 7u); i++) {
            Morph morph = morphs[((range >> 3) + i) & 63u];
            float weight = morphWeights[morph.target & 15u];
            if (weight <= 0.0) continue;
            p += morph.position * weight;
            n += morph.normal * weight;
        }
    }
    vec3 previous = p, previousNormal = n;
    skin(0u, p, n);
    if (MOTION_VECTORS) skin(BONES, previous, previousNormal);
    else previous = p;

    position = p;
    normal = n;
    uv = inUv;
    previousClip = view.previousWorldToClip * vec4(previous, 1.0);
    gl_Position = view.worldToClip * vec4(p, 1.0);
}
