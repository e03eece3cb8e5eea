/* Ghost cells are high and empty, so no lava crosses the rim. A step's updates wait in a queue,
 * which saves copying the cells that leave early. */
#define _GNU_SOURCE /* for exp10f */
#include "scan.h"

#define MOLTEN 1360.0f
#define SOLID 1143.0f
#define WEIGHT (2600 * 9.81f)
#define HEAT (2600 * 1150.0f)

static float *ground, *lava, *temperature, *yield, *fluidity, *thickness, *vent;
static char *has_vent; /* for each block */
static struct Update { _Alignas(32) float lava[RUN], t[RUN], stiffening[RUN]; long start; } *queue;

typedef struct { float dt, width, rate, emissivity, strength, viscosity, one; } Parameters;

INLINE float outflow(float dt, float depth, float yield, float fluidity, float drop,
                     float distance) {
  float stress = WEIGHT * depth * drop / sqrtf(drop * drop + distance * distance);
  float plug = yield / fmaxf(stress, fmaxf(yield, 1e-20f));
  float flux =
      stress * depth * depth * fluidity / 3 * (1 - 1.5f * plug + 0.5f * plug * plug * plug);
  return pick(stress > yield, fminf(flux * dt * 0.5f / distance, fminf(depth, drop) / 9), 0);
}

INLINE int is_busy(long start) {
  float most = 0;
#define THREE(c) (lava[c - 1] + lava[c] + lava[c + 1])
  LANES(x) {
    const long c = start + x;
    most = fmaxf(most, THREE(c - row) + THREE(c) + THREE(c + row) + vent[c]);
  }
  return most > 0;
}

/* Two cells must round their drop alike. An fma by a 1 that gcc cannot see stops it reordering. */
#define LEVEL(c) fmaf(ground[c], p.one, lava[c])

KERNEL void flow(Parameters p, struct Update *out, long start) {
  out->start = start;
  LANES(x) {
    const long c = start + x;
    float erupted = vent[c] * (p.rate * p.dt / (p.width * p.width));
    float depth = lava[c] + erupted, heat = lava[c] * temperature[c] + erupted * MOLTEN;
#pragma GCC unroll 8
    for (int i = 0; i < 8; i++) {
      const int dx = (i + i / 4) % 3 - 1, dy = (i + i / 4) / 3 - 1;
      const long n = c + dy * row + dx;
      float drop = LEVEL(c) - LEVEL(n), distance = sqrtf(dx * dx + dy * dy) * p.width;
#define GIVER(cells) pick(drop > 0, cells[c], cells[n])
      float moved =
          outflow(p.dt, GIVER(lava), GIVER(yield), GIVER(fluidity), fabsf(drop), distance);
      moved = copysignf(moved, drop);
      depth -= moved, heat -= moved * GIVER(temperature);
    }
    /* Thinner lava freezes at once in any case, and the floor keeps empty cells finite. */
    float floored = fmaxf(depth, 1e-6f), t = heat / floored;
    t /= cbrtf(1 + 3 * p.emissivity * 5.67e-8f * t * t * t * p.dt / (HEAT * floored));
    out->lava[x] = depth, out->t[x] = t;
    out->stiffening[x] = exp10f((MOLTEN - t) / (MOLTEN - SOLID));
  }
}

/* A cell without lava gives none, so its other values do not matter. */
INLINE void update(Parameters p, const struct Update *new) {
  LANES(x) {
    const long c = new->start + x;
    float depth = new->lava[x], t = new->t[x], stiffening = new->stiffening[x];
    thickness[c] += depth - lava[c];
    temperature[c] = t, yield[c] = p.strength * stiffening;
    fluidity[c] = 1 / (p.viscosity * stiffening * stiffening);
    lava[c] = pick(t > SOLID, depth, 0), ground[c] += pick(t > SOLID, 0, depth);
  }
}

static void work(Thread *me) {
  SHARE(ny);
  const Parameters p = {job->parameter("dt"), job->cell_size, job->parameter("rate"),
                        job->parameter("emissivity"), job->parameter("strength"),
                        job->parameter("viscosity"), .one = nz};
  double hours = job->parameter("hours"), molten = 0, total = 0;
  const long blocks = (nx + BLOCK - 1) / BLOCK;
  unsigned *near = memset(ROW(unsigned), 0, blocks * sizeof *near);
  EACH_STEP {
    struct Update *mine = queue + first * row / RUN, *last = mine;
    EACH_SCANNED_ROW(y, near, lava, 1)
      for (long b = 0; b < blocks; b++)
        if (near[b] | has_vent[y * blocks + b])
          EACH_RUN(c, y, b) if (is_busy(c)) flow(p, last++, c);
    meet(me);
    while (mine < last) update(p, mine++);
    meet(me);
    hours += p.dt / 3600.0;
    if (step % 120 == 119) {
      molten = total = 0;
      EACH(c, first * row, end * row) molten += lava[c], total += thickness[c];
      molten = reduce(me, 0, molten).sum * p.width * p.width;
      total = reduce(me, 0, total).sum * p.width * p.width;
    }
  }
  if (me->id) return;
  SAVE("lava", lava), SAVE("thickness", thickness), job->figure("hours", hours);
  if (job->steps >= 120) job->figure("molten m3", molten), job->figure("erupted m3", total);
}

static void model(void) {
  ground = LOAD(float, "ground"), lava = LOAD(float, "lava"), thickness = LOAD(float, "thickness");
  temperature = LOAD(float, "temperature"), yield = LOAD(float, "yield");
  fluidity = LOAD(float, "fluidity"), vent = ARRAY(float), has_vent = ARRAY(char);
  queue = allocate(ny * row / RUN * sizeof *queue);
  wall_in(ground, 1e6f);
  const char *is_vent = job->input("vent");
  for (long y = 0; y < ny; y++)
    for (long x = 0; x < nx; x++)
      if (*is_vent++) vent[y * row + x] = has_vent[y * ((nx + BLOCK - 1) / BLOCK) + x / BLOCK] = 1;
  team(work);
}
