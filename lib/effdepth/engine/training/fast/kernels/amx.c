/* Padded 3×3 convolution of 8×8 maps in bfloat16, on Intel's matrix unit (AMX). Sums are in float32.
 *
 * The unit multiplies tiles of 16 lines of 64 bytes, and wants the summed axis in pairs. Maps are (image, row, column,
 * channel), so a pixel and its two neighbours in the row are one run of 3·channels values. The runs are copied into
 * strips, a line for each pixel, with a row of zeros above and below. A row of the kernel is then a shift of 8 lines.
 */
#include <immintrin.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "vectors.h"

typedef __m512i Line;

#define TILE 16  /* lines */
#define STRIP 80 /* lines: ten rows of eight pixels */
#define PAIRS 4  /* of images, whose share of the kernel's gradient is summed in one go */

INLINE long count_of(long size, long values) { return (values + size - 1) / size; }

/* Linux lets a process use the unit only after it has asked. */
long is_usable(void) { return syscall(SYS_arch_prctl, 0x1023 /* ask for */, 18 /* the tiles' state */) == 0; }

/* For one part. The gradient by the kernel needs the most: its sums, turned gradients, strips and one pair of maps. */
long scratch_size(long channels) {
    const long outputs = count_of(16, channels), strips = count_of(16, 3 * channels) + 1;
    return LANES * (3 * strips * outputs * TILE + PAIRS * (64 * outputs + STRIP * strips) + 4 * channels + 16);
}

INLINE void take_tiles(void) {
    static const struct {
        char palette, unused[15];
        short bytes[16];
        char lines[16];
    } __attribute__((aligned(64))) shapes = {1, {0}, {[0 ... 7] = sizeof(Line)}, {[0 ... 7] = TILE}};
    _tile_loadconfig(&shapes);
}

/* Of 32 values from `first` on, those that lie from `least` to before `end`. */
INLINE __mmask32 within(long first, long least, long end) {
    const long low = least - first, high = end - first;
    const unsigned from = low <= 0 ? ~0u : low >= 32 ? 0 : ~0u << low;
    return from & (high >= 32 ? ~0u : high <= 0 ? 0 : (1u << high) - 1);
}

/* One map's runs, as `count` strips. A pixel has `width` values. */
INLINE void cut_strips(const stored *map, Line *strips, long count, long width) {
    for (long strip = 0; strip < count; strip++) {
        Line *to = strips + strip * STRIP;
        UNROLLED (int column = 0; column < 8; column++) {
            const __mmask32 mask = within(32 * strip, column == 0 ? width : 0, column == 7 ? 2 * width : 3 * width);
            const stored *from = map + (column - 1) * width + 32 * strip;
            to[column] = to[72 + column] = _mm512_setzero_si512();
            UNROLLED (int row = 0; row < 8; row++)
                to[8 + 8 * row + column] = _mm512_maskz_loadu_epi16(mask, from + 8 * row * width);
        }
    }
}

/* Where an operand's tiles lie, in lines: the second of two, and the steps of a product's outer and inner loop. */
typedef struct {
    const Line *first;
    long second, outer, inner;
} Tiles;

/* Up to two tiles of `left` times up to two of `right`, summed over both loops, into tiles of `sums` whose lines are
 * `across` apart. `left` should be in the first-level cache. Each turn also fetches a line at both `wanted` places. */
