// Stands in for NVIDIA's driver and compiler, so that the calls to them can be tried without a GPU.
// A "cubin" is the source itself, which g++ compiles with KERNELS defined and this file before it.
#ifdef KERNELS
#include <math.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static
static struct { unsigned x, y; } threadIdx, blockIdx;
template <class To, class From> static To cast(From from) { To to; memcpy(&to, &from, sizeof to); return to; }
#define __uint_as_float cast<float>
#define __longlong_as_double cast<double>
#define __float_as_uint cast<unsigned>
#define __double_as_longlong cast<long long>
#define __popcll __builtin_popcountll
static unsigned atomicAdd(unsigned *to, unsigned value) { return (*to += value) - value; }
static unsigned atomicOr(unsigned *to, unsigned value) { unsigned old = *to; return *to |= value, old; }
static void atomicMax(unsigned *to, unsigned value) { if (value > *to) *to = value; }

// The threads of a block take turns from one barrier to the next.
static ucontext_t scheduler, threads[1024];
static bool has_waited;
static void __syncthreads() { has_waited = true, swapcontext(&threads[threadIdx.x], &scheduler); }
static void (*kernel)(void *, void *, unsigned long long);
static void **arguments;
static void start() { kernel(*(void **)arguments[0], *(void **)arguments[1], *(unsigned long long *)arguments[2]); }

extern "C" void launch(void *function, unsigned blocks, unsigned members, unsigned count, void **given) {
  static char stacks[1024][1 << 16];
  kernel = (decltype(kernel))function, arguments = given;
  for (blockIdx.y = 0; blockIdx.y < members; blockIdx.y++)
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++) {
      for (unsigned i = 0; i < count; i++) {
        getcontext(&threads[i]);
        threads[i].uc_stack = {stacks[i], 0, sizeof stacks[i]}, threads[i].uc_link = &scheduler;
        makecontext(&threads[i], start, 0);
      }
      do {
        has_waited = false;
        for (threadIdx.x = 0; threadIdx.x < count; threadIdx.x++) swapcontext(&scheduler, &threads[threadIdx.x]);
      } while (has_waited);
    }
}
#else
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <atomic>
#include <mutex>
#include <string>

enum { INVALID_CONTEXT = 201, NOT_FOUND = 500 };
static thread_local void *current;
static std::mutex device;
struct Function { void *module, *address; };

// As the real driver does, most calls want the calling thread to have the context.
#define CALL(name, parameters, ...) \
  extern "C" int name parameters { __VA_ARGS__; return 0; }
#define BOUND(name, parameters, ...) CALL(name, parameters, if (!current) return INVALID_CONTEXT; __VA_ARGS__)

CALL(nvrtcVersion, (int *major, int *minor), *major = *minor = 0)
CALL(nvrtcCreateProgram, (char **program, const char *source), *program = strdup(source))
CALL(nvrtcCompileProgram, (), )
CALL(nvrtcGetCUBINSize, (char *program, size_t *size), *size = strlen(program) + 1)
CALL(nvrtcGetCUBIN, (char *program, char *cubin), strcpy(cubin, program))
CALL(nvrtcDestroyProgram, (char **program), free(*program))

CALL(cuInit, (), )
CALL(cuDeviceGetCount, (int *count), *count = 1)
CALL(cuDeviceGet, (int *found, int number), *found = number)
CALL(cuDeviceGetName, (char *name), strcpy(name, "Stand-in"))
// Shared memory, the clock's kilohertz, and whether it has memory pools.
CALL(cuDeviceGetAttribute, (int *value, int what), *value = what == 8 ? 48 << 10 : what == 13 ? 1e6 : what == 115 ? 0 : 2)
CALL(cuDevicePrimaryCtxRetain, (void **context), *context = &device)
CALL(cuCtxGetCurrent, (void **context), *context = current)
CALL(cuCtxSetCurrent, (void *context), current = context)
BOUND(cuMemGetInfo_v2, (size_t *free, size_t *total), *free = *total = 1 << 30)
BOUND(cuStreamCreate, (void **stream), *stream = &device)
BOUND(cuStreamDestroy_v2, (), )
BOUND(cuStreamSynchronize, (), )
BOUND(cuMemAlloc_v2, (void **memory, size_t size), memset(*memory = malloc(size), 0xa5, size))
CALL(cuMemFree_v2, (void *memory), free(memory))
BOUND(cuMemcpyHtoDAsync_v2, (void *to, void *from, size_t size), memcpy(to, from, size))
BOUND(cuMemcpyDtoHAsync_v2, (void *to, void *from, size_t size), memcpy(to, from, size))
BOUND(cuMemsetD8Async, (void *to, unsigned char value, size_t size), memset(to, value, size))
BOUND(cuModuleUnload, (), )
BOUND(cuModuleLoadData, (void **module, const char *source),
      static std::atomic<int> count;
      const std::string name = "./module" + std::to_string(count++) + ".so";
      const std::string flags = "-w -shared -fPIC -ffp-contract=off -DKERNELS -include stand_in.cc -x c++ -";
      FILE *compiler = popen(("g++ " + flags + " -o " + name).c_str(), "w");
      fputs(source, compiler);
      if (pclose(compiler) || !(*module = dlopen(name.c_str(), RTLD_NOW))) return NOT_FOUND)
CALL(cuModuleGetFunction, (Function **function, void *module, const char *name),
     if (!(*function = new Function{module, dlsym(module, name)})->address) return NOT_FOUND)
BOUND(cuLaunchKernel,
      (Function *function, unsigned blocks, unsigned members, unsigned, unsigned threads, unsigned, unsigned,
       unsigned, void *, void **arguments),
      std::lock_guard<std::mutex> lock(device);
      auto launch = (void (*)(void *, unsigned, unsigned, unsigned, void **))dlsym(function->module, "launch");
      launch(function->address, blocks, members, threads, arguments))
#endif
