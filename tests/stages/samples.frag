#version 460
#extension GL_ARB_shader_stencil_export : require
layout(location = 0) sample in vec4 atSample;
layout(location = 1) in vec2 moved;
layout(location = 0) out vec4 color;
layout(location = 1) out vec4 places;
layout(location = 2) out ivec2 ids;

void main() {
    color = atSample + vec4(gl_SamplePosition, gl_FragCoord.xy);
    places = vec4(interpolateAtSample(moved, 0), interpolateAtOffset(moved, vec2(0.25, -0.125)));
    ids = ivec2(gl_SampleID, gl_SampleMaskIn[0]);
    gl_SampleMask[0] = gl_SampleMaskIn[0] ^ 6;
    gl_FragStencilRefARB = gl_SampleID + 3;
}
