// Instanced static meshes.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/view.glsl"

layout(set = 1, binding = 0) readonly buffer Instances { mat4 objectToWorld[32]; };

layout(location = 0) in vec3 inPosition;
layout(location = 1) in vec4 inNormal;
layout(location = 2) in vec4 inTangent;
layout(location = 3) in vec2 inUv;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec4 tangent;
layout(location = 3) out vec2 uv;
layout(location = 4) flat out uint material;

void main() {
    mat4 transform = objectToWorld[gl_InstanceIndex & 31];
    position = (transform * vec4(inPosition, 1.0)).xyz;
    normal = mat3(transform) * inNormal.xyz;
    tangent = vec4(mat3(transform) * inTangent.xyz, inTangent.w);
    uv = inUv;
    material = uint(gl_InstanceIndex);
    gl_Position = view.worldToClip * vec4(position, 1.0);
    gl_Position.xy += view.jitter * gl_Position.w;
}
