#include "peer.h"

#define G 9.81f

static struct Water { float *h, *hu, *hv; } waters[2];
static float *speed;

INLINE void rusanov(const float *h, const float *q, const float *p, long l, long r, float flux[3]) {
  float hl = h[l], ql = q[l], pl = p[l], hr = h[r], qr = q[r], pr = p[r];
  float ul = ql / hl, ur = qr / hr;
  float a = fmaxf(fabsf(ul) + sqrtf(G * hl), fabsf(ur) + sqrtf(G * hr));
  flux[0] = 0.5f * (ql + qr - a * (hr - hl));
  flux[1] = 0.5f * (ql * ul + 0.5f * G * hl * hl + qr * ur + 0.5f * G * hr * hr - a * (qr - ql));
  flux[2] = 0.5f * (pl * ul + pr * ur - a * (pr - pl));
}

/* The ghost cells beside row y hold its mirror image. */
INLINE void mirror(struct Water w, long y) {
  CLAMP(w.h, y);
  CLAMP(w.hu, y);
  CLAMP(w.hv, y);
  w.hu[y * row - 1] *= -1, w.hu[y * row + nx] *= -1;
  if (y == 0) EACH(x, 0, nx) w.hv[x - row] *= -1;
  if (y == ny - 1) EACH(x, 0, nx) w.hv[ny * row + x] *= -1;
}

/* Gives the greatest speed in row y. */
KERNEL float advance(struct Water now, struct Water next, long y, float r) {
  float fastest = 0;
  EACH(c, y * row, y * row + nx) {
    float west[3], east[3], north[3], south[3];
    rusanov(now.h, now.hu, now.hv, c - 1, c, west);
    rusanov(now.h, now.hu, now.hv, c, c + 1, east);
    rusanov(now.h, now.hv, now.hu, c - row, c, north);
    rusanov(now.h, now.hv, now.hu, c, c + row, south);
    float h = now.h[c] - r * (east[0] - west[0]) - r * (south[0] - north[0]);
    float hu = now.hu[c] - r * (east[1] - west[1]) - r * (south[2] - north[2]);
    float hv = now.hv[c] - r * (east[2] - west[2]) - r * (south[1] - north[1]);
    next.h[c] = h, next.hu[c] = hu, next.hv[c] = hv;
    fastest = fmaxf(fastest, speed[c] = fmaxf(fabsf(hu), fabsf(hv)) / h + sqrtf(G * h));
  }
  mirror(next, y);
  return fastest;
}

static void work(Thread *me) {
  SHARE(ny);
  const float courant = job->parameter("courant");
  float dt = job->parameter("dt");
  double t = job->parameter("t");
  struct Water now = waters[0], next = waters[1];
  EACH_STEP {
    const float ratio = dt / job->cell_size;
    float fastest = 0;
    for (long y = first; y < end; y++) fastest = fmaxf(fastest, advance(now, next, y, ratio));
    t += dt;
    dt = courant * job->cell_size / reduce(me, fastest, 0).max;
    SWAP(now, next);
  }
  if (me->id) return;
  SAVE("h", now.h), SAVE("hu", now.hu), SAVE("hv", now.hv);
  job->figure("t", t), job->figure("dt", dt);
}

static void model(void) {
  waters[0] = (struct Water){LOAD(float, "h"), ARRAY(float), ARRAY(float)};
  waters[1] = (struct Water){ARRAY(float), ARRAY(float), ARRAY(float)};
  speed = ARRAY(float);
  for (long y = 0; y < ny; y++) mirror(waters[0], y);
  team(work);
}
