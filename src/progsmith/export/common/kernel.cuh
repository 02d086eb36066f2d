/* What a kernel that was written in OpenCL C needs in CUDA. */
#include <float.h>
#include <limits.h>
#include <stdint.h>

#include "range.h"

#ifndef CUDART_VERSION
#include "no_toolkit.cuh"
#endif

#define DEVICE static __device__ inline

typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;

#include "images.h"

#define ALONG(axis, sides, beyond) \
  (size_t)((axis) == 0 ? sides.x : (axis) == 1 ? sides.y : (axis) == 2 ? sides.z : beyond)

DEVICE size_t get_global_offset(uint) { return 0; }
DEVICE size_t get_local_size(uint axis) { return ALONG(axis, blockDim, 1); }
DEVICE size_t get_num_groups(uint axis) { return ALONG(axis, gridDim, 1); }
DEVICE size_t get_group_id(uint axis) { return ALONG(axis, blockIdx, 0); }
DEVICE size_t get_local_id(uint axis) { return ALONG(axis, threadIdx, 0); }
DEVICE size_t get_global_size(uint axis) { return get_num_groups(axis) * get_local_size(axis); }
DEVICE size_t get_global_id(uint axis) {
  return get_group_id(axis) * get_local_size(axis) + get_local_id(axis);
}

DEVICE void mem_fence(uint) { __threadfence(); }
DEVICE int leading_zeros(ulong bits) { return __clzll(bits); }
DEVICE int count_ones(ulong bits) { return __popcll(bits); }

static inline dim3 block_of(const Range* range) {
  return dim3(range->local[0], range->local[1], range->local[2]);
}

static inline dim3 grid_of(const Range* range) {
  const size_t *global = range->global, *local = range->local;
  return dim3(global[0] / local[0], global[1] / local[1], global[2] / local[2]);
}
