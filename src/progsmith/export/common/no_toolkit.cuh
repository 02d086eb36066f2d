/* The part of CUDA's headers that the kernels use, so that clang can compile them to PTX or LLVM
   IR without the toolkit. Mathematical functions become calls of NVIDIA's libdevice. */
#undef __global__
#undef __device__
#undef __shared__
#undef __constant__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

#include <__clang_cuda_builtin_vars.h>

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VAL __builtin_huge_val()

struct dim3 {
  unsigned x, y, z;
  dim3(unsigned x, unsigned y, unsigned z) : x(x), y(y), z(z) {}
};
/* Clang calls one of these for <<<...>>>, by the version of CUDA that it assumes. */
extern "C" int cudaConfigureCall(dim3, dim3, size_t = 0, void* = 0);
extern "C" unsigned __cudaPushCallConfiguration(dim3, dim3, size_t = 0, void* = 0);

#define VECTOR2(name, T)                                          \
  struct __attribute__((aligned(2 * sizeof(T)))) name { T x, y; }; \
  static __device__ inline name make_##name(T x, T y) { return name{x, y}; }
#define VECTOR4(name, T)                                                \
  struct __attribute__((aligned(4 * sizeof(T)))) name { T x, y, z, w; }; \
  static __device__ inline name make_##name(T x, T y, T z, T w) { return name{x, y, z, w}; }
#define VECTORS(name, T) VECTOR2(name##2, T) VECTOR4(name##4, T)
VECTORS(char, signed char) VECTORS(uchar, unsigned char)
VECTORS(short, short) VECTORS(ushort, unsigned short)
VECTORS(int, int) VECTORS(uint, unsigned) VECTORS(float, float)
VECTOR2(long2, long) VECTOR2(ulong2, unsigned long) VECTOR2(double2, double)

#define LIBDEVICE(name, result, parameters, arguments)   \
  extern "C" __device__ result __nv_##name parameters; \
  static __device__ inline result name parameters { return __nv_##name arguments; }
#define UNARY(name) \
  LIBDEVICE(name, double, (double a), (a)) LIBDEVICE(name##f, float, (float a), (a))
#define BINARY(name)                                     \
  LIBDEVICE(name, double, (double a, double b), (a, b)) \
  LIBDEVICE(name##f, float, (float a, float b), (a, b))
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh) UNARY(cbrt) UNARY(ceil)
UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc) UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs)
UNARY(floor) UNARY(lgamma) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(logb) UNARY(rint)
UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh) UNARY(tgamma) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fdim) BINARY(fmax) BINARY(fmin) BINARY(fmod) BINARY(hypot)
BINARY(nextafter) BINARY(pow) BINARY(remainder)
LIBDEVICE(fma, double, (double a, double b, double c), (a, b, c))
LIBDEVICE(fmaf, float, (float a, float b, float c), (a, b, c))
LIBDEVICE(ldexp, double, (double a, int b), (a, b))
LIBDEVICE(ldexpf, float, (float a, int b), (a, b))
LIBDEVICE(ilogb, int, (double a), (a))
LIBDEVICE(ilogbf, int, (float a), (a))

#define ATOMIC(name, builtin) \
  template <class T> __device__ T name(T* a, T b) { return builtin(a, b, __ATOMIC_RELAXED); }
ATOMIC(atomicAdd, __atomic_fetch_add) ATOMIC(atomicAnd, __atomic_fetch_and)
ATOMIC(atomicOr, __atomic_fetch_or) ATOMIC(atomicXor, __atomic_fetch_xor)
ATOMIC(atomicMin, __atomic_fetch_min) ATOMIC(atomicMax, __atomic_fetch_max)
template <class T> __device__ T atomicCAS(T* a, T b, T c) {
  __atomic_compare_exchange_n(a, &b, c, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return b;
}
template <class T> __device__ T atomicExch(T* a, T b) {
  __atomic_exchange(a, &b, &b, __ATOMIC_RELAXED);
  return b;
}

static __device__ inline void __threadfence() { __nvvm_membar_gl(); }
static __device__ inline int __clzll(long long bits) { return bits ? __builtin_clzll(bits) : 64; }
static __device__ inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
