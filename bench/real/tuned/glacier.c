/* One sweep does both processes in place, from rows of the old surface. The two powers become
 * one exponential of two logarithms. */
#include "peer.h"

static double *bed, *ice, *diffusivity;

typedef struct { double factor, of_ice, of_slope; } Law;

INLINE void surface(double *out, long y) {
  EACH(x, 0, nx) out[x] = bed[y * row + x] + ice[y * row + x];
  out[-1] = out[0], out[nx] = out[nx - 1];
}

/* Gives the greatest diffusivity in row y. Short loops keep libmvec's calls from spilling. */
KERNEL double deform(Law law, long y, double *depth, double *slope) {
  const double *h = ice + y * row, *b = bed + y * row;
  double *d = diffusivity + y * row, greatest = 0;
  EACH(x, 0, nx) {
    double falling = (b[x + row + 1] - b[x]) + (h[x + row + 1] - h[x]);
    double rising = (b[x + 1] - b[x + row]) + (h[x + 1] - h[x + row]);
    /* The floors keep libmvec off its slow path. */
    depth[x] = fmax((h[x] + h[x + 1] + h[x + row] + h[x + row + 1]) / 4, 1e-12);
    slope[x] = fmax(falling * falling + rising * rising, 1e-30);
  }
  EACH(x, 0, nx) depth[x] = law.of_ice * log(depth[x]);
  EACH(x, 0, nx) depth[x] += law.of_slope * log(slope[x]);
  EACH(x, 0, nx) greatest = fmax(greatest, d[x] = law.factor * exp(depth[x]));
  CLAMP(diffusivity, y);
  return greatest;
}

static void work(Thread *me) {
  SHARE(ny);
  const double glen = job->parameter("glen"), area = job->cell_size * job->cell_size;
  const double factor = 2 * job->parameter("softness") * pow(910 * 9.81, glen) / (glen + 2);
  const Law law = {factor * pow(2 * area, (1 - glen) / 2), glen + 2, (glen - 1) / 2};
  const double snow_line = job->parameter("snow_line"), gradient = job->parameter("gradient");
  const double snow = job->parameter("snow"), longest = job->parameter("longest");
  double years = job->parameter("years"), dt = job->parameter("dt"), volume = 0;
  double *above = ROW(double), *s = ROW(double), *below = ROW(double), *last = ROW(double);
  double *depth = ROW(double), *slope = ROW(double);
  EACH_STEP {
    surface(above, first - 1), surface(s, first), surface(last, end);
    meet(me);
    const int records = step % 10 == 9;
    double greatest = 1e-9, sum = 0;
    for (long y = first; y < end; y++) {
      if (y + 1 < end) surface(below, y + 1);
      else SWAP(below, last);
      double *h = ice + y * row;
      const double *d = diffusivity + y * row, *up = d - row;
      EACH(x, 0, nx) {
        double inflow = (d[x] + up[x]) * (s[x + 1] - s[x]) +
                        (d[x - 1] + up[x - 1]) * (s[x - 1] - s[x]) +
                        (d[x] + d[x - 1]) * (below[x] - s[x]) +
                        (up[x] + up[x - 1]) * (above[x] - s[x]);
        double balance = fmin(gradient * (s[x] - snow_line), snow);
        h[x] = fmax(h[x] + dt * (inflow / (2 * area) + balance), 0);
      }
      CLAMP(ice, y);
      if (records) EACH(x, 0, nx) sum += h[x];
      if (y > first) greatest = fmax(greatest, deform(law, y - 1, depth, slope));
      SWAP(above, s);
      SWAP(s, below);
    }
    meet(me); /* The last row waits for the ice of the thread below. */
    const Totals all = reduce(me, fmax(greatest, deform(law, end - 1, depth, slope)), sum);
    years += dt;
    dt = fmin(longest, 0.1 * area / all.max);
    if (records) volume = all.sum * area / 1e9;
  }
  if (me->id) return;
  SAVE("ice", ice), SAVE("diffusivity", diffusivity);
  job->figure("years", years), job->figure("dt", dt);
  if (job->steps >= 10) job->figure("ice km3", volume);
}

static void model(void) {
  bed = LOAD(double, "bed"), ice = LOAD(double, "ice"), diffusivity = ARRAY(double);
  for (long y = 0; y < ny; y++) {
    CLAMP(bed, y);
    CLAMP(ice, y);
  }
  team(work);
}
