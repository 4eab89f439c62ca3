#version 460
#extension GL_EXT_multiview : require
layout(location = 0) in vec4 position;
layout(location = 0) out vec4 color;
layout(push_constant) uniform Views { vec4 eyes[2]; vec4 tints[10]; };

void main() {
    gl_Position = position + eyes[gl_ViewIndex];
    color = vec4(0.0);
    for (int i = 0; i < 10; i++) color += tints[i] * position;
}