INLINE void multiply(Tiles left, Tiles right, long outer, long inner, Line *sums, long across, int is_tall,
                     int is_wide, int is_added, const char *wanted[2]) {
    Line *const lower = sums + TILE * across;
    const long stride = across * sizeof(Line);
    __asm__ volatile("" ::: "memory"); /* GCC doesn't know that loading a tile reads memory */
    _tile_zero(0); _tile_zero(1); _tile_zero(2); _tile_zero(3);
    if (is_added) {
        _tile_loadd(0, sums, stride);
        if (is_wide) _tile_loadd(1, sums + 1, stride);
        if (is_tall) _tile_loadd(2, lower, stride);
        if (is_tall && is_wide) _tile_loadd(3, lower + 1, stride);
    }
    for (long i = 0; i < outer; i++)
        for (long j = 0; j < inner; j++) {
            const Line *a = left.first + i * left.outer + j * left.inner;
            const Line *b = right.first + i * right.outer + j * right.inner;
            _tile_stream_loadd(6, b, sizeof(Line));
            _tile_loadd(4, a, sizeof(Line));
            _tile_dpbf16ps(0, 4, 6);
            if (is_tall) { _tile_loadd(5, a + left.second, sizeof(Line)); _tile_dpbf16ps(2, 5, 6); }
            if (is_wide) { _tile_stream_loadd(7, b + right.second, sizeof(Line)); _tile_dpbf16ps(1, 4, 7); }
            if (is_tall && is_wide) _tile_dpbf16ps(3, 5, 7);
            UNROLLED (int k = 0; k < 2; k++) __builtin_prefetch(wanted[k], 0, 2), wanted[k] += sizeof(Line);
        }
    _tile_stored(0, sums, stride);
    if (is_wide) _tile_stored(1, sums + 1, stride);
    if (is_tall) _tile_stored(2, lower, stride);
    if (is_tall && is_wide) _tile_stored(3, lower + 1, stride);
}

/* A kernel (output channel, input channel, 3, 3) to tiles (16 outputs, strip, row of the kernel); with `turned`, that
 * of the transposed convolution. */
INLINE void lay_kernel(const stored *kernel, Line *tiles, long channels, long strips, long turned) {
    const long by_input = turned ? 9 * channels : 9, by_output = turned ? 9 : 9 * channels;
    memset(tiles, 0, count_of(16, channels) * strips * 3 * TILE * sizeof(Line));
    for (long first = 0; first < channels; first += 16)
        for (long input = 0; input < channels; input++)
            for (long tap = 0; tap < 9; tap++) {
                const long place = tap % 3 * channels + input, count = channels - first < 16 ? channels - first : 16;
                const stored *from = kernel + first * by_output + input * by_input + (turned ? 8 - tap : tap);
                stored *to = (stored *)(tiles + ((first / 16 * strips + place / 32) * 3 + tap / 3) * TILE);
                to += place % 32 / 2 * 32 + place % 2;
                for (long output = 0; output < count; output++) to[2 * output] = from[output * by_output];
            }
}

static void convolve_part(const stored *maps, const stored *kernel, stored *out, Line *scratch, long images,
                          long channels, long turned) {
    const long outputs = count_of(16, channels), count = count_of(32, 3 * channels), size = 64 * channels;
    Line *sums = scratch, *strips = sums + 32 * outputs, *weights = strips + count * STRIP;
    lay_kernel(kernel, weights, channels, count, turned);
    take_tiles();
    for (long image = 0; image < images; image++) {
        const char *wanted[2] = {(const char *)(maps + (image + 1) * size), (const char *)(out + (image + 1) * size)};
        cut_strips(maps + image * size, strips, count, channels);
        for (long pixel = 0; pixel < 64; pixel += 32) {
            for (long output = 0; output < outputs; output += 2) {
                const Tiles left = {strips + pixel, TILE, STRIP, 8};
                const Tiles right = {weights + output * count * 3 * TILE, count * 3 * TILE, 3 * TILE, TILE};
                multiply(left, right, count, 3, sums + output, outputs, 1, output + 1 < outputs, 0, wanted);
            }
            for (long c = 0; c < channels; c += 32) {
                const __mmask32 mask = within(c, 0, channels);
                for (long row = 0; row < 32; row++) {
                    const __m512 *from = (__m512 *)sums + row * outputs + c / 16;
                    stored *to = out + image * size + (pixel + row) * channels + c;
                    _mm512_mask_storeu_epi16(to, mask, (Line)_mm512_cvtne2ps_pbh(from[1], from[0]));
                }
            }
        }
    }
    _tile_release();
}

/* Two maps as one, whose values are pairs. An odd image out is paired with zeros. */
INLINE void pair_up(const stored *maps, Line *pair, long channels, long has_second) {
    for (long line = 0; line < 4 * channels; line++) {
        const __m256i *first = (const __m256i *)maps + line;
        pair[line] = _mm512_cvtepu16_epi32(_mm256_loadu_si256(first));
        if (has_second)
            pair[line] |= _mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(first + 4 * channels)), 16);
    }
}

