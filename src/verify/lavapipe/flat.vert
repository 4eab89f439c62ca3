#version 450
// The interface of a random vertex shader, with a triangle that has no perspective.
layout(location = 0) in uvec4 words;
layout(location = 1) in vec4 floats;
layout(location = 0) out uvec4 flatWords;
layout(location = 1) out vec4 smoothFloats;

void main() {
    int corner = gl_VertexIndex % 3;
    gl_Position = vec4(corner == 1 ? 1 : -1, corner == 2 ? 1 : -1, 0.5, 1);
    flatWords = words;
    // Short fractions are interpolated exactly, in whatever order.
    smoothFloats = floor(floats * 16.0) / 16.0;
}
