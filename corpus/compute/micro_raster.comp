// Rasterizes a meshlet's tiny triangles into a tile of the visibility buffer, in fixed point.
#version 460

layout(constant_id = 0) const bool TWO_SIDED = true;
layout(constant_id = 1) const bool SCANLINES = true;
layout(constant_id = 2) const bool ALPHA_MASK = true;
layout(constant_id = 3) const bool DELTA_POSITIONS = true;
layout(constant_id = 4) const bool OVERDRAW = true;

layout(local_size_x = 8, local_size_y = 8) in;

layout(set = 1, binding = 0) readonly buffer Meshlet { uint positions[64], triangles[64], opacityMasks[64]; };
layout(set = 1, binding = 1, r32ui) uniform uimage2D visibility;

layout(push_constant) uniform Parameters {
    ivec3 transform[3];
    uint triangleCount;
} params;

// Four bits below the pixel.
shared ivec3 vertices[64];
shared uint tile[8][8], overdraw[8][8];

ivec3 unpackPosition(uint bits) { return ivec3(bits) << ivec3(24, 16, 8) >> 24; }
int area(ivec2 a, ivec2 b, ivec2 c) { return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x); }

void rasterize(uint triangle) {
    uvec3 corners = uvec3(triangles[triangle]) >> uvec3(0, 6, 12) & 63u;
    ivec3 a = vertices[corners.x], b = vertices[corners.y], c = vertices[corners.z];
    int size = area(a.xy, b.xy, c.xy);
    if (TWO_SIDED && size < 0) {
        ivec3 held = b;
        b = c;
        c = held;
        size = -size;
    }
    if (size <= 0) return;
    ivec2 low = max(min(a.xy, min(b.xy, c.xy)) + 7 >> 4, 0), high = min(max(a.xy, max(b.xy, c.xy)) - 8 >> 4, min(low + 4, 7));
    ivec2 start = low * 16 + 8;
    ivec3 rowEdges = ivec3(area(b.xy, c.xy, start), area(c.xy, a.xy, start), area(a.xy, b.xy, start));
    ivec3 stepX = 16 * ivec3(b.y - c.y, c.y - a.y, a.y - b.y), stepY = 16 * ivec3(c.x - b.x, a.x - c.x, b.x - a.x);

    for (int y = low.y; y <= high.y; y++, rowEdges += stepY) {
        ivec3 edges = rowEdges;
        bool entered = false;
        for (int x = low.x; x <= high.x; x++, edges += stepX) {
            if ((edges.x | edges.y | edges.z) < 0) {
                if (SCANLINES && entered) break;
                continue;
            }
            entered = true;
            if (ALPHA_MASK) {
                ivec2 cell = min(4 * edges.xy / size, 3);
                if ((opacityMasks[triangle] >> (cell.y * 4 + cell.x) & 1u) == 0u) continue;
            }
            uint depth = uint(edges.x * a.z + edges.y * b.z + edges.z * c.z) / uint(size);
            atomicMax(tile[y][x], depth << 8 | triangle + 1u);
            if (OVERDRAW) atomicAdd(overdraw[y][x], 1u);
        }
    }
}

void main() {
    uint lane = gl_LocalInvocationIndex;
    uvec2 cell = gl_LocalInvocationID.xy;
    ivec3 p = unpackPosition(positions[lane]);
    for (uint i = lane & ~3u; DELTA_POSITIONS && i < lane; i++) p += unpackPosition(positions[i]) >> 2;
    p = p.x * (params.transform[0] & 63) + p.y * (params.transform[1] & 63) + p.z * (params.transform[2] & 63);
    vertices[lane] = ivec3(clamp((p.xy >> 6) + 64, -64, 191), p.z & 1023);
    tile[cell.y][cell.x] = overdraw[cell.y][cell.x] = 0u;
    barrier();
    if (lane <= (params.triangleCount & 63u)) rasterize(lane);
    barrier();

    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    uint nearest = tile[cell.y][cell.x];
    if (nearest != 0u && all(lessThan(pixel, imageSize(visibility)))) {
        imageAtomicMax(visibility, pixel, OVERDRAW ? nearest | overdraw[cell.y][cell.x] << 24 : nearest);
    }
}
