// A sum of Gerstner waves, fewer of them far from the camera.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(constant_id = 0) const bool SHORELINE = true;

layout(set = 1, binding = 0) uniform Waves { vec4 waves[8]; }; // direction, steepness, frequency
layout(set = 1, binding = 1) uniform sampler2D seabedMap;

layout(location = 0) in vec2 inGround;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out float crest;

void main() {
    vec3 p = vec3(inGround.x, 0.0, inGround.y), tangent = vec3(1.0, 0.0, 0.0), binormal = vec3(0.0, 0.0, 1.0);
    float damping = SHORELINE ? saturate(textureLod(seabedMap, inGround, 0.0).r * 2.0) : 1.0;
    int count = 8 - int(min(distance(p, view.eye) * 2.0, 6.0));
    for (int i = 0; i < count; i++) {
        vec2 d = waves[i].xy;
        float frequency = 0.5 + abs(waves[i].w), steepness = waves[i].z * damping * 0.2;
        vec2 phase = unitVector(frequency * dot(d, inGround) - sqrt(frequency) * view.time);
        p += steepness / frequency * vec3(d.x * phase.x, phase.y, d.y * phase.x);
        vec3 slope = steepness * vec3(-d.x * phase.y, phase.x, -d.y * phase.y);
        tangent += d.x * slope;
        binormal += d.y * slope;
    }
    position = p;
    normal = cross(binormal, tangent);
    crest = saturate(1.0 - normal.y);
    gl_Position = view.worldToClip * vec4(p, 1.0);
}
