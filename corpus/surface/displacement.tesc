// Subdivides each edge by its size on screen, and drops patches that cannot be seen.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool CULL_PATCHES = true;

layout(vertices = 3) out;

layout(location = 0) in vec3 inPosition[];
layout(location = 1) in vec3 inNormal[];
layout(location = 2) in vec2 inUv[];
layout(location = 0) out vec3 position[];
layout(location = 1) out vec3 normal[];
layout(location = 2) out vec2 uv[];

bool hidden() {
    vec2 low = vec2(100.0), high = vec2(-100.0);
    bool facesAway = true;
    for (int i = 0; i < 3; i++) {
        vec2 screen = screenPosition(inPosition[i]).xy;
        low = min(low, screen);
        high = max(high, screen);
        facesAway = facesAway && dot(inNormal[i], view.eye - inPosition[i]) < -0.3;
    }
    return facesAway || any(greaterThan(low, vec2(1.2))) || any(lessThan(high, vec2(-0.2)));
}

void main() {
    position[gl_InvocationID] = inPosition[gl_InvocationID];
    normal[gl_InvocationID] = safeNormalize(inNormal[gl_InvocationID]);
    uv[gl_InvocationID] = inUv[gl_InvocationID];

    vec3 from = inPosition[(gl_InvocationID + 1) % 3], to = inPosition[(gl_InvocationID + 2) % 3];
    float level = clamp(8.0 * distance(from, to) / positive(distance(0.5 * (from + to), view.eye)), 1.0, 16.0);
    gl_TessLevelOuter[gl_InvocationID] = CULL_PATCHES && hidden() ? 0.0 : level;
    barrier();
    if (gl_InvocationID == 0) {
        gl_TessLevelInner[0] = (gl_TessLevelOuter[0] + gl_TessLevelOuter[1] + gl_TessLevelOuter[2]) / 3.0;
    }
}
