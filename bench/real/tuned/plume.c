/* Advection and diffusion fold into one weight for each neighbour. Rows are rounded up to whole
 * vectors, and the greatest rate leaves out the cells that this adds. */
#include "peer.h"

static float *wind;
static struct Gases { float *c[3]; } gases[2]; /* no, no2, ozone */

INLINE void clamp_slice(float *cells, long z) {
  float *plane = cells + z * slice;
  for (long y = 0; y < ny; y++) CLAMP(plane, y);
  if (z == 0) memcpy(plane - slice, plane, ny * row * sizeof *plane);
  if (z == nz - 1) memcpy(plane + slice, plane, ny * row * sizeof *plane);
}

static void work(Thread *me) {
  SHARE(nz);
  const float spacing = job->parameter("spacing");
  const float mixing = job->parameter("mixing") / (spacing * spacing);
  const float meander = job->parameter("meander"), period = job->parameter("period");
  const float oxidation = job->parameter("oxidation"), photolysis = job->parameter("photolysis");
  const float emission = job->parameter("emission"), trace = job->parameter("trace");
  const float longest = job->parameter("longest"), tolerance = job->parameter("tolerance");
  const long width = (nx + 7) / 8 * 8;
  float dt = job->parameter("dt"), crosswind = job->parameter("crosswind");
  float *inside = ROW(float), *stack = ROW(float), *clean = ROW(float);
  for (long x = 0; x < width; x++)
    inside[x] = x < nx, stack[x] = x + 1 == nx / 5 ? emission : 0, clean[x] = 0;
  double t = job->parameter("t");
  struct Gases now = gases[0], next = gases[1];
  EACH_STEP {
    const float across = fabsf(crosswind) / spacing;
    const long upwind = crosswind > 0 ? -row : row;
    float fastest = 1e-9f;
    for (long z = first; z < end; z++) {
      for (long y = 0; y < ny; y++) {
        const long start = z * slice + y * row;
        const float *source = y + 1 == ny / 2 && z + 1 == nz / 4 ? stack : clean;
        const float *no = now.c[0] + start, *no2 = now.c[1] + start, *ozone = now.c[2] + start;
#define TRANSPORT(c) \
  ((mixing + along) * c[x - 1] + (mixing + across) * c[x + upwind] - leaving * c[x] + \
   mixing * (c[x + 1] + c[x - upwind] + c[x - slice] + c[x + slice]))
        EACH(x, 0, width) {
          float along = wind[start + x] / spacing, leaving = 6 * mixing + across + along;
          float reaction = oxidation * no[x] * ozone[x] - photolysis * no2[x];
          float a = TRANSPORT(no) - reaction + source[x], b = TRANSPORT(no2) + reaction;
          float c = TRANSPORT(ozone) - reaction;
          float rate = fmaxf(fabsf(a) / (no[x] + trace),
                             fmaxf(fabsf(b) / (no2[x] + trace), fabsf(c) / (ozone[x] + trace)));
          a = no[x] + dt * a, b = no2[x] + dt * b, c = ozone[x] + dt * c;
          next.c[0][start + x] = a, next.c[1][start + x] = b, next.c[2][start + x] = c;
          fastest = fmaxf(fastest, inside[x] * rate);
        }
      }
      for (int i = 0; i < 3; i++) clamp_slice(next.c[i], z);
    }
    t += dt;
    crosswind = meander * sin(2 * M_PI * t / period);
    dt = fmin(longest, tolerance / reduce(me, fastest, 0).max);
    SWAP(now, next);
  }
  if (me->id) return;
  SAVE("no", now.c[0]), SAVE("no2", now.c[1]), SAVE("ozone", now.c[2]);
  job->figure("t", t), job->figure("dt", dt);
}

static void model(void) {
  wind = LOAD(float, "wind");
  gases[0] = (struct Gases){{LOAD(float, "no"), LOAD(float, "no2"), LOAD(float, "ozone")}};
  gases[1] = (struct Gases){{ARRAY(float), ARRAY(float), ARRAY(float)}};
  for (int i = 0; i < 3; i++)
    for (long z = 0; z < nz; z++) clamp_slice(gases[0].c[i], z);
  team(work);
}
