// Smoke from a flipbook of six-way light maps.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool SOFT_EDGES = true;

layout(set = 1, binding = 1) uniform sampler2DArray positiveLight;
layout(set = 1, binding = 2) uniform sampler2DArray negativeLight;
layout(set = 1, binding = 3) uniform sampler2DArray frameMotion;
layout(set = 1, binding = 4) uniform sampler2D sceneDepth;

layout(location = 0) in vec4 color;
layout(location = 1) in vec2 uv;
layout(location = 2) flat in float frame;
layout(location = 3) in vec3 direct;
layout(location = 0) out vec4 outColor;

vec2 lightAndOpacity(float layer, float shift) {
    vec3 at = vec3(uv + (texture(frameMotion, vec3(uv, layer)).xy - 0.5) * shift, layer);
    vec4 front = texture(positiveLight, at);
    vec3 sun = view.sunDirection, sides = mix(texture(negativeLight, at).rgb, front.rgb, greaterThan(sun, vec3(0.0)));
    return vec2(dot(sides, sun * sun), front.a);
}

void main() {
    float t = fract(frame);
    vec2 smoke = mix(lightAndOpacity(floor(frame), -0.1 * t), lightAndOpacity(floor(frame) + 1.0, 0.1 - 0.1 * t), t);
    float alpha = smoke.y * color.a;
    if (SOFT_EDGES) {
        float behind = linearDepth(texture(sceneDepth, gl_FragCoord.xy * view.texelSize).r) - linearDepth(gl_FragCoord.z);
        alpha *= smoothstep(-0.2, 0.2, behind);
    }
    if (alpha < 0.02) discard;
    outColor = vec4((color.rgb + direct * smoke.x) * alpha, alpha);
}
