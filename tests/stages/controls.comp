#version 460
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_EXT_spirv_intrinsics : require
// MODE is an execution mode of SPV_KHR_float_controls.
layout(local_size_x = 32) in;
layout(binding = 0) readonly buffer Inputs { vec4 operands[32]; };
layout(binding = 1) buffer Outputs { float results[8][32]; float16_t halves[32]; };
spirv_execution_mode(extensions = ["SPV_KHR_float_controls"], capabilities = [4464, 4465, 4466, 4467, 4468], MODE, 32);

#define R(n, value) { precise float result = value; results[n][gl_LocalInvocationIndex] = result; }

void main() {
    vec4 v = operands[gl_LocalInvocationIndex];
    R(0, v.x * v.y + v.z);
    R(1, v.x + v.y - v.x);
    R(2, v.x * 1e-20 * 1e-20);
    R(3, v.x * 1e-20 * 1e-20 * 1e30);
    R(4, v.x * 0.0);
    R(5, -v.y * 0.0 + 0.0);
    R(6, (v.z + v.w) * 2.0);
    halves[gl_LocalInvocationIndex] = float16_t(v.w);
}
