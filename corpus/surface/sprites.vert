// Expands particles into quads, and lights them per vertex.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/shadows.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const int ALIGNMENT = 0; // to the camera, to the velocity, or to the ground
layout(constant_id = 1) const bool LOCAL_LIGHTS = true;
layout(constant_id = 2) const bool SUN_SHADOW = true;

struct Sprite { vec3 position; float size; vec3 velocity; uint color; float spin, frame; };
layout(set = 1, binding = 0) readonly buffer Sprites { Sprite sprites[64]; };

layout(location = 0) out vec4 color;
layout(location = 1) out vec2 uv;
layout(location = 2) flat out float frame;
layout(location = 3) out vec3 direct;

void main() {
    Sprite sprite = sprites[(gl_VertexIndex / 4) & 63];
    uv = vec2(gl_VertexIndex & 1, (gl_VertexIndex >> 1) & 1);
    vec2 turn = unitVector(sprite.spin), corner = mat2(turn, -turn.y, turn.x) * (uv - 0.5) * sprite.size;
    vec3 toEye = safeNormalize(view.eye - sprite.position), p = sprite.position;
    if (ALIGNMENT == 0) p += basisAround(toEye) * vec3(corner, 0.0);
    else if (ALIGNMENT == 1) p += safeNormalize(cross(sprite.velocity, toEye)) * corner.x + sprite.velocity * corner.y;
    else p.xz += corner;

    direct = view.sunColor * phaseFunction(-dot(toEye, safeNormalize(view.sunDirection)), 0.3);
    if (SUN_SHADOW) direct *= sunShadow(p, toEye, SHADOW_PCF, sprite.spin);
    color = unpackUnorm4x8(sprite.color);
    vec3 local = vec3(0.1);
    for (uint i = 0u; LOCAL_LIGHTS && i < min(lightCount, 4u); i++) {
        vec3 toLight;
        float arriving = incidentLight(lights[i], p, toLight);
        if (arriving > 0.001) local += lights[i].color * arriving * phaseFunction(-dot(toEye, toLight), 0.3);
    }
    color.rgb = applyHeightFog(color.rgb * local, p);
    frame = saturate(sprite.frame) * 15.0;
    gl_Position = view.worldToClip * vec4(p, 1.0);
}
