/* What the C peers of the real models share: padded arrays, a team of threads and the clock.
 * Each peer defines model(). Every thread steers for itself, so a step needs no serial part.
 * The domain is the whole grid, and cells are square. */
#include <immintrin.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* real_c.py has the same layout. */
typedef struct {
  int nx, ny, nz, steps, threads;
  double cell_size;
  void *(*input)(const char *substate);
  void *(*output)(const char *substate, int size); /* room for floats or doubles */
  double (*parameter)(const char *name);
  void (*figure)(const char *name, double value); /* a parameter or a record, at the end */
} Job;

#define INLINE static inline __attribute__((always_inline))
/* gcc 12 takes a loop in a split copy of its caller for cold, and silently leaves it scalar. */
#define KERNEL static __attribute__((noinline, hot))
/* The arrays of a loop over x never overlap, which gcc cannot prove for so many. */
#define EACH(x, from, to) _Pragma("GCC ivdep") for (long x = (from); x < (to); x++)
#define SWAP(a, b) do { __auto_type kept = a; a = b; b = kept; } while (0)
#define MIN(a, b) ({ __auto_type l_ = (a); __auto_type r_ = (b); l_ < r_ ? l_ : r_; })
#define MAX(a, b) ({ __auto_type p_ = (a); __auto_type q_ = (b); p_ > q_ ? p_ : q_; })

static const Job *job;
static long nx, ny, nz, row, slice; /* the grid, and the strides along y and z */

/* Arrays */

static void *blocks[64];
static int block_count;

/* Zeros on huge pages. Each block starts on other cache sets than the last. */
static void *allocate(size_t bytes) {
  const size_t page = 1 << 21, stagger = block_count * 4416;
  const size_t size = (bytes + stagger + page) / page * page;
  char *block = blocks[block_count++] = aligned_alloc(page, size);
  madvise(block, size, MADV_HUGEPAGE);
  return memset(block + stagger, 0, bytes);
}

/* The ghost cells before the first cell, and after the last. */
static long margin(void) { return (3 * row + (nz > 1 ? slice : 0) + 127) / 64 * 64; }
static long array_end(void) { return nz * slice + margin(); }
static void *array(size_t size) {
  return (char *)allocate((margin() + array_end()) * size) + margin() * size;
}

static void *load(const char *substate, size_t size) {
  char *cells = array(size), *from = job->input(substate);
  for (long z = 0; z < nz; z++)
    for (long y = 0; y < ny; y++, from += nx * size)
      memcpy(cells + (z * slice + y * row) * size, from, nx * size);
  return cells;
}

static void save(const char *substate, const void *cells, size_t size) {
  char *to = job->output(substate, size);
  for (long z = 0; z < nz; z++)
    for (long y = 0; y < ny; y++, to += nx * size)
      memcpy(to, (const char *)cells + (z * slice + y * row) * size, nx * size);
}

/* Gives every ghost cell this value. */
INLINE void wall_in(float *cells, float value) {
  for (long c = -margin(); c < array_end(); c++)
    if (c < 0 || c >= nz * slice || c % slice >= ny * row || c % row >= nx) cells[c] = value;
}

#define ARRAY(type) ((type *)array(sizeof(type)))
#define LOAD(type, substate) ((type *)load(substate, sizeof(type)))
#define SAVE(substate, cells) save(substate, cells, sizeof *(cells))
/* A row of a thread's own, with room for ghost cells. */
#define ROW(type) ((type *)__builtin_alloca_with_align((row + 32) * sizeof(type), 512) + 16)

/* Copies row y's cells on the edges of a plane to the ghost cells beside them. */
#define CLAMP(plane, y) do { \
    __auto_type r = (plane) + (y) * row; \
    r[-1] = r[0], r[nx] = r[nx - 1]; \
    if ((y) == 0) memcpy(r - row - 1, r - 1, (nx + 2) * sizeof *r); \
    if ((y) == ny - 1) memcpy(r + row - 1, r - 1, (nx + 2) * sizeof *r); \
  } while (0)

/* Threads */

enum { MOST_THREADS = 256 };
typedef struct { double max, sum; } Totals;
typedef struct { int id, count; long meetings; } Thread;
static struct { _Alignas(128) atomic_long meetings; Totals part[2]; } posts[MOST_THREADS];
static int thread_count;
static double seconds;

/* A barrier and a reduction in one. libgomp's barrier makes a system call, even on one thread. */
INLINE Totals reduce(Thread *me, double max, double sum) {
  const long meeting = ++me->meetings;
  posts[me->id].part[meeting & 1] = (Totals){max, sum};
  atomic_store_explicit(&posts[me->id].meetings, meeting, memory_order_release);
  Totals all = {max, 0};
  for (int id = 0, spins = 0; id < me->count; id++) {
    while (atomic_load_explicit(&posts[id].meetings, memory_order_acquire) < meeting)
      if (++spins > 2000) sched_yield(); else _mm_pause();
    all.max = fmax(all.max, posts[id].part[meeting & 1].max);
    all.sum += posts[id].part[meeting & 1].sum;
  }
  return all;
}

INLINE void meet(Thread *me) { reduce(me, 0, 0); }

INLINE int start_clock(Thread *me) {
  _mm_setcsr(_mm_getcsr() | 0x8040); /* flush subnormals, as a program with -ffast-math does */
  meet(me);
  if (me->id == 0) seconds = -omp_get_wtime();
  return 0;
}

INLINE int stop_clock(Thread *me) {
  meet(me);
  if (me->id == 0) seconds += omp_get_wtime();
  return 0;
}

/* Runs a function on every thread. */
static void team(void (*work)(Thread *)) {
#pragma omp parallel num_threads(thread_count)
  work(&(Thread){omp_get_thread_num(), omp_get_num_threads(), 0});
}

/* Declares this thread's part of `total` things: from `first` to just before `end`. */
#define SHARE(total) \
  const long first = (total) * me->id / me->count, end = (total) * (me->id + 1) / me->count
#define EACH_STEP for (int step = start_clock(me); step < job->steps || stop_clock(me); step++)

/* Arithmetic */

/* x to the power -1/3, to about an ulp, for a normal x > 0. It outruns libmvec's cbrtf. */
INLINE float inverse_cbrt(float x) {
  union { float value; int bits; } guess = {x};
  guess.bits = 0x54a21d2a - (int)(guess.bits * (1.0f / 3));
  float r = guess.value, error = 1 - x * r * (r * r);
  r += r * error * (1.0f / 3 + error * (2.0f / 9));
  error = 1 - x * r * (r * r);
  return r + r * error * (1.0f / 3);
}

static void model(void);

/* Gives the seconds that the steps took. Each thread gets at least three rows or slices. */
double run(const Job *given) {
  job = given, nx = job->nx, ny = job->ny, nz = job->nz;
  row = (nx + 2 + 7) / 8 * 8, slice = (ny + 2) * row;
  thread_count = fmax(1, fmin(fmin(job->threads, MOST_THREADS), (nz > 1 ? nz : ny) / 3));
  memset(posts, 0, sizeof posts);
  model();
  while (block_count) free(blocks[--block_count]);
  return seconds;
}
