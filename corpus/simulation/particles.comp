// Emits, moves and collides particles.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool TURBULENCE = true;
layout(constant_id = 1) const bool FORCE_FIELDS = true;
layout(constant_id = 2) const bool COLLIDERS = true;
layout(constant_id = 3) const bool DEPTH_COLLISIONS = true;
layout(constant_id = 4) const bool BOUNDS = true;

layout(local_size_x = 64) in;

struct Particle { vec3 position; float life; vec3 velocity; uint color; };
struct Shape { vec3 center; uint kind; vec3 extent; float strength; };

layout(set = 1, binding = 0) buffer Particles { Particle particles[]; };
layout(set = 1, binding = 1) uniform Effect {
    Shape emitter, fields[4], colliders[4];
    vec4 gradient[4];
    vec3 gravity;
    uint fieldCount;
};
layout(set = 1, binding = 2) buffer Bounds { ivec4 lowest, highest; };
layout(set = 1, binding = 3) uniform sampler2D depthMap;
layout(set = 1, binding = 4) uniform sampler2D normalMap;

Particle emit(uint seed) {
    vec3 offset = randomVector(seed);
    switch (emitter.kind % 3u) {
    case 0u: offset = safeNormalize(offset); break;
    case 1u: offset.xz = unitVector(offset.x * PI) * offset.y; break;
    }
    return Particle(emitter.center + offset * emitter.extent, 0.5 + nextRandom(seed), offset * emitter.strength, 0u);
}

vec3 fieldForce(Shape field, Particle p) {
    vec3 offset = field.center - p.position;
    float falloff = field.strength / (1.0 + dot(offset, offset));
    switch (field.kind & 3u) {
    case 0u: return offset * falloff;
    case 1u: return cross(offset, field.extent) * falloff;
    case 2u: return (field.extent - p.velocity) * falloff;
    default: return -p.velocity * length(p.velocity) * abs(falloff);
    }
}

void bounce(inout Particle p, vec3 normal, float depth) {
    p.position += normal * depth;
    if (dot(p.velocity, normal) < 0.0) p.velocity = 0.6 * reflect(p.velocity, normal);
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= uint(particles.length())) return;
    Particle p = particles[index];
    if (p.life <= 0.0) p = emit(hash(uvec3(index, view.frame, 0u)));

    // Fast particles take more, shorter steps.
    int steps = 1 + int(min(length(p.velocity), 2.5));
    float dt = 0.05 / float(steps);
    for (int step = 0; step < steps; step++) {
        vec3 force = gravity;
        if (TURBULENCE) {
            force += vec3(valueNoise(p.position), valueNoise(p.position.yzx + 7.0), valueNoise(p.position.zxy + 13.0)) - 0.5;
        }
        for (uint i = 0u; FORCE_FIELDS && i < min(fieldCount, 4u); i++) force += fieldForce(fields[i], p);
        p.velocity += force * dt;
        p.position += p.velocity * dt;
        for (int i = 0; COLLIDERS && i < 4; i++) {
            vec3 offset = p.position - colliders[i].center;
            bool plane = (colliders[i].kind & 1u) != 0u;
            vec3 normal = safeNormalize(plane ? colliders[i].extent : offset);
            float gap = dot(offset, normal) - (plane ? 0.0 : abs(colliders[i].strength));
            if (gap < 0.0) {
                bounce(p, normal, -gap);
                break;
            }
        }
    }
    if (DEPTH_COLLISIONS) {
        vec3 screen = screenPosition(p.position);
        float behind = textureLod(depthMap, screen.xy, 0.0).r - screen.z;
        if (behind > 0.0 && behind < 0.5) bounce(p, decodeOctahedral(textureLod(normalMap, screen.xy, 0.0).xy), behind);
    }
    p.life -= 0.05;
    float age = saturate(p.life) * 2.99;
    p.color = packUnorm4x8(mix(gradient[int(age)], gradient[int(age) + 1], fract(age)));
    particles[index] = p;

    for (int axis = 0; BOUNDS && axis < 3; axis++) {
        int cell = int(clamp(p.position[axis], -1000.0, 1000.0));
        atomicMin(lowest[axis], cell - 1);
        atomicMax(highest[axis], cell + 1);
    }
}
