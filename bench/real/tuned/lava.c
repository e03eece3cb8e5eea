/* Only runs of eight cells with lava in or beside them are worked out, each as one vector. */
#include "active.h"

#define MOLTEN 1360.0f
#define SOLID 1143.0f
#define WEIGHT (2600 * 9.81f)
#define HEAT (2600 * 1150.0f)
enum { RUN = 8 };
#define AT(cells, c) _mm256_loadu_ps(cells + (c))
/* gcc leaves a loop scalar once it has unrolled it. */
#define LANES(x) _Pragma("GCC unroll 1") EACH(x, 0, RUN)

static float *ground, *lava, *temperature, *yield, *fluidity, *thickness, *vent;
static struct Result { float lava[RUN], temperature[RUN], stiffening[RUN]; } *results;
static long offsets[8];
static float squares[8], shares[8]; /* of the distance; of the flux, with its constant factors */

/* Kept from reordering, since both cells of a pair must round their drop alike. */
INLINE __m256 level(long c) {
  __m256 sum = AT(ground, c) + AT(lava, c);
  asm("" : "+x"(sum));
  return sum;
}

/* In intrinsics, since gcc makes slow gathers of the choice between two cells. */
KERNEL void flow(struct Result *out, long c, float erupted, float cooling) {
  const __m256 own = AT(lava, c), added = AT(vent, c) * erupted;
  const __m256 sign = (__m256)_mm256_set1_epi32(1u << 31), tiny = _mm256_set1_ps(1e-20f);
  __m256 depths = own + added, heats = own * AT(temperature, c) + added * MOLTEN;
  /* Two short loops keep more directions in flight than one long one. */
  __m256 drops[8], stresses[8];
#define GIVER(cells) _mm256_blendv_ps(AT(cells, c), AT(cells, c + offsets[i]), drops[i])
  for (int i = 0; i < 8; i++) {
    const __m256 drop = drops[i] = level(c) - level(c + offsets[i]);
    const __m256 sine = _mm256_andnot_ps(sign, drop) / _mm256_sqrt_ps(drop * drop + squares[i]);
    stresses[i] = WEIGHT * GIVER(lava) * sine;
  }
  for (int i = 0; i < 8; i++) {
    const __m256 stress = stresses[i], strength = GIVER(yield), flows = (__m256)(stress > strength);
    if (!_mm256_movemask_ps(flows)) continue;
    __m256 d = GIVER(lava), plug = strength / _mm256_max_ps(stress, _mm256_max_ps(strength, tiny));
    __m256 flux = stress * d * d * GIVER(fluidity) * (1 - 1.5f * plug + 0.5f * plug * plug * plug);
    __m256 most = _mm256_min_ps(d, _mm256_andnot_ps(sign, drops[i])) * (1.0f / 9);
    __m256 moved = _mm256_and_ps(flows, _mm256_min_ps(flux * shares[i], most));
    moved = _mm256_xor_ps(moved, _mm256_and_ps(sign, drops[i]));
    depths -= moved;
    heats -= moved * GIVER(temperature);
  }
  float depth[RUN], heat[RUN];
  _mm256_storeu_ps(depth, depths), _mm256_storeu_ps(heat, heats);
  LANES(x) {
    /* Thinner lava freezes at once in any case, and a lower floor lets the product overflow. */
    float per_depth = 1 / fmaxf(depth[x], 1e-6f), t = heat[x] * per_depth;
    t *= inverse_cbrt(1 + cooling * t * t * t * per_depth);
    out->lava[x] = depth[x], out->temperature[x] = t;
    out->stiffening[x] = expf((MOLTEN - t) * ((float)M_LN10 / (MOLTEN - SOLID)));
  }
}

static void wake_around(long c) {
  for (int i = 0; i < 8; i++) wake((c + offsets[i]) & -RUN);
}

INLINE void store(const struct Result *new, long start, float strength, float viscosity) {
  int spreads = 0;
  LANES(x) {
    const long c = start + x;
    float depth = new->lava[x], t = new->temperature[x], stiffening = new->stiffening[x];
    float old = lava[c], left = t > SOLID ? depth : 0;
    spreads |= (old == 0) & (left > 0);
    /* A cell without lava gives none, so its other values do not matter. */
    temperature[c] = t, yield[c] = strength * stiffening;
    fluidity[c] = 1 / (viscosity * stiffening * stiffening);
    thickness[c] += depth - old;
    /* Frozen lava joins the ground. A plain test would make this a slow masked store. */
    ground[c] = fmaxf(ground[c], ground[c] + (t > SOLID ? -depth : depth));
    lava[c] = left;
  }
  if (spreads)
    for (long c = start; c < start + RUN; c++)
      if (lava[c] > 0) wake_around(c);
}

INLINE int is_near_lava(long start) {
  float most = 0;
  for (long c = start - row; c <= start + row; c += row)
    LANES(x) most = fmaxf(most, fmaxf(lava[c + x - 1], lava[c + x + 1]) + vent[start + x]);
  return most > 0;
}

static void work(Thread *me) {
  const float dt = job->parameter("dt"), area = job->cell_size * job->cell_size;
  const float erupted = job->parameter("rate") * dt / area, strength = job->parameter("strength");
  const float cooling = 3 * job->parameter("emissivity") * 5.67e-8f * dt / HEAT;
  const float viscosity = job->parameter("viscosity");
  double hours = job->parameter("hours"), molten = 0, total = 0;
  EACH_STEP {
    const long count = active_count;
    SHARE(count);
    for (long k = first; k < end; k++) flow(results + k, active[k], erupted, cooling);
    meet(me);
    for (long k = first; k < end; k++) store(results + k, active[k], strength, viscosity);
    meet(me);
    hours += dt / 3600.0;
    if (step % 120 == 119) {
      molten = total = 0;
      for (long k = first; k < end; k++) EACH(x, 0, RUN) molten += lava[active[k] + x];
      SHARE(ny);
      EACH(c, first * row, end * row) total += thickness[c];
      molten = reduce(me, 0, molten).sum * area, total = reduce(me, 0, total).sum * area;
    }
    if (step % 16 == 15) KEEP_ONLY(start, is_near_lava(start));
  }
  if (me->id) return;
  SAVE("lava", lava), SAVE("thickness", thickness);
  job->figure("hours", hours);
  if (job->steps >= 120) job->figure("molten m3", molten), job->figure("erupted m3", total);
}

static void model(void) {
  ground = LOAD(float, "ground"), lava = LOAD(float, "lava"), thickness = LOAD(float, "thickness");
  temperature = LOAD(float, "temperature"), yield = LOAD(float, "yield");
  fluidity = LOAD(float, "fluidity"), vent = ARRAY(float);
  results = allocate(array_end() / RUN * sizeof *results);
  wall_in(ground, 1e6f);
  for (int i = 0; i < 8; i++) {
    const int dx = (i + i / 4) % 3 - 1, dy = (i + i / 4) / 3 - 1;
    offsets[i] = dy * row + dx;
    squares[i] = (dx * dx + dy * dy) * job->cell_size * job->cell_size;
    shares[i] = job->parameter("dt") * 0.5f / 3 / sqrtf(squares[i]);
  }
  start_list();
  const char *is_vent = LOAD(char, "vent");
  for (long c = 0; c < ny * row; c++)
    if ((vent[c] = is_vent[c] != 0) + lava[c] > 0) wake_around(c);
  team(work);
}
