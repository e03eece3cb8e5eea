// Where cells lie. A kernel takes the box that its node holds for a whole grid, with the model's
// boundary. That is wrong only at the far side of a halo, in cells that nothing goes on to use.

INLINE i32 wrapped(i32 place, i32 length) {
  return (u32)place < (u32)length ? place : (place % length + length) % length;
}

// The place that a cell reads along an axis, or -1 if it reads 0.
INLINE i32 resolved(i32 place, i32 length, i32 boundary) {
  if (boundary == TORUS) return wrapped(place, length);
  if (boundary == CLAMP) return clamped(place, 0, length - 1);
  return (u32)place < (u32)length ? place : -1;
}

#define HAS_FIXED_EDGE (BOUNDARY0 == FIXED || BOUNDARY1 == FIXED || BOUNDARY2 == FIXED)
#define LINE(row, slice) ((i64)(slice) * held1 + (row))
#define CELL_AT(plane, x, row, slice) \
  (HAS_FIXED_EDGE && ((x) | (row) | (slice)) < 0 ? 0 : (plane)[LINE(row, slice) * held0 + (x)])
#define WORD_AT(plane, word, row, slice) \
  (HAS_FIXED_EDGE && ((row) | (slice)) < 0 \
     ? 0 : word_of((plane) + LINE(row, slice) * ((held0 + 63) / 64), word, held0))

// 64 cells of a row of `length` bits. On a torus they may come from both of its ends.
INLINE u64 word_of(GLOBAL const u64 *row, i32 word, i32 length) {
  if ((u32)word < (u32)length / 64) return row[word];
  if (BOUNDARY0 != TORUS)
    return word == length / 64 && length % 64 != 0 ? row[word] & low_bits(length % 64) : 0;
  u64 bits = 0;
  for (i32 found = 0; found < 64;) {
    const i32 place = wrapped(64 * word + found, length);
    const i32 count = clamped(length - place, 1, 64 - place % 64);
    bits |= (row[place / 64] >> place % 64 & low_bits(count)) << found;
    found += count;
  }
  return bits;
}

#define COORDINATE(axis, place) \
  (wrapped((i32)words[ORIGIN + axis] + (place), (i32)words[SIZE + axis]) + 1)

// The twin of `library::column_key`.
INLINE u32 column_key(i32 x) {
  u32 key = (u32)x * 0x9e3779b1u;
  key = (key ^ key >> 16) * 0x85ebca6bu;
  key = (key ^ key >> 13) * 0xc2b2ae35u;
  return key ^ key >> 16;
}

// Whether to leave a long loop to the interpreter. Once one cell has done so, all others do, since
// a whole grid of endless loops would take days.
INLINE bool gives_up(GLOBAL u32 *has_overrun, u32 turns) {
  return turns % 4096 == 0 && (ATOMIC_OR(has_overrun, (u32)(turns + 4096 >= LOOP_TURNS)) != 0 ||
                               turns + 4096 >= LOOP_TURNS);
}

// Replaces each of a list of addresses by the word that lies there.
KERNEL(fetch_words) {
  BEGIN
  for (i32 at = GROUP * THREADS + THREAD; GROUP < groups && at < (i32)words[COUNT];
       at += groups * THREADS)
    RESULTS[HEADING + at] = *INPUT(u64, RESULTS[HEADING + at]);
}

// Lists the tiles in or near which something has happened since a stage, and those at a halo.
KERNEL(list_awake) {
  BEGIN TRIPLE(tiles, TILES) TRIPLE(near, NEAR)
  GLOBAL const u64 *const stamps = INPUT(u64, words[STAMPS]);
  for (i32 tile = GROUP * THREADS + THREAD; GROUP < groups && tile < tiles0 * tiles1 * tiles2;
       tile += groups * THREADS) {
    const i32 x = tile % tiles0, row = tile / tiles0 % tiles1, slice = tile / tiles0 / tiles1;
    const i32 along_cut = CUT == 0 ? x : slice;
    bool is_awake = along_cut < (i32)words[INNER] || along_cut >= (i32)words[INNER + 1];
    for (i32 k = slice - near2; k <= slice + near2; k++)
      for (i32 j = row - near1; j <= row + near1; j++)
        for (i32 i = x - near0; i <= x + near0; i++)
          is_awake |= stamps[(wrapped(k, tiles2) * tiles1 + wrapped(j, tiles1)) * tiles0 +
                             wrapped(i, tiles0)] >= words[SINCE];
    if (is_awake)
      OUTPUT(i32, words[LIST])[ATOMIC_ADD((GLOBAL u32 *)(RESULTS + COUNT), 1u)] = tile;
  }
}
