// One level of an edge-stopping wavelet filter for ray-traced light.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool SHARED_TILE = true;
layout(constant_id = 1) const bool NORMAL_WEIGHT = true;
layout(constant_id = 2) const bool VARIANCE_GUIDED = true;
layout(constant_id = 3) const bool SPECULAR = true;
layout(constant_id = 4) const bool FIREFLIES = true;

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) uniform sampler2D diffuseMap;
layout(set = 1, binding = 1) uniform sampler2D specularMap;
layout(set = 1, binding = 2) uniform sampler2D normalMap;
layout(set = 1, binding = 3) uniform sampler2D depthMap;
layout(set = 1, binding = 4, rgba16f) uniform writeonly image2D diffuseTarget;
layout(set = 1, binding = 5, rgba16f) uniform writeonly image2D specularTarget;

layout(push_constant) uniform Parameters {
    float depthTolerance;
} params;

struct Texel { vec4 diffuse, specular; vec3 normal; float depth; };

shared uvec4 tileLight[100];
shared vec4 tileGeometry[100];

Texel fetch(ivec2 pixel) {
    vec2 uv = (vec2(pixel) + 0.5) * view.texelSize;
    return Texel(textureLod(diffuseMap, uv, 0.0), textureLod(specularMap, uv, 0.0),
                 decodeOctahedral(textureLod(normalMap, uv, 0.0).xy), linearDepth(textureLod(depthMap, uv, 0.0).r));
}

uvec2 packLight(vec4 light) { return uvec2(packUnorm2x16(light.xy), packUnorm2x16(light.zw)); }
vec4 unpackLight(uvec2 bits) { return vec4(unpackUnorm2x16(bits.x), unpackUnorm2x16(bits.y)); }

Texel neighbour(ivec2 offset) {
    if (!SHARED_TILE) return fetch(ivec2(gl_GlobalInvocationID.xy) + offset);
    ivec2 local = ivec2(gl_LocalInvocationID.xy) + offset + 1;
    int i = local.y * 10 + local.x;
    return Texel(unpackLight(tileLight[i].xy), unpackLight(tileLight[i].zw), tileGeometry[i].xyz, tileGeometry[i].w);
}

void main() {
    if (SHARED_TILE) {
        for (uint i = gl_LocalInvocationIndex; i < 100u; i += 64u) {
            Texel texel = fetch(ivec2(gl_WorkGroupID.xy * 8u + uvec2(i % 10u, i / 10u)) - 1);
            tileLight[i] = uvec4(packLight(texel.diffuse), packLight(texel.specular));
            tileGeometry[i] = vec4(texel.normal, texel.depth);
        }
        barrier();
    }
    Texel center = neighbour(ivec2(0));
    vec4 diffuse = vec4(0.0), specular = vec4(0.0);
    vec2 total = vec2(0.0);
    float brightest = 0.0, deviation = sqrt(positive(center.diffuse.a));
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            if (x == 0 && y == 0) continue;
            Texel texel = neighbour(ivec2(x, y));
            float penalty = abs(texel.depth - center.depth) / (0.1 + abs(params.depthTolerance));
            if (penalty > 4.0) continue;
            if (VARIANCE_GUIDED) penalty += abs(luminance(texel.diffuse.rgb - center.diffuse.rgb)) / deviation;
            float weight = exp(-penalty) / float(2 << (abs(x) + abs(y))), facing = saturate(dot(texel.normal, center.normal));
            if (NORMAL_WEIGHT) weight *= square(square(facing));
            diffuse += texel.diffuse * vec4(vec3(weight), weight * weight);
            total.x += weight;
            if (SPECULAR) {
                weight *= safePow(facing, 1.0 + 4.0 * saturate(center.specular.a));
                specular += texel.specular * weight;
                total.y += weight;
            }
            brightest = max(brightest, luminance(texel.diffuse.rgb));
        }
    }
    if (FIREFLIES) center.diffuse.rgb *= min(1.0, brightest / positive(luminance(center.diffuse.rgb)));
    total += 0.5;
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(pixel, imageSize(diffuseTarget)))) {
        imageStore(diffuseTarget, pixel, (diffuse + 0.5 * center.diffuse) / vec4(total.xxx, square(total.x)));
    }
    if (SPECULAR && all(lessThan(pixel, imageSize(specularTarget)))) {
        imageStore(specularTarget, pixel, (specular + 0.5 * center.specular) / total.y);
    }
}
