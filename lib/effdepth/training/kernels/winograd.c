/* Padded 3×3 convolution of 8×8 maps by Winograd's F(4×4, 3×3), at the points 0, ±1, ±2 and ∞.
 *
 * Maps are (image, row, column, channel). A few images at a time go through every stage, so that their points,
 * which are (point, tile, channel), never leave the cache. At the points, a kernel is the factors (point, input
 * channel, output channel). There, channels are padded to whole vectors. `scratch` has room for two sets of points
 * and the factors, and starts as zeros.
 */
#include "products.h"

#define CHUNK 4 /* images */
#define GAP 16  /* between two points' matrices, or they would all fall on the same cache sets */

INLINE long point_step(long channels) { return 4 * CHUNK * LANES * vectors_in(channels) + GAP; }

INLINE long factor_step(long channels) { return LANES * vectors_in(channels) * LANES * vectors_in(channels) + GAP; }

long scratch_size(long channels) { return 36 * (2 * point_step(channels) + factor_step(channels)); }

/* The transforms along one axis. They write values that are `step` apart. */

INLINE void from_kernel(const vector k[3], vector *to, int step) {
    vector a = (k[0] + k[2]) / -6, b = k[1] / -6, c = (k[0] + 4 * k[2]) / 24;
    to[0] = k[0] / 4, to[step] = a + b, to[2 * step] = a - b;
    to[3 * step] = c - b / 2, to[4 * step] = c + b / 2, to[5 * step] = k[2];
}

