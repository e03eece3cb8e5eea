#define RADIUS 1
#define PLANES 9
typedef float Cell;
typedef const signed char Own; /* solid */
#include "grid.h"

static const float omega = 1.8f, force = 0.00001f;
static const int ex[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
static const int ey[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
static const float weight[9] = {4.0f / 9,  1.0f / 9,  1.0f / 9,  1.0f / 9, 1.0f / 9,
                                1.0f / 36, 1.0f / 36, 1.0f / 36, 1.0f / 36};

/* Not a local array: gcc does not vectorise an `omp simd` loop that has one. */
#define F(i) now[(i) * PLANE + C - ey[i] * WIDTH - ex[i]]

ADVANCE {
  EACH_CELL {
    float excess = 0;
#pragma GCC unroll 9
    for (int i = 0; i < 9; i++) excess += F(i);
    float density = 1 + excess;
    float ux = (F(1) - F(3) + F(5) - F(6) - F(7) + F(8) + force) / density;
    float uy = (F(2) - F(4) + F(5) + F(6) - F(7) - F(8)) / density;
    float kinetic = 1.5f * (ux * ux + uy * uy);
#pragma GCC unroll 9
    for (int i = 0; i < 9; i++) {
      float along = ex[i] * ux + ey[i] * uy;
      float settled = weight[i] * (excess + density * (3 * along + 4.5f * along * along - kinetic));
      float relaxed = F(i) + omega * (settled - F(i)), bounced = F(opposite[i]);
      next[i * PLANE + C] = own[C] ? bounced : relaxed;
    }
  }
}
