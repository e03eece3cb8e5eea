#define RADIUS 1
typedef signed char Cell;
typedef void Own;
#include "grid.h"

enum { EMPTY, HEAD, TAIL, WIRE };
#define IS_HEAD(dx, dy) (AT(dx, dy) == HEAD)

ADVANCE {
  EACH_CELL {
    Cell kind = now[C];
    Cell heads = IS_HEAD(-1, -1) + IS_HEAD(0, -1) + IS_HEAD(1, -1) + IS_HEAD(-1, 0) +
                 IS_HEAD(1, 0) + IS_HEAD(-1, 1) + IS_HEAD(0, 1) + IS_HEAD(1, 1);
    Cell wire = heads == 1 || heads == 2 ? HEAD : WIRE;
    Cell other = kind == EMPTY ? EMPTY : kind + 1;
    next[C] = kind == WIRE ? wire : other;
  }
}
