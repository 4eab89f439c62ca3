// Hair cards: the three paths of light through a fibre, under deep opacity maps.
#version 460
#extension GL_GOOGLE_include_directive : require

#include "../include/brdf.glsl"
#include "../include/lights.glsl"
#include "../include/noise.glsl"
#include "../include/view.glsl"

layout(constant_id = 0) const bool INNER_REFLECTION = true;
layout(constant_id = 1) const bool TRANSMISSION = true;
layout(constant_id = 2) const bool DEEP_SHADOW = true;
layout(constant_id = 3) const bool MULTIPLE_SCATTERING = true;
layout(constant_id = 4) const bool LOCAL_LIGHTS = true;

layout(set = 1, binding = 0) uniform sampler2D strandMap;
layout(set = 1, binding = 1) uniform sampler2DArray opacityLayers;
layout(set = 1, binding = 2) uniform Hair { mat4 worldToOpacity; vec2 melanin; float roughness, cuticleTilt; };

layout(location = 0) in vec3 position;
layout(location = 1) in vec3 strandDirection;
layout(location = 2) in vec2 uv;
layout(location = 0) out vec4 outColor;

float gaussian(float x, float width) { return exp(-min(0.5 * square(x / width), 20.0)) / (2.5066 * width); }

vec3 scatter(vec3 strand, vec3 toEye, vec3 toLight, vec3 tint, float shift) {
    float sinLight = dot(strand, toLight), sinEye = dot(strand, toEye), width = 0.2 + 0.3 * saturate(roughness);
    float cosDifference = max(cos(0.5 * (asin(sinEye * 0.95) - asin(sinLight * 0.95))), 0.2);
    float cosAzimuth = dot(safeNormalize(toLight - strand * sinLight), safeNormalize(toEye - strand * sinEye));
    float cosHalf = sqrt(max(0.5 + 0.5 * cosAzimuth, 0.01)), offAxis = sinLight + sinEye;

    vec3 color = gaussian(offAxis + 2.0 * shift, width) * 0.25 * cosHalf * fresnel(vec3(0.046), cosHalf);
    if (TRANSMISSION && cosAzimuth < 0.5) {
        vec3 kept = square(1.0 - fresnel(vec3(0.046), cosDifference).x) * pow(tint, vec3(0.5 / cosDifference));
        color += gaussian(offAxis - shift, 0.5 * width) * gaussian(cosAzimuth + 1.0, 0.5) * kept;
    }
    if (INNER_REFLECTION && cosAzimuth > -0.5) {
        float f = fresnel(vec3(0.046), 0.5 * cosDifference).x;
        color += gaussian(offAxis - 4.0 * shift, 2.0 * width) * gaussian(cosAzimuth - 1.0, 0.3) * f * square(1.0 - f) * pow(tint, vec3(0.8 / cosDifference));
    }
    if (MULTIPLE_SCATTERING) {
        color += sqrt(tint) * (dot(safeNormalize(toEye - strand * sinEye), toLight) + 1.0) / (4.0 * PI);
    }
    return color;
}

float hairsTowardsSun(float rotation) {
    vec3 p = (worldToOpacity * vec4(position, 1.0)).xyz;
    float hairs = 0.0;
    for (int tap = 0; tap < 3; tap++) {
        vec2 at = p.xy + 0.02 * spiralSample(tap, 3, rotation);
        float depth = abs(p.z) * 4.0;
        for (int layer = 0; layer < 4 && depth > 0.0; layer++, depth -= 1.0) {
            hairs += textureLod(opacityLayers, vec3(at, layer), 0.0).r * min(depth, 1.0);
        }
    }
    return hairs / 3.0;
}

void main() {
    vec4 strands = texture(strandMap, uv);
    float noise = pixelNoise(gl_FragCoord.xy, view.frame);
    if (strands.a < 0.5 * noise) discard;

    vec2 pigment = saturate(melanin) * (0.5 + saturate(strands.r));
    vec3 tint = exp(-pigment.x * vec3(0.42, 0.7, 1.37) - pigment.y * vec3(0.19, 0.4, 1.05));
    vec3 strand = safeNormalize(strandDirection), toEye = safeNormalize(view.eye - position);
    float shift = 0.05 * (cuticleTilt + strands.g);
    vec3 color = view.sunColor * scatter(strand, toEye, safeNormalize(view.sunDirection), tint, shift);
    if (DEEP_SHADOW) color *= pow(tint * 0.7, vec3(hairsTowardsSun(2.0 * PI * noise)));

    uint mask = LOCAL_LIGHTS ? clusterLights[clusterAt(gl_FragCoord.xy, distance(position, view.eye))].x & 0x3fu : 0u;
    for (; mask != 0u; mask &= mask - 1u) {
        Light light = lights[findLSB(mask)];
        vec3 toLight;
        float arriving = incidentLight(light, position, toLight);
        if (arriving > 0.001) color += light.color * arriving * scatter(strand, toEye, toLight, tint, shift);
    }
    outColor = vec4(applyHeightFog(color * strands.b, position), strands.a);
}
