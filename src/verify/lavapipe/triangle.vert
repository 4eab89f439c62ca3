#version 450
layout(location = 0) in vec4 color;
layout(location = 1) in vec4 normal;
layout(location = 2) in vec4 halves;
layout(location = 3) in ivec4 bytes;
layout(binding = 0) uniform Frame {
    mat4 columns;
    layout(row_major) mat3x4 rows;
    vec3 offsets[4];
};
layout(location = 0) out vec4 perspective;
layout(location = 1) noperspective out vec2 linear;
layout(location = 2) flat out ivec4 whole;
layout(location = 3) flat out vec4 first;

void main() {
    int corner = gl_VertexIndex % 3;
    gl_Position = vec4(corner == 1 ? 1 : -1, corner == 2 ? 1 : -1, 0.25 * corner, 1) * (1 << corner);
    perspective = columns * color + rows * offsets[gl_InstanceIndex];
    linear = normal.xy + halves.xy;
    whole = bytes + ivec4(gl_VertexIndex, gl_InstanceIndex, 0, 0);
    first = normal * halves.wxyw + halves.z;
}
