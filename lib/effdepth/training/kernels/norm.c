/* Batch norm, and the ReLU after it, on a matrix (row, channel): two passes forward and two back.
 *
 * `saved` carries two rows from the one to the other: the mean, and the reciprocal of the deviation.
 */
#include <math.h>
#include <string.h>

#include "vectors.h"

#define BLOCK 64 /* rows that are summed by themselves first, which keeps a long sum accurate */

/* Runs what follows for each vector `v` of a row. It starts at channel `c`. */
#define EACH_VECTOR for (long v = 0, c = 0; v < vectors_in(channels); c = start(++v, channels))

/* `value`, but zero where `rectify` is set and `level` isn't positive. A NaN level passes, so divergence shows. */
INLINE vector gated(vector value, vector level, long rectify) {
    __typeof__(level <= 0) shut = level <= 0;
    return rectify ? (vector)((__typeof__(shut))value & ~shut) : value;
}

/* After each block of rows, and after the last row, moves `recent` into `sums`. */
INLINE void carry(vector (*recent)[2], vector (*sums)[2], long row, long rows, long channels) {
    if ((row + 1) % BLOCK && row + 1 < rows) return;
    EACH_VECTOR UNROLLED (int i = 0; i < 2; i++) sums[v][i] += recent[v][i], recent[v][i] = (vector){0};
}

/* The batch's mean and variance, as two rows of `out`. Sums are about the first row, so that little cancels. */
static void moments(const real *x, real *out, long rows, long channels) {
    vector sums[vectors_in(channels)][2], recent[vectors_in(channels)][2];
    memset(sums, 0, sizeof sums), memset(recent, 0, sizeof recent);
    for (long row = 0; row < rows; row++) {
        EACH_VECTOR {
            vector centred = streamed(x + row * channels + c) - AT(x + c);
            recent[v][0] += centred, recent[v][1] += centred * centred;
        }
        carry(recent, sums, row, rows, channels);
    }
    EACH_VECTOR {
        vector offset = sums[v][0] / (real)rows;
        AT(out + c) = AT(x + c) + offset, AT(out + channels + c) = sums[v][1] / (real)rows - offset * offset;
    }
}

/* Normalises x + bias. Momentum and epsilon are torch's defaults. */
void normalise(const real *x, const real *bias, const real *gain, const real *shift, real *running_mean,
               real *running_var, real *saved, real *out, long rows, long channels, long rectify, long training) {
    real *mean = saved, *scale = saved + channels, slope[channels];
    if (training) moments(x, saved, rows, channels);
    for (long c = 0; c < channels; c++) {
        if (training) {
            running_mean[c] += 0.1 * (mean[c] + bias[c] - running_mean[c]);
            running_var[c] += 0.1 * (scale[c] * rows / (rows - 1.0) - running_var[c]);
        } else {
            mean[c] = running_mean[c] - bias[c], scale[c] = running_var[c];
        }
        scale[c] = 1 / sqrt(scale[c] + 1e-5), slope[c] = scale[c] * gain[c];
    }
    for (long at = 0; at < rows * channels; at += channels)
        EACH_VECTOR {
            vector level = (AT(x + at + c) - AT(mean + c)) * AT(slope + c) + AT(shift + c);
            __builtin_prefetch(out + at + c + AHEAD, 1);
            AT(out + at + c) = gated(level, level, rectify);
        }
}

/* The gradients of `normalise` in training, given the gradient by its output. */
void differentiate(const real *x, const real *gain, const real *shift, const real *saved, const real *gradient,
                   real *by_x, real *by_gain, real *by_shift, long rows, long channels, long rectify) {
    const real *mean = saved, *scale = saved + channels;
    real slope[channels], common[channels], tilt[channels];
    vector sums[vectors_in(channels)][2], recent[vectors_in(channels)][2];
    memset(sums, 0, sizeof sums), memset(recent, 0, sizeof recent);
    EACH_VECTOR AT(slope + c) = AT(scale + c) * AT(gain + c);
    for (long row = 0; row < rows; row++) {
        EACH_VECTOR {
            vector centred = streamed(x + row * channels + c) - AT(mean + c);
            vector level = centred * AT(slope + c) + AT(shift + c);
            vector passed = gated(streamed(gradient + row * channels + c), level, rectify);
            recent[v][0] += passed, recent[v][1] += passed * centred;
        }
        carry(recent, sums, row, rows, channels);
    }
    EACH_VECTOR {
        AT(by_shift + c) = sums[v][0], AT(by_gain + c) = sums[v][1] * AT(scale + c);
        AT(common + c) = sums[v][0] / (real)rows, AT(tilt + c) = AT(by_gain + c) * AT(scale + c) / (real)rows;
    }
    for (long at = 0; at < rows * channels; at += channels)
        EACH_VECTOR {
            vector centred = AT(x + at + c) - AT(mean + c);
            vector passed = gated(AT(gradient + at + c), centred * AT(slope + c) + AT(shift + c), rectify);
            __builtin_prefetch(by_x + at + c + AHEAD, 1);
            AT(by_x + at + c) = (passed - AT(common + c) - centred * AT(tilt + c)) * AT(slope + c);
        }
}
