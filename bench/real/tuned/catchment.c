/* One power for each cell and one flux for each face, in rows that stay in the cache. */
#include "peer.h"

static float *ground, *deepest;
static double *water, *spare, *drained;

typedef struct { const double *depth; double *level; float *power; } Cells;

INLINE void prepare(Cells *cells, const double *now, long y) {
  const double *depth = cells->depth = now + y * row;
  const float *bed = ground + y * row;
  EACH(x, 0, nx) {
    float d = fmaxf(depth[x], 1e-18f);
    cells->level[x] = bed[x] + depth[x];
    cells->power[x] = d * d * inverse_cbrt(d);
  }
}

/* The depth that goes from each cell of `a` to the cell of `b` that is `shift` further on. */
INLINE void faces(double *moved, Cells a, Cells b, long shift, float factor) {
  EACH(x, 0, nx - shift) {
    double drop = a.level[x] - b.level[x + shift], here = a.depth[x], there = b.depth[x + shift];
    float fall = drop, from_here = a.power[x], from_there = b.power[x + shift];
    float flux = factor * (fall > 0 ? from_here : from_there) * sqrtf(fabsf(fall));
    moved[x] = copysign(fmin(flux, fmin(drop > 0 ? here : there, fabs(drop)) * 0.2), drop);
  }
}

/* Lets the water out of a cell on the rim, unless it can drain inwards. Gives its depth. */
INLINE double outlet(const double *now, double *next, long c) {
  const long around[] = {c - row, c - 1, c + 1, c + row};
  for (int i = 0; i < 4; i++)
    if (ground[around[i]] + now[around[i]] < ground[c]) return 0;
  const double depth = next[c];
  drained[c] += depth, next[c] = 0;
  return depth;
}

static void work(Thread *me) {
  SHARE(ny);
  const float storm = job->parameter("storm"), minutes = job->parameter("storm_minutes");
  const float dt = job->parameter("dt"), dx = job->cell_size;
  const float factor = dt / (job->parameter("roughness") * dx * sqrtf(dx));
  Cells here = {0, ROW(double), ROW(float)}, below = {0, ROW(double), ROW(float)};
  double *north = ROW(double), *south = ROW(double), *east = ROW(double);
  double *now = water, *next = spare;
  double rain = 0, fallen = 0, my_drained = 0, drained_before = 0, discharge = 0, lost = 0;
  east[-1] = east[nx - 1] = 0;
  EACH_STEP {
    const int records = step % 30 == 29;
    double held = 0;
    prepare(&here, now, first);
    if (first > 0) prepare(&below, now, first - 1), faces(north, below, here, 0, factor);
    else memset(north, 0, nx * sizeof *north);
    for (long y = first; y < end; y++) {
      if (y < ny - 1) prepare(&below, now, y + 1), faces(south, here, below, 0, factor);
      else memset(south, 0, nx * sizeof *south);
      faces(east, here, here, 1, factor);
      double *out = next + y * row;
      float *peak = deepest + y * row;
      EACH(x, 0, nx) {
        out[x] = here.depth[x] + rain + (north[x] - south[x]) + (east[x - 1] - east[x]);
        peak[x] = fmaxf(peak[x], out[x]);
      }
      for (long x = 0; x < nx; x += y == 0 || y == ny - 1 ? 1 : nx - 1)
        my_drained += outlet(now, next, y * row + x);
      if (records) EACH(x, 0, nx) held += out[x];
      SWAP(here, below);
      SWAP(north, south);
    }
    fallen += rain;
    rain = step * dt < 60 * minutes ? storm / 3.6e6 * dt : 0;
    held = reduce(me, 0, held).sum;
    if (records) {
      const double all = reduce(me, 0, my_drained).sum;
      discharge = (all - drained_before) * job->cell_size * job->cell_size / (30 * dt);
      lost = 1000 * (fallen - (held + all) / (nx * ny));
      drained_before = all;
    }
    SWAP(now, next);
  }
  if (me->id) return;
  SAVE("water", now), SAVE("drained", drained), SAVE("deepest", deepest);
  if (job->steps >= 30) job->figure("discharge m3/s", discharge), job->figure("lost mm", lost);
}

static void model(void) {
  ground = LOAD(float, "ground"), deepest = ARRAY(float);
  water = LOAD(double, "water"), spare = ARRAY(double), drained = ARRAY(double);
  wall_in(ground, 1e30f);
  team(work);
}
