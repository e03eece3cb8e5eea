/* Heat on a torus as it is usually written for MPI: slabs, and one row exchanged on every step.
   usage: heat_mpi SIDE STEPS. Prints the seconds of stepping, and the mean square at the end. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static void step(const float *restrict a, float *restrict b, long n, long rows) {
  for (long y = 1; y <= rows; y++) {
    const float *c = a + y * n;
    float *out = b + y * n;
#define CELL(x, west, east) out[x] = c[x] + 0.2f * (c[x - n] + c[west] + c[east] + c[x + n] - 4 * c[x])
    CELL(0, n - 1, 1);
    for (long x = 1; x < n - 1; x++) CELL(x, x - 1, x + 1);
    CELL(n - 1, n - 2, 0);
  }
}

int main(int count, char **words) {
  int rank, ranks;
  MPI_Init(&count, &words);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  long n = atol(words[1]), steps = atol(words[2]), rows = n / ranks;
  float *a = calloc((rows + 2) * n, sizeof *a), *b = calloc((rows + 2) * n, sizeof *b);
  for (long y = 0; y < rows; y++)
    for (long x = 0; x < n; x++) a[(y + 1) * n + x] = b[(y + 1) * n + x] = (x * 7 + (rank * rows + y) * 13) % 64 / 64.0f;

  int up = (rank + ranks - 1) % ranks, down = (rank + 1) % ranks;
  double began = 0;
  /* The first exchange opens the connections, and is not timed. */
  for (long s = -1; s < steps; s++) {
    MPI_Request requests[4];
    MPI_Irecv(a, n, MPI_FLOAT, up, 0, MPI_COMM_WORLD, requests);
    MPI_Irecv(a + (rows + 1) * n, n, MPI_FLOAT, down, 1, MPI_COMM_WORLD, requests + 1);
    MPI_Isend(a + rows * n, n, MPI_FLOAT, down, 0, MPI_COMM_WORLD, requests + 2);
    MPI_Isend(a + n, n, MPI_FLOAT, up, 1, MPI_COMM_WORLD, requests + 3);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    if (s < 0) {
      began = MPI_Wtime();
      continue;
    }
    step(a, b, n, rows);
    float *was = a;
    a = b, b = was;
  }
  double seconds = MPI_Wtime() - began, own = 0, all;
  for (long c = n; c < (rows + 1) * n; c++) own += (double)a[c] * a[c] / n / n;
  MPI_Reduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
  if (!rank) printf("%.6f %.9f\n", seconds, all);
  return MPI_Finalize();
}
