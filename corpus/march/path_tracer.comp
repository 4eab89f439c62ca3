// A light-map baker's path tracer, over a bounding volume hierarchy with a stack per lane.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool NEAR_CHILD_FIRST = true;
layout(constant_id = 1) const bool SUN_SAMPLING = true;
layout(constant_id = 2) const bool DIELECTRICS = true;
layout(constant_id = 3) const bool ALPHA_TEST = true;
layout(constant_id = 4) const bool ROULETTE = true;

layout(local_size_x = 32) in;

// A child with its low bit set is a triangle.
struct Node { vec4 centers[2], extents[2]; uvec2 children; };
struct Triangle { vec3 corner; uint albedo; vec3 edge1; uint finish; vec3 edge2; float emission; };
struct Hit { float t; vec2 barycentrics; uint triangle; };

layout(set = 1, binding = 0) readonly buffer Geometry { Node nodes[16]; Triangle triangles[16]; };
layout(set = 1, binding = 1) buffer Texels { vec4 radiance[]; };
layout(set = 1, binding = 2) uniform sampler2D opacityMap;
layout(set = 1, binding = 3) uniform samplerCube skyMap;

const float MISS = 100.0;

float enterBox(vec3 center, vec3 extent, vec3 origin, vec3 slope, float limit) {
    vec3 middle = (center - origin) * slope, reach = (1.0 + abs(extent)) * abs(slope);
    float enter = max(maxOf(middle - reach), 0.0);
    return enter < min(minOf(middle + reach), limit) ? enter : MISS;
}

bool hitTriangle(uint index, vec3 origin, vec3 ray, inout Hit hit) {
    Triangle triangle = triangles[index];
    vec3 offset = origin - triangle.corner, p = cross(ray, triangle.edge2), q = cross(offset, triangle.edge1);
    float determinant = dot(triangle.edge1, p);
    if (abs(determinant) < 0.05) return false;
    vec3 tuv = vec3(dot(triangle.edge2, q), dot(offset, p), dot(ray, q)) / determinant;
    // Triangles are stored by their centre and at a quarter of their size.
    tuv.yz = tuv.yz * 0.125 + 1.0 / 3.0;
    if (tuv.x < 0.05 || tuv.x > hit.t || min(tuv.y, tuv.z) < 0.0 || tuv.y + tuv.z > 1.0) return false;
    if (ALPHA_TEST && textureLod(opacityMap, tuv.yz, 0.0).a < 0.3) return false;
    hit = Hit(tuv.x, tuv.yz, index);
    return true;
}

Hit trace(vec3 origin, vec3 ray, bool anyHit) {
    Hit hit = Hit(MISS, vec2(0.0), 0u);
    vec3 slope = safeInverse(ray);
    uint stack[8], current = 0u;
    int depth = 0;
    for (int budget = 8; budget > 0; budget--) {
        if ((current & 1u) != 0u) {
            if (hitTriangle(current >> 1 & 15u, origin, ray, hit) && anyHit) break;
        } else {
            Node node = nodes[current >> 1 & 15u];
            vec2 enter = vec2(enterBox(node.centers[0].xyz, node.extents[0].xyz, origin, slope, hit.t),
                              enterBox(node.centers[1].xyz, node.extents[1].xyz, origin, slope, hit.t));
            if (NEAR_CHILD_FIRST ? enter.y < enter.x : enter.x == MISS) {
                enter = enter.yx;
                node.children = node.children.yx;
            }
            if (enter.x < MISS) {
                if (enter.y < MISS) stack[depth++] = node.children.y;
                current = node.children.x;
                continue;
            }
        }
        if (depth == 0) break;
        current = stack[--depth];
    }
    return hit;
}

void main() {
    uint texel = gl_GlobalInvocationID.x, seed = hash(uvec3(texel, view.frame, 0u));
    if (texel >= uint(radiance.length())) return;
    vec3 origin = view.eye, ray = safeNormalize(randomVector(seed)), toSun = safeNormalize(view.sunDirection);
    vec3 color = vec3(0.0), carried = vec3(1.0);
    for (int bounce = 0; bounce < 3; bounce++) {
        Hit hit = trace(origin, ray, false);
        if (hit.t == MISS) {
            color += carried * textureLod(skyMap, ray, 0.0).rgb;
            break;
        }
        Triangle triangle = triangles[hit.triangle];
        vec4 albedo = unpackUnorm4x8(triangle.albedo), finish = unpackUnorm4x8(triangle.finish);
        vec3 outward = safeNormalize(cross(triangle.edge1, triangle.edge2)), n = faceforward(outward, ray, outward);
        origin += ray * hit.t;
        color += carried * albedo.rgb * max(triangle.emission, 0.0);

        if (DIELECTRICS && albedo.a < 0.3) {
            vec3 through = refract(ray, n, dot(outward, ray) < 0.0 ? 1.0 / 1.5 : 1.5);
            bool mirrored = dot(through, through) < 0.5 || nextRandom(seed) < fresnel(vec3(0.04), -dot(ray, n)).x;
            ray = mirrored ? reflect(ray, n) : through;
            continue;
        }
        Surface s = makeSurface(origin, n, origin - ray, albedo.rgb, finish.x, finish.y);
        if (SUN_SAMPLING && dot(n, toSun) > 0.0 && trace(origin, toSun, true).t == MISS) {
            color += carried * view.sunColor * reflectedLight(s, toSun);
        }
        vec3 scatter = safeNormalize(randomVector(seed));
        bool glossy = nextRandom(seed) < finish.y;
        ray = safeNormalize(glossy ? reflect(ray, n) + scatter * square(s.roughness) : n + 0.9 * scatter);
        carried *= glossy ? s.specular : s.diffuse;
        if (ROULETTE) {
            float survival = clamp(maxOf(carried), 0.3, 1.0);
            if (nextRandom(seed) > survival) break;
            carried /= survival;
        }
    }
    radiance[texel] += vec4(color, 1.0);
}
