// Runs a generated rule in the most naive way, and saves each substate as c-NAME.npy.
// Arguments: X Y Z STEPS LEVEL BOUNDARY [DOMAIN.asc]
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cadef.h"
#define COUNT ((int)(sizeof offsets / sizeof offsets[0]))

// What CARPET defines and C does not.
__int128 saturate(double x, int is_signed, int bits) {
  __int128 high = ((__int128)1 << (bits - is_signed)) - 1, low = is_signed ? -high - 1 : 0;
  return x != x ? 0 : x >= high ? high : x <= low ? low : (__int128)x;
}
#define IS_SIGNED(T) ((T)-1 < 0)
#define SATURATE(T, x) ((T)saturate(x, IS_SIGNED(T), 8 * sizeof(T)))
#define WITH(a, b, result) ({ __auto_type l = +(a); __auto_type r = +(b); result; })
#define BY_MINUS_ONE (IS_SIGNED(typeof(l / r)) && r + (typeof(l))0 == -1)
#define DIVIDE(a, b) WITH(a, b, BY_MINUS_ONE ? l * r : l / r)
#define MODULO(a, b) WITH(a, b, BY_MINUS_ONE ? 0 : l % r)
#define LEFT(a, b) WITH(a, b, (typeof(l))((unsigned long)l << (r & (8 * sizeof l - 1))))
#define RIGHT(a, b) WITH(a, b, l >> (r & (8 * sizeof l - 1)))
#define min(a, b) WITH(a, b, l < r ? l : r)
#define max(a, b) WITH(a, b, l > r ? l : r)
#define abs(a) ({ int l = (a); l < 0 ? -l : l; })

// What a cell sees.
int step, level, GetX, GetY, GetZ, DimX, DimY, DimZ, inside_near[COUNT];
#define VIEW(T, name, extent) \
  T cell_##name extent, next_cell_##name extent, near_##name[COUNT] extent;
SUBSTATES(VIEW)
#define update(target, value) (next_##target = (value))
#define InDomain(neighbour) inside_##neighbour
#define NeighborCount(list) COUNT
#define OffsetX(list, i) offsets[i][0]
#define OffsetY(list, i) offsets[i][1]
#define OffsetZ(list, i) offsets[i][2]
#define assert(condition) ((condition) ? (void)0 : abort())

#include "rule.h"

#define FIELD(T, name, extent) T name extent;
typedef struct { SUBSTATES(FIELD) int is_outside; } Cell;
Cell *grid, *next_grid, zero;
int cells, all_fixed = 1;
char boundary[3];  // The first letter of each axis's word.

const Cell *neighbour(const Cell *self, const int offset[3], int *inside) {
  int at[3] = {GetX - 1, GetY - 1, GetZ - 1}, size[3] = {DimX, DimY, DimZ};
  *inside = 1;
  for (int axis = 0; axis < DIMENSION; axis++) {
    int to = at[axis] + offset[axis], n = size[axis];
    if (boundary[axis] != 't' && (to < 0 || to >= n)) {
      *inside = 0;
      if (boundary[axis] == 'f') return &zero;
      to = to < 0 ? 0 : n - 1;
    }
    at[axis] = (to % n + n) % n;
  }
  const Cell *found = &grid[(at[2] * DimY + at[1]) * DimX + at[0]];
  if (!found->is_outside) return found;
  *inside = 0;
  return all_fixed ? &zero : self;
}

#define COPY(to, from) memcpy(&to, &from, sizeof to);
#define LOAD(T, name, extent) COPY(cell_##name, grid[c].name) COPY(next_cell_##name, grid[c].name)
#define GATHER(T, name, extent) COPY(near_##name[i], other->name)
#define STORE(T, name, extent) COPY(next_grid[c].name, next_cell_##name)

