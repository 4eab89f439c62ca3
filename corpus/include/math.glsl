// Arithmetic that is defined for every input.
#ifndef MATH_GLSL
#define MATH_GLSL

const float PI = 3.14159265;
const float GOLDEN_ANGLE = 2.39996323;

#define saturate(x) clamp(x, 0.0, 1.0)

float square(float x) { return x * x; }
float maxOf(vec3 v) { return max(v.x, max(v.y, v.z)); }
float minOf(vec3 v) { return min(v.x, min(v.y, v.z)); }
float luminance(vec3 color) { return dot(color, vec3(0.2126, 0.7152, 0.0722)); }
float positive(float x) { return max(abs(x), 0.01); }
float safePow(float base, float exponent) { return pow(max(base, 1e-4), exponent); }
vec3 safeNormalize(vec3 v) { return v * inversesqrt(max(dot(v, v), 1e-6)); }
vec3 safeInverse(vec3 v) { return mix(vec3(-1.0), vec3(1.0), greaterThanEqual(v, vec3(0.0))) / max(abs(v), 1e-3); }
vec3 project(vec4 position) { return position.xyz / positive(position.w); }
vec2 unitVector(float angle) { return vec2(cos(angle), sin(angle)); }

// Sample `index` of `count`, spread evenly over the unit disk.
vec2 spiralSample(int index, int count, float rotation) {
    return sqrt((float(index) + 0.5) / float(count)) * unitVector(float(index) * GOLDEN_ANGLE + rotation);
}

mat3 basisAround(vec3 normal) {
    vec3 helper = abs(normal.y) < 0.9 ? vec3(0.0, 1.0, 0.0) : vec3(1.0, 0.0, 0.0);
    vec3 tangent = safeNormalize(cross(helper, normal));
    return mat3(tangent, cross(normal, tangent), normal);
}

vec3 rotate(vec4 quaternion, vec3 v) {
    return v + 2.0 * cross(quaternion.xyz, cross(quaternion.xyz, v) + quaternion.w * v);
}

vec2 encodeOctahedral(vec3 direction) {
    vec3 n = direction / max(dot(abs(direction), vec3(1.0)), 1e-4);
    vec2 side = vec2(n.x >= 0.0 ? 1.0 : -1.0, n.y >= 0.0 ? 1.0 : -1.0);
    return (n.z >= 0.0 ? n.xy : (1.0 - abs(n.yx)) * side) * 0.5 + 0.5;
}

vec3 decodeOctahedral(vec2 encoded) {
    vec2 e = encoded * 2.0 - 1.0;
    vec3 n = vec3(e, 1.0 - abs(e.x) - abs(e.y));
    float fold = saturate(-n.z);
    n.xy += vec2(n.x >= 0.0 ? -fold : fold, n.y >= 0.0 ? -fold : fold);
    return safeNormalize(n);
}

#endif
