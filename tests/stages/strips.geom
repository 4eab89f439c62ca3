#version 460
// With VARIES, the number of vertices is known only at run time.
layout(triangles, invocations = INVOCATIONS) in;
layout(OUTPUT, max_vertices = 7) out;
layout(location = 0) in vec4 color[];
layout(location = 0) out vec4 outColor;

void main() {
    int count = VARIES != 0 ? (gl_PrimitiveIDIn * 3 + gl_InvocationID + 5) % 8 : 7;
    for (int i = 0; i < count; i++) {
        gl_Position = gl_in[i % 3].gl_Position + float(i);
        outColor = vec4(color[2 - i % 3].xy, gl_InvocationID, 1.0);
        gl_PrimitiveID = gl_PrimitiveIDIn + 1;
        gl_Layer = gl_InvocationID;
        EmitVertex();
        if (i == 3) EndPrimitive();
    }
}
