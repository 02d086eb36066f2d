/* Runs a benchmark on the first GPU that CUDA_VISIBLE_DEVICES leaves. */
#include <cuda_runtime_api.h>

#include "translated.h"

const bool has_shared_memory = true;

static cudaEvent_t start, end;

static void check(cudaError_t status) {
  if (status != cudaSuccess) fail("CUDA says: %s", cudaGetErrorString(status));
}

void open_device(const Benchmark* benchmark) {
  (void)benchmark;
  check(cudaEventCreate(&start));
  check(cudaEventCreate(&end));
  check(cudaEventRecord(start, 0));
}

void* device_allocate(size_t bytes) {
  void* memory;
  check(cudaMalloc(&memory, bytes));
  return memory;
}

void device_copy(void* to, const void* from, size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
}

void device_free(void* memory) { check(cudaFree(memory)); }

double lap(void) {
  float milliseconds;
  check(cudaGetLastError()); /* A launch reports its failure only here. */
  check(cudaEventRecord(end, 0));
  check(cudaEventSynchronize(end));
  check(cudaEventElapsedTime(&milliseconds, start, end));
  check(cudaEventRecord(start, 0));
  return milliseconds;
}
