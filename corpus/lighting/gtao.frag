// Horizon-based ambient occlusion, integrated over slices around the view vector.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool NORMALS_FROM_DEPTH = true;
layout(constant_id = 1) const bool BENT_NORMALS = true;
layout(constant_id = 2) const bool THIN_OCCLUDERS = true;
layout(constant_id = 3) const bool DEPTH_MIPS = true;
layout(constant_id = 4) const bool MULTIPLE_BOUNCES = true;

layout(set = 1, binding = 0) uniform sampler2D depthMap;
layout(set = 1, binding = 1) uniform sampler2D normalMap;
layout(set = 1, binding = 2) uniform sampler2D albedoMap;

layout(push_constant) uniform Parameters {
    float radius;
    float thinness;
    uint slices;
} params;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outOcclusion;

vec3 positionAt(vec2 at, float lod) {
    float depth = linearDepth(textureLod(depthMap, at, lod).r);
    return vec3((at * 2.0 - 1.0) * depth, depth);
}

// Of the two neighbours along `step`, the one on the same surface gives the slope.
vec3 slopeAlong(vec3 center, vec2 step) {
    vec3 ahead = positionAt(uv + step, 0.0) - center, behind = center - positionAt(uv - step, 0.0);
    return abs(ahead.z) < abs(behind.z) ? ahead : behind;
}

void main() {
    vec3 center = positionAt(uv, 0.0);
    if (center.z > 2.0) {
        outOcclusion = vec4(0.5, 0.5, 0.5, 1.0);
        return;
    }
    vec3 n = NORMALS_FROM_DEPTH
        ? safeNormalize(cross(slopeAlong(center, vec2(0.0, view.texelSize.y)), slopeAlong(center, vec2(view.texelSize.x, 0.0))))
        : decodeOctahedral(textureLod(normalMap, uv, 0.0).xy);
    vec3 toEye = safeNormalize(-center), bent = vec3(0.0);
    float noise = pixelNoise(gl_FragCoord.xy, view.frame), visibility = 0.0;
    int slices = int(clamp(params.slices, 1u, 2u)), steps = int(clamp(1.0 / center.z, 2.0, 4.0));

    for (int slice = 0; slice < slices; slice++) {
        vec2 direction = unitVector((float(slice) + noise) * PI / float(slices));
        vec3 along = safeNormalize(vec3(direction, 0.0) - toEye * dot(vec3(direction, 0.0), toEye));
        vec2 projected = vec2(dot(n, along), positive(dot(n, toEye)));
        float tilt = atan(projected.x, projected.y);
        vec2 angles;
        for (int side = 0; side < 2; side++) {
            float facing = side == 0 ? 1.0 : -1.0, horizon = -0.9;
            for (int i = 0; i < steps; i++) {
                float reach = square((float(i) + 0.5 + noise) / float(steps)) * positive(params.radius);
                vec3 offset = positionAt(uv + direction * reach * facing, DEPTH_MIPS ? max(log2(reach) + 4.0, 0.0) : 0.0) - center;
                if (dot(offset, offset) > 4.0) continue;
                float cosine = dot(safeNormalize(offset), toEye);
                if (cosine > horizon) horizon = mix(cosine, horizon, 0.25 * dot(offset, offset));
                else if (THIN_OCCLUDERS) horizon -= 0.1 * saturate(params.thinness);
            }
            float angle = tilt + clamp(facing * acos(clamp(horizon, -0.95, 0.95)) - tilt, -0.5 * PI, 0.5 * PI);
            visibility += 0.25 * length(projected) * (cos(tilt) + 2.0 * angle * sin(tilt) - cos(2.0 * angle - tilt));
            angles[side] = angle;
        }
        if (BENT_NORMALS) {
            vec2 middle = unitVector(0.5 * (angles.x + angles.y));
            bent += toEye * middle.x + along * middle.y;
        }
    }
    visibility = saturate(visibility / float(slices));
    if (MULTIPLE_BOUNCES) {
        float albedo = saturate(luminance(textureLod(albedoMap, uv, 0.0).rgb));
        visibility /= 1.0 - 0.9 * albedo * (1.0 - visibility);
    }
    outOcclusion = vec4((BENT_NORMALS ? safeNormalize(bent) : n) * 0.5 + 0.5, visibility);
}
