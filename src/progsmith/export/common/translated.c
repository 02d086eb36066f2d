/* Runs a translated kernel, given the memory and the clock of c.c or of cuda.c. */
#include "translated.h"

#include <stdlib.h>

/* What is passed for a parameter, unless it is a value of the benchmark's. */
typedef union {
  void* pointer;
  Image image;
  unsigned number;
} Parameter;

static Parameter* parameters;
static void** memory;
static size_t shared_bytes;

void create_buffers(const Launch* launch) {
  parameters = allocate(launch->count * sizeof *parameters);
  memory = allocate(launch->count * sizeof *memory);
  shared_bytes = 0;
  for (int index = 0; index < launch->count; index++) {
    const Argument* argument = &launch->arguments[index];
    const size_t* sides = argument->shape;
    if (argument->kind == SAMPLER) {
      parameters[index].number = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
    } else if (argument->kind == LOCAL && has_shared_memory) {
      parameters[index].number = shared_bytes;
      shared_bytes += (bytes_of(argument) + 127) / 128 * 128;
    } else if (argument->kind != VALUE) {
      parameters[index].pointer = memory[index] = device_allocate(bytes_of(argument));
    }
    if (argument->kind == IMAGE)
      parameters[index].image =
          (Image){memory[index], sides[0], sides[1] ? sides[1] : 1, sides[2] ? sides[2] : 1};
  }
}

Times run_once(const Launch* launch, void** inputs, void** outputs) {
  const Argument* arguments = launch->arguments;
  void** values = allocate(launch->count * sizeof *values);
  Times times = {0};
  lap();
  for (int index = 0; index < launch->count; index++) {
    Kind kind = arguments[index].kind;
    values[index] = kind == VALUE ? inputs[index] : &parameters[index];
    if (kind == BUFFER || kind == IMAGE)
      device_copy(memory[index], inputs[index], bytes_of(&arguments[index]));
  }
  times.transfer = lap();
  launch_kernel(&launch->range, shared_bytes, values);
  times.kernel = lap();
  for (int index = 0; index < launch->count; index++)
    if (outputs[index]) device_copy(outputs[index], memory[index], bytes_of(&arguments[index]));
  times.transfer += lap();
  free(values);
  return times;
}

void free_buffers(const Launch* launch) {
  for (int index = 0; index < launch->count; index++) device_free(memory[index]);
  free(memory);
  free(parameters);
}
