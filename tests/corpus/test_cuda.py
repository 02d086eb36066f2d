import pytest
from corpus_sources import kernel, write_tree

from progsmith.corpus.cuda import to_opencl
from progsmith.syntax.lexer import lex

SCALE = """
template <typename T, bool negate>
__global__ void scale(const T* __restrict__ x, T* y, T factor, size_t n) {
  const auto i = static_cast<int>(blockDim.x * blockIdx.x + threadIdx.x);
  if (i < n) y[i] = fmaxf(negate ? -x[i] : x[i], T(0)) * factor;
}
"""


def holds(text, *snippets):
    spaced = " ".join(lex(text))
    return all(" ".join(lex(snippet)) in spaced for snippet in snippets)


def test_a_kernel_is_rewritten_and_its_host_code_is_dropped():
    host = (
        "void launch(float* x) { std::vector<int> v; scale<float, true><<<1, 64>>>(x, x, 2, 9); }"
    )
    assert lex(to_opencl(f"#include <cuda.h>\nnamespace ops {{ {SCALE} {host} }}")) == lex("""
        kernel void scale(global const float* restrict x, global float* y, float factor, uint n,
                          const int negate) {
          const int i = (int)(get_global_id(0));
          if (i < n) y[i] = fmax(negate ? -x[i] : x[i], (float)(0)) * factor;
        }""")


@pytest.mark.parametrize(
    ("cuda", "opencl"),
    [
        ("threadIdx.y + (blockIdx.y * blockDim.y)", "get_global_id(1)"),
        ("__umul24(blockIdx.x, blockDim.x) + threadIdx.x", "get_global_id(0)"),
        ("gridDim.z * blockDim.z", "get_global_size(2)"),
        (
            "2 * blockIdx.x * blockDim.x + threadIdx.x",
            "2 * get_group_id(0) * get_local_size(0) + get_local_id(0)",
        ),
        (
            "blockIdx.x * blockDim.x + threadIdx.x / 2",
            "get_group_id(0) * get_local_size(0) + get_local_id(0) / 2",
        ),
        ("make_int2(1, 2).y", "(int2)(1, 2).y"),
        ("atomicAdd(a + 1, 1)", "atomic_add(a + 1, 1)"),
    ],
)
def test_an_idiom_is_replaced_only_where_it_means_the_same(cuda, opencl):
    assert holds(to_opencl(f"__global__ void f(int* a) {{ a[0] = {cuda}; }}"), f"= {opencl};")


def test_pointers_get_the_space_that_they_point_into():
    text = to_opencl("""
        __constant__ float weights[3];
        constexpr int TILE = 8 * 2;
        __device__ void add(float& sum, const float* p, int at = 1) { sum += p[at]; }
        __global__ void f(float* in) {
          __shared__ float tile[TILE];
          extern __shared__ int counts[];
          float sum{weights[0]};
          const float* row = in + counts[0];
          ((float4*)tile)[threadIdx.x] = reinterpret_cast<const float4*>(row)[0];
          __syncthreads();
          add(sum, tile);
          add(sum, row, 2);
          in[0] = sum;
        }""")
    assert holds(
        text,
        "f(global float* in, local int* counts, constant float* weights)",
        "local float tile[(8 * 2)];",
        "float sum = weights[0]; global const float* row",
        "((local float4*)tile)[get_local_id(0)]",
        "((global const float4*)(row))[0]",
        "barrier(CLK_LOCAL_MEM_FENCE); add_local1(&sum, tile, 1); add_global1(&sum, row, 2);",
        "add_local1(float* sum, local const float* p, int at) { (*sum) += p[at]; }",
    )


def test_what_opencl_cannot_express_is_left_out():
    shuffle = "__global__ void shuffle(int* a) { a[0] = __shfl_down(a[1], 1); }"
    assert "shuffle" not in to_opencl(shuffle + SCALE)
    with pytest.raises(ValueError, match=r"shuffle: .*__shfl_down"):
        to_opencl(shuffle)


@pytest.mark.parametrize("text", [kernel(1), f"// was __global__\n{kernel(1)}"])
def test_opencl_is_left_alone(text):
    assert to_opencl(text) == text


def test_the_pass_has_cuda_files_and_python_strings_mined(build, tmp_path):
    loop = "#define EACH(i, n) for (int i = threadIdx.x; i < n; i += blockDim.x)"
    files = {
        "include/loop.cuh": loop,
        "fill.cu": '#include "loop.cuh"\n__global__ void fill(int* a) { EACH(i, 9) a[i] = i; }',
        "host.py": f"module = RawModule(code={SCALE!r})",
        "plain.cl": kernel(1),
    }
    source = write_tree(tmp_path / "source", files)
    assert [program.file for program in build(source).programs()] == ["plain.cl"]
    programs = list(build(source, passes=["progsmith.corpus.cuda:to_opencl"]).programs())
    assert [program.file for program in programs] == ["fill.cu", "host.py:1", "plain.cl"]
    assert "for (int b = get_local_id(0); b < 9; b += get_local_size(0))" in programs[0].text
