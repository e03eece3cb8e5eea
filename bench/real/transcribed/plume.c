/* Rows are rounded up to whole vectors, and the greatest rate leaves out the added cells. */
#include "peer.h"

static float *wind, *rate;
static struct Gases { float *c[3]; } gases[2]; /* no, no2, ozone */

typedef struct { float dt, crosswind, spacing, mixing, oxidation, photolysis, trace; } Parameters;

INLINE void clamp_slice(float *cells, long z) {
  float *plane = cells + z * slice;
  for (long y = 0; y < ny; y++) CLAMP(plane, y);
  if (z == 0) memcpy(plane - slice, plane, ny * row * sizeof *plane);
  if (z == nz - 1) memcpy(plane + slice, plane, ny * row * sizeof *plane);
}

INLINE float transport(Parameters p, const float *c, float speed, long upwind) {
  float along = speed * (*c - c[-1]), across = fabsf(p.crosswind) * (*c - c[upwind]);
  float curvature = -6 * *c + c[-1] + c[1] + c[upwind] + c[-upwind] + c[-slice] + c[slice];
  return p.mixing * curvature / (p.spacing * p.spacing) - (along + across) / p.spacing;
}

static void work(Thread *me) {
  SHARE(nz);
  Parameters p = {job->parameter("dt"), job->parameter("crosswind"), job->parameter("spacing"),
                  job->parameter("mixing"), job->parameter("oxidation"),
                  job->parameter("photolysis"), job->parameter("trace")};
  const float meander = job->parameter("meander"), period = job->parameter("period");
  const float longest = job->parameter("longest"), tolerance = job->parameter("tolerance");
  const float emission = job->parameter("emission");
  const long width = (nx + 7) / 8 * 8;
  float *inside = ROW(float), *stack = ROW(float), *clean = ROW(float);
  for (long x = 0; x < width; x++)
    inside[x] = x < nx, stack[x] = x + 1 == nx / 5 ? emission : 0, clean[x] = 0;
  double t = job->parameter("t");
  struct Gases now = gases[0], next = gases[1];
  EACH_STEP {
    const long upwind = p.crosswind > 0 ? -row : row;
    float fastest = 1e-9f;
    for (long z = first; z < end; z++) {
      for (long y = 0; y < ny; y++) {
        const float *source = y + 1 == ny / 2 && z + 1 == nz / 4 ? stack : clean;
        EACH(x, 0, width) {
          const long c = z * slice + y * row + x;
          float no = now.c[0][c], no2 = now.c[1][c], ozone = now.c[2][c];
          float reaction = p.oxidation * no * ozone - p.photolysis * no2;
          float d_no = transport(p, now.c[0] + c, wind[c], upwind) - reaction + source[x];
          float d_no2 = transport(p, now.c[1] + c, wind[c], upwind) + reaction;
          float d_ozone = transport(p, now.c[2] + c, wind[c], upwind) - reaction;
          next.c[0][c] = no + p.dt * d_no;
          next.c[1][c] = no2 + p.dt * d_no2;
          next.c[2][c] = ozone + p.dt * d_ozone;
          rate[c] = fmaxf(fabsf(d_no) / (no + p.trace), fmaxf(fabsf(d_no2) / (no2 + p.trace),
                                                              fabsf(d_ozone) / (ozone + p.trace)));
          fastest = fmaxf(fastest, rate[c] * inside[x]);
        }
      }
      for (int i = 0; i < 3; i++) clamp_slice(next.c[i], z);
    }
    t += p.dt;
    p.crosswind = meander * sin(2 * M_PI * t / period);
    p.dt = fmin(longest, tolerance / reduce(me, fastest, 0).max);
    SWAP(now, next);
  }
  if (me->id) return;
  SAVE("no", now.c[0]), SAVE("no2", now.c[1]), SAVE("ozone", now.c[2]);
  job->figure("t", t), job->figure("dt", p.dt);
}

static void model(void) {
  wind = LOAD(float, "wind"), rate = ARRAY(float);
  gases[0] = (struct Gases){{LOAD(float, "no"), LOAD(float, "no2"), LOAD(float, "ozone")}};
  gases[1] = (struct Gases){{ARRAY(float), ARRAY(float), ARRAY(float)}};
  for (int i = 0; i < 3; i++)
    for (long z = 0; z < nz; z++) clamp_slice(gases[0].c[i], z);
  team(work);
}
