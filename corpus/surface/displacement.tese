// Phong tessellation, then displacement along the normal.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool ROUNDED = true;
layout(constant_id = 1) const bool ROCKY = true;

layout(triangles, fractional_odd_spacing, cw) in;

layout(set = 1, binding = 0) uniform sampler2D displacementMap;

layout(location = 0) in vec3 inPosition[];
layout(location = 1) in vec3 inNormal[];
layout(location = 2) in vec2 inUv[];
layout(location = 0) out vec3 normal;
layout(location = 1) out vec2 uv;

void main() {
    vec3 p = mat3(inPosition[0], inPosition[1], inPosition[2]) * gl_TessCoord;
    normal = safeNormalize(mat3(inNormal[0], inNormal[1], inNormal[2]) * gl_TessCoord);
    uv = mat3x2(inUv[0], inUv[1], inUv[2]) * gl_TessCoord;
    if (ROUNDED) {
        vec3 bulge = vec3(0.0);
        for (int i = 0; i < 3; i++) bulge += gl_TessCoord[i] * dot(inPosition[i] - p, inNormal[i]) * inNormal[i];
        p += 0.75 * bulge;
    }
    float range = distance(p, view.eye), height = textureLod(displacementMap, uv, log2(1.0 + range)).r;
    if (ROCKY) height += 0.2 * fractalNoise(p, range < 2.0 ? 4 : 2);
    gl_Position = view.worldToClip * vec4(p + normal * height, 1.0);
}
