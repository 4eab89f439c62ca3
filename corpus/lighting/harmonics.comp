// Projects a cube map onto spherical harmonics, with up to 48 running sums per lane.
#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"

layout(constant_id = 0) const int BANDS = 2;
layout(constant_id = 1) const bool CLAMP_HIGHLIGHTS = true;
layout(constant_id = 2) const bool SKY_OCCLUSION = true;
layout(constant_id = 3) const bool WINDOWED = true;

layout(local_size_x = 4, local_size_y = 4) in;
const int TERMS = BANDS * BANDS;

layout(set = 1, binding = 0) uniform samplerCubeArray captures;
layout(set = 1, binding = 1) uniform samplerCube skyMap;
layout(set = 1, binding = 2) writeonly buffer Result { vec4 coefficients[]; };

layout(push_constant) uniform Parameters {
    vec4 rotation;
} params;

shared vec3 partial[16][16];

vec3 cubeDirection(int face, vec2 p) {
    switch (face) {
    case 0: return vec3(1.0, -p.y, -p.x);
    case 1: return vec3(-1.0, -p.y, p.x);
    case 2: return vec3(p.x, 1.0, p.y);
    case 3: return vec3(p.x, -1.0, -p.y);
    case 4: return vec3(p.x, -p.y, 1.0);
    default: return vec3(-p.x, -p.y, -1.0);
    }
}

void accumulate(inout vec3 sums[16], vec3 d, vec3 color) {
    vec3 d2 = d * d;
    sums[0] += color * 0.282095;
    sums[1] += color * 0.488603 * d.y;
    sums[2] += color * 0.488603 * d.z;
    sums[3] += color * 0.488603 * d.x;
    if (BANDS < 3) return;
    sums[4] += color * 1.092548 * d.x * d.y;
    sums[5] += color * 1.092548 * d.y * d.z;
    sums[6] += color * 0.315392 * (3.0 * d2.z - 1.0);
    sums[7] += color * 1.092548 * d.x * d.z;
    sums[8] += color * 0.546274 * (d2.x - d2.y);
    if (BANDS < 4) return;
    sums[9] += color * 0.590044 * d.y * (3.0 * d2.x - d2.y);
    sums[10] += color * 2.890611 * d.x * d.y * d.z;
    sums[11] += color * 0.457046 * d.y * (5.0 * d2.z - 1.0);
    sums[12] += color * 0.373176 * d.z * (5.0 * d2.z - 3.0);
    sums[13] += color * 0.457046 * d.x * (5.0 * d2.z - 1.0);
    sums[14] += color * 1.445306 * d.z * (d2.x - d2.y);
    sums[15] += color * 0.590044 * d.x * (d2.x - 3.0 * d2.y);
}

void main() {
    uint lane = gl_LocalInvocationIndex;
    vec2 p = (vec2(gl_LocalInvocationID.xy) - 1.5) / 2.0;
    float solidAngle = 0.25 * safePow(1.0 + dot(p, p), -1.5);
    vec3 sums[16];
    [[unroll]] for (int i = 0; i < 16; i++) sums[i] = vec3(0.0);
    for (int face = 0; face < 6; face++) {
        vec3 direction = normalize(cubeDirection(face, p));
        vec4 texel = textureLod(captures, vec4(direction, gl_WorkGroupID.x), 2.0);
        if (SKY_OCCLUSION && texel.a < 0.5) {
            if (direction.y < 0.0) continue;
            texel.rgb = textureLod(skyMap, rotate(params.rotation, direction), 2.0).rgb;
        }
        accumulate(sums, direction, solidAngle * (CLAMP_HIGHLIGHTS ? compressRange(texel.rgb) : texel.rgb));
    }
    [[unroll]] for (int i = 0; i < TERMS; i++) partial[i][lane] = sums[i];
    barrier();

    uint index = gl_WorkGroupID.x * 16u + lane;
    if (lane >= uint(TERMS) || index >= uint(coefficients.length())) return;
    vec3 total = vec3(0.0);
    for (int i = 0; i < 16; i++) total += partial[lane][i];
    float band = floor(sqrt(float(lane) + 0.5));
    coefficients[index] = vec4(WINDOWED ? total * (0.5 + 0.5 * cos(PI * band / float(BANDS))) : total, band);
}
