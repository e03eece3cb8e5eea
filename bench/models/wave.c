#define RADIUS 2
typedef double Cell;
typedef void Own;
#include "grid.h"

static const double courant = 0.5;

/* Until it is overwritten, `next` holds the step before `now`. */
ADVANCE {
  EACH_CELL {
    double inner = AT(0, -1) + AT(-1, 0) + AT(1, 0) + AT(0, 1);
    double outer = AT(0, -2) + AT(-2, 0) + AT(2, 0) + AT(0, 2);
    double curvature = 4.0 / 3 * inner - 1.0 / 12 * outer - 5 * now[C];
    next[C] = 2 * now[C] - next[C] + courant * courant * curvature;
  }
}
