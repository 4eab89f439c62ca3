// Diffuse light from nested grids of probes, weighted by what each probe can see.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool VISIBILITY = true;
layout(constant_id = 1) const bool RELOCATION = true;
layout(constant_id = 2) const bool WRAP_SHADING = true;
layout(constant_id = 3) const bool CASCADED = true;
layout(constant_id = 4) const bool GLOSSY = true;

struct Grid { vec3 origin; float spacing; };

layout(set = 1, binding = 0) uniform Grids { Grid grids[3]; };
layout(set = 1, binding = 1) readonly buffer Probes { uint probeStates[192]; }; // an offset in three bytes, and whether the probe is in use
layout(set = 1, binding = 2) uniform sampler2DArray irradianceAtlas;
layout(set = 1, binding = 3) uniform sampler2DArray distanceAtlas;
layout(set = 1, binding = 4) uniform sampler2D depthMap;
layout(set = 1, binding = 5) uniform sampler2D normalMap;
layout(set = 1, binding = 6) uniform sampler2D albedoMap;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec3 outColor;

vec3 atlasCoordinates(ivec3 probe, int grid, vec3 direction) {
    return vec3((vec2(probe.xz) + encodeOctahedral(direction) * 0.8 + 0.1) / 4.0, grid * 4 + probe.y);
}

void main() {
    vec3 position = worldPosition(uv, texture(depthMap, uv).r), normal = decodeOctahedral(texture(normalMap, uv).xy);
    vec4 albedo = texture(albedoMap, uv);
    vec3 toEye = safeNormalize(view.eye - position), mirror = reflect(-toEye, normal);
    position += 0.05 * (normal + toEye);

    vec3 diffuse = vec3(0.0), specular = vec3(0.0);
    float remaining = 1.0;
    for (int grid = 0; grid < (CASCADED ? 3 : 1) && remaining > 0.01; grid++) {
        float spacing = (1.0 + abs(grids[grid].spacing)) * float(1 << grid);
        vec3 local = (position - grids[grid].origin) / spacing + 1.5;
        float coverage = saturate(2.0 * minOf(1.5 - abs(local - 1.5)));
        if (coverage == 0.0) continue;

        vec3 gridDiffuse = vec3(0.0), gridSpecular = vec3(0.0);
        float total = 0.001;
        for (int corner = 0; corner < 8; corner++) {
            ivec3 side = ivec3(corner, corner >> 1, corner >> 2) & 1, probe = (ivec3(local) + side) & 3;
            vec3 blend = mix(1.0 - fract(local), fract(local), bvec3(side)), toProbe = (vec3(probe) - local) * spacing;
            if (RELOCATION) {
                vec4 state = unpackSnorm4x8(probeStates[grid * 64 + probe.z * 16 + probe.y * 4 + probe.x]);
                if (state.w < -0.5) continue;
                toProbe += state.xyz * 0.4 * spacing;
            }
            vec3 direction = safeNormalize(toProbe);
            float weight = WRAP_SHADING ? square(0.5 + 0.5 * dot(direction, normal)) + 0.2 : 1.0;
            if (VISIBILITY) {
                vec2 moments = textureLod(distanceAtlas, atlasCoordinates(probe, grid, -direction), 0.0).xy;
                float beyond = length(toProbe) - moments.x * spacing, variance = positive(moments.y - square(moments.x));
                if (beyond > 0.0) weight *= max(square(variance / (variance + square(beyond))), 0.05);
            }
            weight *= blend.x * blend.y * blend.z;
            gridDiffuse += weight * textureLod(irradianceAtlas, atlasCoordinates(probe, grid, normal), 0.0).rgb;
            if (GLOSSY) gridSpecular += weight * textureLod(irradianceAtlas, atlasCoordinates(probe, grid, mirror), 0.0).rgb;
            total += weight;
        }
        diffuse += gridDiffuse * remaining * coverage / total;
        specular += gridSpecular * remaining * coverage / total;
        remaining *= 1.0 - coverage;
    }
    outColor = albedo.rgb * (diffuse + remaining * view.fogColor) + specular * 0.04 * albedo.a;
}
