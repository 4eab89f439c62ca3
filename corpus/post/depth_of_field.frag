// Depth of field, gathered over rings with separate near and far layers.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool NEAR_FIELD = true;
layout(constant_id = 1) const bool APERTURE_BLADES = true;
layout(constant_id = 2) const bool CAT_EYE = true;
layout(constant_id = 3) const bool FRINGING = true;
layout(constant_id = 4) const bool HIGHLIGHTS = true;

layout(set = 1, binding = 0) uniform sampler2D sceneColor;
layout(set = 1, binding = 1) uniform sampler2D depthMap;
layout(set = 1, binding = 2) uniform sampler2D tileRadii;

layout(push_constant) uniform Parameters {
    float focus;
    float aperture;
    float bladeRotation;
    float threshold;
} params;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

float confusionAt(vec2 at) {
    return clamp((1.0 - abs(params.focus) / linearDepth(textureLod(depthMap, at, 0.0).r)) * params.aperture, -1.0, 1.0);
}

vec3 colorAt(vec2 at, vec2 offset, float lod) {
    vec3 color = textureLod(sceneColor, at, lod).rgb;
    if (FRINGING) color.rb = vec2(textureLod(sceneColor, at + 0.1 * offset, lod).r, textureLod(sceneColor, at - 0.1 * offset, lod).b);
    return HIGHLIGHTS ? color * (1.0 + 4.0 * saturate(luminance(color) - params.threshold)) : color;
}

void main() {
    vec3 sharp = textureLod(sceneColor, uv, 0.0).rgb;
    float own = confusionAt(uv), widest = saturate(textureLod(tileRadii, uv, 0.0).r);
    if (widest < 0.1) {
        outColor = vec4(sharp, 0.0);
        return;
    }
    int rings = widest > 0.5 ? 2 : 1;
    float noise = pixelNoise(gl_FragCoord.xy, view.frame);
    vec4 far = vec4(sharp, 1.0), near = vec4(0.0);
    for (int ring = rings; ring > 0; ring--) {
        float radius = widest * float(ring) / float(rings);
        vec4 ringFar = vec4(0.0);
        for (int tap = 0; tap < ring * 5; tap++) {
            float angle = 2.0 * PI * (float(tap) + noise) / float(ring * 5);
            vec2 offset = unitVector(angle + params.bladeRotation) * radius;
            if (APERTURE_BLADES) offset *= cos(PI / 6.0) / cos(mod(angle, PI / 3.0) - PI / 6.0);
            if (CAT_EYE && length(offset + 0.3 * (uv - 0.5)) > widest * 1.1) continue;

            vec2 at = uv + 0.05 * offset;
            float confusion = confusionAt(at), reaches = saturate((abs(confusion) - radius) * 4.0 + 1.0);
            if (reaches == 0.0) continue;
            vec4 color = vec4(colorAt(at, 0.05 * offset, radius * 2.0), 1.0) * reaches / (0.2 + square(confusion));
            if (NEAR_FIELD && confusion < 0.0) near += color;
            else ringFar += color * saturate(1.0 + 2.0 * (abs(own) - abs(confusion)));
        }
        // Inner rings lie in front of outer ones.
        far = far * (1.0 - 0.5 * saturate(ringFar.a / float(ring * 10))) + ringFar;
    }
    vec3 color = mix(sharp, far.rgb / far.a, smoothstep(0.05, 0.3, abs(own)));
    float cover = saturate(near.a / float(rings * 10));
    outColor = vec4(NEAR_FIELD ? mix(color, near.rgb / positive(near.a), cover) : color, max(cover, abs(own)));
}
