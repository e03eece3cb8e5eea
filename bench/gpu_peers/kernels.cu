// Plain kernels, with a thread for each cell. Each takes its arrays, and then the grid's size.

#define KERNEL(name, ...) \
  extern "C" __global__ void name(__VA_ARGS__, int width, int height, int depth)
#define CELL \
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y; \
  if (x >= width || y >= height) return; \
  const int c = (blockIdx.z * height + y) * width + x;
#define IS_INSIDE(dx, dy) ((unsigned)(x + (dx)) < width && (unsigned)(y + (dy)) < height)
#define AT(cells, dx, dy) (IS_INSIDE(dx, dy) ? (cells)[c + (dy) * width + (dx)] : 0)
#define CLAMPED(cells, dx, dy) (cells)[IS_INSIDE(dx, dy) ? c + (dy) * width + (dx) : c]
#define CROSS(cells) (AT(cells, 0, -1) + AT(cells, -1, 0) + AT(cells, 1, 0) + AT(cells, 0, 1))

typedef const float *__restrict__ In;
typedef float *__restrict__ Out;

KERNEL(life, const unsigned char *__restrict__ old, unsigned char *__restrict__ next) {
  CELL
  int around = CROSS(old) + AT(old, -1, -1) + AT(old, 1, -1) + AT(old, -1, 1) + AT(old, 1, 1);
  next[c] = (around | old[c]) == 3;
}

KERNEL(heat, In t, Out next) {
  CELL
  next[c] = t[c] + 0.2f * (CROSS(t) - 4 * t[c]);
}

KERNEL(heat3d, In t, Out next) {
  CELL
  float around = (blockIdx.z > 0 ? t[c - width * height] : 0) + CROSS(t) +
                 (blockIdx.z < depth - 1 ? t[c + width * height] : 0);
  next[c] = t[c] + 0.1f * (around - 6 * t[c]);
}

KERNEL(gray_scott, In u, In v, Out next_u, Out next_v) {
  CELL
  float reaction = u[c] * v[c] * v[c];
  next_u[c] = u[c] + 0.16f * (CROSS(u) - 4 * u[c]) - reaction + 0.055f * (1 - u[c]);
  next_v[c] = v[c] + 0.08f * (CROSS(v) - 4 * v[c]) + reaction - (0.055f + 0.062f) * v[c];
}

// The flood. `clock` has the time step, and the greatest depth so far in this step.

#define G 9.80665f

__device__ float face(float q, float beside, float z0, float h0, float z1, float h1, float dt) {
  float depth = fmaxf(z0 + h0, z1 + h1) - fmaxf(z0, z1);
  if (depth < 1e-4f) return 0;
  float pushed = 0.8f * q + 0.1f * beside - G * depth * dt * ((z1 - z0) + (h1 - h0)) / CELL_SIZE;
  float flow = pushed / (1 + G * dt * 0.03f * 0.03f * fabsf(q) / (depth * depth * cbrtf(depth)));
  float critical = depth * sqrtf(G * depth), drains = CELL_SIZE / (4 * dt);
  return fminf(fmaxf(flow, -fminf(critical, h1 * drains)), fminf(critical, h0 * drains));
}

KERNEL(momentum, In z, In h, In qx, In qy, Out next_qx, Out next_qy, In clock) {
  CELL
  next_qx[c] = face(qx[c], CLAMPED(qx, -1, 0) + CLAMPED(qx, 1, 0), z[c], h[c], CLAMPED(z, 1, 0),
                    CLAMPED(h, 1, 0), clock[0]);
  next_qy[c] = face(qy[c], CLAMPED(qy, 0, -1) + CLAMPED(qy, 0, 1), z[c], h[c], CLAMPED(z, 0, 1),
                    CLAMPED(h, 0, 1), clock[0]);
}

KERNEL(mass, In qx, In qy, Out h, Out deepest, Out hazard, float *clock) {
  CELL
  float west = CLAMPED(qx, -1, 0), north = CLAMPED(qy, 0, -1);
  float level = h[c] + clock[0] * (60 / 3.6e6f + (west - qx[c] + north - qy[c]) / CELL_SIZE);
  h[c] = level = IS_INSIDE(-1, -1) && IS_INSIDE(1, 1) ? level : 0;
  deepest[c] = fmaxf(deepest[c], level);
  hazard[c] = fmaxf(hazard[c], hypotf((west + qx[c]) / 2, (north + qy[c]) / 2));
  // Positive floats are ordered as their bits are.
  if (level > clock[1]) atomicMax((int *)clock + 1, __float_as_int(level));
}

extern "C" __global__ void next_step(float *clock) {
  clock[0] = fminf(10, 0.7f * CELL_SIZE / sqrtf(G * fmaxf(clock[1], 1e-6f)));
  clock[1] = 0;
}

// The landslide. `flow` has a plane for each of north, west, east and south.

KERNEL(outflows, In z, In h, Out flow) {
  CELL
  float out[4] = {0, 0, 0, 0};
  if (h[c] > 0.001f) {
    float level[5] = {AT(z, 0, -1) + AT(h, 0, -1), AT(z, -1, 0) + AT(h, -1, 0),
                      AT(z, 1, 0) + AT(h, 1, 0), AT(z, 0, 1) + AT(h, 0, 1), z[c] + 0.001f};
    float average;
    int sharing = 31, before;
    do {
      average = h[c] - 0.001f, before = sharing;
      for (int i = 0; i < 5; i++) average += sharing >> i & 1 ? level[i] : 0;
      if (sharing) average /= __popc(sharing);
      for (int i = 0; i < 5; i++) sharing &= ~((average <= level[i]) << i);
    } while (sharing != before);
    for (int i = 0; i < 4; i++) out[i] = sharing >> i & 1 ? (average - level[i]) * 0.5f : 0;
  }
  for (int i = 0; i < 4; i++) flow[i * width * height + c] = out[i];
}

KERNEL(balance, In flow, Out h) {
  CELL
  const int area = width * height;
  float in[4] = {AT(flow + 3 * area, 0, -1), AT(flow + 2 * area, -1, 0), AT(flow + area, 1, 0),
                 AT(flow, 0, 1)};
  for (int i = 0; i < 4; i++) h[c] += in[i] - flow[i * area + c];
}
