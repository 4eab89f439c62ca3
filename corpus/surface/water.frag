// Refraction with absorption, traced reflections, caustics and foam.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool TRACED_REFLECTIONS = true;
layout(constant_id = 1) const bool CAUSTICS = true;
layout(constant_id = 2) const bool FOAM = true;
layout(constant_id = 3) const bool RAIN = true;

layout(set = 1, binding = 2) uniform sampler2D rippleMap;
layout(set = 1, binding = 3) uniform sampler2D flowMap;
layout(set = 1, binding = 4) uniform sampler2D sceneColor;
layout(set = 1, binding = 5) uniform sampler2D sceneDepth;
layout(set = 1, binding = 6) uniform samplerCube skyMap;

layout(push_constant) uniform Parameters {
    vec3 absorption;
    float distortion;
} params;

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in float crest;
layout(location = 0) out vec4 outColor;

vec2 rainRipples(vec2 ground) {
    vec2 slope = vec2(0.0);
    ivec2 cell = ivec2(floor(clamp(ground, -1000.0, 1000.0)));
    for (int y = 0; y <= 1; y++) {
        for (int x = 0; x <= 1; x++) {
            vec4 drop = unpackUnorm4x8(hash(uvec3(cell + ivec2(x, y), 0)));
            vec2 offset = ground - vec2(cell + ivec2(x, y)) - drop.xy + 0.5;
            float age = fract(view.time + drop.z), ring = length(offset) - age;
            if (abs(ring) < 0.3) slope += offset * sin(ring * 10.0) * square(1.0 - age);
        }
    }
    return slope;
}

vec3 reflection(vec3 direction) {
    vec3 sky = texture(skyMap, direction).rgb;
    if (!TRACED_REFLECTIONS) return sky;
    float reach = 0.1;
    for (int i = 0; i < 8; i++, reach *= 1.5) {
        vec3 screen = screenPosition(position + direction * reach);
        if (maxOf(abs(screen)) > 4.0) break;
        float behind = textureLod(sceneDepth, screen.xy, 0.0).r - screen.z;
        if (behind > 0.0 && behind < reach) {
            return mix(textureLod(sceneColor, screen.xy, 0.0).rgb, sky, float(i) / 8.0);
        }
    }
    return sky;
}

void main() {
    vec2 flow = texture(flowMap, position.xz).xy - 0.5;
    float phase = fract(view.time);
    vec2 ripple = mix(texture(rippleMap, position.xz + flow * phase).xy,
                      texture(rippleMap, position.xz + flow * fract(phase + 0.5)).xy, abs(phase * 2.0 - 1.0)) - 0.5;
    if (RAIN) ripple += rainRipples(position.xz * 2.0);
    vec3 n = safeNormalize(normal + vec3(ripple.x, 0.0, ripple.y)), toEye = safeNormalize(view.eye - position);

    vec2 screen = gl_FragCoord.xy * view.texelSize, bent = screen + n.xz * params.distortion;
    if (textureLod(sceneDepth, bent, 0.0).r > gl_FragCoord.z) bent = screen;
    vec3 seabed = worldPosition(bent, textureLod(sceneDepth, bent, 0.0).r);
    float depth = min(distance(seabed, position), 4.0);
    vec3 below = textureLod(sceneColor, bent, depth).rgb;
    if (CAUSTICS && depth < 3.0) {
        float focus = 1.0 - abs(valueNoise(seabed + view.time) - valueNoise(seabed.zyx - view.time));
        below += view.sunColor * safePow(focus, 6.0) * (3.0 - depth);
    }
    below *= exp(-abs(params.absorption) * depth);

    vec3 color = mix(below, reflection(reflect(-toEye, n)), fresnel(vec3(0.02), saturate(dot(n, toEye))));
    color += view.sunColor * distributionGgx(saturate(dot(n, safeNormalize(toEye + view.sunDirection))), 0.15);
    float foam = crest + saturate(1.0 - depth);
    if (FOAM && foam > 0.2) color = mix(color, vec3(1.0), saturate(foam * fractalNoise(position * 2.0, 3)));
    outColor = vec4(applyHeightFog(color, position), 1.0);
}
