// Clustered forward shading: the uber-shader of a layered, physically based material.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/noise.glsl"
#include "../include/shadows.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const int SHADOW_QUALITY = 0;
layout(constant_id = 1) const bool LAYERED = true;
layout(constant_id = 2) const bool DECALS = true;
layout(constant_id = 3) const bool REFLECTION_PROBES = true;
layout(constant_id = 4) const bool CHARACTER_LIGHTS = true;

struct Material { vec4 tint; vec3 sheen; uint lobes; vec4 layers; };
struct Decal { mat4 worldToDecal; vec4 atlasRect; vec3 tint; uint mode; };
struct Probe { vec3 center; float blend; vec3 extent; float intensity; };

layout(set = 1, binding = 1) uniform Scene {
    Material materials[8];
    Decal decals[4];
    Probe probes[4];
    vec4 characterLights[4];
    vec4 irradiance[9];
};
layout(set = 1, binding = 2) uniform sampler2D albedoMap;
layout(set = 1, binding = 3) uniform sampler2D normalMap;
layout(set = 1, binding = 4) uniform sampler2D roughnessMap;
layout(set = 1, binding = 5) uniform sampler2D decalAtlas;
layout(set = 1, binding = 6) uniform sampler2D splitSum;
layout(set = 1, binding = 7) uniform samplerCubeArray probeMaps;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec2 uv;
layout(location = 4) flat in uint material;
layout(location = 0) out vec4 outColor;

void applyDecals(inout vec4 albedo, inout vec3 n, inout vec2 finish) {
    vec3 dx = dFdx(position), dy = dFdy(position);
    for (int i = 0; i < 4; i++) {
        Decal decal = decals[i];
        vec3 local = (decal.worldToDecal * vec4(position, 1.0)).xyz;
        if (maxOf(abs(local)) > 2.0) continue;
        mat3 toDecal = mat3(decal.worldToDecal);
        vec4 texel = textureGrad(decalAtlas, local.xy * decal.atlasRect.zw + decal.atlasRect.xy,
                                 (toDecal * dx).xy, (toDecal * dy).xy);
        float opacity = saturate(texel.a * (2.0 - abs(local.z)));
        switch (decal.mode & 3u) {
        case 0u: albedo.rgb = mix(albedo.rgb, texel.rgb * decal.tint, opacity); break;
        case 1u: albedo.rgb *= mix(vec3(1.0), texel.rgb, opacity); break;
        case 2u: n = safeNormalize(n + opacity * (texel.xyz * 2.0 - 1.0) * toDecal); break;
        default: finish = mix(finish, saturate(texel.xy), opacity); break;
        }
    }
}

vec3 ambientDiffuse(vec3 n) {
    vec3 sum = irradiance[0].rgb + irradiance[1].rgb * n.y + irradiance[2].rgb * n.z + irradiance[3].rgb * n.x;
    sum += irradiance[4].rgb * n.x * n.y + irradiance[5].rgb * n.y * n.z + irradiance[7].rgb * n.x * n.z;
    sum += irradiance[6].rgb * (3.0 * n.z * n.z - 1.0) + irradiance[8].rgb * (n.x * n.x - n.y * n.y);
    return max(sum, 0.0);
}

// Box-projected probes, nearest first, until they cover the pixel.
vec3 ambientSpecular(vec3 direction, float roughness) {
    vec4 sum = vec4(0.0);
    for (int i = 0; REFLECTION_PROBES && i < 4 && sum.a < 0.99; i++) {
        vec3 local = position - probes[i].center, extent = 1.0 + abs(probes[i].extent);
        float weight = saturate(minOf(extent - abs(local)) / positive(probes[i].blend)) * (1.0 - sum.a);
        if (weight <= 0.0) continue;
        vec3 slope = safeInverse(direction);
        float exit = minOf(max((extent - local) * slope, (-extent - local) * slope));
        vec3 radiance = textureLod(probeMaps, vec4(local + direction * exit, i + 1), roughness * 6.0).rgb;
        sum += vec4(radiance * probes[i].intensity, 1.0) * weight;
    }
    return sum.rgb + (1.0 - sum.a) * textureLod(probeMaps, vec4(direction, 0.0), roughness * 6.0).rgb;
}

void main() {
    Material m = materials[material & 7u];
    vec4 albedo = texture(albedoMap, uv) * m.tint;
    vec2 finish = saturate(texture(roughnessMap, uv).xy);
    vec2 bump = texture(normalMap, uv).xy * 2.0 - 1.0;
    mat3 frame = mat3(tangent.xyz, cross(normal, tangent.xyz) * tangent.w, normal);
    vec3 n = safeNormalize(frame * vec3(bump, sqrt(max(1.0 - dot(bump, bump), 0.01))));
    if (DECALS) applyDecals(albedo, n, finish);

    // Widen the highlight where the normal changes within a pixel.
    finish.x += min(dot(fwidth(n), fwidth(n)), 0.2);
    Surface s = makeSurface(position, n, view.eye, albedo.rgb, finish.x, finish.y);
    if (LAYERED) {
        vec4 layers = saturate(m.layers);
        s.lobes = m.lobes;
        s.tangent = safeNormalize(tangent.xyz);
        s.sheen = m.sheen;
        s.coat = layers.x;
        s.anisotropy = layers.y;
        s.thickness = layers.z;
    }

    float rotation = 2.0 * PI * pixelNoise(gl_FragCoord.xy, view.frame);
    vec3 color = view.sunColor * reflectedLight(s, safeNormalize(view.sunDirection));
    color *= sunShadow(position, n, SHADOW_QUALITY, rotation);

    uint cluster = clusterAt(gl_FragCoord.xy, distance(position, view.eye));
    int budget = 6;
    for (uint word = 0u; word < 2u; word++) {
        for (uint mask = clusterLights[cluster][word]; mask != 0u && budget > 0; mask &= mask - 1u) {
            uint index = word * 32u + uint(findLSB(mask));
            Light light = lights[index];
            budget--;
            vec3 toLight;
            float arriving = incidentLight(light, position, toLight);
            if (arriving < 0.001) continue;
            if ((light.flags & 4u) != 0u) {
                arriving *= localShadow(index, -toLight, distance(light.position, position) / lightRange(light));
            }
            color += light.color * arriving * reflectedLight(s, toLight);
        }
    }
    if (CHARACTER_LIGHTS) {
        // Key, fill and rim.
        color += characterLights[0].w * reflectedLight(s, safeNormalize(characterLights[0].xyz));
        color += characterLights[1].w * reflectedLight(s, safeNormalize(characterLights[1].xyz));
        color += characterLights[2].w * reflectedLight(s, safeNormalize(characterLights[2].xyz));
    }

    vec3 mirror = reflect(-s.toEye, n);
    vec2 response = textureLod(splitSum, vec2(saturate(dot(n, s.toEye)), s.roughness), 0.0).xy;
    color += s.diffuse * ambientDiffuse(n);
    color += (s.specular * response.x + response.y) * ambientSpecular(mirror, s.roughness);
    if ((s.lobes & LOBE_CLEAR_COAT) != 0u) color += 0.04 * s.coat * ambientSpecular(mirror, 0.1);
    outColor = vec4(applyHeightFog(color, position), albedo.a);
}
