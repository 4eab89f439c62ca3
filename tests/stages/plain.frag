#version 460
layout(location = 0) in vec4 color;
layout(location = 0) out vec4 result;
layout(location = 1) out int id;

void main() {
    result = color;
    id = gl_PrimitiveID;
}
