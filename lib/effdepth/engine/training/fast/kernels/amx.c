/* Padded 3×3 convolution of 8×8 maps in bfloat16, on Intel's matrix unit (AMX). Sums are in float32.
 *
 * The unit has eight registers, each a tile of 16 lines of 64 bytes, and wants the summed axis in pairs. Maps are
 * (image, row, column, channel), so a pixel and its two neighbours in the row are one run of 3·channels values. The
 * runs are cut into strips, a line wide. A tile is one strip of one row of two maps, and serves all three rows of the
 * kernel while it is loaded: where the core's other thread is busy, a load costs as much as a product.
 */
#include <immintrin.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "vectors.h"

typedef __m512i Line;
typedef Line Tile[16];

#define GROUPS 4 /* of four images, whose share of the kernel's gradient is summed in one go */

/* GCC doesn't know that loading a tile reads memory. */
#define LOAD(to, tile) ({ __asm__ volatile("" ::: "memory"); _tile_loadd(to, tile, sizeof(Line)); })
#define STREAM(to, tile) ({ __asm__ volatile("" ::: "memory"); _tile_stream_loadd(to, tile, sizeof(Line)); })

INLINE long count_of(long size, long values) { return (values + size - 1) / size; }

/* Linux lets a process use the unit only after it has asked. */
long is_usable(void) { return syscall(SYS_arch_prctl, 0x1023 /* ask for */, 18 /* the tiles' state */) == 0; }

/* For one part. The gradient by the kernel needs the most: its sums, turned gradients, a strip, and paired maps. */
long scratch_size(long channels) {
    const long outputs = count_of(16, channels), strips = count_of(16, 3 * channels);
    return (3 * strips * outputs + 8 * GROUPS * (outputs + 1) + GROUPS * (channels / 2 + 1) + 1) * 16 * LANES;
}

INLINE void take_tiles(void) {
    static const struct {
        char palette, unused[15];
        short bytes[16];
        char lines[16];
    } __attribute__((aligned(64))) shapes = {1, {0}, {[0 ... 7] = sizeof(Line)}, {[0 ... 7] = 16}};
    _tile_loadconfig(&shapes);
}

/* Of 32 values from `first` on, those that lie from `least` to before `end`. */
INLINE __mmask32 within(long first, long least, long end) {
    const long low = least - first, high = end - first;
    const unsigned from = low <= 0 ? ~0u : low >= 32 ? 0 : ~0u << low;
    return from & (high >= 32 ? ~0u : high <= 0 ? 0 : (1u << high) - 1);
}

/* Asks for the next two lines at two places that later work needs. */
INLINE void fetch(const char *wanted[2]) {
    UNROLLED (int i = 0; i < 4; i++) __builtin_prefetch(wanted[i / 2], 0, 2), wanted[i / 2] += sizeof(Line);
}

/* A strip of two maps, as a tile for each of the eight rows. A pixel has `width` values. */
INLINE void cut_strip(const stored *one, const stored *other, long width, long strip, Tile *rows) {
    UNROLLED (int line = 0; line < 16; line++) {
        const long column = line % 8;
        const __mmask32 mask = within(32 * strip, column == 0 ? width : 0, column == 7 ? 2 * width : 3 * width);
        const stored *from = (line < 8 ? one : other) + (column - 1) * width + 32 * strip;
        UNROLLED (int row = 0; row < 8; row++) rows[row][line] = _mm512_maskz_loadu_epi16(mask, from + 8 * row * width);
    }
}

/* A kernel (output channel, input channel, 3, 3) to tiles (16 outputs, strip, row of the kernel); with `turned`, that
 * of the transposed convolution. */
INLINE void lay_kernel(const stored *kernel, Tile *tiles, long channels, long strips, long turned) {
    const long by_input = turned ? 9 * channels : 9, by_output = turned ? 9 : 9 * channels;
    memset(tiles, 0, count_of(16, channels) * strips * 3 * sizeof(Tile));
    for (long first = 0; first < channels; first += 16)
        for (long input = 0; input < channels; input++)
            for (long tap = 0; tap < 9; tap++) {
                const long place = tap % 3 * channels + input, count = channels - first < 16 ? channels - first : 16;
                const stored *from = kernel + first * by_output + input * by_input + (turned ? 8 - tap : tap);
                stored *to = (stored *)tiles[(first / 16 * strips + place / 32) * 3 + tap / 3];
                to += place % 32 / 2 * 32 + place % 2;
                for (long output = 0; output < count; output++) to[2 * output] = from[output * by_output];
            }
}

/* The rows `row` and `row + 1` of 16 outputs, or with `is_wide` of 32, into `sums` (tile of outputs, row).
 * Registers 0 to 3 hold the sums, 4 and 5 rows of the maps, and 6 and 7 a row of the kernel. */
