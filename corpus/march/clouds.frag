// Volumetric clouds, marched coarsely through clear air and finely inside.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool EROSION = true;
layout(constant_id = 1) const bool LIGHT_MARCH = true;
layout(constant_id = 2) const bool MULTIPLE_SCATTERING = true;
layout(constant_id = 3) const bool SKIP_EMPTY = true;
layout(constant_id = 4) const bool CIRRUS = true;

layout(set = 1, binding = 0) uniform sampler2D weatherMap;
layout(set = 1, binding = 1) uniform sampler2D cirrusMap;
layout(set = 1, binding = 2) uniform sampler3D shapeNoise;
layout(set = 1, binding = 3) uniform sampler3D detailNoise;

layout(push_constant) uniform Parameters {
    vec3 wind;
    float coverage;
} params;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;
layout(location = 1) out float outDistance;

float remap(float x, float from) { return saturate((x - from) / max(1.0 - from, 0.1)); }

float densityAt(vec3 p, bool detailed) {
    float height = saturate(0.5 + 0.2 * p.y);
    p += params.wind * (view.time + height);
    vec3 weather = saturate(textureLod(weatherMap, 0.1 * p.xz, 0.0).rgb);
    float profile = saturate(height * 6.0) * saturate((0.6 + 0.5 * weather.b - height) * 4.0);
    if (profile * weather.r < 0.1) return 0.0;
    vec4 shape = textureLod(shapeNoise, 0.3 * p, 0.0);
    float density = remap(profile * dot(shape, vec4(0.6, 0.3, 0.15, 0.1)), 0.5 - 0.5 * weather.r * saturate(params.coverage));
    if (EROSION && detailed && density > 0.0) {
        float detail = dot(textureLod(detailNoise, p, 0.0).rgb, vec3(0.6, 0.3, 0.1));
        density = remap(density, 0.2 * mix(detail, 1.0 - detail, height));
    }
    return density * (1.0 + weather.g);
}

float sunlightAt(vec3 p, vec3 toSun, float density, float cosine) {
    float depth = density;
    for (int i = 1; LIGHT_MARCH && i <= 3 && depth < 2.0; i++) depth += 0.5 * densityAt(p + toSun * 0.2 * float(i * i), i == 1);
    float light = 0.0, scale = 1.0;
    for (int octave = 0; octave < (MULTIPLE_SCATTERING ? 3 : 1); octave++, scale *= 0.5) {
        light += scale * exp(-depth * scale) * mix(phaseFunction(cosine, 0.6 * scale), phaseFunction(cosine, -0.2 * scale), 0.3);
    }
    return light * (1.0 - exp(-2.0 * depth));
}

void main() {
    vec3 ray = safeNormalize(worldPosition(uv, 0.5) - view.eye), toSun = safeNormalize(view.sunDirection);
    float t = 0.3 * pixelNoise(gl_FragCoord.xy, view.frame), cosine = dot(ray, toSun);
    vec4 cloud = vec4(0.0, 0.0, 0.0, 1.0);
    vec2 meanDistance = vec2(0.0, 0.01);
    int clearSteps = 0;
    for (int i = 0; i < 8 && t < 3.0 && cloud.a > 0.3; i++) {
        vec3 p = view.eye + ray * t;
        if (SKIP_EMPTY && clearSteps > 1) {
            if (densityAt(p, false) > 0.0) clearSteps = 0;
            else t += 0.8;
            continue;
        }
        float density = densityAt(p, true);
        t += 0.3;
        if (density == 0.0) {
            clearSteps++;
            continue;
        }
        float absorbed = cloud.a * (1.0 - exp(-density));
        cloud += vec4(view.sunColor * sunlightAt(p, toSun, density, cosine) + 0.2 * view.fogColor, -1.0) * absorbed;
        meanDistance += vec2(t, 1.0) * absorbed;
    }
    if (CIRRUS && ray.y > 0.1) {
        float veil = cloud.a * 0.3 * textureLod(cirrusMap, ray.xz / ray.y + params.wind.xz * view.time, 0.0).r;
        cloud += vec4(view.sunColor * phaseFunction(cosine, 0.5), -1.0) * veil;
    }
    outDistance = meanDistance.x / meanDistance.y;
    outColor = vec4(applyHeightFog(cloud.rgb, view.eye + ray * outDistance), cloud.a);
}
