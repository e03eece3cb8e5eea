/* The root of the conductivity is kept, so that a passage is one product. The loops run straight
 * through the ghost cells, which pass nothing, and `pace` follows a slice behind `seep`. */
#include "peer.h"

#define POROSITY 0.45f
enum { CHUNK = 1024 };

static float *wet, *saturated;
static struct Curves { float *suction, *root; } curves[2];

INLINE void settle(struct Curves to, long from, long end, float entry, float b) {
  EACH(c, from, end) to.suction[c] = expf(-b * logf(wet[c]));
  EACH(c, from, end) {
    float drying = to.suction[c];
    to.suction[c] = entry * drying;
    to.root[c] = wet[c] * sqrtf(saturated[c] * wet[c]) / drying;
  }
}

INLINE void seep(struct Curves now, long from, long end, float per_length, float per_inflow) {
  const float *s = now.suction, *r = now.root;
#define PULL(n) (r[n] * (s[c] - s[n]))
  EACH(c, from, end) {
    float pull = PULL(c - slice) + PULL(c - row) + PULL(c - 1) +
                 PULL(c + 1) + PULL(c + row) + PULL(c + slice);
    wet[c] += per_inflow * r[c] * (pull * per_length + (r[c - slice] - r[c + slice]));
  }
}

/* Adds to the water, and to the greatest rate, whose inverse is the least `longest`. */
INLINE void pace(struct Curves now, long from, long end, Totals *totals) {
  const float *r = now.root;
  for (; from < end; from += CHUNK) {
    float fastest = 0, water = 0;
    EACH(c, from, MIN(from + CHUNK, end)) {
      float around = r[c - slice] + r[c - row] + r[c - 1] + r[c + 1] + r[c + row] + r[c + slice];
      fastest = fmaxf(fastest, (1e-12f + r[c] * around) * now.suction[c] / wet[c]);
      water += r[c] > 0 ? wet[c] : 0;
    }
    totals->max = fmax(totals->max, fastest), totals->sum += water;
  }
}

static void work(Thread *me) {
  SHARE((nz * slice + 15) / 16);
  const long from = 16 * first, to = 16 * end, lag = (slice + 15) / 16 * 16;
  const float drip = job->parameter("drip"), spacing = job->parameter("spacing");
  const float entry = job->parameter("entry"), b = job->parameter("b");
  const double until = job->parameter("until");
  double hours = job->parameter("hours"), dt = job->parameter("dt"), taken = 0, litres = 0;
  struct Curves now = curves[0], next = curves[1];
  settle(now, from, to, entry, b);
  EACH_STEP {
    const float per_inflow = (float)dt / (POROSITY * spacing);
    if (me->id == 0)
      for (long y = 1; y <= ny; y++)
        if (labs(2 * y - ny) < ny / 3)
          for (long x = 1; x <= nx; x++)
            if (labs(2 * x - nx) < nx / 3) wet[(y - 1) * row + x - 1] += per_inflow * drip;
    Totals totals = {0, 0};
    long paced = from + lag;
    for (long c = from; c < to; c += CHUNK) {
      const long stop = MIN(c + CHUNK, to);
      seep(now, c, stop, 1 / spacing, per_inflow);
      settle(next, c, stop, entry, b);
      if (stop - lag > paced) pace(next, paced, stop - lag, &totals), paced = stop - lag;
    }
    meet(me); /* The outer slices wait for the other threads. */
    pace(next, paced, to, &totals);
    pace(next, from, from + lag, &totals);
    totals = reduce(me, totals.max, totals.sum);
    hours += taken = dt;
    litres = 1000 * POROSITY * totals.sum * pow(spacing, 3);
    if (hours >= until - 1e-9) abort(); /* A workload must last all its steps. */
    dt = fmin(fmin(0.8 * POROSITY * spacing * spacing / (b * totals.max), 1.2 * dt), until - hours);
    SWAP(now, next);
  }
  if (me->id) return;
  SAVE("wet", wet), job->figure("hours", hours);
  job->figure("dt in seconds", 3600 * taken), job->figure("water in litres", litres);
}

static void model(void) {
  row = nx + 1, slice = (ny + 1) * row; /* Opposite walls share their ghost cells. */
  wet = LOAD(float, "wet"), saturated = LOAD(float, "saturated");
  wall_in(wet, 1);
  for (int i = 0; i < 2; i++) curves[i] = (struct Curves){ARRAY(float), ARRAY(float)};
  team(work);
}
