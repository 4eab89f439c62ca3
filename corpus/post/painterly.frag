// A photo mode's oil paint: the Kuwahara filter, with sums for eight sectors held at once.
#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_control_flow_attributes : require

#include "../include/color.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool FOLLOW_EDGES = true;
layout(constant_id = 1) const bool SOFT_CHOICE = true;
layout(constant_id = 2) const bool INK_LINES = true;
layout(constant_id = 3) const bool POSTERIZE = true;
layout(constant_id = 4) const bool CANVAS = true;

layout(set = 1, binding = 0) uniform sampler2D sceneColor;
layout(set = 1, binding = 1) uniform sampler2D structureTensor;
layout(set = 1, binding = 2) uniform sampler2D depthMap;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

mat2 brushShape() {
    if (!FOLLOW_EDGES) return mat2(1.0);
    vec3 tensor = abs(texture(structureTensor, uv).xyz) + 0.01;
    float spread = length(vec2(tensor.x - tensor.y, 2.0 * tensor.z));
    vec2 along = normalize(vec2(0.5 * (tensor.y - tensor.x + spread), -tensor.z));
    float stretch = 1.0 + saturate(spread / (tensor.x + tensor.y));
    return mat2(along * stretch, vec2(-along.y, along.x) / stretch);
}

void main() {
    mat2 brush = brushShape();
    vec3 center = texture(sceneColor, uv).rgb;
    float depth = texture(depthMap, uv).r;
    vec4 sums[8];
    vec3 squares[8];
    [[unroll]] for (int k = 0; k < 8; k++) {
        sums[k] = vec4(center, 1.0) * 0.1;
        squares[k] = center * center * 0.1;
    }
    int taps = depth > 0.5 ? 10 : 6;
    for (int i = 0; i < taps; i++) {
        vec2 offset = spiralSample(i, taps, 0.0), at = uv + brush * offset * 4.0 * view.texelSize;
        if (textureLod(depthMap, at, 0.0).r > depth + 0.4) continue;
        vec3 color = textureLod(sceneColor, at, 0.0).rgb;
        vec2 diagonal = vec2(offset.x + offset.y, offset.y - offset.x) * 0.7071;
        vec4 reach = vec4(offset, diagonal);
        [[unroll]] for (int k = 0; k < 8; k++) {
            float weight = square(max((k < 4 ? reach[k & 3] : -reach[k & 3]) + 0.2 - square(reach[(k & 3) ^ 1]), 0.0));
            sums[k] += vec4(color, 1.0) * weight;
            squares[k] += color * color * weight;
        }
    }
    vec4 chosen = vec4(0.0);
    [[unroll]] for (int k = 0; k < 8; k++) {
        vec3 mean = sums[k].rgb / sums[k].a;
        float calm = 1.0 / (0.05 + dot(abs(squares[k] / sums[k].a - mean * mean), vec3(1.0)));
        if (SOFT_CHOICE) chosen += vec4(mean, 1.0) * calm * calm;
        else if (calm > chosen.a) chosen = vec4(mean, 1.0) * calm;
    }
    vec3 color = chosen.rgb / chosen.a;
    if (POSTERIZE) {
        vec3 split = toYCoCg(color);
        color = fromYCoCg(vec3((floor(split.x * 6.0) + smoothstep(0.3, 0.7, fract(split.x * 6.0))) / 6.0, split.yz));
    }
    if (INK_LINES) {
        vec4 depths = textureGather(depthMap, uv);
        color *= 1.0 - smoothstep(0.05, 0.5, length(depths.xy - depths.zw));
    }
    if (CANVAS) color *= 0.85 + 0.3 * valueNoise(vec3(gl_FragCoord.xy * vec2(0.9, 0.3), 0.5));
    outColor = vec4(color, 1.0);
}
