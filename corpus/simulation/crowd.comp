// Steers agents by their nearest neighbours, and moves them through a small state machine.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool ANTICIPATION = true;
layout(constant_id = 1) const bool FLOCKING = true;
layout(constant_id = 2) const bool FLOW_FIELD = true;
layout(constant_id = 3) const bool THREATS = true;

layout(local_size_x = 32) in;
const int NEAREST = 4;
const uint IDLE = 0u, WALKING = 1u, FLEEING = 2u, FOLLOWING = 3u;

struct Agent { vec2 position, velocity, goal; uint state, team; };

layout(set = 1, binding = 0) buffer Agents { Agent agents[]; };
layout(set = 1, binding = 1) uniform sampler2D flowField;

layout(push_constant) uniform Parameters {
    vec4 threats[3];
} params;

shared vec4 motions[32];
shared uint teams[32];

// Seconds until two discs touch, or a negative number.
float timeToCollision(vec2 offset, vec2 closing) {
    float a = dot(closing, closing), b = dot(offset, closing), discriminant = b * b - a * (dot(offset, offset) - 0.04);
    return discriminant > 0.0 && a > 0.01 ? (b - sqrt(discriminant)) / a : -1.0;
}

void main() {
    uint lane = gl_LocalInvocationIndex, index = gl_GlobalInvocationID.x;
    bool present = index < uint(agents.length());
    Agent self = Agent(vec2(100.0), vec2(0.0), vec2(0.0), IDLE, 0u);
    if (present) self = agents[index];
    motions[lane] = vec4(self.position, self.velocity);
    teams[lane] = self.team & 1u;
    barrier();
    if (!present) return;

    uint neighbours[NEAREST];
    float distances[NEAREST];
    int count = 0;
    for (uint step = 1u; step < 12u; step++) {
        uint other = (lane + step) & 31u;
        float apart = distance(motions[other].xy, self.position);
        if (apart > 1.5 || (count == NEAREST && apart >= distances[NEAREST - 1])) continue;
        int slot = min(count, NEAREST - 1);
        for (; slot > 0 && distances[slot - 1] > apart; slot--) {
            distances[slot] = distances[slot - 1];
            neighbours[slot] = neighbours[slot - 1];
        }
        distances[slot] = apart;
        neighbours[slot] = other;
        count = min(count + 1, NEAREST);
    }

    uint state = self.state & 3u, seed = hash(uvec3(index, view.frame, 1u));
    for (int i = 0; THREATS && i < 3; i++) {
        if (distance(params.threats[i].xy, self.position) < params.threats[i].z) {
            state = FLEEING;
            self.goal = 2.0 * self.position - params.threats[i].xy;
            break;
        }
    }
    vec2 wanted = self.goal - self.position;
    switch (state) {
    case IDLE:
        wanted = vec2(0.0);
        if (nextRandom(seed) > 0.5) break;
        self.goal = randomVector(seed).xy;
        state = WALKING;
        break;
    case FOLLOWING:
        if (count > 0) {
            wanted = motions[neighbours[0]].xy - self.position;
            break;
        }
        state = WALKING; // nobody is left to follow
    case WALKING:
        if (length(wanted) < 0.5) state = IDLE;
        if (FLOW_FIELD) wanted += textureLod(flowField, self.position, 0.0).xy - 0.5;
        break;
    default:
        wanted *= 3.0;
    }

    vec2 force = wanted - self.velocity;
    for (int i = 0; i < count; i++) {
        vec4 relative = motions[neighbours[i]] - motions[lane];
        force -= relative.xy / (0.1 + square(distances[i]));
        if (FLOCKING && teams[neighbours[i]] == teams[lane]) force += 0.3 * relative.xy + 0.5 * relative.zw;
        float seconds = ANTICIPATION ? timeToCollision(relative.xy, -relative.zw) : -1.0;
        if (seconds > 0.0) force -= (relative.xy + relative.zw * seconds) / (0.1 + seconds);
    }
    self.velocity += 0.05 * force / max(0.2 * length(force), 1.0);
    agents[index] = Agent(self.position + 0.05 * self.velocity, self.velocity, self.goal, state, self.team);
}
