#version 460
#extension GL_EXT_multiview : require
layout(location = 0) in vec4 color;
layout(location = 0) out vec4 result;

void main() {
    result = color + float(gl_ViewIndex);
}
