/* Runs a benchmark on an OpenCL device. OPENCL_DEVICE chooses one by a part of its name. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "benchmark.h"

enum { MOST_LISTED = 32, NAME_BYTES = 256 };

extern const unsigned char kernel_source[]; /* The Makefile embeds kernel.cl. */

static cl_context context;
static cl_command_queue queue;
static cl_kernel kernel;
static cl_sampler sampler;
static cl_mem* buffers;

static void check(cl_int status, const char* step) {
  if (status != CL_SUCCESS) fail("%s gives the OpenCL error %d", step, status);
}

static cl_device_id find_device(const char* wanted) {
  cl_platform_id platforms[MOST_LISTED];
  cl_device_id devices[MOST_LISTED];
  cl_uint platform_count = 0;
  clGetPlatformIDs(MOST_LISTED, platforms, &platform_count);
  for (cl_uint p = 0; p < platform_count && p < MOST_LISTED; p++) {
    cl_uint device_count = 0;
    clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MOST_LISTED, devices, &device_count);
    for (cl_uint d = 0; d < device_count && d < MOST_LISTED; d++) {
      char platform[NAME_BYTES] = "", device[NAME_BYTES] = "";
      clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, NAME_BYTES, platform, NULL);
      clGetDeviceInfo(devices[d], CL_DEVICE_NAME, NAME_BYTES, device, NULL);
      if (strstr(platform, wanted) || strstr(device, wanted)) return devices[d];
    }
  }
  if (*wanted) fail("no OpenCL platform or device has '%s' in its name", wanted);
  fail("there is no OpenCL device; install a runtime, such as PoCL");
}

void open_device(const Benchmark* benchmark) {
  const char *wanted = getenv("OPENCL_DEVICE"), *source = (const char*)kernel_source;
  cl_device_id device = find_device(wanted ? wanted : "");
  cl_int status;
  context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "opening the device");
  queue = clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, &status);
  check(status, "making a queue");
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  check(status, "loading the program");
  if (clBuildProgram(program, 1, &device, benchmark->build_options, NULL, NULL) != CL_SUCCESS) {
    size_t bytes = 0;
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char* log = allocate(bytes + 1);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    fail("the kernel does not build:\n%s", log);
  }
  kernel = clCreateKernel(program, benchmark->kernel, &status);
  check(status, "finding the kernel");
}

static cl_mem create_image(const Argument* argument, cl_int* status) {
  const size_t* sides = argument->shape;
  cl_image_format format = {CL_RGBA, argument->is_unsigned ? CL_UNSIGNED_INT32 : CL_SIGNED_INT32};
  if (argument->fields->type == FLOAT32) format.image_channel_data_type = CL_FLOAT;
  cl_image_desc layout = {.image_width = sides[0], .image_height = sides[1],
                          .image_depth = sides[2], .image_type = CL_MEM_OBJECT_IMAGE1D};
  if (sides[1]) layout.image_type = sides[2] ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D;
  return clCreateImage(context, CL_MEM_READ_WRITE, &format, &layout, NULL, status);
}

void create_buffers(const Launch* launch) {
  buffers = allocate(launch->count * sizeof *buffers);
  for (int index = 0; index < launch->count; index++) {
    const Argument* argument = &launch->arguments[index];
    cl_int status = CL_SUCCESS;
    if (argument->kind == BUFFER)
      buffers[index] = clCreateBuffer(context, 0, bytes_of(argument), NULL, &status);
    if (argument->kind == IMAGE) buffers[index] = create_image(argument, &status);
    if (argument->kind == SAMPLER && !sampler)
      sampler = clCreateSampler(context, 0, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST, &status);
    check(status, "making an argument");
  }
}

static double milliseconds(cl_event event) {
  cl_ulong start = 0, end = 0;
  check(clWaitForEvents(1, &event), "waiting for the device");
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  clReleaseEvent(event);
  return (double)(end - start) / 1e6;
}

static double copy(const Argument* argument, cl_mem buffer, void* data, bool is_out) {
  size_t origin[3] = {0}, region[3], bytes = bytes_of(argument);
  for (int axis = 0; axis < 3; axis++)
    region[axis] = argument->shape[axis] ? argument->shape[axis] : 1;
  cl_event event;
  cl_int status;
  if (argument->kind == IMAGE && is_out)
    status = clEnqueueReadImage(queue, buffer, 1, origin, region, 0, 0, data, 0, NULL, &event);
  else if (argument->kind == IMAGE)
    status = clEnqueueWriteImage(queue, buffer, 1, origin, region, 0, 0, data, 0, NULL, &event);
  else if (is_out)
    status = clEnqueueReadBuffer(queue, buffer, 1, 0, bytes, data, 0, NULL, &event);
  else
    status = clEnqueueWriteBuffer(queue, buffer, 1, 0, bytes, data, 0, NULL, &event);
  check(status, "copying a buffer");
  return milliseconds(event);
}

Times run_once(const Launch* launch, void** inputs, void** outputs) {
  Times times = {0};
  for (int index = 0; index < launch->count; index++) {
    const Argument* argument = &launch->arguments[index];
    const void* value = argument->kind == LOCAL ? NULL : inputs[index];
    size_t bytes = bytes_of(argument);
    if (argument->kind == SAMPLER) value = &sampler, bytes = sizeof sampler;
    if (buffers[index]) {
      value = &buffers[index], bytes = sizeof(cl_mem);
      times.transfer += copy(argument, buffers[index], inputs[index], false);
    }
    check(clSetKernelArg(kernel, index, bytes, value), "passing an argument");
  }
  const Range* range = &launch->range;
  cl_event event;
  check(clEnqueueNDRangeKernel(queue, kernel, range->axes, NULL, range->global, range->local, 0,
                               NULL, &event), "launching the kernel");
  times.kernel = milliseconds(event);
  for (int index = 0; index < launch->count; index++)
    if (outputs[index])
      times.transfer += copy(&launch->arguments[index], buffers[index], outputs[index], true);
  return times;
}

void free_buffers(const Launch* launch) {
  for (int index = 0; index < launch->count; index++)
    if (buffers[index]) clReleaseMemObject(buffers[index]);
  free(buffers);
}
