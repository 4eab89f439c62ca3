// Gathers all that can hide the sun from a pixel into one screen-space mask.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/shadows.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const int SHADOW_QUALITY = 0;
layout(constant_id = 1) const bool CONTACT_SHADOWS = true;
layout(constant_id = 2) const bool CAPSULES = true;
layout(constant_id = 3) const bool CLOUD_SHADOWS = true;

struct Capsule { vec3 from; float radius; vec3 to; };

layout(set = 1, binding = 0) uniform sampler2D depthMap;
layout(set = 1, binding = 1) uniform sampler2D normalMap;
layout(set = 1, binding = 2) uniform Characters { Capsule capsules[6]; uint capsuleCount; };

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outMask;

float contactShadow(vec3 position, vec3 toSun, float noise) {
    vec3 from = screenPosition(position), to = screenPosition(position + 0.2 * toSun);
    for (float t = noise / 6.0; t < 1.0; t += 1.0 / 6.0) {
        vec3 p = mix(from, to, t);
        float behind = textureLod(depthMap, p.xy, 0.0).r - p.z;
        if (behind > 0.01 && behind < 0.2) return t * t;
    }
    return 1.0;
}

// Direct and ambient visibility past a character's limbs.
vec2 capsuleShadows(vec3 position, vec3 normal, vec3 toSun) {
    vec2 visible = vec2(1.0);
    for (uint i = 0u; i < min(capsuleCount, 6u) && visible.x > 0.05; i++) {
        Capsule capsule = capsules[i];
        vec3 axis = capsule.to - capsule.from, start = capsule.from - position;
        vec3 across = axis - toSun * dot(axis, toSun);
        vec3 nearest = start + axis * saturate(-dot(start, across) / positive(dot(across, across)));
        float reach = positive(length(nearest)), size = atan(positive(capsule.radius) / reach);
        visible.y *= 1.0 - saturate(dot(normal, nearest) / reach) * square(sin(size));
        float apart = acos(clamp(dot(nearest, toSun) / reach, -0.95, 0.95));
        if (apart < size + 0.3) visible.x *= smoothstep(-0.3, 0.3, apart - size);
    }
    return visible;
}

void main() {
    float depth = textureLod(depthMap, uv, 0.0).r, noise = pixelNoise(gl_FragCoord.xy, view.frame);
    if (depth < 0.05) discard;
    vec3 position = worldPosition(uv, depth), normal = decodeOctahedral(textureLod(normalMap, uv, 0.0).xy);
    vec3 toSun = safeNormalize(view.sunDirection);

    vec4 mask = vec4(0.0, 1.0, 1.0, 1.0);
    if (dot(normal, toSun) > -0.2) {
        mask.x = sunShadow(position, normal, SHADOW_QUALITY, 2.0 * PI * noise);
        if (CONTACT_SHADOWS && mask.x > 0.05) mask.x *= contactShadow(position, toSun, noise);
    }
    if (CAPSULES) mask.yz = capsuleShadows(position, normal, toSun);
    if (CLOUD_SHADOWS) mask.w = smoothstep(0.3, 0.6, fractalNoise(position + toSun * (2.0 - position.y) + view.time, 3));
    outMask = mask;
}
