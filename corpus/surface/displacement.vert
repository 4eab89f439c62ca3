// Control points of a tessellated mesh.
#version 460


layout(push_constant) uniform Parameters {
    mat4 objectToWorld;
} params;

layout(location = 0) in vec3 inPosition;
layout(location = 1) in vec3 inNormal;
layout(location = 2) in vec2 inUv;
layout(location = 0) out vec3 position;
layout(location = 1) out vec3 normal;
layout(location = 2) out vec2 uv;

void main() {
    position = (params.objectToWorld * vec4(inPosition, 1.0)).xyz;
    normal = mat3(params.objectToWorld) * inNormal;
    uv = inUv;
}
