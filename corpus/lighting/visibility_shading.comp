// Shades a visibility buffer. Each subgroup takes one material and one light at a time, so that
// their data stay in scalar registers.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_quad : require
#extension GL_KHR_shader_subgroup_vote : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool LAYERED = true;
layout(constant_id = 1) const bool UNIFORM_CLUSTER = true;
layout(constant_id = 2) const bool SPECULAR_ANTIALIASING = true;
layout(constant_id = 3) const bool FOG = true;

layout(local_size_x = 64) in;

struct Material {
    vec4 tint;
    vec2 tiling;
    float roughness;
    uint flags; // the lobes in bits 0 to 3, then the texture
};

layout(set = 1, binding = 0) readonly buffer Pixels { uint materialIds[64]; vec4 surfaces[64]; };
layout(set = 1, binding = 1) readonly buffer Materials { Material materials[8]; };
layout(set = 1, binding = 2) uniform sampler2D textures[4];
layout(set = 1, binding = 3) writeonly buffer Radiance { vec4 radiance[]; };

void main() {
    uint lane = gl_LocalInvocationIndex, materialId = materialIds[lane] & 7u;
    // Each four lanes are a square of pixels.
    vec2 pixel = vec2(uvec2(lane >> 1 & 6u | lane & 1u, lane >> 3 & 6u | lane >> 1 & 1u) + gl_WorkGroupID.xy * 8u);
    vec3 position = worldPosition(pixel * view.texelSize, surfaces[lane].z), normal = decodeOctahedral(surfaces[lane].xy);
    float variance = 0.0;
    if (SPECULAR_ANTIALIASING) {
        vec3 across = subgroupQuadSwapHorizontal(normal) - normal, down = subgroupQuadSwapVertical(normal) - normal;
        variance = min(0.25 * (dot(across, across) + dot(down, down)), 0.2);
    }

    Surface s;
    for (uint id = 0u; id < 8u; id++) {
        if (!subgroupAny(id == materialId)) continue;
        Material material = materials[id];
        if (id != materialId) continue;
        vec4 texel = saturate(textureLod(textures[material.flags >> 4 & 3u], position.xz * material.tiling, surfaces[lane].w));
        s = makeSurface(position, normal, view.eye, texel.rgb * saturate(material.tint.rgb), material.roughness + variance, texel.a);
        if (LAYERED) {
            s.lobes = material.flags & (LOBE_CLEAR_COAT | LOBE_SHEEN);
            s.coat = saturate(material.tint.a);
            s.sheen = texel.rgb;
        }
    }

    vec3 color = reflectedLight(s, safeNormalize(view.sunDirection)) * view.sunColor;
    uint cluster = materialIds[lane] >> 3 & 3u, own = clusterLights[cluster].x & 0xffu;
    uint wanted = UNIFORM_CLUSTER && subgroupAllEqual(cluster) ? subgroupBroadcastFirst(own) : subgroupOr(own);
    for (; wanted != 0u; wanted &= wanted - 1u) {
        int index = findLSB(wanted);
        Light light = lights[index];
        if ((own >> index & 1u) == 0u) continue;
        vec3 toLight;
        float amount = incidentLight(light, position, toLight);
        if (amount > 0.0) color += reflectedLight(s, toLight) * light.color * amount;
    }
    if (FOG) color = applyHeightFog(color, position);
    if (gl_GlobalInvocationID.x < uint(radiance.length())) radiance[gl_GlobalInvocationID.x] = vec4(color, 1.0);
}
