#version 460
#extension GL_ARB_shader_viewport_layer_array : require
// Writes all that the rasterizer takes, and varyings that linking can drop or share.
layout(location = 0) in vec4 position;
layout(location = 1) in vec4 color;
layout(location = 0) out vec4 smoothColor;
layout(location = 1) flat out vec2 flatColor;
layout(location = 2) noperspective out vec2 linearColor;
layout(location = 3) centroid out vec3 partlyConstant;
layout(location = 4) out vec4 unread;
out gl_PerVertex {
    vec4 gl_Position;
    float gl_PointSize;
    float gl_ClipDistance[3];
    float gl_CullDistance[2];
};

void main() {
    gl_Position = position;
    gl_PointSize = color.w;
    gl_Layer = gl_InstanceIndex & 3;
    gl_ViewportIndex = gl_InstanceIndex & 7;
    for (int i = 0; i < 3; i++) gl_ClipDistance[i] = position[i] + 2.0;
    for (int i = 0; i < 2; i++) gl_CullDistance[i] = color[i] + 2.0;
    smoothColor = color;
    flatColor = vec2(color.x, position.y);
    linearColor = color.zw;
    partlyConstant = vec3(0.25, position.x * color.y, 1.0);
    unread = position * color;
}
