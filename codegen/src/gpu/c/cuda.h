// What the kernels need of CUDA.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned u32;
typedef long long i64;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

#define GLOBAL
#define SHARED __shared__
#define INLINE static __device__ __forceinline__
#define KERNEL(name) \
  extern "C" __global__ void __launch_bounds__(THREADS) \
  name(const u8 *__restrict__ in, u8 *__restrict__ out, u64 directory)
#define THREAD ((i32)threadIdx.x)
#define GROUP ((i32)blockIdx.x)
#define MEMBER ((i32)blockIdx.y)
#define BARRIER __syncthreads()
#define ATOMIC_ADD atomicAdd
#define ATOMIC_MAX atomicMax
#define ATOMIC_OR atomicOr
#define POPCOUNT __popcll
#define f32_of_bits(bits) __uint_as_float((u32)(bits))
#define f64_of_bits(bits) __longlong_as_double((i64)(bits))
#define bits_of_f32(value) __float_as_uint(value)
#define bits_of_f64(value) ((u64)__double_as_longlong(value))
