/* Ghost cells are solid beyond the walls, and copies of the other end along the channel. */
#include "pick.h"

#define DIRECTIONS(i) _Pragma("GCC unroll 9") for (int i = 0; i < 9; i++)

static const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
static const float weight[9] = {4.0f / 9, 1.0f / 9, 1.0f / 9, 1.0f / 9, 1.0f / 9,
                                1.0f / 36, 1.0f / 36, 1.0f / 36, 1.0f / 36};

static struct Fluid { float *f[9]; } fluids[2];
static float *velocity, *speed, *solid; /* A char would make gcc take 32 cells at once. */
static char *is_near_solid;             /* for each row */

typedef struct { float even, odd, force; } Parameters;

INLINE void wrap(float *cells, long y) {
  cells[y * row - 1] = cells[y * row + nx - 1], cells[y * row + nx] = cells[y * row];
}

/* Gives the sum of ux in row y. */
INLINE float advance(Parameters p, struct Fluid now, struct Fluid next, long y, const int tests) {
  float sum = 0;
  EACH(c, y * row, y * row + nx) {
    float f[9], excess = 0, ux = p.force / 2, uy = 0;
    DIRECTIONS(i) {
      const long from = c - cy[i] * row - cx[i];
      f[i] = pick(tests && solid[from], now.f[opposite[i]][c], now.f[i][from]);
      excess += f[i], ux += cx[i] * f[i], uy += cy[i] * f[i];
    }
    const int is_solid = tests && solid[c];
    sum += velocity[c] = pick(is_solid, 0, ux);
    speed[c] = pick(is_solid, 0, sqrtf(ux * ux + uy * uy));
    DIRECTIONS(i) {
      float along = cx[i] * ux + cy[i] * uy;
      float even_rest = weight[i] * (excess + 4.5f * along * along - 1.5f * (ux * ux + uy * uy));
      float even_part = (f[i] + f[opposite[i]]) / 2 - even_rest;
      float odd_part = (f[i] - f[opposite[i]]) / 2 - 3 * weight[i] * along;
      float push = 3 * weight[i] * cx[i] * p.force * (1 - p.odd / 2);
      next.f[i][c] = pick(is_solid, 0, f[i] - p.even * even_part - p.odd * odd_part + push);
    }
  }
  DIRECTIONS(i) if (cx[i]) wrap(next.f[i], y);
  return sum;
}

KERNEL float advance_row(Parameters p, const struct Fluid *now, const struct Fluid *next, long y) {
  return is_near_solid[y] ? advance(p, *now, *next, y, 1) : advance(p, *now, *next, y, 0);
}

static void work(Thread *me) {
  SHARE(ny);
  const float viscosity = job->parameter("viscosity"), force = job->parameter("force");
  const Parameters p = {1 / (3 * viscosity + 0.5f), 1 / (1 / (16 * viscosity) + 0.5f), force};
  const struct Fluid *now = fluids, *next = fluids + 1;
  double mean = 0;
  EACH_STEP {
    double sum = 0;
    for (long y = first; y < end; y++) sum += advance_row(p, now, next, y);
    sum = reduce(me, 0, sum).sum;
    if (step % 100 == 99) mean = sum / (nx * ny);
    SWAP(now, next);
  }
  if (me->id) return;
  SAVE("ux", velocity), SAVE("speed", speed);
  if (job->steps >= 100) job->figure("mean speed", mean);
}

static void model(void) {
  velocity = ARRAY(float), speed = ARRAY(float), solid = ARRAY(float), is_near_solid = ARRAY(char);
  for (int i = 0; i < 9; i++) fluids[0].f[i] = ARRAY(float), fluids[1].f[i] = ARRAY(float);
  const float *f = job->input("f");
  const char *post = job->input("solid");
  wall_in(solid, 1);
  is_near_solid[0] = is_near_solid[ny - 1] = 1;
  for (long y = 0; y < ny; y++) {
    for (long x = 0; x < nx; x++) {
      for (int i = 0; i < 9; i++) fluids[0].f[i][y * row + x] = *f++;
      if ((solid[y * row + x] = *post++)) memset(is_near_solid + y - 1, 1, 3);
    }
    wrap(solid, y);
    for (int i = 0; i < 9; i++) wrap(fluids[0].f[i], y);
  }
  team(work);
}
