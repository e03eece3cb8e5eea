/* A choice that stays a blend. gcc turns `?:` between two loads into gathers or masked loads. */
#include "peer.h"

INLINE float pick(int condition, float yes, float no) {
  union { float value; int bits; } a = {yes}, b = {no};
  a.bits = (a.bits & -condition) | (b.bits & ~-condition);
  return a.value;
}
