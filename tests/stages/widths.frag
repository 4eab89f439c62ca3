#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) flat in dvec3 wide;
layout(location = 2) in f16vec4 narrow;
layout(location = 3) flat in i16vec2 small;
layout(location = 0) out f16vec4 color;
layout(location = 1) out uvec4 bits;
layout(location = 2) out i16vec2 steps;

void main() {
    color = narrow;
    bits = uvec4(unpackDouble2x32(wide.x), unpackDouble2x32(wide.z));
    steps = small;
}
