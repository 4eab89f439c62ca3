// Automatic exposure from a histogram of luminance.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/math.glsl"

layout(constant_id = 0) const int METERING = 0; // even, centre-weighted, or through a mask
layout(constant_id = 1) const bool PERCENTILES = true;
layout(constant_id = 2) const bool ADAPTATION = true;
layout(constant_id = 3) const bool WHITE_BALANCE = true;

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) uniform sampler2D sceneColor;
layout(set = 1, binding = 1) uniform sampler2D meteringMask;
layout(set = 1, binding = 2) buffer State { vec4 whitePoint; float exposure; uint bins[32]; };

layout(push_constant) uniform Parameters {
    vec2 percentiles;
    vec2 speeds;
} params;

shared uint histogram[32], colorSums[3];

void main() {
    uint lane = gl_LocalInvocationIndex;
    if (gl_WorkGroupID != uvec3(0u)) return;
    if (lane < 32u) histogram[lane] = 0u;
    if (lane < 3u) colorSums[lane] = 1u;
    barrier();
    for (uint i = 0u; i < 4u; i++) {
        vec2 uv = (vec2(gl_LocalInvocationID.xy * 2u + uvec2(i & 1u, i >> 1)) + 0.5) / 16.0;
        vec3 color = clamp(textureLod(sceneColor, uv, 0.0).rgb, 0.0, 16.0);
        float importance = METERING == 0 ? 1.0 : METERING == 1 ? 1.0 - length(uv - 0.5) : textureLod(meteringMask, uv, 0.0).r;
        uint weight = uint(saturate(importance) * 7.5);
        if (weight == 0u || luminance(color) < 0.01) continue;
        atomicAdd(histogram[uint(clamp(log2(luminance(color)) * 3.0 + 20.0, 0.0, 31.0))], weight);
        for (int channel = 0; WHITE_BALANCE && channel < 3; channel++) atomicAdd(colorSums[channel], uint(color[channel] * 4.0));
    }
    barrier();
    if (lane < 32u) bins[lane] = histogram[lane];
    if (lane != 0u) return;

    uint total = 0u;
    for (int bin = 0; bin < 32; bin++) total += histogram[bin];
    float skip = PERCENTILES ? float(total) * 0.4 * saturate(params.percentiles.x) : 0.0;
    float take = float(total) * (PERCENTILES ? 0.2 + 0.4 * saturate(params.percentiles.y) : 1.0);
    vec2 sum = vec2(0.0, 0.01);
    for (int bin = 0; bin < 32 && take > 0.0; bin++) {
        float count = float(histogram[bin]), skipped = min(count, skip);
        count = min(count - skipped, take);
        skip -= skipped;
        take -= count;
        sum += vec2((float(bin) - 19.5) / 3.0, 1.0) * count;
    }
    float wanted = -sum.x / sum.y;
    exposure = ADAPTATION ? mix(wanted, exposure, exp(-abs(wanted > exposure ? params.speeds.x : params.speeds.y))) : wanted;
    if (WHITE_BALANCE) {
        vec3 gray = vec3(colorSums[0], colorSums[1], colorSums[2]);
        whitePoint = mix(whitePoint, vec4(gray / luminance(gray), 1.0), 0.1);
    }
}
