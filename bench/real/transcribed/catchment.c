/* Ghost cells are high and dry, so no water crosses the rim. Outlets get a loop of their own. */
#include "peer.h"

static float *ground, *deepest;
static double *waters[2], *drained;

typedef struct { double rain; float dt, distance, roughness; } Parameters;

INLINE double outflow(Parameters p, double depth, double drop) {
  /* gcc makes this of powf(depth, 5.0f / 3), but then calls the scalar cbrtf. The floor keeps
   * dry cells off libmvec's slow path. */
  float d = fmaxf(depth, 1e-18f), root = cbrtf(d), power = d * root * root;
  float flux = power * sqrtf(drop / p.distance) / p.roughness;
  return fmin(flux * p.dt / p.distance, fmin(depth, drop) / 5);
}

INLINE double loss(Parameters p, const double *water, long c, long n) {
  double here = water[c], there = water[n], drop = (ground[c] + here) - (ground[n] + there);
  return copysign(outflow(p, drop > 0 ? here : there, fabs(drop)), drop);
}

KERNEL void run_off(Parameters p, const double *now, double *next, long y) {
  EACH(c, y * row, y * row + nx) {
    double water = now[c] + p.rain - loss(p, now, c, c - row) - loss(p, now, c, c - 1) -
                   loss(p, now, c, c + 1) - loss(p, now, c, c + row);
    next[c] = water, deepest[c] = fmaxf(deepest[c], water);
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
  Parameters p = {0, job->parameter("dt"), job->cell_size, job->parameter("roughness")};
  const float storm = job->parameter("storm"), minutes = job->parameter("storm_minutes");
  double *now = waters[0], *next = waters[1];
  double fallen = 0, my_drained = 0, drained_before = 0, discharge = 0, lost = 0;
  EACH_STEP {
    const int records = step % 30 == 29;
    double held = 0;
    for (long y = first; y < end; y++) {
      run_off(p, now, next, y);
      for (long x = 0; x < nx; x += y == 0 || y == ny - 1 ? 1 : nx - 1)
        my_drained += outlet(now, next, y * row + x);
      if (records) EACH(x, 0, nx) held += next[y * row + x];
    }
    fallen += p.rain;
    p.rain = step * p.dt < 60 * minutes ? storm / 3.6e6 * p.dt : 0;
    held = reduce(me, 0, held).sum;
    if (records) {
      const double all = reduce(me, 0, my_drained).sum;
      discharge = (all - drained_before) * job->cell_size * job->cell_size / (30 * p.dt);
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
  waters[0] = LOAD(double, "water"), waters[1] = ARRAY(double), drained = ARRAY(double);
  wall_in(ground, 1e30f);
  team(work);
}
