// Microfacet reflection, with the optional lobes of a layered material.
#ifndef BRDF_GLSL
#define BRDF_GLSL

#include "math.glsl"

const uint LOBE_CLEAR_COAT = 1u, LOBE_SHEEN = 2u, LOBE_ANISOTROPY = 4u, LOBE_TRANSMISSION = 8u;

struct Surface {
    vec3 position, normal, tangent, toEye;
    vec3 diffuse, specular, sheen;
    float roughness, coat, anisotropy, thickness;
    uint lobes;
};

Surface makeSurface(vec3 position, vec3 normal, vec3 eye, vec3 albedo, float roughness, float metalness) {
    return Surface(position, normal, basisAround(normal)[0], safeNormalize(eye - position),
                   albedo * (1.0 - metalness), mix(vec3(0.04), albedo, metalness), vec3(0.0),
                   clamp(roughness, 0.2, 1.0), 0.0, 0.0, 1.0, 0u);
}

vec3 fresnel(vec3 f0, float cosine) {
    float grazing = 1.0 - cosine;
    return f0 + (1.0 - f0) * square(square(grazing)) * grazing;
}

float distributionGgx(float nh, float alpha) {
    return square(alpha / (1.0 + square(nh) * (square(alpha) - 1.0))) / PI;
}

float visibilitySmith(float nv, float nl, float alpha) {
    return 0.5 / max(mix(2.0 * nl * nv, nl + nv, alpha), 0.01);
}

float phaseFunction(float cosine, float g) {
    return (1.0 - g * g) / (4.0 * PI * safePow(1.0 + g * g - 2.0 * g * cosine, 1.5));
}

vec3 reflectedLight(Surface s, vec3 toLight) {
    float nl = dot(s.normal, toLight);
    if (nl <= 0.0) {
        if ((s.lobes & LOBE_TRANSMISSION) == 0u) return vec3(0.0);
        return s.diffuse * exp2(-4.0 * s.thickness) * phaseFunction(-dot(s.toEye, toLight), 0.4) * -nl;
    }
    vec3 halfway = safeNormalize(toLight + s.toEye);
    float nv = saturate(dot(s.normal, s.toEye)), nh = saturate(dot(s.normal, halfway));
    float vh = saturate(dot(s.toEye, halfway)), alpha = square(s.roughness);

    float distribution;
    if ((s.lobes & LOBE_ANISOTROPY) != 0u) {
        vec2 stretch = max(alpha * vec2(1.0 + s.anisotropy, 1.0 - s.anisotropy), 0.04);
        vec3 h = vec3(vec2(dot(s.tangent, halfway), dot(cross(s.normal, s.tangent), halfway)) / stretch, nh);
        distribution = 1.0 / (PI * stretch.x * stretch.y * square(max(dot(h, h), 0.1)));
    } else {
        distribution = distributionGgx(nh, alpha);
    }
    vec3 color = s.diffuse / PI + fresnel(s.specular, vh) * distribution * visibilitySmith(nv, nl, alpha);

    if ((s.lobes & LOBE_SHEEN) != 0u) {
        float fibres = (2.0 + 1.0 / alpha) * safePow(1.0 - nh * nh, 0.5 / alpha) / (2.0 * PI);
        color += s.sheen * fibres / max(4.0 * (nl + nv - nl * nv), 0.01);
    }
    if ((s.lobes & LOBE_CLEAR_COAT) != 0u) {
        float reflected = s.coat * fresnel(vec3(0.04), vh).x;
        color = color * (1.0 - reflected) + reflected * distributionGgx(nh, 0.1) * 0.25 / max(vh * vh, 0.01);
    }
    return color * nl;
}

#endif
