#define RADIUS 5
typedef signed char Cell;
typedef void Own;
#include "grid.h"

ADVANCE {
  EACH_CELL {
    Cell around = -now[C];
#pragma GCC unroll 11
    for (int dy = -RADIUS; dy <= RADIUS; dy++)
#pragma GCC unroll 11
      for (int dx = -RADIUS; dx <= RADIUS; dx++) around += AT(dx, dy);
    Cell most = now[C] ? 57 : 45;
    next[C] = (around >= 30) & (around <= most);
  }
}
