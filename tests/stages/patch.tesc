#version 460
// With SHARES, invocations read and write one another's data.
layout(vertices = 4) out;
layout(location = 0) in vec4 color[];
layout(location = 0) out vec4 outColor[];
layout(location = 1) patch out vec4 mean;

void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_InvocationID].gl_Position;
#if SHARES
    outColor[gl_InvocationID] = color[(gl_InvocationID + 1) % gl_PatchVerticesIn];
    gl_TessLevelOuter[gl_InvocationID] = 2.0 + abs(color[gl_InvocationID].x);
    barrier();
    if (gl_InvocationID == 2) mean = outColor[0] + outColor[3] + gl_TessLevelOuter[1];
#else
    outColor[gl_InvocationID] = color[gl_InvocationID];
    if (gl_InvocationID == 0) {
        for (int i = 0; i < 4; i++) gl_TessLevelOuter[i] = 2.0 + abs(color[0][i]);
        mean = gl_in[0].gl_Position + float(gl_PrimitiveID);
    }
#endif
    gl_TessLevelInner[0] = 3.0;
    gl_TessLevelInner[1] = 4.0;
}