#define WEIGHTS(tap) ({ STREAM(6, own[tap]); if (is_wide) STREAM(7, own[3 * count + tap]); })
#define ADD(one, other, rows) ({ _tile_dpbf16ps(one, rows, 6); if (is_wide) _tile_dpbf16ps(other, rows, 7); })
INLINE void two_rows(Tile *strips, Tile *weights, Tile *sums, long count, long row, int is_wide,
                     const char *wanted[2]) {
    _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
    for (long strip = 0; strip < count; strip++) {
        Tile *rows = strips + 8 * strip + row, *own = weights + 3 * strip;
        WEIGHTS(0);
        if (row > 0) LOAD(4, rows[-1]), ADD(0, 2, 4);
        LOAD(5, rows[0]), ADD(1, 3, 5);
        WEIGHTS(1), ADD(0, 2, 5);
        LOAD(4, rows[1]), ADD(1, 3, 4);
        WEIGHTS(2), ADD(0, 2, 4);
        if (row < 6) LOAD(5, rows[2]), ADD(1, 3, 5);
        fetch(wanted), fetch(wanted);
    }
    _tile_stored(0, sums[0], sizeof(Line)); _tile_stored(1, sums[1], sizeof(Line));
    if (is_wide) { _tile_stored(2, sums[2], sizeof(Line)); _tile_stored(3, sums[3], sizeof(Line)); }
}

/* Two rows of one of the two maps, from their `sums`. */
INLINE void round_rows(Tile *sums, long second, stored *out, long channels) {
    for (long c = 0; c < channels; c += 32, sums += 4)
        for (long pixel = 0; pixel < 16; pixel++) {
            const long row = pixel / 8, line = 8 * second + pixel % 8;
            const Line both = (Line)_mm512_cvtne2ps_pbh((__m512)sums[2 + row][line], (__m512)sums[row][line]);
            _mm512_mask_storeu_epi16(out + pixel * channels + c, within(c, 0, channels), both);
        }
}

static void convolve_part(const stored *maps, const stored *kernel, stored *out, Tile *scratch, long images,
                          long channels, long turned) {
    const long outputs = count_of(16, channels), count = count_of(32, 3 * channels), size = 64 * channels;
    Tile *sums = scratch, *strips = sums + 2 * outputs + 2, *weights = strips + 8 * count;
    lay_kernel(kernel, weights, channels, count, turned);
    take_tiles();
    for (long image = 0; image < images; image += 2) {
        const char *wanted[2] = {(const char *)(maps + (image + 2) * size), (const char *)(out + (image + 2) * size)};
        const long has_second = image + 1 < images;
        for (long strip = 0; strip < count; strip++)
            cut_strip(maps + image * size, maps + (image + has_second) * size, channels, strip, strips + 8 * strip);
        for (long row = 0; row < 8; row += 2) {
            for (long output = 0; output < outputs; output += 2)
                two_rows(strips, weights + 3 * count * output, sums + 2 * output, count, row, output + 1 < outputs,
                         wanted);
            for (long second = 0; second <= has_second; second++)
                round_rows(sums, second, out + (image + second) * size + 8 * row * channels, channels);
        }
    }
    _tile_release();
}

/* Four maps as two, whose values are pairs. Only the first `images` are there, and zeros stand for the rest. */
INLINE void pair_up(const stored *maps, long images, long channels, Line *paired) {
    for (long image = 0; image < 4; image += 2)
        for (long line = 0; line < 4 * channels; line++) {
            const stored *first = maps + 64 * channels * image + 16 * line;
            const Line one = _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(-(image < images), first));
            const Line other =
                _mm512_cvtepu16_epi32(_mm256_maskz_loadu_epi16(-(image + 1 < images), first + 64 * channels));
            *paired++ = one | _mm512_slli_epi32(other, 16);
        }
}

/* 16 channels of a row of two paired maps, as a line for each channel. Four perfect shuffles make a transpose. */
INLINE void transpose(const int *from, long channels, Tile to) {
    const Line low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const Line high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    Tile lines[5];
    UNROLLED (int i = 0; i < 16; i++) lines[0][i] = _mm512_loadu_si512(from + (i / 8 * 64 + i % 8) * channels);
    UNROLLED (int done = 0; done < 4; done++)
        UNROLLED (int i = 0; i < 16; i++)
            lines[done + 1][i] =
                _mm512_permutex2var_epi32(lines[done][i / 2], i % 2 ? high : low, lines[done][8 + i / 2]);
    UNROLLED (int i = 0; i < 16; i++) to[i] = lines[4][i];
}

/* Adds to the `sums` of the kernel's three rows, for one strip and 16 outputs.
 * Registers 0 to 2 hold the sums, 3 to 5 rows of the maps in turn, and 6 and 7 rows of the gradient. */
