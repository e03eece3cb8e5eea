/* Few cells of a run pass the early test, so the costly part is vectorised over the directions.
 * A step's updates wait in a queue, which saves copying the cells that leave early. */
#include "scan.h"

enum { WAYS = 16 };

static float *ground, *arrival, *flammability, distances[WAYS], tailwinds[WAYS];
static struct Update { int cell; float arrival; } *queue;

typedef struct { float calm_speed, wind_gain, slope_gain; } Parameters;
typedef float Eight __attribute__((vector_size(32)));
typedef union { Eight halves[2]; float each[WAYS]; } Ways;

/* Single loads are quicker than the gathers that gcc would choose. */
INLINE Ways around(const float *c) {
  const float *a = c - 2 * row, *b = c - row, *d = c + row, *e = c + 2 * row;
  return (Ways){{{a[-1], a[1], b[-2], b[-1], b[0], b[1], b[2], c[-1]},
                 {c[1], d[-2], d[-1], d[0], d[1], d[2], e[-1], e[1]}}};
}

INLINE float unburnt(long c) { return pick(arrival[c] > 0, 0, flammability[c]); }

INLINE int has_unburnt(long start, const int count) {
  float most = 0;
  _Pragma("GCC unroll 1") EACH(x, 0, count) most = fmaxf(most, unburnt(start + x));
  return most > 0;
}

/* The model's early test, with a bit for each cell of the run that passes. */
INLINE int passing(long start) {
  static const int bit[RUN] = {1, 2, 4, 8, 16, 32, 64, 128};
  const Bits *a = (const Bits *)arrival;
  int bits = 0;
#define FIVE(c) (a[c - 2] | a[c - 1] | a[c] | a[c + 1] | a[c + 2])
  LANES(x) {
    const long c = start + x;
    int reached = FIVE(c - 2 * row) | FIVE(c - row) | FIVE(c) | FIVE(c + row) | FIVE(c + 2 * row);
    bits |= bit[x] & -(reached != 0) & -(unburnt(c) > 0);
  }
  return bits;
}

/* The cell that each move passes through. */
INLINE Ways through(const float *c) {
  const float n = c[-row], w = c[-1], e = c[1], s = c[row];
  return (Ways){{{n, n, w, *c, *c, *c, e, *c}, {*c, w, *c, *c, *c, e, s, s}}};
}

/* When the fire comes from the neighbours that it reached at `since` or later. */
KERNEL float soonest(Parameters p, long c, float since) {
  const Ways lit = around(arrival + c), height = around(ground + c), fuel = through(flammability + c);
  float least = 1e30f;
  _Pragma("GCC unroll 1") EACH(i, 0, WAYS) {
    float slope = (ground[c] - height.each[i]) / distances[i];
    float speed =
        p.calm_speed * flammability[c] * expf(p.wind_gain * tailwinds[i] + p.slope_gain * slope);
    int comes = (lit.each[i] >= since) & (fuel.each[i] > 0);
    least = fminf(least, pick(comes, lit.each[i] + distances[i] / speed, 1e30f));
  }
  return least;
}

static void work(Thread *me) {
  SHARE(ny);
  const Parameters p = {job->parameter("calm_speed"), job->parameter("wind_gain"),
                        job->parameter("slope_gain")};
  const double dt = job->parameter("dt"), burning = job->parameter("burning");
  double minutes = job->parameter("minutes"), hectares = 0;
  const long blocks = (nx + BLOCK - 1) / BLOCK;
  unsigned *near = memset(ROW(unsigned), 0, blocks * sizeof *near);
  long burnt = 0;
  EACH(c, first * row, end * row) burnt += arrival[c] > 0;
  EACH_STEP {
    const float since = fmax(minutes - burning, 1e-30);
    struct Update *mine = queue + first * row, *last = mine;
    EACH_SCANNED_ROW(y, near, arrival, 2)
      for (long b = 0; b < blocks; b++)
        if (near[b] && has_unburnt(y * row + b * BLOCK, BLOCK))
          EACH_RUN(start, y, b)
            for (int bits = passing(start); bits; bits &= bits - 1) {
              const long c = start + __builtin_ctz(bits);
              const float time = soonest(p, c, since);
              if (time <= minutes) *last++ = (struct Update){c, fmax(time, minutes - dt)};
            }
    meet(me);
    for (; mine < last; mine++) arrival[mine->cell] = mine->arrival, burnt++;
    const double all = reduce(me, 0, burnt).sum;
    minutes += dt;
    if (step % 10 == 9) hectares = all * job->cell_size * job->cell_size / 1e4;
  }
  if (me->id) return;
  SAVE("arrival", arrival), job->figure("minutes", minutes);
  if (job->steps >= 10) job->figure("burnt hectares", hectares);
}

static float flammability_of(int code) {
  if (code <= 0 || (code >= 100 && code <= 105)) return 0;
  return code == 31 || code == 32 ? 1.5f : code < 10 ? 1 : 0.5f;
}

static void model(void) {
  ground = LOAD(float, "ground"), arrival = LOAD(float, "arrival"), flammability = ARRAY(float);
  queue = ARRAY(struct Update);
  const short *fuel = LOAD(short, "fuel");
  for (long c = 0; c < ny * row; c++) flammability[c] = flammability_of(fuel[c]);
  const double angle = job->parameter("wind_from") * M_PI / 180, wind = job->parameter("wind");
  for (int dy = -2, i = 0; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++)
      if (dx % 2 || dy % 2) {
        distances[i] = hypot(dx, dy) * job->cell_size;
        tailwinds[i++] = wind * (dx * sin(angle) - dy * cos(angle)) / hypot(dx, dy);
      }
  team(work);
}
