/* The part of CUDA's runtime that an exported host calls, in the host's own memory. */
#include <stdlib.h>
#include <string.h>

typedef enum { cudaSuccess } cudaError_t;
typedef int cudaEvent_t;

#define cudaMemcpyDefault 0
#define cudaGetErrorString(status) "failed"
#define cudaGetLastError() cudaSuccess
#define cudaEventCreate(event) (*(event) = 0)
#define cudaEventRecord(event, stream) (event)
#define cudaEventSynchronize(event) (event)
#define cudaEventElapsedTime(time, start, end) (*(time) = 0)
#define cudaMalloc(memory, bytes) (*(memory) = allocate(bytes), cudaSuccess)
#define cudaMemcpy(to, from, bytes, kind) (memcpy(to, from, bytes), cudaSuccess)
#define cudaFree(memory) (free(memory), cudaSuccess)
