// Order-independent transparency: walk a pixel's list of fragments, sort it and blend.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/math.glsl"

layout(constant_id = 0) const int SORT = 0; // insertion, selection or Shell sort
layout(constant_id = 1) const bool MERGE_TAIL = true;
layout(constant_id = 2) const bool ABSORPTION = true;
layout(constant_id = 3) const bool COVERAGE = true;

const int LAYERS = 8;
struct Node { uint color; uint depth; uint coverage; uint next; };

layout(set = 1, binding = 0) readonly buffer Heads { uint heads[256]; };
layout(set = 1, binding = 1) readonly buffer Nodes { Node nodes[128]; };
layout(set = 1, binding = 2) uniform sampler2D opaqueColor;

layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 outColor;

uint depths[LAYERS], colors[LAYERS];

void exchange(int a, int b) {
    uvec2 held = uvec2(depths[a], colors[a]);
    depths[a] = depths[b];
    colors[a] = colors[b];
    depths[b] = held.x;
    colors[b] = held.y;
}

void sortLayers(int count) {
    if (SORT == 1) {
        for (int i = 0; i < count - 1; i++) {
            int nearest = i;
            for (int j = i + 1; j < count; j++) {
                if (depths[j] < depths[nearest]) nearest = j;
            }
            exchange(i, nearest);
        }
        return;
    }
    int gap = SORT == 2 ? 3 : 1;
    do {
        for (int i = gap; i < count; i++) {
            for (int j = i; j >= gap && depths[j - gap] > depths[j]; j -= gap) exchange(j - gap, j);
        }
        gap -= 2;
    } while (SORT == 2 && gap > 0);
}

void main() {
    vec3 background = texture(opaqueColor, uv).rgb;
    uvec2 pixel = uvec2(gl_FragCoord.xy) & 15u;
    uint link = heads[pixel.y * 16u + pixel.x];
    int count = 0;
    vec4 tail = vec4(0.0);
    // A link whose low bits are clear ends the list.
    for (int visited = 0; visited < 12 && (link & 7u) != 0u; visited++) {
        Node node = nodes[link & 127u];
        link = node.next;
        if (COVERAGE) {
            uint alpha = (node.color >> 24) * uint(bitCount(node.coverage & 15u)) / 4u;
            if (alpha == 0u) continue;
            node.color = bitfieldInsert(node.color, alpha, 24, 8);
        }
        if (count < LAYERS) {
            depths[count] = node.depth;
            colors[count++] = node.color;
        } else if (MERGE_TAIL) {
            vec4 color = unpackUnorm4x8(node.color);
            tail += vec4(color.rgb, 1.0) * color.a;
        } else {
            break;
        }
    }
    if (count == 0) discard;
    sortLayers(count);

    vec3 color = vec3(0.0), visible = vec3(1.0);
    for (int i = 0; i < count && maxOf(visible) > 0.01; i++) {
        vec4 layer = unpackUnorm4x8(colors[i]);
        color += visible * layer.rgb * layer.a;
        visible *= 1.0 - layer.a;
        if (ABSORPTION && i + 1 < count) {
            visible *= exp2((layer.rgb - 1.0) * min(float(depths[i + 1] - depths[i]) / 256.0, 2.0));
        }
    }
    if (MERGE_TAIL) background = mix(background, tail.rgb / positive(tail.a), saturate(tail.a));
    outColor = vec4(color + visible * background, 1.0);
}
