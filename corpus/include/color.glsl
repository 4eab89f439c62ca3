// Colour spaces.
#ifndef COLOR_GLSL
#define COLOR_GLSL

#include "math.glsl"

vec3 toYCoCg(vec3 c) { return vec3(dot(c, vec3(0.25, 0.5, 0.25)), 0.5 * (c.r - c.b), 0.5 * c.g - 0.25 * (c.r + c.b)); }
vec3 fromYCoCg(vec3 c) { return vec3(c.x + c.y - c.z, c.x + c.z, c.x - c.y - c.z); }
vec3 compressRange(vec3 c) { return c / (1.0 + maxOf(abs(c))); }
vec3 expandRange(vec3 c) { return c / max(1.0 - maxOf(abs(c)), 0.05); }

vec3 encodeSrgb(vec3 c) {
    return mix(1.055 * pow(max(c, 1e-4), vec3(1.0 / 2.4)) - 0.055, 12.92 * c, lessThan(c, vec3(0.0031308)));
}

#endif
