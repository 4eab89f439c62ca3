// Two-sided, alpha-tested leaves that dissolve with distance.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 3) const bool BILLBOARD = true;

layout(set = 1, binding = 2) uniform sampler2D leafMap;
layout(set = 1, binding = 3) uniform sampler2D leafNormalMap;

layout(location = 0) in vec3 normal;
layout(location = 1) in vec2 uv;
layout(location = 2) flat in float fade;
layout(location = 0) out vec4 outAlbedo;
layout(location = 1) out vec4 outNormal;

void main() {
    vec4 albedo = texture(leafMap, uv);
    vec3 bump = texture(leafNormalMap, uv).xyz * 2.0 - 1.0;
    // Mipmaps thin the leaves out; give the coverage back.
    vec2 footprint = fwidth(uv * vec2(textureSize(leafMap, 0)));
    albedo.a *= 1.0 + 0.25 * log2(max(max(footprint.x, footprint.y), 1.0));
    if (albedo.a < 0.3 || pixelNoise(gl_FragCoord.xy, view.frame) > fade + 0.25) discard;

    vec3 n = safeNormalize(BILLBOARD || gl_FrontFacing ? normal : -normal);
    outAlbedo = vec4(albedo.rgb, 0.6);
    outNormal = vec4(encodeOctahedral(basisAround(n) * bump), 0.0, 0.5);
}
