/* Makes a benchmark's data, checks what its kernel does to them, and prints its times. */
#include "benchmark.h"

#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_SIZE = 16384, USUAL_RUNS = 5, MOST_RUNS = 1000000, ALIGNMENT = 128 };

static const size_t BYTES[] = {
    [BOOL] = 1, [INT8] = 1, [INT16] = 2, [INT32] = 4, [INT64] = 8, [FLOAT32] = 4, [FLOAT64] = 8};
static const Benchmark* benchmark;

typedef struct {
  long runs, work_items;
  double checksum;
  Times times;
} Result;

void fail(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  fprintf(stderr, "%s: ", benchmark->name);
  vfprintf(stderr, format, arguments);
  fputc('\n', stderr);
  va_end(arguments);
  exit(1);
}

void* allocate(size_t bytes) {
  void* memory = aligned_alloc(ALIGNMENT, (bytes / ALIGNMENT + 1) * ALIGNMENT);
  if (!memory) fail("there is no memory for %zu bytes", bytes);
  return memset(memory, 0, bytes);
}

size_t bytes_of(const Argument* argument) {
  size_t bytes = argument->stride;
  for (int axis = 0; axis < 3 && argument->shape[axis]; axis++) bytes *= argument->shape[axis];
  return bytes;
}

/* The output function of SplitMix64 (Steele et al., 2014). */
static uint64_t mixed(uint64_t number) {
  uint64_t bits = (number + 1) * 0x9E3779B97F4A7C15u;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9u;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EBu;
  return bits ^ bits >> 31;
}

static double fraction(uint64_t bits) { return (double)(bits >> 11) / 0x1p53; }

static uint64_t key_of(int index, const Argument* argument, const Field* field) {
  return mixed(mixed(benchmark->seed) + ((uint64_t)index << 32) + (field - argument->fields));
}

static size_t numbers_in(const Argument* argument, const Field* field) {
  return bytes_of(argument) / argument->stride * field->length;
}

static size_t offset_of(const Argument* argument, const Field* field, size_t place) {
  size_t element = place / field->length, lane = place % field->length;
  return element * argument->stride + field->offset + lane * BYTES[field->type];
}

static uint64_t drawn_integer(const Argument* argument, Number type, uint64_t key, size_t place) {
  uint64_t least = type == BOOL ? 0 : argument->integers[0];
  uint64_t span = type == BOOL ? 1 : argument->integers[1] - least;
  uint64_t width = span + (span < UINT64_MAX);
  if (width <= 16 || width > 1u << 31) return least + mixed(key + place) % width;
  /* These may be indices, which should not collide. */
  return least + (place % width * 2654435761u + mixed(key + place / width) % width) % width;
}

static void* make_data(int index, const Argument* argument) {
  char* data = allocate(bytes_of(argument));
  for (const Field* field = argument->fields; field && field->length; field++) {
    uint64_t key = key_of(index, argument, field);
    for (size_t place = 0, count = numbers_in(argument, field); place < count; place++) {
      union { uint64_t integer; float single; double real; } number; /* little-endian */
      if (field->type < FLOAT32) {
        number.integer = drawn_integer(argument, field->type, key, place);
      } else {
        const double* range = argument->floats;
        double value = range[0] + (range[1] - range[0]) * fraction(mixed(key + place));
        if (field->type == FLOAT32) number.single = (float)value;
        else number.real = value;
      }
      memcpy(data + offset_of(argument, field, place), &number, BYTES[field->type]);
    }
  }
  return data;
}

/* Floats count on a logarithmic scale. Integers must be exact, so they count by a hash. */
static double measure(const char* bytes, Number type) {
  union { uint64_t integer; float single; double real; } number = {0};
  memcpy(&number, bytes, BYTES[type]);
  if (type < FLOAT32) return fraction(mixed(number.integer));
  double value = type == FLOAT32 ? number.single : number.real;
  return isnan(value) ? 101 : fmax(fmin(asinh(value * 1024), 100), -100);
}

