// Interprets a material's node graph, as editors do while the real shader compiles.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/color.glsl"
#include "../include/noise.glsl"

layout(constant_id = 0) const bool PER_PIXEL_PROGRAM = true;
layout(constant_id = 1) const bool PROCEDURAL = true;
layout(constant_id = 2) const bool BLEND_MODES = true;
layout(constant_id = 3) const bool BRANCHING = true;
layout(constant_id = 4) const bool TEXTURES = true;

// A node is an opcode in bits 0 to 3, and three register numbers above it.
layout(set = 1, binding = 0) readonly buffer Programs { uint nodes[64]; vec4 literals[16]; };
layout(set = 1, binding = 1) uniform usampler2D materialIds;
layout(set = 1, binding = 2) uniform sampler2DArray textures;

layout(push_constant) uniform Parameters {
    uint program;
} params;

layout(location = 0) in vec2 uv;
layout(location = 1) in vec3 position;
layout(location = 2) in vec4 vertexColor;
layout(location = 0) out vec4 outColor;

vec4 cellDistances(vec2 p) {
    p = clamp(p, -100.0, 100.0);
    vec4 nearest = vec4(4.0, 4.0, 0.0, 0.0);
    for (int i = 0; i < 4; i++) {
        ivec2 cell = ivec2(floor(p)) + ivec2(i & 1, i >> 1);
        vec4 site = unpackUnorm4x8(hash(uvec3(cell, 1)));
        float d = distance(p, vec2(cell) + site.xy - 0.5);
        if (d < nearest.x) nearest = vec4(d, nearest.x, site.zw);
        else if (d < nearest.y) nearest.y = d;
    }
    return nearest;
}

void main() {
    vec4 registers[4] = vec4[](vec4(uv, 0.0, 1.0), vec4(position, 1.0), vertexColor, vec4(0.5));
    uint start = PER_PIXEL_PROGRAM ? texture(materialIds, uv).r : params.program;
    for (uint counter = 0u; counter < 12u; counter++) {
        uint node = nodes[(start + counter) & 63u];
        vec4 a = registers[bitfieldExtract(node, 4, 2)], b = registers[bitfieldExtract(node, 6, 2)], result = a;
        switch (node & 15u) {
        case 0u: result = literals[node >> 28]; break;
        case 1u: result = a + b; break;
        case 2u: result = a * b; break;
        case 3u: result = mix(a, b, saturate(b.a)); break;
        case 4u: result = vec4(safeNormalize(a.xyz), dot(a, b)); break;
        case 5u: result = max(a, b).yzwx; break;
        case 6u: if (PROCEDURAL) result = vec4(fractalNoise(a.xyz, 1 + int(node >> 31))); break;
        case 7u: if (PROCEDURAL) result = cellDistances(a.xy); break;
        case 8u: if (BLEND_MODES) result = mix(1.0 - 2.0 * (1.0 - a) * (1.0 - b), 2.0 * a * b, lessThan(a, vec4(0.5))); break;
        case 9u: if (BLEND_MODES) result.rgb = fromYCoCg(vec3(toYCoCg(a.rgb).x, toYCoCg(b.rgb).yz)); break;
        case 10u: a.xy = mat2(b) * a.xy; // and sample there
        case 11u: if (TEXTURES) result = textureLod(textures, vec3(a.xy, node >> 30), 0.0); break;
        case 12u:
            if (BRANCHING && a.x < b.x) counter += node >> 30;
            continue;
        case 13u:
            if (BRANCHING && a.a < -0.5) discard;
            continue;
        default: result = 1.0 - a; break;
        }
        registers[bitfieldExtract(node, 8, 2)] = clamp(result, -4.0, 4.0);
    }
    outColor = vec4(encodeSrgb(saturate(registers[0].rgb + registers[1].rgb)), registers[2].a * registers[3].a);
}
