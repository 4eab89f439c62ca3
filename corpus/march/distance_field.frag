// Sphere-traces a scene of blended primitives, with soft shadows, occlusion and a reflection.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool SOFT_SHADOWS = true;
layout(constant_id = 1) const bool OCCLUSION = true;
layout(constant_id = 2) const bool REFLECTION = true;
layout(constant_id = 3) const bool SMOOTH_UNION = true;
layout(constant_id = 4) const bool TWIST = true;

struct Primitive { vec3 center; uint shape; vec3 size; uint color; vec4 rotation; };

layout(set = 1, binding = 0) uniform Scene { Primitive primitives[3]; };

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

float primitiveDistance(Primitive primitive, vec3 p) {
    p = rotate(0.5 * primitive.rotation, p - primitive.center);
    if (TWIST && (primitive.shape & 4u) != 0u) {
        vec2 turn = unitVector(0.5 * p.y);
        p.xz = mat2(turn, -turn.y, turn.x) * p.xz;
    }
    vec3 size = 0.2 + 0.5 * abs(primitive.size);
    switch (primitive.shape & 3u) {
    case 0u: return length(p) - size.x;
    case 1u: return length(max(abs(p) - size, 0.0)) + min(maxOf(abs(p) - size), 0.0);
    case 2u: return length(vec2(length(p.xz) - size.x, p.y)) - 0.5 * size.y;
    default: return length(vec3(p.xz, max(abs(p.y) - size.y, 0.0))) - size.x;
    }
}

// The colour of the nearest surface, and the distance to it.
vec4 scene(vec3 p) {
    vec4 nearest = vec4(0.5, 0.5, 0.5, p.y + 2.0);
    for (int i = 0; i < 3; i++) {
        vec4 other = vec4(unpackUnorm4x8(primitives[i].color).rgb, primitiveDistance(primitives[i], p));
        if (SMOOTH_UNION) {
            float share = saturate(0.5 + 2.0 * (nearest.w - other.w));
            nearest = mix(nearest, other, share);
            nearest.w -= 0.25 * share * (1.0 - share);
        } else if (other.w < nearest.w) {
            nearest = other;
        }
    }
    return nearest;
}

vec3 normalAt(vec3 p) {
    const vec2 k = vec2(0.1, -0.1);
    return safeNormalize(k.xyy * scene(p + k.xyy).w + k.yyx * scene(p + k.yyx).w + k.yxy * scene(p + k.yxy).w + k.xxx * scene(p + k.xxx).w);
}

float sunVisibility(vec3 p, vec3 toSun) {
    float visible = 1.0, t = 0.3;
    for (int i = 0; i < 3 && visible > 0.05; i++) {
        float gap = scene(p + toSun * t).w;
        visible = min(visible, 2.0 * gap / t);
        t += max(gap, 0.2);
    }
    return saturate(visible);
}

void main() {
    vec3 origin = 3.0 * view.eye, ray = safeNormalize(vec3(uv - 0.5, 0.0) - view.eye), toSun = safeNormalize(view.sunDirection);
    vec3 color = vec3(0.0), carried = vec3(1.0);
    for (int bounce = 0; bounce < (REFLECTION ? 2 : 1); bounce++) {
        float t = 0.0;
        vec4 hit;
        for (int i = 0; i < 5; i++) {
            hit = scene(origin + ray * t);
            if (hit.w < 0.1 || t > 8.0) break;
            t += hit.w;
        }
        if (hit.w > 1.0) {
            color += carried * mix(view.fogColor, view.sunColor, square(saturate(dot(ray, toSun))));
            break;
        }
        vec3 p = origin + ray * t, n = normalAt(p);
        vec3 direct = view.sunColor * reflectedLight(makeSurface(p, n, p - ray, hit.rgb, 0.4, 0.0), toSun);
        if (SOFT_SHADOWS && dot(n, toSun) > 0.0) direct *= sunVisibility(p, toSun);
        float open = 1.0;
        for (int i = 1; OCCLUSION && i <= 2; i++) open -= max(0.3 * float(i) - scene(p + n * 0.3 * float(i)).w, 0.0) / float(i);
        color += carried * (direct + hit.rgb * view.fogColor * saturate(open));
        carried *= fresnel(vec3(0.2), saturate(-dot(n, ray)));
        origin = p + 0.3 * n;
        ray = reflect(ray, n);
    }
    outColor = vec4(color, 1.0);
}
