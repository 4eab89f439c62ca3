// Splat-mapped terrain, written to the G-buffer.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool TRIPLANAR = true;
layout(constant_id = 1) const bool HIDE_TILING = true;
layout(constant_id = 2) const bool HEIGHT_BLEND = true;
layout(constant_id = 3) const bool SNOW = true;
layout(constant_id = 4) const bool PUDDLES = true;

layout(set = 1, binding = 1) uniform sampler2D splatMap;
layout(set = 1, binding = 2) uniform usampler2D layerIndexMap;
layout(set = 1, binding = 3) uniform sampler2DArray albedoLayers;
layout(set = 1, binding = 4) uniform sampler2DArray normalLayers;
layout(set = 1, binding = 5) uniform Layers {
    vec4 layerSettings[8]; // scale, roughness, height bias, porosity
    float snowLine, waterLevel;
};

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 0) out vec4 outAlbedo;
layout(location = 1) out vec4 outNormal;

struct Texel { vec4 albedo; vec3 bump; };

Texel fetchLayer(uint layer, vec2 uv, vec2 dx, vec2 dy) {
    Texel texel = Texel(textureGrad(albedoLayers, vec3(uv, layer), dx, dy),
                        textureGrad(normalLayers, vec3(uv, layer), dx, dy).xyz - 0.5);
    if (HIDE_TILING) {
        float blend = smoothstep(0.4, 0.6, valueNoise(vec3(uv * 0.3, layer)));
        if (blend > 0.0) {
            vec3 turned = vec3(uv.yx * vec2(-0.9, 0.9), layer);
            texel.albedo = mix(texel.albedo, textureGrad(albedoLayers, turned, dx.yx, dy.yx), blend);
            texel.bump = mix(texel.bump, textureGrad(normalLayers, turned, dx.yx, dy.yx).yxz - 0.5, blend);
        }
    }
    return texel;
}

void main() {
    vec3 n = safeNormalize(normal), dx = dFdx(position), dy = dFdy(position);
    vec4 splat = saturate(texture(splatMap, position.xz));
    uvec4 indices = textureGather(layerIndexMap, position.xz) & 7u;
    vec3 planes = n * n;

    vec4 albedo = vec4(0.0);
    vec3 bump = vec3(0.0);
    vec2 finish = vec2(0.0);
    float total = 0.01;
    for (int i = 0; i < 4; i++) {
        float weight = splat[i];
        if (weight < 0.2) continue;
        vec4 settings = layerSettings[indices[i]];
        vec3 p = position * settings.x;
        Texel texel = fetchLayer(indices[i], p.xz, dx.xz, dy.xz);
        if (TRIPLANAR && planes.y < 0.8) {
            Texel east = fetchLayer(indices[i], p.zy, dx.zy, dy.zy);
            Texel north = fetchLayer(indices[i], p.xy, dx.xy, dy.xy);
            texel.albedo = texel.albedo * planes.y + east.albedo * planes.x + north.albedo * planes.z;
            texel.bump = texel.bump * planes.y + east.bump.zyx * planes.x + north.bump.xzy * planes.z;
        }
        if (HEIGHT_BLEND) weight *= exp2(4.0 * saturate(texel.albedo.a + settings.z));
        albedo += texel.albedo * weight;
        bump += texel.bump * weight;
        finish += settings.yw * weight;
        total += weight;
    }
    albedo /= total;
    finish /= total;
    n = safeNormalize(n + bump / total);

    if (SNOW && position.y > snowLine) {
        float cover = saturate((position.y - snowLine) * 4.0) * saturate(n.y + fractalNoise(position, 3));
        albedo.rgb = mix(albedo.rgb, vec3(0.9, 0.92, 0.96), cover);
        finish.x = mix(finish.x, 0.7, cover);
    }
    if (PUDDLES) {
        float wet = saturate((waterLevel - albedo.a) * 3.0);
        albedo.rgb *= 1.0 - 0.6 * wet * finish.y;
        finish.x *= 1.0 - wet;
        n = safeNormalize(mix(n, vec3(0.0, 1.0, 0.0), wet * wet));
    }
    outAlbedo = vec4(albedo.rgb, finish.x);
    outNormal = vec4(encodeOctahedral(n), finish.y, 0.0);
}
