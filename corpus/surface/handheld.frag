// Forward shading for a handheld's budget: all but positions is in half precision.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require

#include "../include/view.glsl"
#include "../include/lights.glsl"

layout(constant_id = 0) const bool NORMAL_MAP = true;
layout(constant_id = 1) const bool SPECULAR = true;
layout(constant_id = 2) const bool LOCAL_LIGHTS = true;
layout(constant_id = 3) const bool RIM = true;

layout(set = 1, binding = 0) uniform sampler2D albedoMap;
layout(set = 1, binding = 1) uniform sampler2D normalMap;
layout(set = 1, binding = 2) uniform samplerCube environment;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 vertexNormal;
layout(location = 2) in vec2 uv;

layout(location = 0) out vec4 outColor;

struct HalfSurface {
    f16vec3 normal, toEye, albedo;
    float16_t gloss;
};

f16vec3 unit(vec3 v) { return f16vec3(clamp(v, -1.0, 1.0)); }

f16vec3 shade(HalfSurface s, f16vec3 toLight, f16vec3 color) {
    float16_t facing = dot(s.normal, toLight);
    f16vec3 reflected = s.albedo * clamp(facing * 0.75hf + 0.25hf, 0.0hf, 1.0hf);
    if (SPECULAR) {
        // A rational curve stands in for the power, which half precision would not hold.
        float16_t miss = 1.0hf - clamp(dot(reflect(-toLight, s.normal), s.toEye), 0.0hf, 1.0hf);
        reflected += s.gloss * max(facing, 0.0hf) / (1.0hf + miss * (2.0hf + 14.0hf * s.gloss));
    }
    return reflected * color;
}

void main() {
    f16vec4 texel = f16vec4(saturate(texture(albedoMap, uv)));
    vec3 normal = safeNormalize(vertexNormal);
    if (NORMAL_MAP) normal = safeNormalize(basisAround(normal) * vec3(texture(normalMap, uv).xy - 0.5, 1.0));
    HalfSurface s = HalfSurface(unit(normal), unit(safeNormalize(view.eye - position)), texel.rgb, texel.a);

    f16vec3 color = s.albedo * abs(unit(textureLod(environment, normal, 4.0).rgb)) * 0.25hf;
    color += shade(s, unit(view.sunDirection), abs(unit(view.sunColor)));
    if (LOCAL_LIGHTS) {
        uint remaining = clusterLights[clusterAt(gl_FragCoord.xy, length(position - view.eye))].x;
        for (int count = 0; count < 4 && remaining != 0u; remaining &= remaining - 1u) {
            Light light = lights[findLSB(remaining)];
            vec3 toLight;
            float amount = incidentLight(light, position, toLight);
            if (amount <= 0.01) continue;
            color += shade(s, unit(toLight), abs(unit(light.color * amount)));
            count++;
        }
    }
    if (RIM) {
        float16_t edge = 1.0hf - clamp(dot(s.normal, s.toEye), 0.0hf, 1.0hf);
        color = mix(color, abs(unit(view.fogColor)), edge * edge * 0.5hf);
    }
    outColor = vec4(color / (color + 1.0hf), 1.0);
}
