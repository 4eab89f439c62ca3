// Encodes a virtual texture's pages as BC1 or BC3, with a block's 16 texels in registers.
#version 460
#extension GL_EXT_control_flow_attributes : require

layout(constant_id = 0) const bool ALPHA = true;
layout(constant_id = 1) const bool PICK_DIAGONAL = true;
layout(constant_id = 2) const bool REFINE = true;
layout(constant_id = 3) const bool PERCEPTUAL = true;
layout(constant_id = 4) const bool INSET = true;

layout(local_size_x = 32) in;

layout(set = 1, binding = 0) readonly buffer Page { uvec4 rows[128]; };
layout(set = 1, binding = 1) writeonly buffer Blocks { uvec4 blocks[]; };

ivec4 texels[16];

uint pack565(ivec3 color) {
    uvec3 bits = uvec3(clamp(color, 0, 255)) * uvec3(31, 63, 31) / 255u;
    return bits.r << 11 | bits.g << 5 | bits.b;
}

int weighted(ivec3 a, ivec3 b) { return PERCEPTUAL ? 3 * a.r * b.r + 6 * a.g * b.g + a.b * b.b : a.r * b.r + a.g * b.g + a.b * b.b; }

// Which of the four colours from `low` to `high` is nearest.
int levelOf(ivec3 color, ivec3 low, ivec3 high) {
    int along = 6 * weighted(color - low, high - low), span = weighted(high - low, high - low);
    return int(along > span) + int(along > 3 * span) + int(along > 5 * span);
}

// The endpoints with the least squared error for the present levels.
bool refine(inout ivec3 low, inout ivec3 high) {
    ivec3 lowSum = ivec3(0), highSum = ivec3(0), moments = ivec3(0);
    for (int i = 0; i < 16; i++) {
        int b = levelOf(texels[i].rgb, low, high), a = 3 - b;
        lowSum += a * texels[i].rgb;
        highSum += b * texels[i].rgb;
        moments += ivec3(a * a, a * b, b * b);
    }
    int determinant = moments.x * moments.z - moments.y * moments.y;
    if (determinant == 0) return false;
    ivec3 before = low;
    low = clamp(3 * (lowSum * moments.z - highSum * moments.y) / determinant, 0, 255);
    high = clamp(3 * (highSum * moments.x - lowSum * moments.y) / determinant, 0, 255);
    return any(greaterThan(abs(low - before), ivec3(40)));
}

uvec2 encodeAlpha(int low, int high) {
    uvec2 bits = uvec2(high | low << 8, 0u);
    for (int i = 0; i < 16; i++) {
        int level = (14 * (high - texels[i].a) + high - low) / max(2 * (high - low), 1), at = 16 + 3 * i;
        uint code = uint(level == 0 ? 0 : level == 7 ? 1 : level + 1);
        if (at < 32) bits.x |= code << at;
        if (at > 29) bits.y |= at < 32 ? code >> (32 - at) : code << (at - 32);
    }
    return bits;
}

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index >= uint(blocks.length())) return;
    ivec4 low = ivec4(255), high = ivec4(0);
    [[unroll]] for (uint i = 0u; i < 16u; i++) {
        texels[i] = ivec4(uvec4(rows[(index * 4u + i / 4u) & 127u][i % 4u]) >> uvec4(0, 8, 16, 24) & 255u);
        low = min(low, texels[i]);
        high = max(high, texels[i]);
    }
    ivec3 from = low.rgb, to = high.rgb;
    if (INSET) {
        from += (high.rgb - low.rgb) >> 4;
        to -= (high.rgb - low.rgb) >> 4;
    }
    if (PICK_DIAGONAL) {
        ivec2 covariance = ivec2(0);
        [[unroll]] for (int i = 0; i < 16; i++) {
            ivec3 offset = 2 * texels[i].rgb - low.rgb - high.rgb;
            covariance += offset.rb * offset.g;
        }
        ivec4 ends = ivec4(from.rb, to.rb);
        ends = mix(ends, ends.zwxy, lessThan(covariance.xyxy, ivec4(0)));
        from.rb = ends.xy;
        to.rb = ends.zw;
    }
    for (int round = 0; REFINE && round < 2; round++) {
        if (!refine(from, to)) break;
    }
    uvec2 ends = uvec2(pack565(to), pack565(from));
    uint selectors = 0u;
    for (int i = 15; i >= 0; i--) selectors = selectors << 2 | (0x2du >> 2 * levelOf(texels[i].rgb, from, to) & 3u);
    if (ends.x < ends.y) {
        ends = ends.yx;
        selectors ^= 0x55555555u;
    }
    blocks[index] = uvec4(ALPHA ? encodeAlpha(low.a, high.a) : uvec2(0u), ends.x | ends.y << 16, ends.x == ends.y ? 0u : selectors);
}
