/* Several channels at a time, by the vector extension of GCC and Clang, and several threads, by OpenMP.
 * The compiler is told what `real` is, and how many LANES a vector has. */
#pragma once

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16") for

typedef real vector __attribute__((vector_size(LANES * sizeof(real)), aligned(sizeof(real)), may_alias));

/* The vector that starts at an address. */
#define AT(address) (*(vector *)(address))

/* Where vector `index` of a row starts. The last overlaps its neighbour, so a row needs at least LANES channels. */
INLINE long start(long index, long channels) {
    return (index + 1) * LANES <= channels ? index * LANES : channels - LANES;
}

INLINE long vectors_in(long channels) { return (channels + LANES - 1) / LANES; }

/* Activations come from main memory, and waiting for them would take as long as the arithmetic. So they are asked
 * for early. A prefetch past the end of an array is harmless. */
#define AHEAD (2048 / sizeof(real))

INLINE vector streamed(const real *address) {
    __builtin_prefetch(address + AHEAD);
    return AT(address);
}

/* Runs what follows for each of `parts` parts of some work, on a thread each if there is OpenMP. The parts alone
 * decide the order of every sum, and so the rounding. */
#define EACH_PART _Pragma("omp parallel for num_threads(parts) if(parts > 1)") for (long part = 0; part < parts; part++)

/* Where a part of `total` things begins. */
INLINE long cut(long total, long part, long parts) { return total * part / parts; }