#define ROW(row, gradient, above, level, below)                                                                        \
    ({                                                                                                                 \
        STREAM(gradient, turned[row]);                                                                                 \
        if (row < 7) LOAD(below, rows[row + 1]);                                                                       \
        if (row > 0) _tile_dpbf16ps(0, gradient, above);                                                               \
        _tile_dpbf16ps(1, gradient, level);                                                                            \
        if (row < 7) _tile_dpbf16ps(2, gradient, below);                                                               \
    })
INLINE void three_taps(Tile *rows, Tile *turned, Tile *sums, long groups, const char *wanted[2]) {
    LOAD(0, sums[0]), LOAD(1, sums[1]), LOAD(2, sums[2]);
    for (long group = 0; group < groups; group++, rows += 8, turned += 8) {
        LOAD(3, rows[0]);
        ROW(0, 6, 5, 3, 4), ROW(1, 7, 3, 4, 5), ROW(2, 6, 4, 5, 3), fetch(wanted);
        ROW(3, 7, 5, 3, 4), ROW(4, 6, 3, 4, 5), ROW(5, 7, 4, 5, 3), fetch(wanted);
        ROW(6, 6, 5, 3, 4), ROW(7, 7, 3, 4, 5), fetch(wanted);
    }
    _tile_stored(0, sums[0], sizeof(Line)); _tile_stored(1, sums[1], sizeof(Line));
    _tile_stored(2, sums[2], sizeof(Line));
}

/* Leaves the sums, as tiles (strip, 16 outputs, row of the kernel), at the start of `scratch`. */
static void correlate_part(const stored *maps, const stored *gradient, Tile *scratch, long images, long channels) {
    const long outputs = count_of(16, channels), count = count_of(16, 3 * channels), size = 64 * channels;
    Tile *sums = scratch, *turned = sums + 3 * count * outputs, *rows = turned + 8 * GROUPS * outputs;
    Line *paired = rows[8 * GROUPS];
    memset(sums, 0, (turned - sums) * sizeof(Tile));
    take_tiles();
    for (long first = 0; first < images; first += 4 * GROUPS) {
        const long end = first + 4 * GROUPS < images ? first + 4 * GROUPS : images, groups = count_of(4, end - first);
        const char *wanted[2] = {(const char *)(maps + end * size), (const char *)(gradient + end * size)};
        for (long group = 0, image = first; group < groups; group++, image += 4) {
            Line *own = paired + 8 * channels * group;
            pair_up(gradient + image * size, end - image, channels, own);
            for (long output = 0; output < outputs; output++)
                for (long row = 0; row < 8; row++)
                    transpose((int *)own + 8 * row * channels + 16 * output, channels,
                              turned[8 * (GROUPS * output + group) + row]);
            pair_up(maps + image * size, end - image, channels, own);
        }
        for (long strip = 0; strip < count; strip++) {
            for (long group = 0; group < groups; group++) {
                const stored *own = (stored *)(paired + 8 * channels * group);
                cut_strip(own, own + 2 * size, 2 * channels, strip, rows + 8 * group);
            }
            for (long output = 0; output < outputs; output++)
                three_taps(rows, turned + 8 * GROUPS * output, sums + 3 * (strip * outputs + output), groups, wanted);
        }
    }
    _tile_release();
}

/* With `turned`, this takes the gradient by the convolved maps to the gradient by the maps. */
void convolve(const stored *maps, const stored *kernel, stored *out, real *scratch, long images, long channels,
              long parts, long turned) {
    EACH_PART {
        const long first = cut(images, part, parts), skipped = first * 64 * channels;
        convolve_part(maps + skipped, kernel, out + skipped, (Tile *)(scratch + part * scratch_size(channels)),
                      cut(images, part + 1, parts) - first, channels, turned);
    }
}

/* The gradient by the kernel, given the gradient by the convolved maps. */
void correlate(const stored *maps, const stored *gradient, real *out, real *scratch, long images, long channels,
               long parts) {
    const long size = scratch_size(channels), outputs = count_of(16, channels);
    EACH_PART {
        const long first = cut(images, part, parts), skipped = first * 64 * channels;
        correlate_part(maps + skipped, gradient + skipped, (Tile *)(scratch + part * size),
                       cut(images, part + 1, parts) - first, channels);
    }
    memset(out, 0, 9 * channels * channels * sizeof(real));
    for (long part = 0; part < parts; part++)
        for (long output = 0; output < channels; output++)
            for (long column = 0; column < 3; column++)
                for (long input = 0; input < channels; input++) {
                    const long place = column * channels + input;
                    Tile *sums = (Tile *)(scratch + part * size) + 3 * (place / 16 * outputs + output / 16);
                    UNROLLED (int row = 0; row < 3; row++)
                        out[(output * channels + input) * 9 + 3 * row + column] +=
                            ((real *)&sums[row][output % 16])[place % 16];
                }
}
