#include "peer.h"

#define SURFACE(c) (bed[c] + ice[c])

static double *bed, *ices[2], *diffusivity;

typedef struct { double dt, dx, glen, factor, snow_line, gradient, snow; } Parameters;

/* Gives the sum of the ice in row y. */
KERNEL double flow(Parameters p, const double *ice, double *next, long y) {
  const double *d = diffusivity;
  double sum = 0;
  EACH(c, y * row, y * row + nx) {
    double s = SURFACE(c);
    double east = (d[c] + d[c - row]) / 2 * (SURFACE(c + 1) - s);
    double west = (d[c - 1] + d[c - row - 1]) / 2 * (s - SURFACE(c - 1));
    double south = (d[c] + d[c - 1]) / 2 * (SURFACE(c + row) - s);
    double north = (d[c - row] + d[c - row - 1]) / 2 * (s - SURFACE(c - row));
    double inflow = (east - west) / (p.dx * p.dx) + (south - north) / (p.dx * p.dx);
    double balance = fmin(p.gradient * (s - p.snow_line), p.snow);
    sum += next[c] = fmax(ice[c] + p.dt * (inflow + balance), 0);
  }
  CLAMP(next, y);
  return sum;
}

/* Gives the greatest diffusivity in row y. */
KERNEL double deform(Parameters p, const double *ice, long y) {
  double greatest = 0;
  EACH(c, y * row, y * row + nx) {
    const long e = c + 1, s = c + row, se = s + 1;
    double depth = (ice[c] + ice[e] + ice[s] + ice[se]) / 4;
    double sx = (SURFACE(e) + SURFACE(se) - SURFACE(c) - SURFACE(s)) / (2 * p.dx);
    double sy = (SURFACE(s) + SURFACE(se) - SURFACE(c) - SURFACE(e)) / (2 * p.dx);
    /* The floors keep libmvec off its slow path. */
    diffusivity[c] = p.factor * pow(fmax(depth, 1e-12), p.glen + 2) *
                     pow(fmax(sx * sx + sy * sy, 1e-30), (p.glen - 1) / 2);
    greatest = fmax(greatest, diffusivity[c]);
  }
  CLAMP(diffusivity, y);
  return greatest;
}

static void work(Thread *me) {
  SHARE(ny);
  const double glen = job->parameter("glen"), longest = job->parameter("longest");
  const double factor = 2 * job->parameter("softness") * pow(910 * 9.81, glen) / (glen + 2);
  Parameters p = {job->parameter("dt"), job->cell_size, glen, factor, job->parameter("snow_line"),
                  job->parameter("gradient"), job->parameter("snow")};
  double years = job->parameter("years"), volume = 0, *ice = ices[0], *next = ices[1];
  EACH_STEP {
    double greatest = 1e-9, sum = 0;
    for (long y = first; y < end; y++) sum += flow(p, ice, next, y);
    SWAP(ice, next);
    meet(me);
    for (long y = first; y < end; y++) greatest = fmax(greatest, deform(p, ice, y));
    const Totals all = reduce(me, greatest, sum);
    years += p.dt;
    p.dt = fmin(longest, 0.1 * p.dx * p.dx / all.max);
    if (step % 10 == 9) volume = all.sum * p.dx * p.dx / 1e9;
  }
  if (me->id) return;
  SAVE("ice", ice), SAVE("diffusivity", diffusivity);
  job->figure("years", years), job->figure("dt", p.dt);
  if (job->steps >= 10) job->figure("ice km3", volume);
}

static void model(void) {
  bed = LOAD(double, "bed"), diffusivity = ARRAY(double);
  ices[0] = LOAD(double, "ice"), ices[1] = ARRAY(double);
  for (long y = 0; y < ny; y++) {
    CLAMP(bed, y);
    CLAMP(ices[0], y);
  }
  team(work);
}
