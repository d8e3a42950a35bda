/* Several channels at a time, by the vector extension of GCC and Clang, and several threads, by OpenMP.
 * The compiler is told what `real` is, and how many LANES a vector has. */
#pragma once

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16") for

typedef real vector __attribute__((vector_size(LANES * sizeof(real)), aligned(sizeof(real)), may_alias));

/* The vector that starts at an address. */
#define AT(address) (*(vector *)(address))

/* Activations are `stored` as they are computed, or in bfloat16: the upper half of a float. */
#ifndef BFLOAT16
typedef real stored;
INLINE vector read_vector(const stored *address) { return AT(address); }
INLINE void write_vector(stored *address, vector value) { AT(address) = value; }
#elif defined(__AMX_BF16__) && defined(__linux__) && LANES == 16
#include <immintrin.h>
typedef unsigned short stored;
INLINE vector read_vector(const stored *address) {
    return (vector)_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)address)), 16);
}
INLINE void write_vector(stored *address, vector value) {
    _mm256_storeu_si256((__m256i *)address, (__m256i)_mm512_cvtneps_pbh(value));
}
#else
#error "The kernels for bfloat16 need AMX, Linux and 16 channels."
#endif

/* Where vector `index` of a row starts. The last overlaps its neighbour, so a row needs at least LANES channels. */
INLINE long start(long index, long channels) {
    return (index + 1) * LANES <= channels ? index * LANES : channels - LANES;
}

INLINE long vectors_in(long channels) { return (channels + LANES - 1) / LANES; }

/* Activations come from main memory, and waiting for them would take as long as the arithmetic. So they are asked
 * for early. A prefetch past the end of an array is harmless. */
#define AHEAD (2048 / sizeof(stored))

INLINE vector streamed(const stored *address) {
    __builtin_prefetch(address + AHEAD);
    return read_vector(address);
}

/* Runs what follows for each of `parts` parts of some work, on a thread each if there is OpenMP. The parts alone
 * decide the order of every sum, and so the rounding. */
#define EACH_PART _Pragma("omp parallel for num_threads(parts) if(parts > 1)") for (long part = 0; part < parts; part++)

/* Where a part of `total` things begins. */
INLINE long cut(long total, long part, long parts) { return total * part / parts; }
