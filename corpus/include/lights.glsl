// Local lights, and the bit masks that say which of them reach a cluster.
#ifndef LIGHTS_GLSL
#define LIGHTS_GLSL

#include "math.glsl"

const uint MAX_LIGHTS = 64u, CLUSTER_COUNT = 64u;
const uint POINT_LIGHT = 0u, SPOT_LIGHT = 1u, TUBE_LIGHT = 2u, PANEL_LIGHT = 3u;

struct Light {
    vec3 position;
    float range;
    vec3 color;
    uint flags; // the shape in bits 0 and 1; bit 2 if it casts shadows
    vec3 axis;
    float cone;
};

layout(set = 0, binding = 1) readonly buffer Lights {
    uint lightCount;
    Light lights[MAX_LIGHTS];
};

layout(set = 0, binding = 2) readonly buffer Clusters { uvec2 clusterLights[CLUSTER_COUNT]; };

uint clusterAt(vec2 pixel, float depth) {
    uint slice = uint(clamp(log2(positive(depth)) + 2.0, 0.0, 3.0));
    uvec2 tile = uvec2(pixel * 0.25) & 3u;
    return slice * 16u + tile.y * 4u + tile.x;
}

float lightRange(Light light) { return 1.0 + 4.0 * abs(light.range); }

// How much of the light arrives at `position`, and from where.
float incidentLight(Light light, vec3 position, out vec3 toLight) {
    vec3 offset = light.position - position;
    float shape = 1.0;
    switch (light.flags & 3u) {
    case SPOT_LIGHT:
        shape = square(saturate(dot(safeNormalize(offset), light.axis) * 2.0 + light.cone));
        break;
    case PANEL_LIGHT:
        shape = saturate(dot(offset, light.axis));
        // A panel is a tube that shines to one side.
    case TUBE_LIGHT:
        offset += light.axis * saturate(-dot(offset, light.axis) / positive(dot(light.axis, light.axis)));
        break;
    }
    float distance2 = dot(offset, offset);
    toLight = safeNormalize(offset);
    return shape * square(saturate(1.0 - square(distance2 / square(lightRange(light))))) / (1.0 + distance2);
}

#endif
