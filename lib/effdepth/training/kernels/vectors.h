/* Eight channels at a time, by the vector extension of GCC and Clang. The compiler is told what `real` is. */
#pragma once

#define LANES 8
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 8") for

typedef real vector __attribute__((vector_size(LANES * sizeof(real)), aligned(sizeof(real)), may_alias));

/* The eight values that start at an address. */
#define AT(address) (*(vector *)(address))

/* Where vector `index` of a row starts. The last overlaps its neighbour, so a row needs at least 8 channels. */
INLINE long start(long index, long channels) {
    return (index + 1) * LANES <= channels ? index * LANES : channels - LANES;
}

INLINE long vectors_in(long channels) { return (channels + LANES - 1) / LANES; }

/* Activations come from main memory, and waiting for them would take as long as the arithmetic. So they are asked
 * for early. A prefetch past the end of an array is harmless. */
#define AHEAD 512

INLINE vector streamed(const real *address) {
    __builtin_prefetch(address + AHEAD);
    return AT(address);
}
