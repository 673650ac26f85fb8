/* The few calls of libcuda and cuDNN that the worker makes itself. Memory is only counted. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

static size_t unused = (size_t)10 << 30;

int cuInit(unsigned flags) { return 0; }
int cuCtxSetCurrent(void *context) { return context ? 0 : 201; }
size_t cudnnGetVersion(void) { return 91301; }

int cuDriverGetVersion(int *version) {
  *version = 13000;
  return 0;
}

/* The one that Project.pretend_gpus gives its first GPU. */
int cuDeviceGetUuid(unsigned char *uuid, int device) {
  memset(uuid, 0, 16);
  for (int place = 0; place < 4; place++) uuid[place] = OWNER >> (24 - 8 * place) & 255;
  return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device) {
  *context = &unused;
  return 0;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) {
  *free = *total = unused;
  return 0;
}

/* A block's address is its size. */
int cuMemAlloc_v2(uint64_t *block, size_t size) {
  if (size > unused) return 2;
  unused -= *block = size;
  return 0;
}

int cuMemFree_v2(uint64_t block) {
  unused += block;
  return 0;
}
