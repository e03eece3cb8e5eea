// The order is that of the engine's `reduce`: a piece of 256 cells in 32 lanes, the lanes folded
// in halves, and the pieces as the leaves of a binary tree. A group takes one block of leaves.
SHARED f64 lanes[BLOCK][33];
BEGIN TRIPLE(held, HELD) TRIPLE(origin, ORIGIN) TRIPLE(first, FIRST) TRIPLE(end, END)
GLOBAL const ELEMENT *const values = INPUT(ELEMENT, words[VALUES]);
const i32 pieces_per_row = ((i32)words[SIZE] + 255) / 256, lane = THREAD % 32;
const i64 block = (i64)words[PIECES] / BLOCK + GROUP;
for (i32 leaf = THREAD / 32; leaf < BLOCK; leaf += THREADS / 32) {
  const i64 piece = block * BLOCK + leaf, line = piece / pieces_per_row;
  const i32 row = (i32)(line % held1), slice = (i32)(line / held1) - origin2;
  const i32 start = (i32)(piece - line * pieces_per_row) * 256 - origin0;
  const i32 from = clamped(start, first0, end0);
  const bool is_inside = row >= first1 && row < end1 && slice >= first2 && slice < end2;
  const i32 count = is_inside ? clamped(start + 256, first0, end0) - from : 0;
  const i64 at = LINE(row, slice) * held0 + from;
  f64 total = f64_of_bits(words[NOTHING]);
  if (count >= 32) {
    for (i32 turn = 0; turn < 8; turn++) {
      if (turn < count / 32) total = JOIN(total, (f64)values[at + 32 * turn + lane]);
    }
    if (lane >= 32 - count % 32) total = JOIN(total, (f64)values[at + count - 32 + lane]);
  } else if (lane == 0) {
    for (i32 cell = 0; cell < count; cell++) total = JOIN(total, (f64)values[at + cell]);
  }
  lanes[leaf][lane] = total;
}
BARRIER;
if (THREAD < BLOCK) {
  for (i32 part = 16; part > 0; part /= 2) {
    for (i32 i = 0; i < part; i++) lanes[THREAD][i] = JOIN(lanes[THREAD][i], lanes[THREAD][i + part]);
  }
  if (GROUP == 0) RESULTS[HEADING + THREAD] = bits_of_f64(lanes[THREAD][0]);
  if (GROUP == groups - 1) RESULTS[HEADING + BLOCK + THREAD] = bits_of_f64(lanes[THREAD][0]);
}
BARRIER;
// One thread folds the leaves, since PoCL 3.1 miscompiles a tree with a barrier on each level.
if (THREAD == 0 && GROUP < groups) {
  for (i32 apart = 1; apart < BLOCK; apart *= 2) {
    for (i32 i = 0; i < BLOCK; i += 2 * apart) lanes[i][0] = JOIN(lanes[i][0], lanes[i + apart][0]);
  }
  RESULTS[HEADING + 2 * BLOCK + GROUP] = bits_of_f64(lanes[0][0]);
}
