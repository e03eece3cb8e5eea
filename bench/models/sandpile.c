#define RADIUS 1
typedef int Cell;
typedef const int Own; /* feed */
#include "grid.h"

#define TOPPLES(dx, dy) (AT(dx, dy) >= 4)

ADVANCE {
  EACH_CELL {
    int gained = TOPPLES(0, -1) + TOPPLES(-1, 0) + TOPPLES(1, 0) + TOPPLES(0, 1);
    int grains = now[C] + own[C] - 4 * TOPPLES(0, 0) + gained;
    next[C] = own[C] < 0 ? 0 : grains;
  }
}
