#version 460
layout(DOMAIN) in;
layout(location = 0) in vec4 color[];
layout(location = 1) patch in vec4 mean;
layout(location = 0) out vec4 outColor;

void main() {
    gl_Position = mix(gl_in[0].gl_Position, gl_in[3].gl_Position, gl_TessCoord.x);
    outColor = color[gl_PrimitiveID % gl_PatchVerticesIn] * gl_TessCoord.y + mean * gl_TessLevelOuter[1];
}
