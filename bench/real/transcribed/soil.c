/* The loops run straight through a slice's ghost cells, which conduct nothing. */
#include "peer.h"

#define POROSITY 0.45f
#define PASSAGE(n) sqrtf(now.conductivity[c] * now.conductivity[n])

static float *wet, *saturated, *longest, *drips[2]; /* for the top slice, and for the others */
static struct Curves { float *suction, *conductivity; } curves[2];

typedef struct { float dt, spacing, entry, b; } Parameters;

INLINE void settle(Parameters p, struct Curves to, long c, float w) {
  float drying = powf(w, -p.b);
  wet[c] = w;
  to.suction[c] = p.entry * drying;
  to.conductivity[c] = saturated[c] * w * w * w / (drying * drying);
}

/* In whole vectors, which may reach into the row of ghost cells that follows a slice. */
INLINE long slice_end(long z) { return z * slice + (ny * row + 7) / 8 * 8; }

KERNEL void seep(Parameters p, struct Curves now, struct Curves next, long z) {
  const float *drip = drips[z > 0];
  EACH(c, z * slice, slice_end(z)) {
#define FLOW(n, down) (PASSAGE(n) * ((now.suction[c] - now.suction[n]) / p.spacing - (down)))
    float inflow = FLOW(c - slice, -1) + FLOW(c - row, 0) + FLOW(c - 1, 0) + FLOW(c + 1, 0) +
                   FLOW(c + row, 0) + FLOW(c + slice, 1) + *drip++;
    settle(p, next, c, wet[c] + p.dt * inflow / (POROSITY * p.spacing));
  }
}

/* Lowers the least `longest`, and gives the water in slice z. */
KERNEL float pace(Parameters p, struct Curves now, long z, float *shortest) {
  float least = *shortest, water = 0;
  EACH(c, z * slice, slice_end(z)) {
    float passages = 1e-12f + PASSAGE(c - slice) + PASSAGE(c - row) + PASSAGE(c - 1) +
                     PASSAGE(c + 1) + PASSAGE(c + row) + PASSAGE(c + slice);
    float w = wet[c];
    float time = POROSITY * p.spacing * p.spacing * w / (passages * p.b * now.suction[c]);
    water += now.conductivity[c] > 0 ? w : 0;
    least = fminf(least, longest[c] = time);
  }
  *shortest = least;
  return water;
}

static void work(Thread *me) {
  SHARE(nz);
  Parameters p = {0, job->parameter("spacing"), job->parameter("entry"), job->parameter("b")};
  const double until = job->parameter("until");
  double hours = job->parameter("hours"), dt = job->parameter("dt"), taken = 0, litres = 0;
  struct Curves now = curves[0], next = curves[1];
  EACH(c, first * slice, end * slice) settle(p, now, c, wet[c]);
  EACH_STEP {
    p.dt = dt;
    for (long z = first; z < end; z++) seep(p, now, next, z);
    SWAP(now, next);
    meet(me);
    float least = 1e30f;
    double water = 0;
    for (long z = first; z < end; z++) water += pace(p, now, z, &least);
    const Totals all = reduce(me, -least, water);
    hours += taken = dt;
    litres = 1000 * POROSITY * all.sum * pow(p.spacing, 3);
    if (hours >= until - 1e-9) abort(); /* A workload must last all its steps. */
    dt = fmin(fmin(0.8 * -all.max, 1.2 * dt), until - hours);
  }
  if (me->id) return;
  SAVE("wet", wet), job->figure("hours", hours);
  job->figure("dt in seconds", 3600 * taken), job->figure("water in litres", litres);
}

static void model(void) {
  row = nx + 1, slice = ((ny + 1) * row + 7) / 8 * 8; /* Opposite walls share their ghost cells. */
  wet = LOAD(float, "wet"), saturated = LOAD(float, "saturated"), longest = ARRAY(float);
  EACH(c, 0, nz * slice) if (!saturated[c]) wet[c] = 1; /* Ghost cells need a finite suction. */
  for (int i = 0; i < 2; i++) {
    curves[i] = (struct Curves){ARRAY(float), ARRAY(float)};
    drips[i] = allocate(slice * sizeof(float));
  }
  const float drip = job->parameter("drip");
  for (long y = 1; y <= ny; y++)
    for (long x = 1; x <= nx; x++)
      if (labs(2 * x - nx) < nx / 3 && labs(2 * y - ny) < ny / 3)
        drips[0][(y - 1) * row + x - 1] = drip;
  team(work);
}
