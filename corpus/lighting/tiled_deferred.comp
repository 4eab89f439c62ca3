// Tiled deferred shading: a workgroup culls the lights against its tile, then shades it.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/noise.glsl"
#include "../include/shadows.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const int SHADOW_QUALITY = 0;
layout(constant_id = 1) const bool MATERIAL_CLASSES = true;
layout(constant_id = 2) const bool DEPTH_MASK = true;
layout(constant_id = 3) const bool LOCAL_SHADOWS = true;
layout(constant_id = 4) const bool FOG = true;

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) uniform sampler2D depthMap;
layout(set = 1, binding = 1) uniform sampler2D albedoMap;
layout(set = 1, binding = 2) uniform sampler2D normalMap;
layout(set = 1, binding = 3) uniform sampler2D layerMap;
layout(set = 1, binding = 4, rgba16f) uniform writeonly image2D target;

shared uint nearest, farthest, occupiedSlices, visibleLights;

uint sliceOf(float depth, vec2 range) { return uint(saturate((depth - range.x) / positive(range.y - range.x)) * 30.5); }

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec2 uv = (vec2(pixel) + 0.5) * view.texelSize;
    float depth = textureLod(depthMap, uv, 0.0).r, viewDepth = linearDepth(depth);
    if (gl_LocalInvocationIndex == 0u) {
        nearest = 0x7f7fffffu;
        farthest = occupiedSlices = visibleLights = 0u;
    }
    barrier();
    atomicMin(nearest, floatBitsToUint(viewDepth));
    atomicMax(farthest, floatBitsToUint(viewDepth));
    barrier();
    vec2 range = uintBitsToFloat(uvec2(nearest, farthest));
    if (DEPTH_MASK) {
        atomicOr(occupiedSlices, 1u << sliceOf(viewDepth, range));
        barrier();
    }
    if (gl_LocalInvocationIndex < min(lightCount, 6u)) {
        Light light = lights[gl_LocalInvocationIndex];
        float center = distance(light.position, view.eye), radius = lightRange(light);
        bool visible = center + radius > range.x && center - radius < range.y;
        if (DEPTH_MASK && visible) {
            uint first = sliceOf(center - radius, range), last = sliceOf(center + radius, range);
            visible = (((2u << last) - (1u << first)) & occupiedSlices) != 0u;
        }
        if (visible) atomicOr(visibleLights, 1u << gl_LocalInvocationIndex);
    }
    barrier();
    if (any(greaterThanEqual(pixel, imageSize(target)))) return;

    vec4 albedo = textureLod(albedoMap, uv, 0.0), encoded = saturate(textureLod(normalMap, uv, 0.0));
    Surface s = makeSurface(worldPosition(uv, depth), decodeOctahedral(encoded.xy), view.eye, albedo.rgb, albedo.a, encoded.z);
    if (MATERIAL_CLASSES) {
        vec4 layer = saturate(textureLod(layerMap, uv, 0.0));
        switch (uint(encoded.w * 3.99)) {
        case 0u: s.lobes = LOBE_CLEAR_COAT; s.coat = layer.x; break;
        case 1u: s.lobes = LOBE_SHEEN | LOBE_TRANSMISSION; s.sheen = layer.rgb; s.thickness = layer.a; break;
        case 2u: s.lobes = LOBE_ANISOTROPY; s.tangent = decodeOctahedral(layer.xy); s.anisotropy = layer.z; break;
        }
    }
    vec3 color = view.sunColor * reflectedLight(s, safeNormalize(view.sunDirection));
    if (maxOf(color) > 0.0) {
        color *= sunShadow(s.position, s.normal, SHADOW_QUALITY, 2.0 * PI * pixelNoise(vec2(pixel), view.frame));
    }
    for (uint mask = visibleLights; mask != 0u; mask &= mask - 1u) {
        uint index = uint(findLSB(mask));
        Light light = lights[index];
        vec3 toLight;
        float arriving = incidentLight(light, s.position, toLight);
        if (arriving < 0.001) continue;
        if (LOCAL_SHADOWS && (light.flags & 4u) != 0u) {
            arriving *= localShadow(index, -toLight, distance(light.position, s.position) / lightRange(light));
        }
        color += light.color * arriving * reflectedLight(s, toLight);
    }
    imageStore(target, pixel, vec4(FOG ? applyHeightFog(color, s.position) : color, 1.0));
}
