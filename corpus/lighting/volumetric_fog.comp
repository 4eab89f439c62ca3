// Lights a column of froxels and integrates it from front to back.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/noise.glsl"
#include "../include/shadows.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool SUN_SHADOW = true;
layout(constant_id = 1) const bool LOCAL_LIGHTS = true;
layout(constant_id = 2) const bool FOG_VOLUMES = true;
layout(constant_id = 3) const bool WISPS = true;
layout(constant_id = 4) const bool TEMPORAL = true;

layout(local_size_x = 8, local_size_y = 8) in;

struct Volume { mat4 worldToVolume; vec3 albedo; float density; };

layout(set = 1, binding = 0) uniform Volumes { Volume volumes[3]; };
layout(set = 1, binding = 1) uniform sampler3D history;
layout(set = 1, binding = 2, rgba16f) uniform writeonly image3D scattering;

// Albedo times density, and density.
vec4 mediumAt(vec3 p) {
    vec4 medium = vec4(view.fogColor, 1.0) * abs(view.fogDensity) * exp(-min(abs(p.y * view.fogFalloff), 8.0));
    for (int i = 0; FOG_VOLUMES && i < 3; i++) {
        float inside = 2.0 - length((volumes[i].worldToVolume * vec4(p, 1.0)).xyz);
        if (inside > 0.0) medium += vec4(volumes[i].albedo, 1.0) * abs(volumes[i].density) * min(inside, 1.0);
    }
    return WISPS ? medium * 2.0 * fractalNoise(p + view.time, 2) : medium;
}

void main() {
    ivec3 size = imageSize(scattering);
    ivec2 column = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(column, size.xy))) return;
    vec2 uv = (vec2(column) + 0.5) / vec2(size.xy);
    vec3 ray = safeNormalize(worldPosition(uv, 0.5) - view.eye);
    float sunPhase = phaseFunction(dot(ray, safeNormalize(view.sunDirection)), 0.5), near = 0.1;
    float noise = pixelNoise(vec2(column), view.frame);

    vec4 total = vec4(0.0, 0.0, 0.0, 1.0);
    for (int slice = 0; slice < min(size.z, 4); slice++, near *= 2.0) {
        vec3 p = view.eye + ray * near * (1.0 + noise);
        vec4 medium = mediumAt(p);
        if (medium.a > 0.01 && total.a > 0.05) {
            vec3 light = view.sunColor * sunPhase * (SUN_SHADOW ? sunShadow(p, vec3(0.0), SHADOW_HARD, 0.0) : 1.0);
            uint mask = LOCAL_LIGHTS ? clusterLights[clusterAt(vec2(column), near)].x & 15u : 0u;
            for (; mask != 0u; mask &= mask - 1u) {
                uint index = uint(findLSB(mask));
                vec3 toLight;
                float arriving = incidentLight(lights[index], p, toLight);
                if (arriving < 0.001) continue;
                if ((lights[index].flags & 4u) != 0u) arriving *= localShadow(index, -toLight, near);
                light += lights[index].color * arriving * phaseFunction(dot(ray, toLight), 0.3);
            }
            float passed = exp(-min(medium.a * near, 16.0));
            total.rgb += total.a * light * medium.rgb * (1.0 - passed) / medium.a;
            total.a *= passed;
        }
        vec4 stored = total;
        if (TEMPORAL) {
            vec2 before = project(view.previousWorldToClip * vec4(p, 1.0)).xy * 0.5 + 0.5;
            if (onScreen(before)) stored = mix(total, textureLod(history, vec3(before, float(slice) / 4.0), 0.0), 0.9);
        }
        imageStore(scattering, ivec3(column, slice), stored);
    }
}
