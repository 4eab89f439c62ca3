// The two moments of depth that variance shadow maps store.
#version 460

layout(constant_id = 0) const bool ALPHA_TEST = true;

layout(set = 1, binding = 1) uniform sampler2D opacityMap;

layout(location = 0) in vec3 position;
layout(location = 1) in vec2 uv;
layout(location = 0) out vec2 outMoments;

void main() {
    float depth = length(position);
    vec2 slope = vec2(dFdx(depth), dFdy(depth));
    if (ALPHA_TEST && texture(opacityMap, uv).a < 0.5) discard;
    outMoments = vec2(depth, depth * depth + 0.25 * dot(slope, slope));
}
