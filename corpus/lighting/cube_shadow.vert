// Casters of a point light's shadow, relative to the light.
#version 460


layout(push_constant) uniform Parameters {
    mat4 objectToLight;
} params;

layout(location = 0) in vec3 inPosition;
layout(location = 1) in vec2 inUv;
layout(location = 0) out vec3 position;
layout(location = 1) out vec2 uv;

void main() {
    position = (params.objectToLight * vec4(inPosition, 1.0)).xyz;
    uv = inUv;
}
