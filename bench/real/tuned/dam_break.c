/* In place, with each cell's speeds and each face's fluxes worked out once, in rows. */
#include "peer.h"

#define G 9.81f

static float *h, *q[2]; /* q is the momentum along x and y */

typedef struct { long start; float *u[2], *celerity; } Cells;
typedef struct { float *h, *q[2]; } Fluxes; /* doubled */

INLINE void prepare(Cells *cells, long y) {
  const long start = cells->start = y * row;
  EACH(x, 0, row) {
    float depth = h[start + x], inverse = 1 / depth;
    cells->u[0][x] = q[0][start + x] * inverse, cells->u[1][x] = q[1][start + x] * inverse;
    cells->celerity[x] = sqrtf(G * depth);
  }
}

/* Between the cells of `a` and the next ones along the axis, which are in `b`. */
INLINE void faces(Fluxes out, Cells a, Cells b, const int axis) {
  const float *across = q[axis], *along = q[!axis];
  EACH(x, 0, nx) {
    const long next = x + !axis, l = a.start + x, r = b.start + next;
    float ul = a.u[axis][x], ur = b.u[axis][next], hl = h[l], hr = h[r];
    float wave = fmaxf(fabsf(ul) + a.celerity[x], fabsf(ur) + b.celerity[next]);
    float ql = across[l], qr = across[r], pl = along[l], pr = along[r];
    out.h[x] = ql + qr - wave * (hr - hl);
    out.q[axis][x] = ql * (ul + wave) + qr * (ur - wave) + 0.5f * G * (hl * hl + hr * hr);
    out.q[!axis][x] = pl * (ul + wave) + pr * (ur - wave);
  }
}

/* The one flux through a wall, which lies before (-1) or after (1) cell x of the row. */
INLINE void wall(Fluxes out, long face, Cells a, long x, const int axis, float side) {
  float depth = h[a.start + x], u = a.u[axis][x], wave = fabsf(u) + a.celerity[x];
  out.h[face] = out.q[!axis][face] = 0;
  out.q[axis][face] = 2 * q[axis][a.start + x] * (u + side * wave) + G * depth * depth;
}

#define CELLS {0, {ROW(float), ROW(float)}, ROW(float)}
#define FLUXES {ROW(float), {ROW(float), ROW(float)}}

static void work(Thread *me) {
  SHARE(ny);
  const float courant = job->parameter("courant");
  float dt = job->parameter("dt");
  double t = job->parameter("t");
  Cells here = CELLS, below = CELLS;
  Fluxes north = FLUXES, south = FLUXES, east = FLUXES, last = FLUXES;
  EACH_STEP {
    /* The faces that other threads share come first, before any cell changes. */
    prepare(&here, end - 1);
    if (end < ny) prepare(&below, end), faces(last, here, below, 1);
    else EACH(x, 0, nx) wall(last, x, here, x, 1, 1);
    prepare(&here, first);
    if (first > 0) prepare(&below, first - 1), faces(north, below, here, 1);
    else EACH(x, 0, nx) wall(north, x, here, x, 1, -1);
    meet(me);
    const float ratio = dt / job->cell_size / 2;
    float fastest = 0;
    for (long y = first; y < end; y++) {
      faces(east, here, here, 0);
      wall(east, -1, here, 0, 0, -1), wall(east, nx - 1, here, nx - 1, 0, 1);
      if (y + 1 < end) prepare(&below, y + 1), faces(south, here, below, 1);
      else SWAP(south, last);
#define NET(flux) (ratio * ((east.flux[x] - east.flux[x - 1]) + (south.flux[x] - north.flux[x])))
      EACH(x, 0, nx) {
        const long c = y * row + x;
        float depth = h[c] - NET(h), hu = q[0][c] - NET(q[0]), hv = q[1][c] - NET(q[1]);
        h[c] = depth, q[0][c] = hu, q[1][c] = hv;
        fastest = fmaxf(fastest, fmaxf(fabsf(hu), fabsf(hv)) / depth + sqrtf(G * depth));
      }
      SWAP(here, below);
      SWAP(north, south);
    }
    t += dt;
    dt = courant * job->cell_size / reduce(me, fastest, 0).max;
  }
  if (me->id) return;
  SAVE("h", h), SAVE("hu", q[0]), SAVE("hv", q[1]), job->figure("t", t), job->figure("dt", dt);
}

static void model(void) {
  h = LOAD(float, "h"), q[0] = ARRAY(float), q[1] = ARRAY(float);
  wall_in(h, 1);
  team(work);
}
