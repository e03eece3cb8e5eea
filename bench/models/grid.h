/* What the C baselines share: a padded grid, the loop over its cells and the loop over steps.
   A baseline defines RADIUS, Cell and Own (and DIMENSION or PLANES), then `advance`. */
#include <string.h>

#ifndef DIMENSION
#define DIMENSION 2
#endif
#ifndef PLANES
#define PLANES 1 /* an array substate has a plane for each element */
#endif
#define RADIUS_Y (DIMENSION == 1 ? 0 : RADIUS)
#define WIDTH (nx + 2 * RADIUS)
#define PLANE (WIDTH * (ny + 2 * RADIUS_Y))

/* Visits the cell (x, y), counted from 0, whose index is C. */
#if DIMENSION == 1
#define EACH_CELL  \
  const int y = 0; \
  _Pragma("omp parallel for simd") for (long x = 0; x < nx; x++)
#else
#define EACH_CELL                                          \
  _Pragma("omp parallel for") for (int y = 0; y < ny; y++) \
  _Pragma("omp simd") for (int x = 0; x < (int)nx; x++)
#endif
#define C ((y + RADIUS_Y) * WIDTH + RADIUS + x)
#define AT(dx, dy) now[C + (dy) * WIDTH + (dx)]

/* One step. `own` is a second substate that no neighbour reads, so it needs no second copy. */
#define ADVANCE                                                                         \
  static void advance(const Cell *restrict now, Cell *restrict next, Own *restrict own, \
                      long nx, long ny, int step)
ADVANCE;

const int radius = RADIUS;

static void refresh_ghosts(Cell *plane, long nx, long ny) {
  for (long y = RADIUS_Y; y < ny + RADIUS_Y; y++) {
    Cell *row = plane + y * WIDTH;
    memcpy(row, row + nx, RADIUS * sizeof(Cell));
    memcpy(row + RADIUS + nx, row + RADIUS, RADIUS * sizeof(Cell));
  }
  const long band = RADIUS_Y * WIDTH;
  memcpy(plane, plane + ny * WIDTH, band * sizeof(Cell));
  memcpy(plane + band + ny * WIDTH, plane + band, band * sizeof(Cell));
}

/* Both buffers start alike; the result is in the second if `steps` is odd. */
void run(Cell *now, Cell *next, Own *own, long nx, long ny, long steps, long torus) {
  for (int step = 0; step < steps; step++) {
    for (int i = 0; torus && i < PLANES; i++) refresh_ghosts(now + i * PLANE, nx, ny);
    advance(now, next, own, nx, ny, step);
    Cell *done = next;
    next = now, now = done;
  }
}
