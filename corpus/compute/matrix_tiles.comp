// One layer of an upscaler's network: a matrix product in shared tiles and register blocks.
#version 460

layout(constant_id = 0) const int ACTIVATION = 0; // none, leaky ReLU, or SiLU
layout(constant_id = 1) const bool TRANSPOSED = true;
layout(constant_id = 2) const bool QUANTIZED = true;
layout(constant_id = 3) const bool RESIDUAL = true;

layout(local_size_x = 8, local_size_y = 8) in;
const uint TILE = 32u, DEPTH = 4u;

layout(set = 1, binding = 0) readonly buffer Activations { vec4 activations[256]; };
layout(set = 1, binding = 1) readonly buffer Weights { uvec4 weights[256]; };
layout(set = 1, binding = 2) readonly buffer Biases { vec4 biases[8]; };
layout(set = 1, binding = 3) buffer Result { vec4 result[]; };

layout(push_constant) uniform Parameters {
    uint tiles;
    float scale;
} params;

shared vec4 left[DEPTH][TILE / 4u], right[DEPTH][TILE / 4u];

vec4 loadWeights(uint index) {
    uvec4 bits = weights[index & 255u];
    if (QUANTIZED) return vec4(ivec4(bits.x) << ivec4(24, 16, 8, 0) >> 24) * params.scale / 128.0;
    return vec4(unpackSnorm2x16(bits.x), unpackSnorm2x16(bits.y));
}

vec4 activate(vec4 x) {
    if (ACTIVATION == 1) return max(x, 0.1 * x);
    if (ACTIVATION == 2) return x / (1.0 + exp(-clamp(x, -16.0, 16.0)));
    return x;
}

void main() {
    uvec2 id = gl_LocalInvocationID.xy;
    mat4 block = mat4(0.0);
    for (uint tile = 0u; tile < clamp(params.tiles, 1u, 4u); tile++) {
        uint k = id.y % DEPTH, index = (tile * DEPTH + k) * 8u + id.x;
        if (id.y >= DEPTH) {
            right[k][id.x] = loadWeights(index + gl_WorkGroupID.x * 128u);
        } else if (TRANSPOSED) {
            for (uint i = 0u; i < 4u; i++) left[k][id.x][i] = activations[((id.x * 4u + i) * 4u + tile) & 255u][k];
        } else {
            left[k][id.x] = activations[index & 255u];
        }
        barrier();
        for (uint step = 0u; step < DEPTH; step += 2u) {
            block += outerProduct(right[step][id.x], left[step][id.y]);
            block += outerProduct(right[step + 1u][id.x], left[step + 1u][id.y]);
        }
        barrier();
    }
    for (uint row = 0u; row < 4u; row++) {
        uint index = (gl_WorkGroupID.x * TILE + id.y * 4u + row) * 8u + id.x;
        if (index >= uint(result.length())) break;
        vec4 value = activate(block[row] + biases[id.x]);
        result[index] = RESIDUAL ? result[index] + value : value;
    }
}