INLINE void to_kernel(const vector f[6], vector *to, int step) { /* the transpose of from_kernel */
    vector a = (f[1] + f[2]) / -6, c = (f[3] + f[4]) / 24;
    to[0] = f[0] / 4 + a + c, to[step] = (f[3] - f[4] - 2 * (f[1] - f[2])) / 12, to[2 * step] = a + 4 * c + f[5];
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

/* Maps to points. An input tile is 6×6 and reaches into the zero padding; a tile of a gradient is 4×4. */
INLINE void spread(const real *maps, real *points, long images, long channels, int is_input) {
    const long count = vectors_in(channels), step = point_step(channels);
    const int side = is_input ? 6 : 4;
    for (long image = 0; image < images; image++)
        UNROLLED (int tile = 0; tile < 4; tile++)
            for (long index = 0; index < count; index++) {
                const real *from = maps + image * 64 * channels + start(index, channels);
                real *to = points + (4 * image + tile) * count * LANES + start(index, channels);
                vector line[6], half[6][6];
                UNROLLED (int i = 0; i < side; i++) {
                    UNROLLED (int j = 0; j < side; j++) {
                        unsigned row = tile / 2 * 4 + j - is_input, column = tile % 2 * 4 + i - is_input;
                        line[j] = row < 8 && column < 8 ? AT(from + (8 * row + column) * channels) : (vector){0};
                    }
                    is_input ? from_input(line, &half[0][i], 6) : from_output(line, &half[0][i], 6);
                }
                UNROLLED (int i = 0; i < 6; i++) {
                    is_input ? from_input(half[i], line, 1) : from_output(half[i], line, 1);
                    UNROLLED (int j = 0; j < 6; j++) AT(to + (6 * i + j) * step) = line[j];
                }
            }
}

/* Points to maps. */
static void collect(const real *points, real *maps, long images, long channels) {
    const long count = vectors_in(channels), step = point_step(channels);
    for (long tile = 0; tile < 4 * images; tile++)
        for (long index = 0; index < count; index++) {
            const real *from = points + tile * count * LANES + start(index, channels);
            real *to = maps + (tile / 2 * 32 + tile % 2 * 4) * channels + start(index, channels);
            vector line[6], half[4][6];
            UNROLLED (int i = 0; i < 6; i++) {
                UNROLLED (int j = 0; j < 6; j++) line[j] = AT(from + (6 * j + i) * step);
                to_output(line, &half[0][i], 6);
            }
            UNROLLED (int i = 0; i < 4; i++) {
                to_output(half[i], line, 1);
                UNROLLED (int j = 0; j < 4; j++) AT(to + (8 * i + j) * channels) = line[j];
            }
        }
}

/* A kernel (output channel, input channel, 3, 3) to factors; with `turned`, those of the transposed convolution. */
static void factorise(const real *kernel, real *factors, long channels, long turned) {
    const long count = vectors_in(channels), step = factor_step(channels);
    const long by_input = turned ? 9 * channels : 9, by_output = turned ? 9 : 9 * channels;
    for (long input = 0; input < channels; input++)
        for (long index = 0; index < count; index++) {
            const real *from = kernel + input * by_input + start(index, channels) * by_output;
            real *to = factors + input * count * LANES + start(index, channels);
            vector line[6] = {0}, half[6][3];
            UNROLLED (int i = 0; i < 3; i++) {
                UNROLLED (int j = 0; j < 3; j++)
                    UNROLLED (int lane = 0; lane < LANES; lane++)
                        line[j][lane] = from[lane * by_output + (turned ? 8 - 3 * j - i : 3 * j + i)];
                from_kernel(line, &half[0][i], 3);
            }
            UNROLLED (int i = 0; i < 6; i++) {
                from_kernel(half[i], line, 1);
                UNROLLED (int j = 0; j < 6; j++) AT(to + (6 * i + j) * step) = line[j];
            }
        }
}

/* The gradient by the factors, to the gradient by the kernel. */
static void unfactorise(const real *factors, real *kernel, long channels) {
    const long count = vectors_in(channels), step = factor_step(channels);
    for (long input = 0; input < channels; input++)
        for (long index = 0; index < count; index++) {
            const real *from = factors + input * count * LANES + start(index, channels);
            real *to = kernel + 9 * (start(index, channels) * channels + input);
            vector line[6], half[3][6];
            UNROLLED (int i = 0; i < 6; i++) {
                UNROLLED (int j = 0; j < 6; j++) line[j] = AT(from + (6 * j + i) * step);
                to_kernel(line, &half[0][i], 6);
            }
            UNROLLED (int i = 0; i < 3; i++) {
                to_kernel(half[i], line, 1);
                UNROLLED (int j = 0; j < 3; j++)
                    UNROLLED (int lane = 0; lane < LANES; lane++) to[lane * 9 * channels + 3 * i + j] = line[j][lane];
            }
        }
}

/* With `turned`, this takes the gradient by the convolved maps to the gradient by the maps. */
void convolve(const real *maps, const real *kernel, real *out, real *scratch, long images, long channels, long turned) {
    const long width = LANES * vectors_in(channels), step = point_step(channels), size = factor_step(channels);
    real *points = scratch, *products = scratch + 36 * step, *factors = scratch + 72 * step;
    factorise(kernel, factors, channels, turned);
    for (long first = 0; first < images; first += CHUNK) {
        const long count = images - first < CHUNK ? images - first : CHUNK;
        spread(maps + first * 64 * channels, points, count, channels, 1);
        Wanted next = {maps + (first + count) * 64 * channels, out + first * 64 * channels, 0, count * 64 * channels};
        for (long p = 0; p < 36; p++)
            multiply(points + p * step, factors + p * size, products + p * step, 4 * count, channels, width, 0, &next);
        collect(products, out + first * 64 * channels, count, channels);
    }
}

/* The gradient by the kernel, given the gradient by the convolved maps. */
void correlate(const real *maps, const real *gradient, real *out, real *scratch, long images, long channels) {
    const long width = LANES * vectors_in(channels), step = point_step(channels), size = factor_step(channels);
    real *points = scratch, *others = scratch + 36 * step, *factors = scratch + 72 * step;
    for (long first = 0; first < images; first += CHUNK) {
        const long count = images - first < CHUNK ? images - first : CHUNK;
        spread(maps + first * 64 * channels, points, count, channels, 1);
        spread(gradient + first * 64 * channels, others, count, channels, 0);
        const long end = (first + count) * 64 * channels;
        Wanted next = {maps + end, gradient + end, 0, count * 64 * channels};
        for (long p = 0; p < 36; p++)
            multiply(points + p * step, others + p * step, factors + p * size, channels, 4 * count, width, 1, &next);
    }
    unfactorise(factors, out, channels);
}
