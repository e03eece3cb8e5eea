#include <math.h>

#define RADIUS 1
typedef double Cell;
typedef const double Own; /* conductivity */
#include "grid.h"

static const double shower = 0.05, m = 0.36, demand = 0.004, seepage = 0.05;

ADVANCE {
  const double rain = step % 48 < 12 ? shower : 0;
  EACH_CELL {
    double wet = now[C];
    double infiltration = rain * (1 - exp(-4 * (1 - wet)));
    double pores = 1 - pow(1 - pow(wet, 1 / m), m);
    double drainage = own[C] * sqrt(wet) * pores * pores;
    double evaporation = demand * (1 - exp(-5 * wet));
    double lateral = seepage * (AT(0, -1) + AT(-1, 0) + AT(1, 0) + AT(0, 1) - 4 * wet);
    next[C] = wet + infiltration - drainage - evaporation + lateral;
  }
}
