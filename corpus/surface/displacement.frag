// Writes a displaced surface to the G-buffer.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/math.glsl"

layout(set = 1, binding = 1) uniform sampler2D albedoMap;
layout(set = 1, binding = 2) uniform sampler2D normalMap;

layout(location = 0) in vec3 normal;
layout(location = 1) in vec2 uv;
layout(location = 0) out vec4 outAlbedo;
layout(location = 1) out vec4 outNormal;

void main() {
    vec4 bump = texture(normalMap, uv);
    outAlbedo = texture(albedoMap, uv);
    outNormal = vec4(encodeOctahedral(basisAround(safeNormalize(normal)) * (bump.xyz * 2.0 - 1.0)), bump.a, 0.0);
}
