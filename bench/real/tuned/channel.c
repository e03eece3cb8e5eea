/* Streams in place, by the AA pattern. Walls, the post and the joined ends are a list of links,
 * so the loop over cells has no tests. `ux` and `speed` are stored on the steps that use them. */
#include "peer.h"

static const int cx[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1}, cy[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
static const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};

static float *f[9], *ux, *speed;
static char *solid;
static struct Link { float *to, *from; } *links[2];
static long link_count;

/* Where cell 0 keeps what it sends in direction i, before an even or an odd step. */
INLINE float *sent(int odd, int i) { return odd ? f[opposite[i]] + cy[i] * row + cx[i] : f[i]; }

typedef struct { float even, odd, force; } Rates;

/* Relaxes the populations that go opposite ways, and puts each in the place of the other. */
INLINE void relax(Rates k, float *a, float *b, float weight, float rest, float along, float push) {
  float even = (1 - k.even) / 2 * (*a + *b) + k.even * weight * (rest + 4.5f * along * along);
  float odd = (1 - k.odd) / 2 * (*a - *b) + 3 * k.odd * weight * along;
  if (push) odd += push * 3 * weight * k.force * (1 - k.odd / 2);
  *b = even + odd, *a = even - odd;
}

/* Gives the sum of ux, if it is observed. */
INLINE float collide(Rates k, float *const p[9], long from, long end, const int is_observed) {
  float sum = 0;
  EACH(c, from, end) {
    float g[9];
    for (int i = 0; i < 9; i++) g[i] = p[i][c];
    float excess = g[0] + (g[1] + g[3]) + (g[2] + g[4]) + (g[5] + g[7]) + (g[6] + g[8]);
    float u = k.force / 2 + (g[1] - g[3]) + (g[5] - g[7]) - (g[6] - g[8]);
    float v = (g[2] - g[4]) + (g[5] - g[7]) + (g[6] - g[8]);
    float square = u * u + v * v, rest = excess - 1.5f * square;
    g[0] = (1 - k.even) * g[0] + k.even * (4.0f / 9) * rest;
    relax(k, g + 1, g + 3, 1.0f / 9, rest, u, 1);
    relax(k, g + 2, g + 4, 1.0f / 9, rest, v, 0);
    relax(k, g + 5, g + 7, 1.0f / 36, rest, u + v, 1);
    relax(k, g + 6, g + 8, 1.0f / 36, rest, v - u, -1);
    for (int i = 0; i < 9; i++) p[i][c] = g[i];
    if (is_observed) {
      sum += ux[c] = solid[c] ? 0 : u;
      speed[c] = solid[c] ? 0 : sqrtf(square);
    }
  }
  return sum;
}

static void work(Thread *me) {
  const float viscosity = job->parameter("viscosity"), force = job->parameter("force");
  const Rates k = {1 / (3 * viscosity + 0.5f), 1 / (1 / (16 * viscosity) + 0.5f), force};
  double mean = 0;
  EACH_STEP {
    {
      SHARE(link_count);
      for (const struct Link *link = links[step & 1] + first; link < links[step & 1] + end; link++)
        *link->to = *link->from;
    }
    meet(me);
    SHARE(ny);
    float *arriving[9];
    for (int i = 0; i < 9; i++) arriving[i] = sent(step & 1, i) - cy[i] * row - cx[i];
    const int records = step % 100 == 99;
    double sum = 0;
    for (long c = first * row; c < end * row; c += row)
      if (records || step == job->steps - 1) sum += collide(k, arriving, c, c + nx, 1);
      else collide(k, arriving, c, c + nx, 0);
    sum = reduce(me, 0, sum).sum;
    if (records) mean = sum / (nx * ny);
  }
  if (me->id) return;
  SAVE("ux", ux), SAVE("speed", speed);
  if (job->steps >= 100) job->figure("mean speed", mean);
}

/* Counts the links, and fills them in once they have room. */
static void find_links(void) {
  link_count = 0;
  for (long y = 0; y < ny; y++)
    for (long x = 0; x < nx; x++)
      for (int i = 1; i < 9 && !solid[y * row + x]; i++) {
        const long c = y * row + x, n = c - cy[i] * row - cx[i];
        const long wrapped = n + (x < cx[i] ? nx : x - cx[i] == nx ? -nx : 0);
        const int bounces = y < cy[i] || y - cy[i] == ny || solid[wrapped];
        if (!bounces && wrapped == n) continue;
        for (int odd = 0; odd < 2 && links[0]; odd++)
          links[odd][link_count] = (struct Link){
              sent(odd, i) + n, bounces ? sent(odd, opposite[i]) + c : sent(odd, i) + wrapped};
        link_count++;
      }
}

static void model(void) {
  solid = LOAD(char, "solid"), ux = ARRAY(float), speed = ARRAY(float);
  const float *given = job->input("f");
  for (int i = 0; i < 9; i++) {
    f[i] = ARRAY(float);
    for (long y = 0; y < ny; y++)
      for (long x = 0; x < nx; x++) f[i][y * row + x] = given[(y * nx + x) * 9 + i];
  }
  links[0] = NULL;
  find_links();
  for (int odd = 0; odd < 2; odd++) links[odd] = allocate(link_count * sizeof **links);
  find_links();
  team(work);
}
