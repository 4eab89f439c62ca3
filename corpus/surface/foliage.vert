// Trees and grass: wind through a hierarchy of branches, and bending away from characters.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool GUSTS = true;
layout(constant_id = 1) const bool BRANCHES = true;
layout(constant_id = 2) const bool TRAMPLING = true;
layout(constant_id = 3) const bool BILLBOARD = true;

struct Plant { vec3 root; float scale; vec4 rotation; };
struct Branch { vec3 pivot; uint parent; vec3 axis; float stiffness; };

layout(set = 1, binding = 0) readonly buffer Plants { Plant plants[32]; Branch branches[32]; };
layout(set = 1, binding = 1) uniform Wind { vec3 wind; uint bodyCount; vec4 bodies[4]; };

layout(location = 0) in vec4 inPosition;
layout(location = 1) in vec4 inNormal;
layout(location = 2) in vec2 inUv;
layout(location = 3) in vec4 inSway;
layout(location = 0) out vec3 normal;
layout(location = 1) out vec2 uv;
layout(location = 2) flat out float fade;

void main() {
    Plant plant = plants[gl_InstanceIndex & 31];
    vec3 p = inPosition.xyz, n = inNormal.xyz, blow = wind;
    if (GUSTS) blow *= 0.5 + fractalNoise(plant.root - wind * view.time, 2);

    uint branch = uint(inSway.w * 31.5);
    for (int level = 0; BRANCHES && level < 4 && branch > 3u; level++) {
        Branch b = branches[branch];
        float angle = sin(view.time * 2.0 + float(branch)) * length(blow) * 0.1 / (1.0 + abs(b.stiffness));
        vec4 turn = vec4(safeNormalize(cross(b.axis, blow)) * sin(angle), cos(angle));
        p = b.pivot + rotate(turn, p - b.pivot);
        n = rotate(turn, n);
        branch = b.parent & 31u;
    }
    vec4 flutter = sin(view.time * vec4(1.9, 0.8, 0.4, 0.2) + inSway.y * 6.0);
    p += n * inSway.x * dot(flutter, vec4(0.02));

    if (BILLBOARD) {
        mat3 facing = basisAround(safeNormalize(view.eye - plant.root));
        p = facing * p;
        n = facing * n;
    } else {
        p = rotate(plant.rotation, p);
        n = rotate(plant.rotation, n);
    }
    p *= plant.scale;
    vec3 bend = blow * square(inSway.z);
    for (uint i = 0u; TRAMPLING && i < min(bodyCount, 4u); i++) {
        vec3 away = plant.root + p - bodies[i].xyz;
        float overlap = 1.0 + bodies[i].w - length(away);
        if (overlap > 0.0) bend += safeNormalize(away) * overlap * inSway.z;
    }
    p = plant.root + safeNormalize(p + bend) * length(p);

    normal = n;
    uv = inUv;
    fade = saturate(4.0 - distance(plant.root, view.eye));
    gl_Position = view.worldToClip * vec4(p, 1.0);
}
