// Smoothed-particle hydrodynamics, with neighbours found through a hashed grid.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/math.glsl"

layout(constant_id = 0) const bool VISCOSITY = true;
layout(constant_id = 1) const bool SURFACE_TENSION = true;
layout(constant_id = 2) const bool VORTICITY = true;
layout(constant_id = 3) const bool HEAT = true;
layout(constant_id = 4) const bool CONTAINER = true;

layout(local_size_x = 64) in;

struct Particle { vec3 position; float density; vec3 velocity; float temperature; };

layout(set = 1, binding = 0) readonly buffer Current { uint cells[64]; Particle particles[128]; }; // a cell is a count in 2 bits, then its first particle
layout(set = 1, binding = 1) writeonly buffer Next { Particle next[]; };
layout(set = 1, binding = 2) uniform sampler3D containerDistance;

layout(push_constant) uniform Parameters {
    vec3 gravity;
    float stiffness;
    float viscosity;
    float tension;
} params;

const float RADIUS = 1.5;

float densityOf(Particle p) { return 0.5 + abs(p.density); }
float pressureOf(Particle p) { return params.stiffness * (square(densityOf(p)) - 1.0); }

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= min(uint(next.length()), 128u)) return;
    Particle self = particles[index];
    ivec3 base = ivec3(floor(clamp(self.position / (2.0 * RADIUS), -100.0, 100.0) - 0.5));

    vec3 force = params.gravity, smoothed = vec3(0.0), curl = vec3(0.0), gradient = vec3(0.0);
    float density = 1.0, heat = 0.0;
    for (int corner = 0; corner < 8; corner++) {
        uint cell = cells[hash(uvec3(base + (ivec3(corner, corner >> 1, corner >> 2) & 1))) & 63u];
        for (uint i = 0u; i < (cell & 3u); i++) {
            uint otherIndex = ((cell >> 2) + i) & 127u;
            Particle other = particles[otherIndex];
            vec3 offset = self.position - other.position;
            if (otherIndex == index || dot(offset, offset) > RADIUS * RADIUS) continue;

            float closeness = 1.0 - length(offset) / RADIUS, weight = square(closeness) * closeness / densityOf(other);
            vec3 slope = safeNormalize(offset) * square(closeness) / densityOf(other), relative = other.velocity - self.velocity;
            density += weight;
            force += 0.5 * (pressureOf(self) + pressureOf(other)) * slope;
            gradient += slope;
            if (VISCOSITY) {
                smoothed += relative * weight;
                if (dot(relative, offset) > 0.0) force += params.viscosity * dot(relative, offset) * slope;
            }
            if (SURFACE_TENSION) force -= params.tension * offset * (closeness > 0.5 ? 2.0 * weight - 0.1 : weight);
            if (VORTICITY) curl += cross(relative, slope);
            if (HEAT) heat += (other.temperature - self.temperature) * weight;
        }
    }
    if (VORTICITY) force += 0.2 * cross(safeNormalize(gradient), curl);
    if (HEAT) force -= 0.1 * params.gravity * self.temperature;
    vec3 velocity = self.velocity + 0.02 * force / density + 0.1 * smoothed, position = self.position + 0.02 * velocity;
    for (int attempt = 0; CONTAINER && attempt < 3; attempt++) {
        vec4 wall = textureLod(containerDistance, position * 0.25 + 0.5, 0.0) * 2.0 - 1.0;
        if (wall.w > 0.0) break;
        position -= wall.xyz * wall.w;
        velocity -= 1.3 * wall.xyz * min(dot(velocity, wall.xyz), 0.0);
    }
    next[index] = Particle(position, density, velocity, self.temperature + 0.05 * heat);
}
