// Morphological anti-aliasing: find an edge's ends, and blend across it by the area covered.
#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const int EDGES = 0; // from luminance, from alpha, or from luminance and depth
layout(constant_id = 1) const bool GROWING_STEPS = true;
layout(constant_id = 2) const bool SUBPIXEL = true;
layout(constant_id = 3) const bool SHARPEN_FLAT = true;

layout(set = 1, binding = 0) uniform sampler2D sceneColor;
layout(set = 1, binding = 1) uniform sampler2D depthMap;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

float signalAt(vec2 offset) {
    vec2 at = uv + offset * view.texelSize;
    vec4 color = textureLod(sceneColor, at, 0.0);
    if (EDGES == 1) return color.a;
    return luminance(color.rgb) + (EDGES == 2 ? textureLod(depthMap, at, 0.0).r : 0.0);
}

// The distance to the edge's end, and how the signal changes there.
vec2 findEnd(vec2 start, vec2 along, float level, float tolerance) {
    float reach = 0.0, change = 0.0;
    for (int i = 0; i < 6 && abs(change) < tolerance; i++) {
        reach += GROWING_STEPS ? 1.0 + 0.5 * float(i * i) : 1.0;
        change = signalAt(start + along * reach) - level;
    }
    return vec2(reach, change);
}

void main() {
    mat3 near;
    [[unroll]] for (int x = 0; x < 3; x++) {
        [[unroll]] for (int y = 0; y < 3; y++) near[x][y] = signalAt(vec2(x - 1, y - 1));
    }
    float center = near[1][1];
    vec4 sides = vec4(near[0][1], near[2][1], near[1][0], near[1][2]);
    float contrast = max(maxOf(sides.xyz), max(sides.w, center)) - min(minOf(sides.xyz), min(sides.w, center));
    if (contrast < 0.15) {
        outColor = textureLod(sceneColor, uv, 0.0);
        if (SHARPEN_FLAT) outColor.rgb *= 1.0 + (center - dot(sides, vec4(0.25))) / (0.5 + abs(center));
        return;
    }
    const vec3 BEND = vec3(1.0, -2.0, 1.0), WEIGHTS = vec3(1.0, 2.0, 1.0);
    bool horizontal = dot(abs(BEND * near), WEIGHTS) >= dot(abs(near * BEND), WEIGHTS);
    vec2 pair = horizontal ? sides.zw : sides.xy, across = horizontal ? vec2(0.0, 1.0) : vec2(1.0, 0.0);
    float other = pair.y;
    if (abs(pair.x - center) > abs(pair.y - center)) {
        other = pair.x;
        across = -across;
    }
    float level = 0.5 * (center + other), tolerance = 0.25 * abs(other - center);
    vec2 ahead = findEnd(0.5 * across, across.yx, level, tolerance), behind = findEnd(0.5 * across, -across.yx, level, tolerance);
    vec2 nearer = ahead.x < behind.x ? ahead : behind;
    float shift = (nearer.y < 0.0) != (center < level) ? 0.5 - nearer.x / (ahead.x + behind.x) : 0.0;
    if (SUBPIXEL) {
        float blurred = dot(WEIGHTS * near, WEIGHTS) / 16.0;
        shift = max(shift, 0.75 * square(smoothstep(0.0, 1.0, abs(blurred - center) / contrast)));
    }
    outColor = textureLod(sceneColor, uv + across * shift * view.texelSize, 0.0);
}
