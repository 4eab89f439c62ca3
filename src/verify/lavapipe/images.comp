#version 450
#extension GL_EXT_samplerless_texture_functions : require
// Fetches, loads, stores and size queries. Each coordinate differs from the others, and is in bounds.
layout(local_size_x = 4) in;
layout(binding = 0) buffer Outputs { uvec4 results[4][9]; };
layout(binding = 1) uniform utexture1DArray lines;
layout(binding = 2) uniform texture2D plane;
layout(binding = 3, rgba32ui) uniform uimage1DArray storedLines;
layout(binding = 4, rgba32ui) uniform uimage3D volume;
layout(binding = 5, rgba32f) uniform imageCube cube;

void main() {
    int lane = int(gl_LocalInvocationIndex), n = 0;
    // Lavapipe takes the level of a size query from the first lane.
    ivec2 line = textureSize(lines, 3), size = textureSize(plane, 2);
    results[lane][n++] = uvec4(line, size);
    results[lane][n++] = uvec4(textureQueryLevels(lines), textureQueryLevels(plane), imageSize(storedLines));
    results[lane][n++] = uvec4(imageSize(volume), imageSize(cube).y);
    results[lane][n++] = texelFetch(lines, ivec2(line.x - 1, 3 - lane), 3);
    results[lane][n++] = texelFetchOffset(lines, ivec2(lane, 1), 0, 5);
    results[lane][n++] = floatBitsToUint(texelFetch(plane, size - 1 - ivec2(lane, 0), 2));
    results[lane][n++] = floatBitsToUint(texelFetchOffset(plane, ivec2(lane, 2), 0, ivec2(7, -1)));

    uvec4 first = imageLoad(storedLines, ivec2(9 + lane, 2)), second = imageLoad(volume, ivec3(11, 1, 4 + lane));
    results[lane][n++] = first;
    results[lane][n++] = second;
    imageStore(storedLines, ivec2(4, lane), second);
    imageStore(volume, ivec3(5 + lane, 2, 8), first);
    imageStore(cube, ivec3(lane, 12, 5 - lane), imageLoad(cube, ivec3(13, 7, lane)).wzyx);
}
