/* Padded 3×3 convolution of 8×8 maps by Winograd's F(4×4, 3×3).
 *
 * Maps are (image, row, column, channel). A chunk of images at a time goes through every stage, so that its points,
 * which are (point, tile, channel), stay in the cache. At the points, a kernel is the factors (point, input channel,
 * output channel). There, channels are padded to whole vectors. Each part of the batch has its own stretch of
 * `scratch`, for two sets of points and the factors. What its padding holds never reaches a result.
 */
#include <string.h>
#include <unistd.h>

#include "products.h"
#include "transforms.h"

#define GAP 16 /* between two points' matrices, or they would all fall on the same cache sets */

typedef struct {
    long channels, width;         /* a row of the maps, and the same in whole vectors */
    long chunk;                   /* images */
    long point_step, factor_step; /* from one point's matrix to the next */
    long size;                    /* of a part's scratch */
} Layout;

INLINE long whole_tiles(long rows) { return (rows + TALL - 1) / TALL * TALL; }

/* The bytes of a core's second-level cache. Only glibc tells. */
static long cache_size(void) {
#ifdef _SC_LEVEL2_CACHE_SIZE
    static long size; /* asking is slow in a virtual machine */
    if (!size) size = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (size > 0) return size;
#endif
    return 1 << 20;
}

/* Factors that don't fit in the cache are read again for each chunk, and then a larger chunk pays. */
INLINE Layout lay_out(long channels) {
    const long width = LANES * vectors_in(channels), factors = whole_tiles(channels) * width + GAP;
    const long chunk = 36 * factors * (long)sizeof(real) <= cache_size() ? TALL : 2 * TALL;
    const long points = 4 * chunk * width + GAP;
    return (Layout){channels, width, chunk, points, factors, 73 * points + 36 * factors};
}

long scratch_size(long channels) { return lay_out(channels).size; }

/* Maps to points. An input tile is 6×6 and reaches into the zero padding; a tile of a gradient is 4×4. */
INLINE void spread(const real *maps, real *points, long images, Layout at, int is_input) {
    const int side = is_input ? 6 : 4;
    for (long image = 0; image < images; image++)
        for (long index = 0; index < vectors_in(at.channels); index++) {
            const real *from = maps + image * 64 * at.channels + start(index, at.channels);
            real *to = points + 4 * image * at.width + start(index, at.channels);
            vector line[10] = {0}, half[12][8]; /* a column with its padding; the upper and lower tiles' rows */
            for (int column = 0; column < 8; column++) {
                UNROLLED (int row = 0; row < 8; row++)
                    line[row + is_input] = AT(from + (8 * row + column) * at.channels);
                UNROLLED (int lower = 0; lower < 2; lower++)
                    (is_input ? from_input : from_output)(line + 4 * lower, &half[6 * lower][column], 8);
            }
            for (int lower = 0; lower < 2; lower++)
                for (int i = 0; i < 6; i++) {
                    UNROLLED (int column = 0; column < 8; column++)
                        line[column + is_input] = half[6 * lower + i][column];
                    UNROLLED (int right = 0; right < 2; right++) {
                        vector done[6];
                        (is_input ? from_input : from_output)(line + 4 * right, done, 1);
                        UNROLLED (int j = 0; j < 6; j++)
                            AT(to + (6 * i + j) * at.point_step + (2 * lower + right) * at.width) = done[j];
                    }
                }
        }
}

/* Points to maps. */
INLINE void collect(const real *points, real *maps, long images, Layout at) {
    for (long tile = 0; tile < 4 * images; tile++)
        for (long index = 0; index < vectors_in(at.channels); index++) {
            const real *from = points + tile * at.width + start(index, at.channels);
            real *to = maps + (tile / 2 * 32 + tile % 2 * 4) * at.channels + start(index, at.channels);
            vector line[6], half[4][6];
            UNROLLED (int i = 0; i < 6; i++) {
                UNROLLED (int j = 0; j < 6; j++) line[j] = AT(from + (6 * j + i) * at.point_step);
                to_output(line, &half[0][i], 6);
            }
            UNROLLED (int i = 0; i < 4; i++) {
                to_output(half[i], line, 1);
                UNROLLED (int j = 0; j < 4; j++) AT(to + (8 * i + j) * at.channels) = line[j];
            }
        }
}

/* A kernel (output channel, input channel, 3, 3) to factors; with `turned`, those of the transposed convolution. */
INLINE void factorise(const real *kernel, real *factors, Layout at, long turned) {
    const long by_input = turned ? 9 * at.channels : 9, by_output = turned ? 9 : 9 * at.channels;
    for (long input = 0; input < at.channels; input++)
        for (long index = 0; index < vectors_in(at.channels); index++) {
            const real *from = kernel + input * by_input + start(index, at.channels) * by_output;
            real *to = factors + input * at.width + start(index, at.channels);
            vector line[6] = {0}, half[6][3];
            for (int i = 0; i < 3; i++) {
                UNROLLED (int j = 0; j < 3; j++)
                    UNROLLED (int lane = 0; lane < LANES; lane++)
                        line[j][lane] = from[lane * by_output + (turned ? 8 - 3 * j - i : 3 * j + i)];
                from_kernel(line, &half[0][i], 3);
            }
            for (int i = 0; i < 6; i++) {
                from_kernel(half[i], line, 1);
                UNROLLED (int j = 0; j < 6; j++) AT(to + (6 * i + j) * at.factor_step) = line[j];
            }
        }
}

