/* Only unburnt cells near the fire are worked out, each with its 16 directions in vectors. */
#include "active.h"

enum { WAYS = 16 };

static float *ground, *arrival, *speed, *burnable, *soonest;
static long offsets[WAYS], burnt_at_first;
static float slopes[WAYS], lengths[WAYS]; /* slope_gain / distance; distance / wind's gain */

static float flammability(int code) {
  if (code <= 0 || (code >= 100 && code <= 105)) return 0;
  return code == 31 || code == 32 ? 1.5f : code < 10 ? 1 : 0.5f;
}

typedef float Eight __attribute__((vector_size(32)));
typedef union { Eight halves[2]; float each[WAYS]; } Ways;

/* In the order of `offsets`. Single loads are quicker than the gathers that gcc would choose. */
INLINE Ways around(const float *c) {
  const float *a = c - 2 * row, *b = c - row, *d = c + row, *e = c + 2 * row;
  return (Ways){{{a[-1], a[1], b[-2], b[-1], b[0], b[1], b[2], c[-1]},
                 {c[1], d[-2], d[-1], d[0], d[1], d[2], e[-1], e[1]}}};
}

/* The cell that each move passes through. */
INLINE Ways through(const float *c) {
  const float n = c[-row], w = c[-1], e = c[1], s = c[row];
  return (Ways){{{n, n, w, *c, *c, *c, e, *c}, {*c, w, *c, *c, *c, e, s, s}}};
}

/* When the fire comes from the neighbours that it reached at `since` or later. */
INLINE float reach(long c, float since) {
  const float slowness = 1 / speed[c];
  const Ways lit = around(arrival + c), height = around(ground + c), fuel = through(burnable + c);
  float least = 1e30f;
#pragma GCC unroll 1
  EACH(i, 0, WAYS) {
    float from = lit.each[i], climb = (ground[c] - height.each[i]) * slopes[i];
    float time = from + lengths[i] * slowness * expf(-climb);
    least = fminf(least, (from >= since) & (fuel.each[i] > 0) ? time : 1e30f);
  }
  return least;
}

INLINE void wake_around(long c) {
  for (int i = 0; i < WAYS; i++)
    if (speed[c - offsets[i]] > 0) wake(c - offsets[i]);
}

INLINE int is_near_fire(long c, float since) {
  for (int i = 0; i < WAYS; i++)
    if (arrival[c + offsets[i]] >= since) return 1;
  return 0;
}

static void work(Thread *me) {
  const double dt = job->parameter("dt"), burning = job->parameter("burning");
  double minutes = job->parameter("minutes"), hectares = 0;
  long lit = 0;
  EACH_STEP {
    const long count = active_count;
    const float since = fmax(minutes - burning, 1e-30);
    SHARE(count);
    for (long k = first; k < end; k++)
      soonest[k] = speed[active[k]] > 0 ? reach(active[k], since) : 1e30f;
    meet(me);
    for (long k = first; k < end; k++)
      if (soonest[k] <= minutes) {
        arrival[active[k]] = fmax(soonest[k], minutes - dt);
        speed[active[k]] = 0, lit++;
      }
    meet(me);
    for (long k = first; k < end; k++)
      if (soonest[k] <= minutes) wake_around(active[k]);
    const double burnt = burnt_at_first + reduce(me, 0, lit).sum;
    minutes += dt;
    if (step % 10 == 9) hectares = burnt * job->cell_size * job->cell_size / 1e4;
    if (step % 16 == 15) KEEP_ONLY(c, speed[c] > 0 && is_near_fire(c, since));
  }
  if (me->id) return;
  SAVE("arrival", arrival), job->figure("minutes", minutes);
  if (job->steps >= 10) job->figure("burnt hectares", hectares);
}

static void model(void) {
  ground = LOAD(float, "ground"), arrival = LOAD(float, "arrival");
  speed = ARRAY(float), soonest = ARRAY(float); /* The speed is 0 where nothing is left to burn. */
  const double angle = job->parameter("wind_from") * M_PI / 180;
  const double calm = job->parameter("calm_speed");
  const double gain = job->parameter("wind_gain") * job->parameter("wind");
  for (int dy = -2, i = 0; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++)
      if (dx % 2 || dy % 2) {
        const double cells = hypot(dx, dy), distance = cells * job->cell_size;
        offsets[i] = dy * row + dx, slopes[i] = job->parameter("slope_gain") / distance;
        lengths[i++] = distance * exp(-gain * (dx * sin(angle) - dy * cos(angle)) / cells);
      }
  const short *fuel = LOAD(short, "fuel");
  for (long c = 0; c < ny * row; c++) speed[c] = arrival[c] > 0 ? 0 : calm * flammability(fuel[c]);
  burnable = ARRAY(float);
  for (long c = 0; c < ny * row; c++) burnable[c] = flammability(fuel[c]);
  start_list();
  burnt_at_first = 0;
  for (long c = 0; c < ny * row; c++)
    if (arrival[c] > 0) burnt_at_first++, wake_around(c);
  team(work);
}
