#version 450
#extension GL_EXT_demote_to_helper_invocation : require
layout(location = 0) in vec4 perspective;
layout(location = 1) noperspective in vec2 linear;
layout(location = 2) flat in ivec4 whole;
layout(location = 3) flat in vec4 first;
layout(binding = 1) buffer Counts { uint shaded; };
layout(location = 0) out uvec4 words;
layout(location = 1) out vec4 floats;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    if (pixel.x + 3 * pixel.y == 7)
        demote;
    // Both show which lanes of the quad are helpers.
    float helpers = dFdxFine(float(helperInvocationEXT())) + 4.0 * dFdyFine(float(helperInvocationEXT()));
    float product = float(pixel.x * pixel.x * pixel.y);
    vec2 slopes = vec2(dFdxFine(product), dFdyFine(product));
    if (pixel.y == 3 && pixel.x % 3 == 0)
        discard;
    atomicAdd(shaded, 1 << pixel.y);
    words = uvec4(whole) + uvec4(ivec4(slopes, helpers, gl_FrontFacing)) * 1000;
    floats = first + (pixel.y % 2 == 0 ? perspective : vec4(linear, gl_FragCoord.zw));
}
