#include "peer.h"

static float *heat, *spare;

static void work(Thread *me) {
  SHARE(ny);
  float *now = heat, *next = spare, dt = job->parameter("dt");
  EACH_STEP {
    float hottest = -1e30f;
    for (long y = first; y < end; y++) {
      const float *t = now + y * row;
      float *out = next + y * row;
      EACH(x, 0, nx) {
        float around = t[x - row] + t[x - 1] + t[x + 1] + t[x + row];
        float value = t[x] + dt * (around - 4 * t[x]) + 0.001f;
        out[x] = value;
        hottest = fmaxf(hottest, value);
      }
      CLAMP(next, y);
    }
    dt = 0.2 / (1 + 1e-3 * reduce(me, hottest, 0).max);
    SWAP(now, next);
  }
  if (me->id == 0) SAVE("t", now), job->figure("dt", dt);
}

static void model(void) {
  heat = LOAD(float, "t"), spare = ARRAY(float);
  for (long y = 0; y < ny; y++) CLAMP(heat, y);
  team(work);
}
