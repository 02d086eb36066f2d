/* What translated.c needs of c.c or of cuda.c. */
#include "benchmark.h"

/* Whether a pointer to local memory is passed as an offset into CUDA's dynamic shared memory. */
extern const bool has_shared_memory;

void* device_allocate(size_t bytes);
void device_copy(void* to, const void* from, size_t bytes);
void device_free(void* memory);
/* Waits for the device, and gives the milliseconds since the last call. */
double lap(void);
