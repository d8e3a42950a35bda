/* Batch norm, and the ReLU after it, on a matrix (row, channel): two passes forward and two back.
 *
 * `saved` carries two rows from the one to the other: the mean, and the reciprocal of the deviation.
 * Each first pass runs from the last row to the first, and so begins and ends with what is in the cache.
 */
#include <math.h>
#include <string.h>

#include "vectors.h"

#define BLOCK 32 /* rows that are summed by themselves first, in registers, which also keeps a long sum accurate */

/* Runs what follows for each vector `v` of a row. It starts at channel `c`. */
#define EACH_VECTOR for (long v = 0, c = 0; v < vectors_in(channels); c = start(++v, channels))

/* Runs what follows for each block of this part's rows, from `first` to before `end`. */
#define EACH_BLOCK                                                                                                     \
    for (long least = cut(rows, part, parts), end = cut(rows, part + 1, parts), first;                                 \
         first = end - BLOCK > least ? end - BLOCK : least, end > least; end = first)

#define EACH_ROW for (long row = cut(rows, part, parts), end = cut(rows, part + 1, parts); row < end; row++)

/* `value`, but zero where `rectify` is set and `level` isn't positive. A NaN level passes, so divergence shows. */
INLINE vector gated(vector value, vector level, long rectify) {
    __typeof__(level <= 0) shut = level <= 0;
    return rectify ? (vector)((__typeof__(shut))value & ~shut) : value;
}

/* The vector at an address. Meanwhile, the same vector of the block before is fetched. */
INLINE vector backwards(const real *address, long channels) {
    __builtin_prefetch(address - BLOCK * channels);
    return AT(address);
}

/* Adds every part's pairs of sums to the first part's. */
INLINE void gather(long count, vector sums[][count][2], long parts) {
    for (long part = 1; part < parts; part++)
        for (long v = 0; v < count; v++) sums[0][v][0] += sums[part][v][0], sums[0][v][1] += sums[part][v][1];
}

/* The batch's mean and variance, as two rows of `out`. Sums are about the first row, so that little cancels. */
static void moments(const real *x, real *out, long rows, long channels, long parts) {
    vector sums[parts][vectors_in(channels)][2];
    memset(sums, 0, sizeof sums);
    EACH_PART EACH_BLOCK EACH_VECTOR {
        vector origin = AT(x + c), sum = {0}, squares = {0};
        for (long row = first; row < end; row++) {
            vector centred = backwards(x + row * channels + c, channels) - origin;
            sum += centred, squares += centred * centred;
        }
        sums[part][v][0] += sum, sums[part][v][1] += squares;
    }
    gather(vectors_in(channels), sums, parts);
    EACH_VECTOR {
        vector offset = sums[0][v][0] / (real)rows;
        AT(out + c) = AT(x + c) + offset;
        AT(out + channels + c) = sums[0][v][1] / (real)rows - offset * offset;
    }
}

/* Normalises x + bias. Momentum and epsilon are torch's defaults. */
void normalise(const real *x, const real *bias, const real *gain, const real *shift, real *running_mean,
               real *running_var, real *saved, real *out, long rows, long channels, long parts, long rectify,
               long training) {
    real *mean = saved, *scale = saved + channels, slope[channels];
    if (training) moments(x, saved, rows, channels, parts);
    for (long c = 0; c < channels; c++) {
        if (training) {
            running_mean[c] += 0.1 * (mean[c] + bias[c] - running_mean[c]);
            running_var[c] += 0.1 * (scale[c] * rows / (rows - 1.0) - running_var[c]);
        } else {
            mean[c] = running_mean[c] - bias[c], scale[c] = running_var[c];
        }
        scale[c] = 1 / sqrt(scale[c] + 1e-5), slope[c] = scale[c] * gain[c];
    }
    EACH_PART EACH_ROW EACH_VECTOR {
        const long at = row * channels + c;
        vector level = (streamed(x + at) - AT(mean + c)) * AT(slope + c) + AT(shift + c);
        __builtin_prefetch(out + at + AHEAD, 1);
        AT(out + at) = gated(level, level, rectify);
    }
}

/* The gradients of `normalise` in training, given the gradient by its output. */
void differentiate(const real *x, const real *gain, const real *shift, const real *saved, const real *gradient,
                   real *by_x, real *by_gain, real *by_shift, long rows, long channels, long parts, long rectify) {
    const real *mean = saved, *scale = saved + channels;
    real slope[channels], common[channels], tilt[channels];
    vector sums[parts][vectors_in(channels)][2];
    memset(sums, 0, sizeof sums);
    EACH_VECTOR AT(slope + c) = AT(scale + c) * AT(gain + c);
    EACH_PART EACH_BLOCK EACH_VECTOR {
        vector sum = {0}, products = {0};
        for (long row = first; row < end; row++) {
            vector centred = backwards(x + row * channels + c, channels) - AT(mean + c);
            vector level = centred * AT(slope + c) + AT(shift + c);
            vector passed = gated(backwards(gradient + row * channels + c, channels), level, rectify);
            sum += passed, products += passed * centred;
        }
        sums[part][v][0] += sum, sums[part][v][1] += products;
    }
    gather(vectors_in(channels), sums, parts);
    EACH_VECTOR {
        AT(by_shift + c) = sums[0][v][0], AT(by_gain + c) = sums[0][v][1] * AT(scale + c);
        AT(common + c) = sums[0][v][0] / (real)rows, AT(tilt + c) = AT(by_gain + c) * AT(scale + c) / (real)rows;
    }
    EACH_PART EACH_ROW EACH_VECTOR {
        const long at = row * channels + c;
        vector centred = streamed(x + at) - AT(mean + c);
        vector passed = gated(streamed(gradient + at), centred * AT(slope + c) + AT(shift + c), rectify);
        __builtin_prefetch(by_x + at + AHEAD, 1);
        AT(by_x + at) = (passed - AT(common + c) - centred * AT(tilt + c)) * AT(slope + c);
    }
}
