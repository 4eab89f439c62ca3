#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
layout(location = 0) in dvec3 wide;
layout(location = 2) in f16vec4 narrow;
layout(location = 3) in i16vec2 small;
layout(location = 4) in vec4 position;
layout(location = 0) flat out dvec3 outWide;
layout(location = 2) out f16vec4 outNarrow;
layout(location = 3) flat out i16vec2 outSmall;

void main() {
    gl_Position = position;
    outWide = wide.zyx;
    outNarrow = narrow;
    outSmall = small;
}
