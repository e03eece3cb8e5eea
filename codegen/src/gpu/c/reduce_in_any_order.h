// 32 threads take 256 cells or words of a row at a time.
SHARED u64 totals[THREADS];
BEGIN TRIPLE(held, HELD) TRIPLE(first, FIRST) TRIPLE(end, END)
GLOBAL const ELEMENT *const values = INPUT(ELEMENT, words[VALUES]);
const i32 from = first0 / UNIT, to = (end0 + UNIT - 1) / UNIT, runs = (to - from + 255) / 256;
const i64 count = GROUP < groups ? (i64)runs * (end1 - first1) * (end2 - first2) : 0;
u64 total = words[NOTHING];
for (i64 run = GROUP * (THREADS / 32) + THREAD / 32; run < count; run += groups * (THREADS / 32)) {
  const i64 line = run / runs;
  const i32 row = first1 + (i32)(line % (end1 - first1));
  const i32 slice = first2 + (i32)(line / (end1 - first1));
  for (i32 turn = 0; turn < 8; turn++) {
    const i32 x = from + (i32)(run - line * runs) * 256 + 32 * turn + THREAD % 32;
    const i64 at = LINE(row, slice) * ((held0 + UNIT - 1) / UNIT) + x;
    if (x < to) {
      const u64 inside = UNIT == 1 ? OUTSIDE(at) == 0
                                   : low_bits(end0 - 64 * (i64)x) &
                                       ~low_bits(first0 - 64 * (i64)x) & ~(u64)OUTSIDE(at);
      ADD(at, inside)
    }
  }
}
totals[THREAD] = total;
BARRIER;
if (THREAD < 16) {
  for (i32 i = THREAD + 16; i < THREADS; i += 16) totals[THREAD] = JOIN(totals[THREAD], totals[i]);
}
BARRIER;
if (THREAD == 0 && GROUP < groups) {
  for (i32 i = 1; i < 16; i++) totals[0] = JOIN(totals[0], totals[i]);
  RESULTS[HEADING + GROUP] = totals[0];
}
