// Sends each triangle to the faces of the cube that it touches.
#version 460

layout(constant_id = 0) const bool CULL_FACES = true;
layout(constant_id = 1) const bool CULL_BACK = true;

layout(triangles) in;
layout(triangle_strip, max_vertices = 18) out;

layout(set = 1, binding = 0) uniform Faces { mat4 lightToFace[6]; uint staleFaces; };

layout(location = 0) in vec3 inPosition[];
layout(location = 1) in vec2 inUv[];
layout(location = 0) out vec3 position;
layout(location = 1) out vec2 uv;

uint outsidePlanes(vec4 clip) {
    return uint(clip.x < -clip.w) | uint(clip.x > clip.w) << 1 | uint(clip.y < -clip.w) << 2 | uint(clip.y > clip.w) << 3;
}

void main() {
    if (CULL_BACK && dot(cross(inPosition[1] - inPosition[0], inPosition[2] - inPosition[0]), inPosition[0]) > 0.0) return;
    for (int face = 0; face < 6; face++) {
        if ((staleFaces & (1u << face)) == 0u) continue;
        vec4 clip[3];
        for (int i = 0; i < 3; i++) clip[i] = lightToFace[face] * vec4(inPosition[i], 1.0);
        if (CULL_FACES && (outsidePlanes(clip[0]) & outsidePlanes(clip[1]) & outsidePlanes(clip[2])) != 0u) continue;
        for (int i = 0; i < 3; i++) {
            gl_Layer = face;
            gl_Position = clip[i];
            position = inPosition[i];
            uv = inUv[i];
            EmitVertex();
        }
        EndPrimitive();
    }
}
