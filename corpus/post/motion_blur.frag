// Reconstructs motion blur from each tile's dominant velocity.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool SEARCH_TILES = true;
layout(constant_id = 1) const bool DEPTH_AWARE = true;
layout(constant_id = 2) const bool TWO_DIRECTIONS = true;
layout(constant_id = 3) const bool CAMERA_MOTION = true;
layout(constant_id = 4) const bool FAST_PATH = true;

layout(set = 1, binding = 0) uniform sampler2D sceneColor;
layout(set = 1, binding = 1) uniform sampler2D motionMap;
layout(set = 1, binding = 2) uniform sampler2D depthMap;
layout(set = 1, binding = 3) uniform sampler2D tileMotion;

layout(push_constant) uniform Parameters {
    float shutter;
} params;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec3 outColor;

// Velocity and linear depth.
vec3 motionAt(vec2 at) {
    float depth = textureLod(depthMap, at, 0.0).r;
    vec3 motion = textureLod(motionMap, at, 0.0).xyz;
    if (CAMERA_MOTION && motion.z < 0.5) {
        motion.xy = at - 0.5 - 0.5 * project(view.previousWorldToClip * vec4(worldPosition(at, depth), 1.0)).xy;
    }
    return vec3(clamp(motion.xy * params.shutter, -1.0, 1.0), linearDepth(depth));
}

float covers(float distance, vec2 velocity) { return saturate(1.0 - distance / positive(length(velocity))); }

void main() {
    vec4 tile = textureLod(tileMotion, uv, 0.0); // the fastest velocity, and the slowest
    for (int i = 0; SEARCH_TILES && i < 4; i++) {
        vec2 corner = vec2(i & 1, i >> 1) * 2.0 - 1.0, other = textureLod(tileMotion, uv + 0.05 * corner, 0.0).xy;
        if (dot(other, other) > dot(tile.xy, tile.xy) && abs(dot(other, corner)) > 0.3) tile.xy = other;
    }
    vec3 sharp = textureLod(sceneColor, uv, 0.0).rgb;
    float speed = length(tile.xy), noise = pixelNoise(gl_FragCoord.xy, view.frame);
    outColor = sharp;
    if (speed < 0.3) return;

    int taps = 2 + int(min(speed * 4.0, 4.0));
    vec4 sum = vec4(sharp, 1.0);
    if (FAST_PATH && distance(tile.xy, tile.zw) < 0.4) {
        for (int i = 0; i < taps; i++) sum += vec4(textureLod(sceneColor, uv + tile.xy * ((float(i) + noise) / float(taps) - 0.5), 0.0).rgb, 1.0);
    } else {
        vec3 own = motionAt(uv);
        for (int i = 0; i < taps; i++) {
            vec2 offset = (TWO_DIRECTIONS && (i & 1) != 0 ? own.xy : tile.xy) * ((float(i) + noise) / float(taps) - 0.5);
            vec3 other = motionAt(uv + offset);
            vec2 inFront = DEPTH_AWARE ? saturate(0.5 + vec2(4.0, -4.0) * (own.z - other.z)) : vec2(0.5);
            float weight = dot(inFront, vec2(covers(length(offset), other.xy), covers(length(offset), own.xy)));
            sum += vec4(textureLod(sceneColor, uv + offset, 0.0).rgb, 1.0) * weight;
        }
    }
    outColor = sum.rgb / sum.a;
}
