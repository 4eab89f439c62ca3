#version 460
#extension GL_EXT_buffer_reference2 : require
#extension GL_EXT_nonuniform_qualifier : require
#extension GL_EXT_shader_atomic_int64 : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
// Device addresses, and descriptors that differ between lanes.
layout(local_size_x = 40) in;
layout(buffer_reference, buffer_reference_align = 16) buffer Node;
layout(buffer_reference, buffer_reference_align = 16) buffer Node { vec4 value; Node next; uint8_t small; };
layout(buffer_reference, buffer_reference_align = 4) buffer Word { uint value; };
layout(push_constant) uniform Roots { Node first; Word words; };
layout(binding = 0) buffer Outputs { uint64_t total; vec4 results[]; };
layout(set = 1, binding = 0) uniform sampler2D textures[];
layout(set = 2, binding = 0) readonly buffer Table { vec4 rows[]; } tables[];

void main() {
    uint lane = gl_LocalInvocationIndex, which = words[lane].value % 3;
    Node node = first + lane;
    vec4 sum = node.value + node.next.value * float(node.small);
    sum += textureLod(textures[nonuniformEXT(which)], sum.xy, 0.0);
    results[lane] = sum + tables[nonuniformEXT(lane % 4)].rows[which] * tables[1].rows.length();
    atomicAdd(total, uint64_t(which + 5) << 29);
    words[lane + 64].value = which;
}
