// Walks rays through a grid of 4x4x4 bricks, each a 64-bit occupancy mask.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool SHADOW_RAYS = true;
layout(constant_id = 1) const bool CORNER_OCCLUSION = true;
layout(constant_id = 2) const bool GLASS = true;
layout(constant_id = 3) const bool TEXTURED = true;
layout(constant_id = 4) const bool SKIP_BRICKS = true;

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) readonly buffer World { uvec2 bricks[64]; uint palette[16]; };
layout(set = 1, binding = 1) uniform sampler2DArray blockTextures;
layout(set = 1, binding = 2, rgba8) uniform writeonly image2D target;

struct Hit { ivec3 cell; vec3 normal; float t; vec3 tint; };

uvec2 brickAt(ivec3 cell) {
    ivec3 brick = (cell >> 2) & 3;
    return bricks[brick.z * 16 + brick.y * 4 + brick.x];
}

bool solid(ivec3 cell) {
    ivec3 local = cell & 3;
    int bit = local.z * 16 + local.y * 4 + local.x;
    return (brickAt(cell)[bit >> 5] >> (bit & 31) & 1u) != 0u;
}

vec4 materialAt(ivec3 cell) { return unpackUnorm4x8(palette[(cell.x ^ cell.y * 3 ^ cell.z * 5) & 15]); }

bool walk(vec3 origin, vec3 ray, int budget, out Hit hit) {
    vec3 slope = safeInverse(ray);
    ivec3 stride = ivec3(sign(slope));
    hit = Hit(ivec3(floor(origin)), vec3(0.0), 0.0, vec3(1.0));
    vec3 next = (vec3(hit.cell + max(stride, 0)) - origin) * slope;
    while (budget > 0) {
        // Cross an empty brick without looking at its voxels.
        ivec3 brick = hit.cell >> 2;
        bool empty = SKIP_BRICKS && (brickAt(hit.cell).x & 3u) == 0u;
        do {
            int axis = next.x < next.y && next.x < next.z ? 0 : next.y < next.z ? 1 : 2;
            hit.t = next[axis];
            next[axis] += abs(slope[axis]);
            hit.cell[axis] += stride[axis];
            hit.normal = vec3(0.0);
            hit.normal[axis] = float(-stride[axis]);
        } while (--budget > 0 && empty && hit.cell >> 2 == brick);

        if (!solid(hit.cell)) continue;
        vec4 material = materialAt(hit.cell);
        if (!GLASS || material.a > 0.3) return true;
        hit.tint *= material.rgb;
    }
    return false;
}

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target);
    if (any(greaterThanEqual(pixel, size))) return;
    vec3 origin = clamp(view.eye, -100.0, 100.0), toSun = safeNormalize(view.sunDirection);
    vec3 ray = safeNormalize(worldPosition((vec2(pixel) + 0.5) / vec2(size), 0.5) - origin), color = view.fogColor;
    Hit hit, blocker;
    if (walk(origin, ray, 10, hit)) {
        vec3 p = origin + ray * hit.t, across = abs(hit.normal.yzx), along = abs(hit.normal.zxy);
        vec2 face = vec2(dot(p - vec3(hit.cell), across), dot(p - vec3(hit.cell), along));
        vec4 material = materialAt(hit.cell);
        if (TEXTURED) material.rgb *= textureLod(blockTextures, vec3(face, floor(material.a * 3.9)), 0.2 * hit.t).rgb;

        vec3 sun = view.sunColor * saturate(dot(hit.normal, toSun));
        if (SHADOW_RAYS && dot(hit.normal, toSun) > 0.0) {
            bool blocked = walk(p + 0.01 * hit.normal, toSun, 4, blocker);
            sun *= blocked ? vec3(0.0) : blocker.tint;
        }
        float open = 1.0;
        for (int side = 0; CORNER_OCCLUSION && side < 4; side++) {
            vec3 offset = (side < 2 ? across : along) * float((side & 1) * 2 - 1);
            if (solid(hit.cell + ivec3(hit.normal + offset))) open -= 0.3 * square(face[side >> 1] - float(1 - (side & 1)));
        }
        color = applyHeightFog(material.rgb * (sun + open * view.fogColor), p);
    }
    imageStore(target, pixel, vec4(color * hit.tint, 1.0));
}
