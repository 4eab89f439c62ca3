#version 460
layout(location = 0) in vec4 color;
layout(location = 0, index = 0) out vec4 source;
layout(location = 0, index = 1) out vec4 factor;

void main() {
    if (color.x < 0.25) discard;
    source = color;
    factor = vec4(gl_PointCoord, color.xy);
}
