#version 460
layout(location = 0) in vec4 smoothColor;
layout(location = 1) flat in vec2 flatColor;
layout(location = 2) noperspective in vec2 linearColor;
layout(location = 3) centroid in vec3 partlyConstant;
in float gl_ClipDistance[3];
in float gl_CullDistance[2];
layout(location = 0) out vec4 color;
layout(location = 1) out vec4 other;
layout(location = 2) out ivec4 ids;

void main() {
    color = smoothColor + vec4(flatColor, linearColor);
    other = vec4(partlyConstant * gl_FragCoord.w, gl_ClipDistance[1] + gl_CullDistance[1]);
    ids = ivec4(gl_PrimitiveID, gl_Layer, gl_ViewportIndex, gl_FrontFacing);
    gl_FragDepth = gl_FragCoord.z * 0.5;
}
