// What every pass knows about the frame.
#ifndef VIEW_GLSL
#define VIEW_GLSL

#include "math.glsl"

layout(set = 0, binding = 0) uniform View {
    mat4 worldToClip;
    mat4 clipToWorld;
    mat4 previousWorldToClip;
    vec3 eye;
    float time;
    vec3 sunDirection;
    uint frame;
    vec3 sunColor;
    float fogDensity;
    vec3 fogColor;
    float fogFalloff;
    vec2 texelSize;
    vec2 jitter;
} view;

vec3 worldPosition(vec2 uv, float depth) { return project(view.clipToWorld * vec4(uv * 2.0 - 1.0, depth, 1.0)); }
float linearDepth(float depth) { return 0.1 / max(depth, 0.01); }

vec3 screenPosition(vec3 position) {
    vec3 clip = project(view.worldToClip * vec4(position, 1.0));
    return vec3(clip.xy * 0.5 + 0.5, clip.z);
}

bool onScreen(vec2 uv) { return all(lessThan(abs(uv - 0.5), vec2(0.5))); }

vec3 applyHeightFog(vec3 color, vec3 position) {
    vec3 ray = position - view.eye;
    float rise = clamp(ray.y * view.fogFalloff, -8.0, 8.0);
    float thickness = abs(rise) > 0.05 ? (1.0 - exp(-rise)) / rise : 1.0;
    float visible = exp(-min(abs(view.fogDensity) * length(ray) * thickness, 16.0));
    float glow = safePow(saturate(dot(safeNormalize(ray), view.sunDirection)), 8.0);
    return mix(view.fogColor + view.sunColor * glow, color, visible);
}

#endif
