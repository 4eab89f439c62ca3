#version 460
// One output of each kind of number; the manifest gives the formats.
layout(location = 0) in vec4 color;
layout(location = 1) flat in uvec4 counts;
layout(location = 2) flat in ivec4 steps;
layout(location = 0) out vec4 first;
layout(location = 1) out vec4 second;
layout(location = 2) out uvec4 outCounts;
layout(location = 3) out ivec4 outSteps;

void main() {
    first = color;
    second = color.wzyx;
    outCounts = counts & 3u;
    outSteps = -(steps & 1);
}
