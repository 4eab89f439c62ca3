// Edge-directed upscaling in half precision.
#version 460
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int16 : require

layout(constant_id = 0) const bool DIRECTIONAL = true;
layout(constant_id = 1) const bool LIMIT_RINGING = true;
layout(constant_id = 2) const bool SHARPEN = true;
layout(constant_id = 3) const bool DITHER = true;

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) uniform sampler2D source;
layout(set = 1, binding = 1, rgba8) uniform writeonly image2D target;

layout(push_constant) uniform Parameters {
    vec2 scale;
    float sharpness;
} params;

const float16_t ZERO = 0.0hf, ONE = 1.0hf;

float16_t brightness(f16vec3 color) { return color.g * 0.5hf + (color.r + color.b) * 0.25hf; }

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (any(greaterThanEqual(pixel, imageSize(target)))) return;
    vec2 position = (vec2(pixel) + 0.5) * clamp(params.scale, 0.25, 1.0);
    f16vec2 within = f16vec2(fract(position)) - 0.5hf;

    f16vec3 taps[9];
    [[unroll]] for (int i = 0; i < 9; i++) {
        ivec2 texel = clamp(ivec2(position) + ivec2(i % 3, i / 3) - 1, ivec2(0), textureSize(source, 0) - 1);
        taps[i] = f16vec3(clamp(texelFetch(source, texel, 0).rgb, 0.0, 1.0));
    }
    f16vec2 gradient = f16vec2(brightness(taps[5] - taps[3]), brightness(taps[7] - taps[1]));

    f16vec4 sum = f16vec4(taps[4], ONE) * 0.125hf;
    [[unroll]] for (int i = 0; i < 9; i++) {
        f16vec2 offset = f16vec2(i % 3 - 1, i / 3 - 1) - within;
        // The kernel narrows across an edge.
        if (DIRECTIONAL) offset += gradient * dot(offset, gradient);
        float16_t window = max(ONE - dot(offset, offset) * 0.375hf, ZERO);
        sum += f16vec4(taps[i], ONE) * window * window;
    }
    f16vec3 color = sum.rgb / sum.a;
    f16vec3 low = min(min(min(taps[1], taps[3]), min(taps[5], taps[7])), taps[4]);
    f16vec3 high = max(max(max(taps[1], taps[3]), max(taps[5], taps[7])), taps[4]);
    if (SHARPEN) {
        f16vec3 headroom = min(low, ONE - high) + 0.125hf;
        color += (taps[4] - (taps[1] + taps[3] + taps[5] + taps[7]) * 0.25hf) * headroom * float16_t(clamp(params.sharpness, 0.0, 1.0));
    }
    if (LIMIT_RINGING) color = clamp(color, low, high);
    if (DITHER) {
        u16vec2 cell = u16vec2(pixel) & 3us;
        uint16_t mixed = cell.x ^ cell.y;
        uint16_t rank = (mixed & 1us) << 3us | (cell.y & 1us) << 2us | (mixed & 2us) | cell.y >> 1us;
        color += (float16_t(rank) - 7.5hf) * 0.00025hf;
    }
    imageStore(target, pixel, vec4(color, 1.0));
}