/* Adds up the change of each number with a random sign, so that errors of rounding cancel. */
static double checksum_of(int index, const Argument* argument, const char* old, const char* new) {
  double sum = 0;
  for (const Field* field = argument->fields; field && field->length; field++) {
    uint64_t key = ~key_of(index, argument, field);
    for (size_t place = 0, count = numbers_in(argument, field); place < count; place++) {
      size_t at = offset_of(argument, field, place);
      if (!memcmp(old + at, new + at, BYTES[field->type])) continue;
      double weight = fraction(mixed(key + place));
      weight += weight < 0.5 ? -1.25 : 0.25;
      sum += weight * (measure(new + at, field->type) - measure(old + at, field->type));
    }
  }
  return sum;
}

static int compare(const void* one, const void* other) {
  double a = *(const double*)one, b = *(const double*)other;
  return (a > b) - (a < b);
}

static double median(double* values, long count) {
  qsort(values, count, sizeof *values, compare);
  return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static void count_work_items(const Launch* launch, void* context) {
  const size_t* sides = launch->range.global;
  *(long*)context = sides[0] * sides[1] * sides[2];
}

/* The first run gives the checksum, and warms up for those that are timed. */
static void run_launch(const Launch* launch, void* context) {
  Result* result = context;
  void **inputs = allocate(2 * launch->count * sizeof(void*)), **outputs = inputs + launch->count;
  for (int index = 0; index < launch->count; index++) {
    const Argument* argument = &launch->arguments[index];
    inputs[index] = make_data(index, argument);
    if (argument->is_written) outputs[index] = allocate(bytes_of(argument));
  }
  create_buffers(launch);
  run_once(launch, inputs, outputs);
  for (int index = 0; index < launch->count; index++)
    if (outputs[index])
      result->checksum +=
          checksum_of(index, &launch->arguments[index], inputs[index], outputs[index]);

  double *kernel = allocate(2 * result->runs * sizeof(double)), *transfer = kernel + result->runs;
  for (long run = 0; run < result->runs; run++) {
    Times times = run_once(launch, inputs, outputs);
    kernel[run] = times.kernel, transfer[run] = times.transfer;
  }
  if (result->runs)
    result->times = (Times){median(kernel, result->runs), median(transfer, result->runs)};
  count_work_items(launch, &result->work_items);
  free_buffers(launch);
  for (int index = 0; index < 2 * launch->count; index++) free(inputs[index]);
  free(inputs);
  free(kernel);
}

/* Gives the largest launch that has no more work-items than this, or else the smallest. */
static long launch_for(long size) {
  long low = benchmark->least_n, high = benchmark->most_n;
  while (low < high) {
    long middle = high - (high - low) / 2, work_items;
    benchmark->with_launch(middle, count_work_items, &work_items);
    if (work_items <= size) low = middle;
    else high = middle - 1;
  }
  return low;
}

static long positive(const char* text, long most) {
  char* end;
  long value = strtol(text, &end, 10);
  if (*end || value < 1 || value > most)
    fail("'%s' is no number from 1 to %ld; the arguments are [WORK-ITEMS [RUNS]]", text, most);
  return value;
}

int run_benchmark(const Benchmark* given, int argc, char** argv) {
  benchmark = given;
  if (argc > 3) fail("the arguments are [WORK-ITEMS [RUNS]]");
  long n = launch_for(argc > 1 ? positive(argv[1], 1L << 40) : USUAL_SIZE);
  Result timed = {.runs = argc > 2 ? positive(argv[2], MOST_RUNS) : USUAL_RUNS}, checked = {0};
  const Checksum* expected = benchmark->checksums;
  for (int index = 0; index < benchmark->checksum_count; index++)
    if (benchmark->checksums[index].n == n) expected = &benchmark->checksums[index];

  open_device(benchmark);
  benchmark->with_launch(n, run_launch, &timed);
  if (expected->n == n) checked = timed;
  else benchmark->with_launch(expected->n, run_launch, &checked);
  if (!(fabs(checked.checksum - expected->value) <= expected->slack))
    fail("with %ld work-items the checksum is %.4f, and not within %.2g of %.4f",
         checked.work_items, checked.checksum, expected->slack, expected->value);
  int decimals = (int)fmax(-log10(expected->slack), 0); /* Further ones differ between devices. */
  printf("%s: work_items=%ld checksum=%.*f checked_at=%ld kernel_ms=%.6f transfer_ms=%.6f\n",
         benchmark->name, timed.work_items, decimals, timed.checksum, checked.work_items,
         timed.times.kernel, timed.times.transfer);
  return 0;
}
