/* soil.cpt on a torus. A call does one step from `a` into `b`. */
double m = 0.36, links = 0.6, power = 2.1, dt = 0.01;
#include "soil.h"

void soil(const double *a, double *b, long nx, long ny, long nz) {
#define AT(x, y, z) a[(((z) + nz) % nz * ny + ((y) + ny) % ny) * nx + ((x) + nx) % nx]
#pragma omp parallel for
  for (long z = 0; z < nz; z++)
    for (long y = 0; y < ny; y++)
      for (long x = 0; x < nx; x++) {
        double beside = AT(x, y - 1, z) + AT(x - 1, y, z) + AT(x + 1, y, z) + AT(x, y + 1, z);
        b[(z * ny + y) * nx + x] = next(AT(x, y, z), AT(x, y, z - 1), AT(x, y, z + 1), beside);
      }
}
