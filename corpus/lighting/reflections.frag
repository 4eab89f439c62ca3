// Screen-space reflections, traced through a pyramid of depths.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool HIERARCHICAL = true;
layout(constant_id = 1) const bool GLOSSY = true;
layout(constant_id = 2) const bool REPROJECT = true;
layout(constant_id = 3) const bool REJECT_BACKFACES = true;
layout(constant_id = 4) const bool SKY_FALLBACK = true;

layout(set = 1, binding = 0) uniform sampler2D depthPyramid;
layout(set = 1, binding = 1) uniform sampler2D normalMap;
layout(set = 1, binding = 2) uniform sampler2D sceneColor;
layout(set = 1, binding = 3) uniform samplerCube skyMap;

layout(push_constant) uniform Parameters {
    float thickness;
    uint rays;
} params;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outReflection;

bool traceCells(vec3 origin, vec3 ray, out vec3 p) {
    vec3 slope = safeInverse(ray);
    float t = 0.02;
    int level = 1;
    for (int i = 0; i < 10 && t < 1.0; i++) {
        p = origin + ray * t;
        float cells = float(64 >> level), surface = textureLod(depthPyramid, p.xy, float(level)).r;
        vec2 exits = ((floor(p.xy * cells) + step(0.0, ray.xy)) / cells - origin.xy) * slope.xy;
        if (p.z > surface) {
            t = max(t, min(exits.x, exits.y)) + 0.01;
            level = min(level + 1, 4);
        } else if (--level < 0) {
            return surface - p.z < abs(params.thickness);
        }
    }
    return false;
}

bool traceSteps(vec3 origin, vec3 ray, float noise, out vec3 p) {
    for (int i = 0; i < 8; i++) {
        p = origin + ray * (float(i) + noise) / 8.0;
        float behind = textureLod(depthPyramid, p.xy, 0.0).r - p.z;
        if (behind < 0.0 || behind > abs(params.thickness)) continue;
        for (float back = 1.0 / 16.0; back > 0.01; back *= 0.5) {
            p += ray * (textureLod(depthPyramid, p.xy, 0.0).r > p.z ? -back : back);
        }
        return true;
    }
    return false;
}

void main() {
    vec4 encoded = saturate(textureLod(normalMap, uv, 0.0));
    float roughness = encoded.z, depth = textureLod(depthPyramid, uv, 0.0).r;
    outReflection = vec4(0.0);
    if (roughness > 0.8) return;

    vec3 position = worldPosition(uv, depth), normal = decodeOctahedral(encoded.xy);
    vec3 toEye = safeNormalize(view.eye - position);
    uint seed = hash(uvec3(gl_FragCoord.xy, view.frame)), rays = GLOSSY && roughness > 0.3 ? clamp(params.rays, 1u, 2u) : 1u;
    vec4 sum = vec4(0.0);
    for (uint i = 0u; i < rays; i++) {
        vec3 facet = normal;
        if (GLOSSY) {
            float u = nextRandom(seed) * 0.9, spread = square(roughness) * sqrt(u / (1.0 - u));
            facet = safeNormalize(basisAround(normal) * vec3(spread * unitVector(2.0 * PI * nextRandom(seed)), 1.0));
        }
        vec3 direction = reflect(-toEye, facet), origin = vec3(uv, depth), hit;
        vec3 ray = safeNormalize(screenPosition(position + direction) - origin);
        bool found = HIERARCHICAL ? traceCells(origin, ray, hit) : traceSteps(origin, ray, nextRandom(seed), hit);
        if (REJECT_BACKFACES && found) found = dot(decodeOctahedral(textureLod(normalMap, hit.xy, 0.0).xy), direction) < 0.2;

        vec4 color = vec4(0.0);
        if (found) {
            vec2 at = REPROJECT ? project(view.previousWorldToClip * vec4(worldPosition(hit.xy, hit.z), 1.0)).xy * 0.5 + 0.5 : hit.xy;
            color = vec4(textureLod(sceneColor, at, roughness * 4.0).rgb, 1.0) * saturate(2.0 - length(hit.xy - 0.5));
        }
        if (SKY_FALLBACK && color.a < 1.0) color.rgb += (1.0 - color.a) * textureLod(skyMap, direction, roughness * 6.0).rgb;
        sum += color * vec4(fresnel(vec3(0.04 + encoded.w * 0.9), saturate(dot(facet, toEye))), 1.0);
    }
    outReflection = sum / float(rays);
}
