/* Runs a benchmark on the calling thread. Its transfers are the copies that reset its buffers. */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "translated.h"

const bool has_shared_memory = false;

void open_device(const Benchmark* benchmark) { (void)benchmark; }
void* device_allocate(size_t bytes) { return allocate(bytes); }
void device_copy(void* to, const void* from, size_t bytes) { memcpy(to, from, bytes); }
void device_free(void* memory) { free(memory); }

double lap(void) {
  static struct timespec last;
  struct timespec before = last;
  clock_gettime(CLOCK_MONOTONIC, &last);
  return (last.tv_sec - before.tv_sec) * 1e3 + (last.tv_nsec - before.tv_nsec) / 1e6;
}
