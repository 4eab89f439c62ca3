// Position-based dynamics on a patch of cloth that stays in shared memory.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool SHEAR = true;
layout(constant_id = 1) const bool BENDING = true;
layout(constant_id = 2) const bool AERODYNAMICS = true;
layout(constant_id = 3) const bool CAPSULES = true;
layout(constant_id = 4) const bool TETHERS = true;

layout(local_size_x = 8, local_size_y = 8) in;

struct Vertex { vec3 position; float inverseMass; vec3 previous; float tether; };

layout(set = 1, binding = 0) buffer Patch { Vertex vertices[]; };
layout(set = 1, binding = 1) uniform Settings { vec4 capsuleEnds[4]; vec3 wind; float spacing; vec3 anchor; uint iterations; };

shared vec4 points[8][8];

bool inPatch(ivec2 cell) { return all(lessThan(uvec2(cell), uvec2(8u))); }

// Springs to the four neighbours that quarter turns of `offset` reach.
vec3 springs(ivec2 cell, vec4 self, ivec2 offset, float stiffness) {
    vec3 correction = vec3(0.0);
    float rest = length(vec2(offset)) * positive(spacing);
    for (int turn = 0; turn < 4; turn++, offset = ivec2(-offset.y, offset.x)) {
        if (!inPatch(cell + offset)) continue;
        vec4 other = points[cell.y + offset.y][cell.x + offset.x];
        vec3 apart = other.xyz - self.xyz;
        correction += apart * (1.0 - rest / (0.1 + length(apart))) * self.w / (self.w + other.w);
    }
    return 0.25 * stiffness * correction;
}

void main() {
    ivec2 cell = ivec2(gl_LocalInvocationID.xy);
    uint index = gl_WorkGroupID.x * 64u + gl_LocalInvocationIndex;
    bool present = index < uint(vertices.length());
    Vertex vertex = Vertex(vec3(0.0), 0.0, vec3(0.0), 0.0);
    if (present) vertex = vertices[index];
    vec3 velocity = vertex.position - vertex.previous;
    vec4 self = vec4(vertex.position, max(vertex.inverseMass, 0.0));
    bool free = self.w > 0.0;
    points[cell.y][cell.x] = self;
    barrier();

    if (AERODYNAMICS) {
        ivec2 low = max(cell - 1, 0), high = min(cell + 1, 7);
        vec3 n = safeNormalize(cross(points[cell.y][high.x].xyz - points[cell.y][low.x].xyz, points[high.y][cell.x].xyz - points[low.y][cell.x].xyz));
        vec3 air = wind * valueNoise(self.xyz + view.time) - velocity;
        velocity += 0.1 * n * dot(n, air) * length(air);
        barrier();
    }
    if (free) self.xyz += 0.98 * velocity - vec3(0.0, 0.01, 0.0);

    for (uint iteration = 0u; iteration < clamp(iterations, 1u, 3u); iteration++) {
        points[cell.y][cell.x] = self;
        barrier();
        if (free) {
            vec3 correction = springs(cell, self, ivec2(1, 0), 1.0);
            if (SHEAR) correction += springs(cell, self, ivec2(1, 1), 0.5);
            if (BENDING) correction += springs(cell, self, ivec2(2, 0), 0.2);
            self.xyz += correction;
            for (int i = 0; CAPSULES && i < 4; i += 2) {
                vec3 axis = capsuleEnds[i + 1].xyz - capsuleEnds[i].xyz;
                vec4 nearest = mix(capsuleEnds[i], capsuleEnds[i + 1], saturate(dot(self.xyz - capsuleEnds[i].xyz, axis) / positive(dot(axis, axis))));
                if (distance(self.xyz, nearest.xyz) < abs(nearest.w)) self.xyz = nearest.xyz + safeNormalize(self.xyz - nearest.xyz) * abs(nearest.w);
            }
            if (TETHERS && distance(self.xyz, anchor) > 1.0 + abs(vertex.tether)) {
                self.xyz = anchor + safeNormalize(self.xyz - anchor) * (1.0 + abs(vertex.tether));
            }
        }
        barrier();
    }
    if (present) {
        vertices[index].position = self.xyz;
        vertices[index].previous = vertex.position;
    }
}