/* The transpose of 16×16 pairs, whose rows are `across` pairs apart. Four perfect shuffles make a transpose. */
INLINE void transpose(const int *from, long across, Line *to) {
    const Line low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const Line high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    Line lines[5][TILE];
    UNROLLED (int i = 0; i < TILE; i++) lines[0][i] = _mm512_loadu_si512(from + i * across);
    UNROLLED (int done = 0; done < 4; done++)
        UNROLLED (int i = 0; i < TILE; i++)
            lines[done + 1][i] =
                _mm512_permutex2var_epi32(lines[done][i / 2], i % 2 ? high : low, lines[done][8 + i / 2]);
    UNROLLED (int i = 0; i < TILE; i++) to[i] = lines[4][i];
}

/* Leaves the sums (output channel, row of the kernel, place in the run) at the start of `scratch`. */
static void correlate_part(const stored *maps, const stored *gradient, Line *scratch, long images, long channels) {
    const long outputs = count_of(16, channels), count = count_of(16, 3 * channels), size = 64 * channels;
    Line *sums = scratch, *turned = sums + 3 * count * outputs * TILE, *strips = turned + PAIRS * 64 * outputs;
    Line *pair = strips + PAIRS * count * STRIP;
    memset(sums, 0, (turned - sums) * sizeof(Line));
    take_tiles();
    for (long first = 0; first < images; first += 2 * PAIRS) {
        const long end = first + 2 * PAIRS < images ? first + 2 * PAIRS : images, pairs = count_of(2, end - first);
        const char *wanted[2] = {(const char *)(maps + end * size), (const char *)(gradient + end * size)};
        for (long each = 0, image = first; each < pairs; each++, image += 2) {
            pair_up(maps + image * size, pair, channels, image + 1 < end);
            cut_strips((stored *)pair, strips + each * count * STRIP, count, 2 * channels);
            pair_up(gradient + image * size, pair, channels, image + 1 < end);
            for (long output = 0; output < outputs; output++)
                for (long pixel = 0; pixel < 64; pixel += TILE)
                    transpose((int *)pair + pixel * channels + 16 * output, channels,
                              turned + (output * PAIRS + each) * 64 + pixel);
        }
        for (long output = 0; output < outputs; output += 2)
            for (long tile = 0; tile < 3 * count; tile += 2) {
                const long one = tile / 3 * STRIP + tile % 3 * 8, other = (tile + 1) / 3 * STRIP + (tile + 1) % 3 * 8;
                const Tiles left = {turned + output * PAIRS * 64, PAIRS * 64, 64, TILE};
                const Tiles right = {strips + one, other - one, count * STRIP, TILE};
                multiply(left, right, pairs, 4, sums + output * TILE * 3 * count + tile, 3 * count,
                         output + 1 < outputs, tile + 1 < 3 * count, 1, wanted);
            }
    }
    _tile_release();
}

/* With `turned`, this takes the gradient by the convolved maps to the gradient by the maps. */
void convolve(const stored *maps, const stored *kernel, stored *out, real *scratch, long images, long channels,
              long parts, long turned) {
    EACH_PART {
        const long first = cut(images, part, parts), skipped = first * 64 * channels;
        convolve_part(maps + skipped, kernel, out + skipped, (Line *)(scratch + part * scratch_size(channels)),
                      cut(images, part + 1, parts) - first, channels, turned);
    }
}

/* The gradient by the kernel, given the gradient by the convolved maps. */
void correlate(const stored *maps, const stored *gradient, real *out, real *scratch, long images, long channels,
               long parts) {
    const long size = scratch_size(channels), across = 48 * count_of(16, 3 * channels);
    EACH_PART {
        const long first = cut(images, part, parts), skipped = first * 64 * channels;
        correlate_part(maps + skipped, gradient + skipped, (Line *)(scratch + part * size),
                       cut(images, part + 1, parts) - first, channels);
    }
    memset(out, 0, 9 * channels * channels * sizeof(real));
    for (long part = 0; part < parts; part++)
        for (long output = 0; output < channels; output++)
            for (long column = 0; column < 3; column++)
                for (long input = 0; input < channels; input++) {
                    const long place = column * channels + input;
                    const real *from = scratch + part * size + output * across + place / 16 * 48 + place % 16;
                    UNROLLED (int row = 0; row < 3; row++)
                        out[(output * channels + input) * 9 + 3 * row + column] += from[16 * row];
                }
}
