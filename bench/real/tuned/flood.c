/* One sweep does both processes, and updates the depth in place. */
#include "peer.h"

#define G 9.80665f

static float *z, *h, *deepest, *hazard, *flows[4];

typedef struct { float theta, sides, gravity, friction, emptying; } Factors;

KERNEL void faces(Factors k, float *out, const float *q, long start, long across) {
  EACH(c, start, start + nx) {
    float z0 = z[c], z1 = z[c + across], h0 = h[c], h1 = h[c + across];
    float depth = fmaxf(z0 + h0, z1 + h1) - fmaxf(z0, z1), d = fmaxf(depth, 1e-4f);
    /* gcc would reorder a plain sum, and lose the depths in the rounding of the heights. */
    float pull = fmaf(k.gravity, z1 - z0, k.gravity * (h1 - h0));
    float pushed = k.theta * q[c] + k.sides * (q[c - across] + q[c + across]) - d * pull;
    float flow = pushed * d * d / (d * d + k.friction * fabsf(q[c]) * inverse_cbrt(d));
    float critical = d * sqrtf(G * d);
    flow = fminf(fmaxf(flow, -fminf(critical, h1 * k.emptying)), fminf(critical, h0 * k.emptying));
    out[c] = depth < 1e-4f ? 0 : flow;
  }
}

/* Gives the greatest depth in row y. */
KERNEL float mass(const float *qx, const float *qy, long y, float fallen, float per_flow) {
  const long start = y * row;
  const unsigned inner = y == 0 || y == ny - 1 ? 0 : nx - 2;
  unsigned x = -1;
  float greatest = 0;
  EACH(c, start, start + nx) {
    float depth = h[c] + (fallen + per_flow * ((qx[c - 1] - qx[c]) + (qy[c - row] - qy[c])));
    depth = x++ < inner ? depth : 0;
    float u = qx[c - 1] + qx[c], v = qy[c - row] + qy[c];
    h[c] = depth;
    deepest[c] = fmaxf(deepest[c], depth);
    hazard[c] = fmaxf(hazard[c], 0.5f * sqrtf(u * u + v * v));
    greatest = fmaxf(greatest, depth);
  }
  CLAMP(h, y);
  return greatest;
}

static void work(Thread *me) {
  SHARE(ny);
  const float dx = job->cell_size, longest = job->parameter("longest");
  const float rain = job->parameter("rain");
  const float theta = job->parameter("theta"), manning = job->parameter("manning");
  float *qx = flows[0], *qy = flows[1], *new_qx = flows[2], *new_qy = flows[3];
  float dt = job->parameter("dt");
  double t = job->parameter("t");
  EACH_STEP {
    const Factors k = {theta, (1 - theta) / 2, G * dt / dx, G * dt * manning * manning,
                       dx / (4 * dt)};
    const float fallen = dt * rain / 3.6e6f;
    float greatest = 1e-6f;
    for (long y = first; y < end; y++) {
      faces(k, new_qx, qx, y * row, 1);
      faces(k, new_qy, qy, y * row, row);
      CLAMP(new_qx, y);
      CLAMP(new_qy, y);
      if (y > first) greatest = fmaxf(greatest, mass(new_qx, new_qy, y, fallen, dt / dx));
    }
    meet(me); /* The first row waits for the flows of the thread above. */
    greatest = fmaxf(greatest, mass(new_qx, new_qy, first, fallen, dt / dx));
    t += dt;
    dt = fmin(longest, 0.7 * job->cell_size / sqrt(G * reduce(me, greatest, 0).max));
    SWAP(qx, new_qx);
    SWAP(qy, new_qy);
  }
  if (me->id) return;
  SAVE("h", h), SAVE("qx", qx), SAVE("qy", qy), SAVE("deepest", deepest), SAVE("hazard", hazard);
  job->figure("t", t), job->figure("dt", dt);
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
