// The sky: Rayleigh and Mie scattering integrated along the view ray. The planet's radius is 1.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool TRANSMITTANCE_TABLE = true;
layout(constant_id = 1) const bool OZONE = true;
layout(constant_id = 2) const bool MULTIPLE_SCATTERING = true;
layout(constant_id = 3) const bool GROUND = true;
layout(constant_id = 4) const bool STARS = true;

layout(set = 1, binding = 0) uniform sampler2D transmittanceTable;
layout(set = 1, binding = 1) uniform sampler2D scatteringTable;
layout(set = 1, binding = 2) uniform sampler2D groundMap;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

const float TOP = 1.5;
const vec3 RAYLEIGH = vec3(0.58, 1.35, 3.31), OZONE_ABSORPTION = vec3(0.065, 0.188, 0.009);
const float MIE = 0.4;

// Where a ray enters and leaves a sphere around the origin; negative if it misses.
vec2 intersectSphere(vec3 origin, vec3 ray, float radius) {
    float middle = -dot(origin, ray), discriminant = middle * middle - dot(origin, origin) + radius * radius;
    return discriminant < 0.0 ? vec2(-1.0) : middle + vec2(-1.0, 1.0) * sqrt(discriminant);
}

vec2 densities(vec3 p) { return exp(-max(length(p) - 1.0, 0.0) * vec2(6.0, 20.0)); }

vec3 extinction(vec3 p) {
    vec3 sum = RAYLEIGH * densities(p).x + 1.1 * MIE * densities(p).y;
    return OZONE ? sum + OZONE_ABSORPTION * saturate(1.0 - abs(length(p) - 1.2) * 8.0) : sum;
}

vec2 tableCoordinates(vec3 p, vec3 toSun) { return vec2(0.5 + 0.5 * dot(safeNormalize(p), toSun), (length(p) - 1.0) / (TOP - 1.0)); }

vec3 sunlightAt(vec3 p, vec3 toSun) {
    if (intersectSphere(p, toSun, 0.98).x > 0.0) return vec3(0.0);
    if (TRANSMITTANCE_TABLE) return textureLod(transmittanceTable, tableCoordinates(p, toSun), 0.0).rgb;
    float step = max(intersectSphere(p, toSun, TOP).y, 0.0) / 3.0;
    vec3 depth = vec3(0.0);
    for (int i = 0; i < 3; i++) depth += extinction(p + toSun * step * (float(i) + 0.5));
    return exp(-depth * step);
}

void main() {
    vec3 origin = vec3(0.0, 1.05 + 0.3 * saturate(view.eye.y), 0.0), toSun = safeNormalize(view.sunDirection);
    vec3 ray = safeNormalize(worldPosition(uv, 0.5) - view.eye);
    float ground = intersectSphere(origin, ray, 1.0).x, end = ground > 0.0 ? ground : intersectSphere(origin, ray, TOP).y;
    float cosine = dot(ray, toSun);
    vec2 phases = vec2(3.0 / (16.0 * PI) * (1.0 + cosine * cosine), phaseFunction(cosine, 0.7));

    int steps = 3 + int(min(end * 3.0, 3.0));
    vec3 color = vec3(0.0), visible = vec3(1.0);
    for (int i = 0; i < steps; i++) {
        vec3 p = origin + ray * end * (float(i) + 0.5) / float(steps);
        vec2 density = densities(p);
        vec3 lost = extinction(p) + 0.01, passed = exp(-lost * end / float(steps));
        vec3 gained = sunlightAt(p, toSun) * (RAYLEIGH * density.x * phases.x + MIE * density.y * phases.y);
        if (MULTIPLE_SCATTERING) {
            gained += textureLod(scatteringTable, tableCoordinates(p, toSun), 0.0).rgb * (RAYLEIGH * density.x + MIE * density.y);
        }
        color += visible * gained * (1.0 - passed) / lost;
        visible *= passed;
    }
    if (ground > 0.0) {
        vec3 p = origin + ray * ground;
        if (GROUND) color += visible * sunlightAt(p, toSun) * saturate(dot(p, toSun)) * textureLod(groundMap, encodeOctahedral(p), 0.0).rgb / PI;
    } else {
        color += visible * smoothstep(0.99, 0.995, cosine);
        if (STARS) {
            vec4 star = unpackUnorm4x8(hash(uvec3(ray * 8.0 + 16.0)));
            color += visible * star.w * square(saturate(1.0 - 3.0 * distance(fract(ray * 8.0), star.xyz)));
        }
    }
    outColor = vec4(color * view.sunColor, luminance(visible));
}
