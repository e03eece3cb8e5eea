/* The pre-test for models in which most cells leave early. Every step scans the whole grid in
 * blocks, and remembers nothing for the next. */
#include "pick.h"

enum { RUN = 8, BLOCK = 64 };
/* gcc leaves a loop scalar once it has unrolled it. */
#define LANES(x) _Pragma("GCC unroll 1") EACH(x, 0, RUN)

typedef int __attribute__((may_alias)) Bits;

/* Whether the `count` cells from `start` hold anything but zeros. */
INLINE int any(const void *start, const int count) {
  int bits = 0;
  _Pragma("GCC unroll 8") EACH(x, 0, count) bits |= ((const Bits *)start)[x];
  return bits != 0;
}

/* Bit k of a block's history says that it holds something, `reach` - k rows below row y. */
INLINE void scan(unsigned *history, const float *cells, long y, const int reach) {
  const float *block = cells + (y + reach) * row;
  for (long b = 0; b * BLOCK < nx; b++, block += BLOCK) {
    int seen = any(block, BLOCK) | any(block - reach, reach) | any(block + BLOCK, reach);
    history[b] = (history[b] << 1 | seen) & ((2 << 2 * reach) - 1);
  }
}

/* Visits this thread's rows y, with history[b] not 0 where block b is within reach of something. */
#define EACH_SCANNED_ROW(y, history, cells, reach) \
  for (long y = first - 2 * (reach); y < end; y++) \
    if (scan(history, cells, y, reach), y >= first)
#define EACH_RUN(c, y, b) \
  for (long c = (y) * row + (b) * BLOCK, stop = MIN(c + BLOCK, (y) * row + nx); c < stop; c += RUN)
