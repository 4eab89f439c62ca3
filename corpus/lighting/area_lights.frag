// Polygonal lights by linearly transformed cosines.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool CLIP_TO_HORIZON = true;
layout(constant_id = 1) const bool SPECULAR = true;
layout(constant_id = 2) const bool CLEAR_COAT = true;
layout(constant_id = 3) const bool TEXTURED = true;
layout(constant_id = 4) const bool TWO_SIDED = true;

struct Polygon { vec4 corners[5]; vec3 color; uint cornerCount; };

layout(set = 1, binding = 0) readonly buffer Polygons { uint polygonCount; Polygon polygons[2]; };
layout(set = 1, binding = 1) uniform sampler2D depthMap;
layout(set = 1, binding = 2) uniform sampler2D normalMap;
layout(set = 1, binding = 3) uniform sampler2D albedoMap;
layout(set = 1, binding = 4) uniform sampler2D lobeShapes;
layout(set = 1, binding = 5) uniform sampler2D lobeMagnitudes;
layout(set = 1, binding = 6) uniform sampler2DArray emission;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

vec3 edgeFlux(vec3 from, vec3 to) {
    float cosine = clamp(dot(from, to), -0.95, 0.95);
    return cross(from, to) * acos(cosine) * inversesqrt(1.0 - cosine * cosine);
}

vec3 integrate(uint light, vec3 position, mat3 toLobe) {
    uint corners = 3u + polygons[light].cornerCount % 3u, count = 0u;
    vec3 clipped[8], previous = toLobe * (polygons[light].corners[corners - 1u].xyz - position);
    for (uint i = 0u; i < corners; i++) {
        vec3 corner = toLobe * (polygons[light].corners[i].xyz - position);
        if (CLIP_TO_HORIZON && (corner.z > 0.0) != (previous.z > 0.0)) {
            clipped[count++] = safeNormalize(previous * abs(corner.z) + corner * abs(previous.z));
        }
        if (!CLIP_TO_HORIZON || corner.z > 0.0) clipped[count++] = safeNormalize(corner);
        previous = corner;
    }
    if (count < 3u) return vec3(0.0);

    vec3 flux = edgeFlux(clipped[count - 1u], clipped[0]);
    for (uint i = 1u; i < count; i++) flux += edgeFlux(clipped[i - 1u], clipped[i]);
    flux /= 2.0 * PI;
    float upward = TWO_SIDED ? abs(flux.z) : flux.z;
    // Without clipping, treat the polygon as a sphere of the same flux.
    if (!CLIP_TO_HORIZON) upward = (dot(flux, flux) + upward) / (length(flux) + 1.0);
    if (upward <= 0.0) return vec3(0.0);
    vec3 color = polygons[light].color * upward;
    return TEXTURED ? color * textureLod(emission, vec3(encodeOctahedral(flux), light), 4.0 * upward).rgb : color;
}

mat3 lobeFor(vec2 lookup) {
    vec4 shape = textureLod(lobeShapes, lookup, 0.0);
    return mat3(shape.x, 0.0, shape.y, 0.0, 1.0, 0.0, shape.z, 0.0, shape.w);
}

void main() {
    vec3 position = worldPosition(uv, texture(depthMap, uv).r);
    vec4 encoded = texture(normalMap, uv), albedo = texture(albedoMap, uv);
    vec3 normal = decodeOctahedral(encoded.xy), toEye = safeNormalize(view.eye - position);
    vec3 tangent = safeNormalize(toEye - normal * dot(toEye, normal));
    mat3 toSurface = transpose(mat3(tangent, cross(normal, tangent), normal));
    vec2 lookup = vec2(albedo.a, sqrt(max(1.0 - dot(normal, toEye), 0.01)));
    mat3 baseLobe = lobeFor(lookup) * toSurface, coatLobe = lobeFor(vec2(0.1, lookup.y)) * toSurface;
    vec2 magnitude = textureLod(lobeMagnitudes, lookup, 0.0).xy;
    vec3 specular = mix(vec3(0.04), albedo.rgb, encoded.z) * magnitude.x + magnitude.y;

    vec3 color = vec3(0.0);
    for (uint light = 0u; light < clamp(polygonCount, 1u, 2u); light++) {
        color += albedo.rgb * (1.0 - encoded.z) * integrate(light, position, toSurface);
        if (SPECULAR) color += specular * integrate(light, position, baseLobe);
        if (CLEAR_COAT && encoded.w > 0.5) color += 0.04 * integrate(light, position, coatLobe);
    }
    outColor = vec4(color, 1.0);
}