void sweep(void (*process)(void)) {
  memcpy(next_grid, grid, cells * sizeof(Cell));
  for (int c = 0; c < cells; c++) {
    if (grid[c].is_outside) continue;
    GetX = c % DimX + 1, GetY = c / DimX % DimY + 1, GetZ = c / DimX / DimY + 1;
    SUBSTATES(LOAD)
    for (int i = 0; i < COUNT; i++) {
      const Cell *other = neighbour(&grid[c], offsets[i], &inside_near[i]);
      SUBSTATES(GATHER)
    }
    process();
    SUBSTATES(STORE)
  }
  memcpy(grid, next_grid, cells * sizeof(Cell));
}

FILE *begin_npy(const char *path, char kind, int bytes, int length) {
  char header[118] = "";
  int size[3] = {DimX, DimY, DimZ};
  int n = sprintf(header, "{'descr': '<%c%d', 'fortran_order': False, 'shape': (", kind, bytes);
  for (int axis = DIMENSION - 1; axis >= 0; axis--) n += sprintf(header + n, "%d, ", size[axis]);
  sprintf(header + n, length > 1 ? "%d)}" : ")}", length);
  FILE *file = fopen(path, "wb");
  fprintf(file, "\x93NUMPY\1%c%c%c%-117s\n", 0, 118, 0, header);
  return file;
}

// Missing cells are NaN, so integers that have any become floats. Those too large for that keep
// their type, and mark the missing cells with its most extreme value.
#define SAVE(T, name, extent) {                                                         \
    int is_real = (T)0.5 != 0, length = sizeof zero.name / sizeof(T);                   \
    int has_gaps = 0, is_large = 0;                                                     \
    for (int c = 0; c < cells; c++)                                                     \
      for (int k = 0; k < length; k++) {                                                \
        double value = ((T *)&grid[c].name)[k];                                         \
        has_gaps |= grid[c].is_outside;                                                 \
        is_large |= !grid[c].is_outside && (value >= 0x1p53 || value <= -0x1p53);       \
      }                                                                                 \
    T nodata = is_real ? __builtin_nan("") : 0;                                         \
    if (!is_real) nodata = IS_SIGNED(T) ? 1ULL << 63 : ~0ULL;                           \
    if (is_real || !has_gaps || is_large)                                               \
      WRITE(T, T, is_real ? 'f' : IS_SIGNED(T) ? 'i' : 'u', name, nodata)               \
    else if (sizeof(T) <= 2) WRITE(T, float, 'f', name, __builtin_nan(""))              \
    else WRITE(T, double, 'f', name, __builtin_nan(""))                                 \
  }

#define WRITE(T, STORED, kind, name, nodata) {                                          \
    FILE *file = begin_npy("c-" #name ".npy", kind, sizeof(STORED), length);            \
    for (int c = 0; c < cells; c++)                                                     \
      for (int k = 0; k < length; k++) {                                                \
        STORED value = nodata;                                                          \
        if (!grid[c].is_outside) value = ((T *)&grid[c].name)[k];                       \
        fwrite(&value, sizeof value, 1, file);                                          \
      }                                                                                 \
    fclose(file);                                                                       \
  }

int main(int count, char **arguments) {
  DimX = atoi(arguments[1]), DimY = atoi(arguments[2]), DimZ = atoi(arguments[3]);
  level = atoi(arguments[5]);
  const char *word = arguments[6];
  for (int axis = 0; axis < DIMENSION; axis++) {
    boundary[axis] = *word;
    all_fixed &= *word == 'f';
    if (strchr(word, ',')) word = strchr(word, ',') + 1;
  }
  cells = DimX * DimY * DimZ;
  grid = calloc(cells, sizeof(Cell)), next_grid = calloc(cells, sizeof(Cell));
  if (count > 7) {
    FILE *map = fopen(arguments[7], "r");
    int nodata, value;
    for (int line = 0; line < 6; line++) assert(fscanf(map, "%*s %d", &nodata) == 1);
    for (int c = 0; c < cells; c++) {
      assert(fscanf(map, "%d", &value) == 1);
      grid[c].is_outside = value == nodata;
      grid[c].ground = value;
    }
  }
  sweep(init);
  for (step = 0; step < atoi(arguments[4]); step++)
    for (int i = 0; processes[i]; i++) sweep(processes[i]);
  SUBSTATES(SAVE)
}
