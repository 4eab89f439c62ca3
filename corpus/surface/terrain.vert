// A clipmap grid that morphs towards the next coarser level.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(set = 1, binding = 0) uniform sampler2D heightMap;

layout(push_constant) uniform Parameters {
    vec2 origin;
    float spacing;
    float level;
} params;

layout(location = 0) in uvec2 inCell;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;

void main() {
    vec2 cell = vec2(inCell & 63u) / 32.0;
    float morph = saturate(distance(params.origin + cell * params.spacing, view.eye.xz) - 1.0);
    vec2 ground = params.origin + (cell - vec2(inCell & 1u) / 32.0 * morph) * params.spacing;
    float lod = abs(params.level) + morph;
    float height = textureLod(heightMap, ground, lod).r;
    float east = textureLodOffset(heightMap, ground, lod, ivec2(1, 0)).r;
    float north = textureLodOffset(heightMap, ground, lod, ivec2(0, 1)).r;
    position = vec3(ground.x, height, ground.y);
    normal = vec3(height - east, 0.5, height - north);
    gl_Position = view.worldToClip * vec4(position, 1.0);
}
