/* Products of small matrices that lie in the cache already, and so need no packing. */
#pragma once
#include "vectors.h"

/* Two stretches of memory that the work after the products needs. They are fetched a little at a time meanwhile. */
typedef struct {
    const real *first, *second;
    long done, size;
} Wanted;

INLINE void ask(Wanted *wanted) {
    for (int line = 0; line < 3 && wanted->done < wanted->size; line++, wanted->done += 64 / sizeof(real))
        __builtin_prefetch(wanted->first + wanted->done, 0, 2), __builtin_prefetch(wanted->second + wanted->done, 0, 2);
}

/* A strip of a product, `wide` vectors across, four rows at a time in registers. See `multiply`. */
INLINE void strip(const real *a, const real *b, real *c, long rows, long inner, long width, int summed, int wide,
                  Wanted *wanted) {
    const long down = summed ? 1 : width, along = summed ? width : 1;
    for (long row = 0; row < rows; row += 4) {
        ask(wanted);
        vector sum[4][3];
        UNROLLED (int i = 0; i < 4; i++)
            UNROLLED (int j = 0; j < wide; j++)
                sum[i][j] = summed ? AT(c + (row + i) * width + j * LANES) : (vector){0};
        for (long k = 0; k < inner; k++) {
            vector line[3]; /* read as volatile, or GCC reads it again for each of the four rows */
            UNROLLED (int j = 0; j < wide; j++) line[j] = *(const volatile vector *)(b + k * width + j * LANES);
            UNROLLED (int i = 0; i < 4; i++)
                UNROLLED (int j = 0; j < wide; j++) sum[i][j] += a[(row + i) * down + k * along] * line[j];
        }
        UNROLLED (int i = 0; i < 4; i++)
            UNROLLED (int j = 0; j < wide; j++) AT(c + (row + i) * width + j * LANES) = sum[i][j];
    }
}

/* c = a b, or with `summed`, c += aᵀ b. Rows are `width` long, which is two or more whole vectors, and c has
 * room for `rows` rounded up to a multiple of four. */
INLINE void multiply(const real *a, const real *b, real *c, long rows, long inner, long width, int summed,
                     Wanted *wanted) {
    for (long done = 0; done < width;) {
        const int wide = width - done == 2 * LANES || width - done == 4 * LANES ? 2 : 3;
        if (wide == 2) strip(a, b + done, c + done, rows, inner, width, summed, 2, wanted);
        else strip(a, b + done, c + done, rows, inner, width, summed, 3, wanted);
        done += wide * LANES;
    }
}
