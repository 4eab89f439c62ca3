// Integer hashes, and the noise built on them.
#ifndef NOISE_GLSL
#define NOISE_GLSL

uint hash(uint x) {
    x = (x ^ (x >> 15)) * 0x9e3779b1u;
    x = (x ^ (x >> 13)) * 0x6c8e9cf5u;
    return x ^ (x >> 16);
}

uint hash(uvec3 v) { return hash(v.x + v.y * 8191u + v.z * 524287u); }
float unitFloat(uint bits) { return float(bits >> 8) * (1.0 / 16777216.0); }
float pixelNoise(vec2 pixel, uint frame) { return unitFloat(hash(uvec3(pixel, frame))); }

float nextRandom(inout uint state) {
    state = hash(state + 1u);
    return unitFloat(state);
}

vec3 randomVector(inout uint state) {
    state = hash(state + 1u);
    return unpackSnorm4x8(state).xyz;
}

float valueNoise(vec3 position) {
    position = clamp(position, -4096.0, 4096.0);
    uvec3 cell = uvec3(ivec3(floor(position)));
    vec3 t = smoothstep(0.0, 1.0, fract(position));
    // One hash gives the four corners of a slice.
    vec4 corners = mix(unpackUnorm4x8(hash(cell)), unpackUnorm4x8(hash(cell + uvec3(0, 0, 1))), t.z);
    vec2 edges = mix(corners.xy, corners.zw, t.y);
    return mix(edges.x, edges.y, t.x);
}

float fractalNoise(vec3 position, int octaves) {
    float sum = 0.0, amplitude = 0.5;
    for (int octave = 0; octave < octaves; octave++) {
        sum += amplitude * valueNoise(position);
        position = position.yzx * 2.03 + 0.37;
        amplitude *= 0.5;
    }
    return sum;
}

#endif
