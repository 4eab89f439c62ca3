// Skin: pre-integrated scattering, two specular lobes and animated wrinkles.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/shadows.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool WRINKLES = true;
layout(constant_id = 1) const bool TRANSLUCENCY = true;
layout(constant_id = 2) const bool MORPH_TARGETS = true;
layout(constant_id = 3) const bool MOTION_VECTORS = true;

layout(set = 1, binding = 2) uniform sampler2D albedoMap;
layout(set = 1, binding = 3) uniform sampler2D normalMap;
layout(set = 1, binding = 4) uniform sampler2D scatteringTable;
layout(set = 1, binding = 5) uniform sampler2D wrinkleMask;
layout(set = 1, binding = 6) uniform sampler2D wrinkleMaps[4];

layout(push_constant) uniform Parameters {
    vec4 wrinkleWeights;
    vec3 bloodColor;
    float oiliness;
} params;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 3) in vec4 previousClip;
layout(location = 0) out vec3 outColor;
layout(location = 1) out vec2 outMotion;

vec3 shadeSkin(vec3 n, vec3 toLight, vec4 albedo, float curvature) {
    vec3 toEye = safeNormalize(view.eye - position), halfway = safeNormalize(toEye + toLight);
    float nl = dot(n, toLight), nh = saturate(dot(n, halfway));
    vec3 color = albedo.rgb * textureLod(scatteringTable, vec2(nl * 0.5 + 0.5, curvature), 0.0).rgb;
    if (nl > 0.0) {
        float lobes = mix(distributionGgx(nh, 0.45), distributionGgx(nh, 0.2), saturate(params.oiliness));
        color += fresnel(vec3(0.028), saturate(dot(toEye, halfway))) * lobes * nl;
    } else if (TRANSLUCENCY) {
        float through = saturate(-dot(toEye, safeNormalize(toLight + 0.3 * n)));
        color += params.bloodColor * safePow(through, 4.0) * exp2(-6.0 * saturate(albedo.a));
    }
    return color;
}

void main() {
    vec4 albedo = texture(albedoMap, uv);
    vec3 bump = texture(normalMap, uv).xyz * 2.0 - 1.0;
    if (WRINKLES) {
        vec4 weights = texture(wrinkleMask, uv) * params.wrinkleWeights;
        for (int i = 0; i < 4; i++) bump.xy += weights[i] * (texture(wrinkleMaps[i], uv).xy - 0.5);
    }
    // Morphing moves the surface away from the baked curvature.
    float curvature = MORPH_TARGETS ? saturate(length(fwidth(normal)) / positive(length(fwidth(position)))) : bump.z;
    vec3 n = safeNormalize(basisAround(safeNormalize(normal)) * bump);

    vec3 color = view.sunColor * shadeSkin(n, safeNormalize(view.sunDirection), albedo, curvature);
    color *= sunShadow(position, n, SHADOW_PCF, 0.0);
    uint mask = clusterLights[clusterAt(gl_FragCoord.xy, distance(position, view.eye))].x & 0xffu;
    for (; mask != 0u; mask &= mask - 1u) {
        Light light = lights[findLSB(mask)];
        vec3 toLight;
        float arriving = incidentLight(light, position, toLight);
        if (arriving > 0.001) color += light.color * arriving * shadeSkin(n, toLight, albedo, curvature);
    }
    outColor = color;
    outMotion = MOTION_VECTORS ? project(previousClip).xy * 0.5 + 0.5 - gl_FragCoord.xy * view.texelSize : vec2(0.0);
}