/* The gradient by one input channel's factors, summed over the parts, to the gradient by the kernel. */
INLINE void unfactorise(const real *factors, real *kernel, Layout at, long parts) {
    for (long index = 0; index < vectors_in(at.channels); index++) {
        const real *from = factors + start(index, at.channels);
        real *to = kernel + 9 * start(index, at.channels) * at.channels;
        vector half[3][6];
        for (int i = 0; i < 6; i++) {
            vector line[6] = {0};
            for (long part = 0; part < parts; part++)
                UNROLLED (int j = 0; j < 6; j++) line[j] += AT(from + part * at.size + (6 * j + i) * at.factor_step);
            to_kernel(line, &half[0][i], 6);
        }
        vector done[3][3];
        UNROLLED (int i = 0; i < 3; i++) to_kernel(half[i], done[i], 1);
        for (int lane = 0; lane < LANES; lane++)
            UNROLLED (int i = 0; i < 9; i++) to[lane * 9 * at.channels + i] = done[i / 3][i % 3][lane];
    }
}

static void convolve_part(const real *maps, const real *kernel, real *out, real *scratch, long images, Layout at,
                          long turned) {
    /* A point's product takes the place of the point before, which has been used and is still in the cache. */
    real *products = scratch, *points = scratch + at.point_step, *factors = scratch + 73 * at.point_step;
    const long image = 64 * at.channels;
    factorise(kernel, factors, at, turned);
    for (long first = 0; first < images; first += at.chunk) {
        const long count = images - first < at.chunk ? images - first : at.chunk;
        const long turns = turns_in(4 * count, at.channels, at.width);
        spread(maps + first * image, points, count, at, 1);
        Wanted later[2] = {want(maps + (first + count) * image, count * image, 18 * turns),
                           want(out + first * image, count * image, 18 * turns)};
        for (long p = 0; p < 36; p++) {
            Wanted next = want(factors + (p + 1) % 36 * at.factor_step, at.factor_step, turns), far = later[p % 2];
            multiply(points + p * at.point_step, factors + p * at.factor_step, products + p * at.point_step,
                     4 * count, at.channels, at.width, 0, &next, &far);
            later[p % 2] = far;
        }
        collect(products, out + first * image, count, at);
    }
}

static void correlate_part(const real *maps, const real *gradient, real *scratch, long images, Layout at) {
    real *points = scratch, *others = scratch + 36 * at.point_step, *factors = scratch + 73 * at.point_step;
    const long image = 64 * at.channels;
    memset(factors, 0, 36 * at.factor_step * sizeof(real));
    for (long first = 0; first < images; first += at.chunk) {
        const long count = images - first < at.chunk ? images - first : at.chunk;
        const long turns = turns_in(at.channels, 4 * count, at.width);
        spread(maps + first * image, points, count, at, 1);
        spread(gradient + first * image, others, count, at, 0);
        Wanted later[2] = {want(maps + (first + count) * image, count * image, 18 * turns),
                           want(gradient + (first + count) * image, count * image, 18 * turns)};
        for (long p = 0; p < 36; p++) {
            Wanted next = want(factors + (p + 1) % 36 * at.factor_step, at.factor_step, turns), far = later[p % 2];
            multiply(points + p * at.point_step, others + p * at.point_step, factors + p * at.factor_step,
                     at.channels, 4 * count, at.width, 1, &next, &far);
            later[p % 2] = far;
        }
    }
}

/* With `turned`, this takes the gradient by the convolved maps to the gradient by the maps. */
void convolve(const real *maps, const real *kernel, real *out, real *scratch, long images, long channels, long parts,
              long turned) {
    const Layout at = lay_out(channels);
    EACH_PART {
        const long first = cut(images, part, parts), skipped = first * 64 * channels;
        convolve_part(maps + skipped, kernel, out + skipped, scratch + part * at.size,
                      cut(images, part + 1, parts) - first, at, turned);
    }
}

/* The gradient by the kernel, given the gradient by the convolved maps. */
void correlate(const real *maps, const real *gradient, real *out, real *scratch, long images, long channels,
               long parts) {
    const Layout at = lay_out(channels);
    EACH_PART {
        const long first = cut(images, part, parts), skipped = first * 64 * channels;
        correlate_part(maps + skipped, gradient + skipped, scratch + part * at.size,
                       cut(images, part + 1, parts) - first, at);
    }
    EACH_PART
        for (long input = cut(channels, part, parts); input < cut(channels, part + 1, parts); input++)
            unfactorise(scratch + 73 * at.point_step + input * at.width, out + 9 * input, at, parts);
}
