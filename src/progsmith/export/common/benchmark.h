/* How a benchmark describes its launches, and what it needs of a device. */
#ifndef BENCHMARK_H
#define BENCHMARK_H

#include <stdbool.h>

#include "range.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
/* For a kernel that has only a few launches: the value under the one with the number n. */
#define BY_LAUNCH(...) ((const long[]){__VA_ARGS__}[n])
#define FIELDS(...) .fields = (const Field[]){__VA_ARGS__, {0, BOOL, 0}}

typedef enum { VALUE, BUFFER, LOCAL, IMAGE, SAMPLER } Kind;
typedef enum { BOOL, INT8, INT16, INT32, INT64, FLOAT32, FLOAT64 } Number;

/* Numbers that follow each other in an element. */
typedef struct {
  size_t offset;
  Number type;
  size_t length;
} Field;

typedef struct {
  const char* name;
  Kind kind;
  size_t stride;       /* the bytes of one element */
  const Field* fields; /* ended by one of no length */
  size_t shape[3];     /* the elements of a buffer, or the sides of an image */
  long integers[2];    /* the least and the greatest value */
  double floats[2];
  bool is_written;
  bool is_unsigned; /* said of an image's channels */
} Argument;

typedef struct {
  Range range;
  const Argument* arguments;
  int count;
} Launch;

typedef struct {
  long n;
  double value, slack;
} Checksum;

typedef void Action(const Launch* launch, void* context);

typedef struct {
  const char *name, *kernel, *build_options;
  unsigned long seed;
  long least_n, most_n;
  void (*with_launch)(long n, Action* action, void* context);
  const Checksum* checksums; /* the smallest launch first */
  int checksum_count;
} Benchmark;

typedef struct {
  double kernel, transfer; /* in milliseconds */
} Times;

int run_benchmark(const Benchmark* benchmark, int argc, char** argv);

size_t bytes_of(const Argument* argument);
void* allocate(size_t bytes);
_Noreturn void fail(const char* format, ...);

/* One of opencl.c, cuda.c and c.c defines these. */
void open_device(const Benchmark* benchmark);
void create_buffers(const Launch* launch);
/* Copies the inputs to the device, runs the kernel, and copies back what it may have written. */
Times run_once(const Launch* launch, void** inputs, void** outputs);
void free_buffers(const Launch* launch);

#endif
