// The last pass of a frame: lens effects, a tone curve, grading and the display's encoding.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const int CURVE = 0; // Reinhard, a rational film curve, or an artist's spline
layout(constant_id = 1) const bool LENS_FLARE = true;
layout(constant_id = 2) const bool GRADING = true;
layout(constant_id = 3) const bool HDR_DISPLAY = true;
layout(constant_id = 4) const bool FILM_GRAIN = true;

layout(set = 1, binding = 0) uniform sampler2D sceneColor;
layout(set = 1, binding = 1) uniform sampler2D bloom;
layout(set = 1, binding = 2) uniform sampler2D lensDirt;
layout(set = 1, binding = 3) uniform sampler3D gradingTable;
layout(set = 1, binding = 4) uniform Camera {
    vec4 spline[4]; // where each piece ends, and its coefficients
    vec4 lift, gain;
    mat3 toDisplayPrimaries;
    float exposure, distortion, vignette, saturation;
};

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

float evaluateSpline(float x) {
    int piece = 0;
    while (piece < 3 && x > spline[piece].x) piece++;
    return spline[piece].y + x * (spline[piece].z + x * spline[piece].w);
}

vec3 toneCurve(vec3 c) {
    if (CURVE == 0) return c * (1.0 + luminance(c) / 16.0) / (1.0 + luminance(c));
    if (CURVE == 1) return c * (2.4 * c + 0.05) / (c * (2.3 * c + 0.6) + 0.15);
    vec3 stops = log2(c + 0.01) / 4.0 + 0.5;
    return vec3(evaluateSpline(stops.r), evaluateSpline(stops.g), evaluateSpline(stops.b));
}

// SMPTE ST 2084.
vec3 encodePq(vec3 nits) {
    vec3 y = pow(max(nits / 10000.0, 1e-6), vec3(0.1593018));
    return pow((0.8359375 + 18.8515625 * y) / (1.0 + 18.6875 * y), vec3(78.84375));
}

void main() {
    vec2 centered = uv - 0.5, bend = centered * dot(centered, centered) * distortion;
    vec3 color = vec3(texture(sceneColor, uv + bend * 1.02).r, texture(sceneColor, uv + bend).g, texture(sceneColor, uv + bend * 0.98).b);
    vec3 glare = texture(bloom, uv).rgb;
    for (int ghost = 1; LENS_FLARE && ghost <= 4; ghost++) {
        vec2 at = 0.5 - centered * 0.4 * float(ghost);
        if (!onScreen(at)) break;
        vec3 coating = 0.5 + 0.5 * cos(float(ghost) + vec3(0.0, 2.1, 4.2));
        glare += textureLod(bloom, at, float(ghost)).rgb * coating * square(1.0 - length(at - 0.5));
    }
    color += 0.05 * glare * (1.0 + texture(lensDirt, uv).rgb);
    color = max(color * exp2(clamp(exposure, -4.0, 4.0)) / square(1.0 + dot(centered, centered) * abs(vignette)), 0.0);
    color = saturate(toneCurve(color));

    if (GRADING) {
        color = mix(vec3(luminance(color)), color, saturation) * gain.rgb + lift.rgb * (1.0 - color);
        color = textureLod(gradingTable, sqrt(clamp(color, 1e-3, 1.0)) * (31.0 / 32.0) + 0.5 / 32.0, 0.0).rgb;
    }
    if (FILM_GRAIN) color += 0.1 * (valueNoise(vec3(gl_FragCoord.xy * 0.7, view.frame & 63u)) - 0.5) * (1.0 - luminance(color));
    color = HDR_DISPLAY ? encodePq(saturate(toDisplayPrimaries * color) * 600.0) : encodeSrgb(color);
    outColor = vec4(color + (pixelNoise(gl_FragCoord.xy, view.frame) - 0.5) / 1023.0, 1.0);
}
