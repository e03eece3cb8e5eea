#define DIMENSION 1
#define RADIUS 2
typedef float Cell;
typedef void Own;
#include "grid.h"

static const float dt = 0.005f;

ADVANCE {
  EACH_CELL {
    float left = AT(-1, 0), u = now[C], right = AT(1, 0);
    float second = left + right - 2 * u;
    float fourth = AT(-2, 0) + AT(2, 0) - 4 * (left + right) + 6 * u;
    float advection = right * right - left * left;
    next[C] = u - dt * (4 * second + 16 * fourth + 0.5f * advection);
  }
}
