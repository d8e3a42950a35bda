/* The transforms of Winograd's F(4×4, 3×3) along one axis, at the points 0, ±1, ±2 and ∞.
 * Each writes values that are `step` apart. */
#pragma once
#include "vectors.h"

#define SIXTH ((real)1 / 6)

INLINE void from_kernel(const vector k[3], vector *to, int step) {
    vector a = (k[0] + k[2]) * -SIXTH, b = k[1] * -SIXTH, c = (k[0] / 4 + k[2]) * SIXTH;
    to[0] = k[0] / 4, to[step] = a + b, to[2 * step] = a - b;
    to[3 * step] = c - b / 2, to[4 * step] = c + b / 2, to[5 * step] = k[2];
}

INLINE void to_kernel(const vector f[6], vector *to, int step) { /* the transpose of from_kernel */
    vector a = (f[1] + f[2]) * -SIXTH, c = (f[3] + f[4]) * (SIXTH / 4);
    to[0] = f[0] / 4 + a + c, to[step] = ((f[3] - f[4]) / 2 - f[1] + f[2]) * SIXTH, to[2 * step] = a + 4 * c + f[5];
}

INLINE void from_input(const vector d[6], vector *to, int step) {
    vector a = d[4] - 4 * d[2], b = d[3] - 4 * d[1], c = d[4] - d[2], e = d[3] - d[1];
    to[0] = 4 * (d[0] - d[2]) + c, to[step] = a + b, to[2 * step] = a - b;
    to[3 * step] = c + 2 * e, to[4 * step] = c - 2 * e, to[5 * step] = d[5] - d[3] - 4 * e;
}

INLINE void to_output(const vector m[6], vector *to, int step) {
    vector a = m[1] + m[2], b = m[1] - m[2], c = m[3] + m[4], e = m[3] - m[4];
    to[0] = m[0] + a + c, to[step] = b + 2 * e, to[2 * step] = a + 4 * c, to[3 * step] = b + 8 * e + m[5];
}

INLINE void from_output(const vector g[4], vector *to, int step) { /* the transpose of to_output */
    vector a = g[0] + g[2], b = g[1] + g[3], c = g[0] + 4 * g[2], e = g[1] + 4 * g[3];
    to[0] = g[0], to[step] = a + b, to[2 * step] = a - b;
    to[3 * step] = c + 2 * e, to[4 * step] = c - 2 * e, to[5 * step] = g[3];
}
