// How a kernel finds its work. `launch.rs` describes the words.

#define INPUT(type, address) ((GLOBAL const type *)(in + (address)))
#define OUTPUT(type, address) ((GLOBAL type *)(out + (address)))
#define BEGIN \
  const u64 launch = INPUT(u64, directory)[MEMBER]; \
  GLOBAL const u64 *const words = INPUT(u64, launch); \
  const i32 groups = (i32)words[GROUPS];
// The launch's own words, for a kernel that leaves its results in them.
#define RESULTS OUTPUT(u64, launch)
#define FLAG(name) OUTPUT(u32, launch - 8 * words[PLACE] + 8 * (name))
#define TRIPLE(name, word) \
  const i32 name##0 = (i32)words[word], name##1 = (i32)words[word + 1], \
            name##2 = (i32)words[word + 2];

INLINE i32 clamped(i32 value, i32 low, i32 high) {
  return value < low ? low : value > high ? high : value;
}

// The lowest `count` bits, where `count` may be anything.
INLINE u64 low_bits(i64 count) {
  return count <= 0 ? 0 : count >= 64 ? ~(u64)0 : ((u64)1 << count) - 1;
}
