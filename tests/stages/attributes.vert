#version 460
// Passes on one attribute of each kind of number; the manifest gives the formats.
layout(location = 0) in vec4 first;
layout(location = 1) in vec4 second;
layout(location = 2) in uvec4 counts;
layout(location = 3) in ivec4 steps;
layout(location = 4) in vec4 sparse;
layout(location = 0) out vec4 color;
layout(location = 1) flat out uvec4 outCounts;
layout(location = 2) flat out ivec4 outSteps;
layout(location = 3) out vec2 some;
layout(location = 4) flat out ivec4 ids;

void main() {
    gl_Position = first;
    color = second;
    outCounts = counts;
    outSteps = steps;
    some = sparse.yw;
    ids = ivec4(gl_VertexIndex, gl_InstanceIndex, gl_BaseVertex + gl_DrawID, gl_BaseInstance);
}
