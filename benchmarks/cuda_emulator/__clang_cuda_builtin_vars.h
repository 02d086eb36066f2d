/* Stands in for clang's header of this name, so that an exported kernel compiles as plain C++. */
#undef __global__
#undef __device__
#undef __shared__
#undef __constant__
#define __global__
#define __device__
#define __shared__ static
#define __constant__
#define __nvvm_membar_gl()

struct Sides {
  unsigned x, y, z;
};
extern "C" {
extern Sides threadIdx, blockIdx, blockDim, gridDim;
extern char* dynamic_shared_memory;
void __syncthreads();
void run_grid(size_t shared_bytes, void (*thread)(void*), void* context);
}

template <class Dim3, class Thread>
void emulate(Dim3 grid, Dim3 block, size_t shared_bytes, Thread thread) {
  gridDim = {grid.x, grid.y, grid.z};
  blockDim = {block.x, block.y, block.z};
  run_grid(shared_bytes, [](void* context) { (*(Thread*)context)(); }, &thread);
}
