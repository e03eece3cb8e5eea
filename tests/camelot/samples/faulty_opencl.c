/* Stands in for OpenCL's library, and passes every call on, but for one fault. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(name) *)dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))

enum { MOST_BYTES = 0x1010, DRIVER_VERSION = 0x102d, DOUBLE_CONFIG = 0x1032, OUT_OF_RESOURCES = -5 };

int clGetDeviceInfo(void *device, unsigned what, size_t size, void *value, size_t *needed) {
  int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
#if defined NO_DOUBLE
  if (value && what == DOUBLE_CONFIG) *(uint64_t *)value = 0;
#elif defined SMALL
  if (value && what == MOST_BYTES) *(uint64_t *)value = 10000000;
#elif defined CARELESS
  /* Another driver has to take the test again. */
  if (value && what == DRIVER_VERSION) *(char *)value = '?';
#endif
  return status;
}

#ifdef CARELESS
int clBuildProgram(void *program, unsigned count, void *devices, const char *options, void *notify,
                   void *data) {
  return REAL(clBuildProgram)(program, count, devices, "-cl-denorms-are-zero", notify, data);
}
#endif

#ifdef LOST
int clEnqueueReadBuffer(void *queue, void *buffer, unsigned blocks, size_t offset, size_t size,
                        void *bytes, unsigned count, void *earlier, void *event) {
  if (access("lost", F_OK) == 0) return OUT_OF_RESOURCES;
  return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, bytes, count, earlier, event);
}
#endif
