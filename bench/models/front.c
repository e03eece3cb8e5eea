#define RADIUS 1
typedef int Cell;
typedef float Own; /* cost */
#include "grid.h"

ADVANCE {
  EACH_CELL {
    int arrival = now[C];
    int reached = (AT(0, -1) > 0) + (AT(-1, 0) > 0) + (AT(1, 0) > 0) + (AT(0, 1) > 0);
    int at_front = (arrival == 0) & (reached > 0);
    float cost = own[C], left = cost - reached;
    own[C] = at_front ? left : cost;
    next[C] = at_front & (left <= 0) ? step + 1 : arrival;
  }
}
