// Cascaded shadows of the sun, and cube shadows of local lights.
#ifndef SHADOWS_GLSL
#define SHADOWS_GLSL

#include "math.glsl"

const int CASCADES = 4;
const int SHADOW_HARD = 0, SHADOW_PCF = 1, SHADOW_CONTACT_HARDENING = 2;

layout(set = 0, binding = 3) uniform Cascades {
    mat4 worldToCascade[CASCADES];
    vec4 bias;
    float penumbra;
} cascades;
layout(set = 0, binding = 4) uniform sampler2DArrayShadow cascadeShadows;
layout(set = 0, binding = 5) uniform sampler2DArray cascadeDepths;
layout(set = 0, binding = 6) uniform samplerCubeArray localShadows;

float shadowTap(vec3 position, int cascade) {
    return textureGrad(cascadeShadows, vec4(position.xy, cascade, position.z), vec2(0.0), vec2(0.0));
}

float filterCascade(vec3 position, int cascade, int quality, float rotation) {
    if (quality == SHADOW_HARD) return shadowTap(position, cascade);

    float radius = 0.01;
    if (quality == SHADOW_CONTACT_HARDENING) {
        float blockerSum = 0.0, blockers = 0.0;
        for (int i = 0; i < 4; i++) {
            vec2 uv = position.xy + 0.03 * spiralSample(i, 4, rotation);
            float depth = textureLod(cascadeDepths, vec3(uv, cascade), 0.0).r;
            if (depth < position.z) {
                blockerSum += depth;
                blockers += 1.0;
            }
        }
        if (blockers == 0.0) return 1.0;
        radius += saturate((position.z - blockerSum / blockers) * cascades.penumbra) * 0.03;
    }
    float lit = 0.0;
    for (int i = 0; i < 6; i++) {
        lit += shadowTap(position + vec3(radius * spiralSample(i, 6, rotation), 0.0), cascade);
    }
    return lit / 6.0;
}

// Near a cascade's border, the next one takes over gradually.
float sunShadow(vec3 position, vec3 normal, int quality, float rotation) {
    float lit = 0.0, remaining = 1.0;
    for (int cascade = 0; cascade < CASCADES; cascade++) {
        vec3 biased = position + normal * cascades.bias[cascade];
        vec3 local = (cascades.worldToCascade[cascade] * vec4(biased, 1.0)).xyz * exp2(-float(cascade));
        float margin = 1.0 - maxOf(abs(local));
        if (margin <= 0.0) continue;
        float weight = remaining * min(margin * 4.0, 1.0);
        lit += weight * filterCascade(local * 0.5 + 0.5, cascade, quality, rotation);
        remaining -= weight;
        if (remaining < 0.01) break;
    }
    return lit + remaining;
}

float localShadow(uint light, vec3 fromLight, float distance) {
    vec2 moments = textureLod(localShadows, vec4(fromLight, light & 7u), 0.0).xy;
    if (distance <= moments.x) return 1.0;
    float variance = max(moments.y - square(moments.x), 0.01);
    return variance / (variance + square(distance - moments.x));
}

#endif
