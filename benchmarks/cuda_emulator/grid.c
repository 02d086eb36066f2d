/* Runs a grid one block after another, with a coroutine for each thread of a block. */
#include <stdbool.h>
#include <stdlib.h>
#include <ucontext.h>

enum { MOST_THREADS = 1024, STACK_BYTES = 1 << 17 };

struct {
  unsigned x, y, z;
} threadIdx, blockIdx, blockDim, gridDim;
char* dynamic_shared_memory;

static ucontext_t scheduler, threads[MOST_THREADS];
static _Alignas(128) char stacks[MOST_THREADS][STACK_BYTES];
static bool is_waiting[MOST_THREADS];
static unsigned current;

void __syncthreads(void) {
  is_waiting[current] = true;
  swapcontext(&threads[current], &scheduler);
}

static void run_block(void (*thread)(void*), void* context) {
  unsigned count = blockDim.x * blockDim.y * blockDim.z;
  for (unsigned n = 0; n < count; n++) {
    getcontext(&threads[n]);
    threads[n].uc_stack = (stack_t){.ss_sp = stacks[n], .ss_size = STACK_BYTES};
    threads[n].uc_link = &scheduler;
    makecontext(&threads[n], (void (*)(void))thread, 1, context);
    is_waiting[n] = true;
  }
  for (bool has_run = true; has_run;)
    for (current = has_run = 0; current < count; current++) {
      if (!is_waiting[current]) continue;
      is_waiting[current] = false, has_run = true;
      threadIdx.x = current % blockDim.x, threadIdx.y = current / blockDim.x % blockDim.y;
      threadIdx.z = current / blockDim.x / blockDim.y;
      swapcontext(&scheduler, &threads[current]);
    }
}

void run_grid(size_t shared_bytes, void (*thread)(void*), void* context) {
  dynamic_shared_memory = aligned_alloc(128, shared_bytes + 128);
  for (blockIdx.z = 0; blockIdx.z < gridDim.z; blockIdx.z++)
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; blockIdx.y++)
      for (blockIdx.x = 0; blockIdx.x < gridDim.x; blockIdx.x++) run_block(thread, context);
  free(dynamic_shared_memory);
}
