// A prefix sum over a workgroup of 64 lanes.
#ifndef SCAN_GLSL
#define SCAN_GLSL

shared uint scanTotals[64];

// The sum over the lanes before this one. Every lane has to call it.
uint exclusiveScan(uint value, out uint total) {
    uint lane = gl_LocalInvocationIndex, sum = value;
    for (uint reach = 1u; reach < 64u; reach *= 2u) {
        scanTotals[lane] = sum;
        barrier();
        if (lane >= reach) sum += scanTotals[lane - reach];
        barrier();
    }
    scanTotals[lane] = sum;
    barrier();
    total = scanTotals[63];
    barrier();
    return sum - value;
}

#endif
