// Parallax occlusion mapping, written to the G-buffer.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool BISECTION = true;
layout(constant_id = 1) const bool SELF_SHADOW = true;
layout(constant_id = 2) const bool SILHOUETTES = true;
layout(constant_id = 3) const bool DETAIL = true;
layout(constant_id = 4) const bool WRITE_DEPTH = true;

layout(set = 1, binding = 0) uniform sampler2D heightMap;
layout(set = 1, binding = 1) uniform sampler2D albedoMap;
layout(set = 1, binding = 2) uniform sampler2D normalMap;
layout(set = 1, binding = 3) uniform sampler2D detailMap;

layout(push_constant) uniform Parameters {
    float height;
    float detailScale;
} params;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 outAlbedo;
layout(location = 1) out vec4 outNormal;
layout(location = 2) out vec2 outShadow;

vec2 dx, dy;

float depthAt(vec2 at) { return 1.0 - textureGrad(heightMap, at, dx, dy).r; }

// The tangent frame, from how position and texture coordinates change across the pixel.
mat3 tangentFrame(vec3 n) {
    vec3 across = cross(dFdy(position), n), along = cross(n, dFdx(position));
    return mat3(safeNormalize(across * dx.x + along * dy.x), safeNormalize(across * dx.y + along * dy.y), n);
}

vec3 rayThrough(vec3 direction) { return vec3(direction.xy * params.height / (0.3 + abs(direction.z)), 1.0); }

void main() {
    dx = dFdx(uv);
    dy = dFdy(uv);
    mat3 frame = tangentFrame(safeNormalize(normal));
    vec3 toEye = safeNormalize(view.eye - position);
    int steps = int(mix(10.5, 4.5, abs(dot(toEye, frame[2]))));
    vec3 step = rayThrough(-toEye * frame) / float(steps), p = vec3(uv, 0.0);

    float gap = depthAt(uv), lastGap = gap;
    for (int i = 0; i < steps && gap > 0.0; i++) {
        p += step;
        lastGap = gap;
        gap = depthAt(p.xy) - p.z;
    }
    if (BISECTION) {
        for (int i = 0; i < 3; i++) {
            step *= 0.5;
            p += gap > 0.0 ? step : -step;
            gap = depthAt(p.xy) - p.z;
        }
    } else {
        p += step * gap / positive(lastGap - gap);
    }
    if (SILHOUETTES && any(greaterThan(abs(p.xy), vec2(1.0)))) discard;

    float lit = 1.0;
    vec3 toSun = view.sunDirection * frame;
    if (SELF_SHADOW && toSun.z > 0.0) {
        vec3 rise = rayThrough(toSun) * vec3(0.15, 0.15, -0.15), q = p + rise;
        for (int i = 1; i < 7 && q.z > 0.0 && lit > 0.0; i++, q += rise) {
            lit = min(lit, 1.0 - (q.z - depthAt(q.xy)) * 8.0 / float(i));
        }
    }
    vec4 albedo = textureGrad(albedoMap, p.xy, dx, dy);
    vec3 bump = textureGrad(normalMap, p.xy, dx, dy).xyz * 2.0 - 1.0;
    if (DETAIL) {
        float scale = params.detailScale;
        vec4 detail = textureGrad(detailMap, p.xy * scale, dx * scale, dy * scale) * 2.0 - 1.0;
        vec3 base = bump + vec3(0.0, 0.0, 1.0), fine = detail.xyz * vec3(-1.0, -1.0, 1.0);
        bump = base * dot(base, fine) - fine * base.z;
        albedo.rgb *= 1.0 + 0.5 * detail.a;
    }
    outAlbedo = albedo;
    outNormal = vec4(encodeOctahedral(frame * bump), 0.0, 0.0);
    outShadow = vec2(saturate(lit), 1.0 - 0.5 * p.z);
    gl_FragDepth = WRITE_DEPTH ? saturate(screenPosition(position - toEye * p.z * params.height).z) : gl_FragCoord.z;
}
