// Poses one small skeleton per lane: samples clips, blends them, and walks the hierarchy.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/math.glsl"

layout(constant_id = 0) const bool CROSS_FADE = true;
layout(constant_id = 1) const bool ADDITIVE = true;
layout(constant_id = 2) const bool SPHERICAL = true;
layout(constant_id = 3) const bool LOOK_AT = true;
layout(constant_id = 4) const bool DUAL_QUATERNIONS = true;

layout(local_size_x = 32) in;
const uint JOINTS = 6u, KEYS = 8u;

struct Transform { vec4 rotation; vec3 translation; };
struct Key { uvec2 rotation; uint translation; float time; };
struct Character { uvec4 clips; vec4 times; vec3 target; float fade; };

layout(set = 1, binding = 0) readonly buffer Clips { uint parents[JOINTS]; Key keys[16][KEYS]; };
layout(set = 1, binding = 1) readonly buffer Characters { Character characters[32]; };
layout(set = 1, binding = 2) writeonly buffer Palette { mat3x4 palette[]; };

vec4 unit(vec4 q) { return q / positive(length(q)); }
vec4 multiply(vec4 a, vec4 b) { return vec4(a.w * b.xyz + b.w * a.xyz + cross(a.xyz, b.xyz), a.w * b.w - dot(a.xyz, b.xyz)); }
Transform compose(Transform a, Transform b) { return Transform(multiply(a.rotation, b.rotation), a.translation + rotate(a.rotation, b.translation)); }

Transform blend(Transform a, Transform b, float t) {
    float cosine = dot(a.rotation, b.rotation);
    vec2 weights = vec2(1.0 - t, t);
    if (SPHERICAL && abs(cosine) < 0.9) weights = sin(weights * acos(abs(cosine)));
    if (cosine < 0.0) weights.y = -weights.y;
    return Transform(unit(a.rotation * weights.x + b.rotation * weights.y), mix(a.translation, b.translation, t));
}

Transform decode(Key key) {
    return Transform(unit(vec4(unpackSnorm2x16(key.rotation.x), unpackSnorm2x16(key.rotation.y))), unpackSnorm4x8(key.translation).xyz);
}

Transform sampleClip(uint clip, uint joint, float time) {
    uint track = (clip + joint) & 15u, low = 0u, high = KEYS - 1u;
    while (high - low > 1u) {
        uint middle = (low + high) / 2u;
        if (keys[track][middle].time <= time) low = middle;
        else high = middle;
    }
    Key before = keys[track][low], after = keys[track][high];
    return blend(decode(before), decode(after), saturate((time - before.time) / positive(after.time - before.time)));
}

mat3x4 encode(Transform t) {
    if (DUAL_QUATERNIONS) return mat3x4(t.rotation, 0.5 * multiply(vec4(t.translation, 0.0), t.rotation), vec4(1.0));
    vec4 q = t.rotation;
    return transpose(mat4x3(rotate(q, vec3(1.0, 0.0, 0.0)), rotate(q, vec3(0.0, 1.0, 0.0)), rotate(q, vec3(0.0, 0.0, 1.0)), t.translation));
}

void main() {
    Character character = characters[gl_LocalInvocationIndex];
    Transform pose[JOINTS];
    for (uint joint = 0u; joint < JOINTS; joint++) {
        Transform local = sampleClip(character.clips.x, joint, character.times.x);
        if (CROSS_FADE && character.fade > 0.0) {
            local = blend(local, sampleClip(character.clips.y, joint, character.times.y), min(character.fade, 1.0));
        }
        if (ADDITIVE && (character.clips.w >> joint & 1u) != 0u) local = compose(local, sampleClip(character.clips.z, joint, character.times.z));
        pose[joint] = joint == 0u ? local : compose(pose[parents[joint] % joint], local);
    }
    if (LOOK_AT) {
        uint head = (character.clips.w >> 8) % JOINTS;
        vec3 facing = rotate(pose[head].rotation, vec3(0.0, 0.0, 1.0)), wanted = safeNormalize(character.target - pose[head].translation);
        if (dot(facing, wanted) > -0.5) {
            pose[head].rotation = multiply(unit(vec4(cross(facing, wanted), 1.0 + dot(facing, wanted))), pose[head].rotation);
        }
    }
    for (uint joint = 0u; joint < JOINTS; joint++) {
        uint index = gl_GlobalInvocationID.x * JOINTS + joint;
        if (index < uint(palette.length())) palette[index] = encode(pose[joint]);
    }
}
