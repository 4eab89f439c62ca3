// Text and vector art, with coverage computed from quadratic curves.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"

layout(constant_id = 0) const int PAINT = 0; // solid, linear gradient or radial gradient
layout(constant_id = 1) const bool TWO_RAYS = true;
layout(constant_id = 2) const bool EVEN_ODD = true;
layout(constant_id = 3) const bool ROUNDED_CLIP = true;

struct Curve { vec2 from, control, to; };

layout(set = 1, binding = 0) readonly buffer Outlines { uint bands[16]; Curve curves[64]; };
layout(set = 1, binding = 1) uniform Paint { vec4 stops[4]; vec4 stopOffsets; vec4 gradient; vec4 clipRect; vec4 cornerRadii; };

layout(location = 0) in vec2 glyphPosition;
layout(location = 1) flat in uint glyph;
layout(location = 2) in vec4 tint;
layout(location = 0) out vec4 outColor;

// How often the curve crosses the ray along +x from the origin, with fractions inside the pixel.
float crossings(vec2 from, vec2 control, vec2 to, float pixelsPerUnit) {
    if (min(from.y, min(control.y, to.y)) > 0.0 || max(from.y, max(control.y, to.y)) < 0.0) return 0.0;
    vec2 a = from - 2.0 * control + to, b = from - control;
    vec2 roots = vec2(-1.0);
    if (abs(a.y) > 0.05) {
        float discriminant = b.y * b.y - a.y * from.y;
        if (discriminant <= 0.0) return 0.0;
        roots = (b.y + vec2(-1.0, 1.0) * sqrt(discriminant)) / a.y;
    } else {
        roots[int(from.y < to.y)] = abs(from.y) / positive(from.y - to.y);
    }
    float sum = 0.0;
    for (int i = 0; i < 2; i++) {
        float t = roots[i];
        if (t < 0.0 || t >= 1.0) continue;
        sum += (i == 0 ? 1.0 : -1.0) * saturate(((a.x * t - 2.0 * b.x) * t + from.x) * pixelsPerUnit + 0.5);
    }
    return sum;
}

vec4 paint() {
    if (PAINT == 0) return tint;
    float t = PAINT == 1 ? dot(glyphPosition - gradient.xy, gradient.zw) : length((glyphPosition - gradient.xy) * gradient.zw);
    for (int i = 1; i < 4; i++) {
        if (t < stopOffsets[i]) {
            return tint * mix(stops[i - 1], stops[i], saturate((t - stopOffsets[i - 1]) / positive(stopOffsets[i] - stopOffsets[i - 1])));
        }
    }
    return tint * stops[3];
}

void main() {
    vec2 pixelsPerUnit = 1.0 / max(fwidth(glyphPosition), 0.05), winding = vec2(0.0);
    uint band = bands[(glyph + uint(saturate(glyphPosition.y) * 3.9)) & 15u];
    for (uint i = 0u; i <= (band & 7u); i++) {
        Curve curve = curves[((band >> 3) + i) & 63u];
        vec2 from = curve.from - glyphPosition, control = curve.control - glyphPosition, to = curve.to - glyphPosition;
        winding.x += crossings(from, control, to, pixelsPerUnit.x);
        if (TWO_RAYS) winding.y -= crossings(from.yx, control.yx, to.yx, pixelsPerUnit.y);
    }
    vec2 filled = EVEN_ODD ? abs(winding - 2.0 * roundEven(0.5 * winding)) : min(abs(winding), 1.0);
    float coverage = TWO_RAYS ? 0.5 * (filled.x + filled.y) : filled.x;
    if (ROUNDED_CLIP) {
        vec2 p = glyphPosition - clipRect.xy;
        float radius = abs(cornerRadii[int(p.x > 0.0) + 2 * int(p.y > 0.0)]);
        vec2 corner = abs(p) - abs(clipRect.zw) + radius;
        coverage *= saturate(1.5 - length(max(corner, 0.0)) - min(max(corner.x, corner.y), 0.0) + radius);
    }
    vec4 color = paint();
    outColor = vec4(encodeSrgb(saturate(color.rgb)), 1.0) * color.a * coverage;
}
