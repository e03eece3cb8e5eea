#define RADIUS 1
typedef signed char Cell;
typedef void Own;
#include "grid.h"

ADVANCE {
  EACH_CELL {
    int dy = (y + 1 + step) & 1 ? 1 : -1;
    Cell left = (x + 1 + step) & 1;
    Cell on = now[C], east = AT(1, 0), west = AT(-1, 0);
    Cell far_east = AT(1, dy), far_west = AT(-1, dy);
    Cell beside = left ? east : west, diagonal = left ? far_east : far_west;
    Cell count = on + beside + AT(0, dy) + diagonal;
    Cell source = count == 3 ? diagonal : on;
    next[C] = count == 2 ? on : !source;
  }
}
