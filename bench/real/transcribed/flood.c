#include "peer.h"

#define G 9.80665f

static float *z, *h, *deepest, *hazard, *flows[4];

typedef struct { float dt, dx, theta, manning, rain; } Parameters;

INLINE float face(Parameters p, const float *q, long c, long across) {
  float z0 = z[c], z1 = z[c + across], h0 = h[c], h1 = h[c + across], dt = p.dt, dx = p.dx;
  /* The floor keeps dry faces off libmvec's slow path. */
  float level = fmaxf(z0 + h0, z1 + h1) - fmaxf(z0, z1), depth = fmaxf(level, 1e-4f);
  /* gcc would reorder a plain sum, and lose the depths in the rounding of the heights. */
  float slope = fmaf(z1 - z0, 1 / dx, (h1 - h0) / dx);
  float pushed = p.theta * q[c] + (1 - p.theta) / 2 * (q[c - across] + q[c + across]) -
                 G * depth * dt * slope;
  float flow =
      pushed / (1 + G * dt * p.manning * p.manning * fabsf(q[c]) / (depth * depth * cbrtf(depth)));
  float critical = depth * sqrtf(G * depth);
  flow = fmaxf(flow, -fminf(critical, h1 * dx / (4 * dt)));
  flow = fminf(flow, fminf(critical, h0 * dx / (4 * dt)));
  return level < 1e-4f ? 0 : flow;
}

KERNEL void momentum(Parameters p, const float *q, float *out, long y, long across) {
  EACH(c, y * row, y * row + nx) out[c] = face(p, q, c, across);
  CLAMP(out, y);
}

/* Gives the greatest depth in row y. */
KERNEL float mass(Parameters p, const float *qx, const float *qy, long y) {
  const unsigned inner = y == 0 || y == ny - 1 ? 0 : nx - 2;
  unsigned x = -1;
  float greatest = 0;
  EACH(c, y * row, y * row + nx) {
    float west = qx[c - 1], east = qx[c], north = qy[c - row], south = qy[c];
    float depth = h[c] + p.dt * (p.rain / 3.6e6f + (west - east) / p.dx + (north - south) / p.dx);
    h[c] = depth = x++ < inner ? depth : 0;
    deepest[c] = fmaxf(deepest[c], depth);
    greatest = fmaxf(greatest, depth);
    /* The floor keeps still water off libmvec's slow path. */
    float flow = hypotf(fmaxf(fabsf(west + east) / 2, 1e-15f), (north + south) / 2);
    hazard[c] = fmaxf(hazard[c], flow);
  }
  CLAMP(h, y);
  return greatest;
}

static void work(Thread *me) {
  SHARE(ny);
  Parameters p = {job->parameter("dt"), job->cell_size, job->parameter("theta"),
                  job->parameter("manning"), job->parameter("rain")};
  const float longest = job->parameter("longest");
  float *qx = flows[0], *qy = flows[1], *new_qx = flows[2], *new_qy = flows[3];
  double t = job->parameter("t");
  EACH_STEP {
    for (long y = first; y < end; y++)
      momentum(p, qx, new_qx, y, 1), momentum(p, qy, new_qy, y, row);
    SWAP(qx, new_qx);
    SWAP(qy, new_qy);
    meet(me);
    float greatest = 1e-6f;
    for (long y = first; y < end; y++) greatest = fmaxf(greatest, mass(p, qx, qy, y));
    t += p.dt;
    p.dt = fmin(longest, 0.7 * job->cell_size / sqrt(G * reduce(me, greatest, 0).max));
  }
  if (me->id) return;
  SAVE("h", h), SAVE("qx", qx), SAVE("qy", qy), SAVE("deepest", deepest), SAVE("hazard", hazard);
  job->figure("t", t), job->figure("dt", p.dt);
}

static void model(void) {
  z = LOAD(float, "z"), h = LOAD(float, "h"), deepest = ARRAY(float), hazard = ARRAY(float);
  for (int i = 0; i < 4; i++) flows[i] = ARRAY(float);
  for (long y = 0; y < ny; y++) {
    CLAMP(z, y);
    CLAMP(h, y);
  }
  team(work);
}
