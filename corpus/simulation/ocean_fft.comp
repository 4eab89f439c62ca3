// One row of an ocean's inverse Fourier transform: 64 points, in Stockham passes of radix 4.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/math.glsl"

layout(constant_id = 0) const bool EVOLVE_SPECTRUM = true;
layout(constant_id = 1) const bool CHOPPY = true;
layout(constant_id = 2) const bool TWIDDLE_TABLE = true;
layout(constant_id = 3) const bool TRANSPOSE = true;
layout(constant_id = 4) const bool SHALLOW = true;

layout(local_size_x = 16) in;
const uint POINTS = 64u;

layout(set = 1, binding = 0) readonly buffer Source { vec4 source[256]; vec2 twiddles[POINTS]; };
layout(set = 1, binding = 1) writeonly buffer Target { vec4 target[]; };

layout(push_constant) uniform Parameters {
    vec2 wind;
    float time;
    float depth;
} params;

// Each vec4 is two complex numbers: the height, and the horizontal displacement.
shared vec4 row[POINTS];

vec4 turn(vec4 pair, vec2 by) { return pair * by.x + pair.yxwz * vec4(-by.y, by.y, -by.y, by.y); }
vec2 twiddle(uint index) { return TWIDDLE_TABLE ? twiddles[index] : unitVector(2.0 * PI * float(index) / float(POINTS) - PI) * -1.0; }

vec4 load(uint column) {
    vec4 value = source[(gl_WorkGroupID.x * POINTS + column) & 255u];
    vec2 k = (vec2(column, gl_WorkGroupID.x & 63u) - 31.5) / 16.0;
    float wavenumber = length(k);
    if (SHALLOW) value *= tanh(min(wavenumber * positive(params.depth), 4.0));
    if (EVOLVE_SPECTRUM) {
        float energy = square(dot(k, params.wind)) * exp(-1.0 / (0.1 + square(wavenumber))) / (0.1 + square(square(wavenumber)));
        vec2 phase = unitVector(sqrt(wavenumber) * params.time);
        value.xy = (turn(value, phase).xy + turn(value, phase * vec2(1.0, -1.0)).zw) * sqrt(energy + 0.01);
    }
    return CHOPPY ? vec4(value.xy, turn(value, k.yx / wavenumber).xy) : vec4(value.xy, 0.0, 0.0);
}

void main() {
    uint lane = gl_LocalInvocationIndex;
    vec4 a = load(lane), b = load(lane + 16u), c = load(lane + 32u), d = load(lane + 48u);
    for (uint span = 1u; span < POINTS; span *= 4u) {
        uint within = lane & (span - 1u), angle = within * (16u / span), first = (lane - within) * 4u + within;
        b = turn(b, twiddle(angle));
        c = turn(c, twiddle(2u * angle));
        d = turn(d, twiddle(3u * angle));
        vec4 quarter = turn(b - d, vec2(0.0, 1.0));
        row[first] = (a + c) + (b + d);
        row[first + span] = (a - c) + quarter;
        row[first + 2u * span] = (a + c) - (b + d);
        row[first + 3u * span] = (a - c) - quarter;
        barrier();
        a = row[lane];
        b = row[lane + 16u];
        c = row[lane + 32u];
        d = row[lane + 48u];
        barrier();
    }
    vec4 results[4] = vec4[](a, b, c, d);
    for (uint i = 0u; i < 4u; i++) {
        uint column = lane + 16u * i, index = TRANSPOSE ? column * gl_NumWorkGroups.x + gl_WorkGroupID.x : gl_WorkGroupID.x * POINTS + column;
        if (index < uint(target.length())) target[index] = (column & 1u) == 0u ? results[i] : -results[i];
    }
}
