/* Products of small matrices that lie in the cache already, and so need no packing. */
#pragma once
#include "vectors.h"

/* The tile of a product that stays in registers: TALL rows of WIDE vectors. */
#if LANES == 16 || defined(__aarch64__) /* 32 registers */
#define TALL 5
#define WIDE 4
#else
#define TALL 4
#define WIDE 3
#endif

/* Memory that later work needs. Each turn of a product's inner loop fetches a little of it. */
typedef struct {
    const char *at;
    long pace; /* bytes a turn */
} Wanted;

INLINE long turns_in(long rows, long inner, long width) {
    return (rows + TALL - 1) / TALL * ((width / LANES + WIDE - 1) / WIDE) * inner;
}

INLINE Wanted want(const real *first, long count, long turns) {
    return (Wanted){(const char *)first, (count * (long)sizeof(real) + turns - 1) / turns};
}

INLINE void ask(Wanted *wanted) { __builtin_prefetch(wanted->at, 0, 2), wanted->at += wanted->pace; }

/* A strip of a product, `wide` vectors across. See `multiply`. */
INLINE void strip(const real *a, const real *b, real *c, long rows, long inner, long width, int summed, int wide,
                  Wanted *one, Wanted *other) {
    const long down = summed ? 1 : width, along = summed ? width : 1;
    for (long row = 0; row < rows; row += TALL) {
        vector sum[TALL][WIDE];
        UNROLLED (int i = 0; i < TALL; i++)
            UNROLLED (int j = 0; j < wide; j++)
                sum[i][j] = summed ? AT(c + (row + i) * width + j * LANES) : (vector){0};
        _Pragma("GCC unroll 2") for (long k = 0; k < inner; k++) {
            ask(one), ask(other);
            vector line[WIDE]; /* read as volatile, or GCC reads it again for each row */
            UNROLLED (int j = 0; j < wide; j++) line[j] = *(const volatile vector *)(b + k * width + j * LANES);
            UNROLLED (int i = 0; i < TALL; i++)
                UNROLLED (int j = 0; j < wide; j++) sum[i][j] += a[(row + i) * down + k * along] * line[j];
        }
        UNROLLED (int i = 0; i < TALL; i++)
            UNROLLED (int j = 0; j < wide; j++) AT(c + (row + i) * width + j * LANES) = sum[i][j];
    }
}

/* c = a b, or with `summed`, c += aᵀ b. Rows are `width` long, which is whole vectors, and c has room for `rows`
 * rounded up to whole tiles. The strips are as equal as they can be. */
INLINE void multiply(const real *a, const real *b, real *c, long rows, long inner, long width, int summed,
                     Wanted *one, Wanted *other) {
    const long count = width / LANES, strips = (count + WIDE - 1) / WIDE;
    for (long each = 0; each < strips; each++) {
        const long first = cut(count, each, strips), vectors = cut(count, each + 1, strips) - first;
        UNROLLED (int wide = 1; wide <= WIDE; wide++)
            if (wide == vectors)
                strip(a, b + first * LANES, c + first * LANES, rows, inner, width, summed, wide, one, other);
    }
}
