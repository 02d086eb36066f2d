/* What a host hands to a kernel that was translated from OpenCL C. */
#ifndef RANGE_H
#define RANGE_H

#include <stddef.h>

typedef struct {
  int axes;
  size_t global[3], local[3];
} Range;

/* Each pixel has four channels of 32 bits. */
typedef struct {
  void* pixels;
  int width, height, depth;
} Image;

#define CLK_LOCAL_MEM_FENCE 1
#define CLK_GLOBAL_MEM_FENCE 2
#define CLK_NORMALIZED_COORDS_FALSE 0
#define CLK_NORMALIZED_COORDS_TRUE 1
#define CLK_ADDRESS_NONE 0
#define CLK_ADDRESS_CLAMP_TO_EDGE 2
#define CLK_ADDRESS_CLAMP 4
#define CLK_ADDRESS_REPEAT 6
#define CLK_ADDRESS_MIRRORED_REPEAT 8
#define CLK_FILTER_NEAREST 16
#define CLK_FILTER_LINEAR 32

/* Each of the arguments points to the value of one parameter. Only CUDA needs `shared_bytes`. */
#ifdef __cplusplus
extern "C"
#endif
void launch_kernel(const Range* range, size_t shared_bytes, void** arguments);

#endif
