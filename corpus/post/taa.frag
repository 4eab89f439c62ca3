// Temporal anti-aliasing: reproject the history and confine it to the neighbourhood's colours.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const int CONFINEMENT = 0; // clamp to the box, clip to it, or clip to the variance
layout(constant_id = 1) const bool YCOCG = true;
layout(constant_id = 2) const bool BICUBIC_HISTORY = true;
layout(constant_id = 3) const bool DILATE_MOTION = true;
layout(constant_id = 4) const bool ANTI_FLICKER = true;

layout(set = 1, binding = 0) uniform sampler2D currentColor;
layout(set = 1, binding = 1) uniform sampler2D historyColor;
layout(set = 1, binding = 2) uniform sampler2D motionMap;
layout(set = 1, binding = 3) uniform sampler2D depthMap;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

vec3 encode(vec3 color) { return YCOCG ? toYCoCg(compressRange(color)) : compressRange(color); }

// Catmull-Rom in five bilinear taps.
vec4 bicubicHistory(vec2 at) {
    vec2 size = vec2(textureSize(historyColor, 0)), texel = at * size - 0.5, t = fract(texel);
    vec2 before = t * (t * (1.0 - 0.5 * t) - 0.5), after = t * t * (0.5 * t - 0.5), middle = 1.0 - before - after;
    vec2 base = floor(texel) + 0.5, low = (base - 1.0) / size, high = (base + 2.0) / size;
    vec2 center = (base + t * (0.5 + t * (2.0 - 1.5 * t)) / middle) / size;
    vec4 sum = texture(historyColor, center) * middle.x * middle.y;
    sum += (texture(historyColor, vec2(low.x, center.y)) * before.x + texture(historyColor, vec2(high.x, center.y)) * after.x) * middle.y;
    sum += (texture(historyColor, vec2(center.x, low.y)) * before.y + texture(historyColor, vec2(center.x, high.y)) * after.y) * middle.x;
    return sum / (1.0 - (before.x + after.x) * (before.y + after.y));
}

vec3 clipToBox(vec3 color, vec3 low, vec3 high) {
    vec3 center = 0.5 * (low + high);
    float outside = maxOf(abs(color - center) / (0.5 * (high - low) + 0.01));
    return outside > 1.0 ? center + (color - center) / outside : color;
}

void main() {
    vec3 low = vec3(10.0), high = vec3(-10.0), sum = vec3(0.0), squares = vec3(0.0);
    vec4 filtered = vec4(0.0);
    vec3 closest = vec3(uv, -1.0);
    for (int y = -1; y <= 1; y++) {
        for (int x = -1; x <= 1; x++) {
            vec2 at = uv + vec2(x, y) * view.texelSize, offset = vec2(x, y) - clamp(view.jitter, -0.5, 0.5);
            vec3 color = encode(textureLod(currentColor, at, 0.0).rgb);
            low = min(low, color);
            high = max(high, color);
            sum += color;
            squares += color * color;
            filtered += vec4(color, 1.0) * exp(-2.3 * dot(offset, offset));
            if (DILATE_MOTION) {
                float depth = textureLod(depthMap, at, 0.0).r;
                if (depth > closest.z) closest = vec3(at, depth);
            }
        }
    }
    vec3 current = filtered.rgb / filtered.a;
    vec2 motion = textureLod(motionMap, closest.xy, 0.0).xy;
    vec4 stored = BICUBIC_HISTORY ? bicubicHistory(uv - motion) : texture(historyColor, uv - motion);
    vec3 history = encode(stored.rgb);
    if (CONFINEMENT == 2) {
        vec3 mean = sum / 9.0, deviation = sqrt(max(squares / 9.0 - mean * mean, 1e-3));
        low = mean - 1.25 * deviation;
        high = mean + 1.25 * deviation;
    }
    history = CONFINEMENT == 0 ? clamp(history, low, high) : clipToBox(history, low, high);

    float blend = onScreen(uv - motion) ? mix(0.05, 0.3, saturate(length(motion))) : 0.9;
    float contrast = abs(history.x - current.x) / max(max(history.x, current.x), 0.2);
    if (ANTI_FLICKER) blend *= mix(1.0, square(1.0 - saturate(contrast)), saturate(stored.a));
    vec3 color = mix(history, current, blend);
    outColor = vec4(expandRange(YCOCG ? fromYCoCg(color) : color), mix(stored.a, contrast, 0.25));
}
