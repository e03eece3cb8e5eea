// What the kernels need of OpenCL.

#pragma OPENCL FP_CONTRACT OFF

typedef char i8;
typedef uchar u8;
typedef short i16;
typedef ushort u16;
typedef int i32;
typedef uint u32;
typedef long i64;
typedef ulong u64;
typedef float f32;
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double f64;
#endif

#define GLOBAL __global
#define SHARED __local
#define INLINE static inline __attribute__((always_inline))
#define KERNEL(name) \
  __kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) \
  void name(GLOBAL const u8 *restrict in, GLOBAL u8 *restrict out, u64 directory)
#define THREAD ((i32)get_local_id(0))
#define GROUP ((i32)get_group_id(0))
#define MEMBER ((i32)get_group_id(1))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_ADD atomic_add
#define ATOMIC_MAX atomic_max
#define ATOMIC_OR atomic_or
#define POPCOUNT popcount
#define f32_of_bits(bits) as_float((u32)(bits))
#define f64_of_bits(bits) as_double((u64)(bits))
#define bits_of_f32(value) as_uint(value)
#define bits_of_f64(value) as_ulong(value)
