"""A pass that supplies what each package's host program would, so that repair need not guess."""

import re

from progsmith.languages.protocol import Unit

# By a part of a file's path, the patterns to replace in it.
_SUPPLIED = {
    "projection": {
        r"\bIMAGE_src_TYPE\b": "read_only image3d_t",
        r"\bGET_IMAGE_DEPTH\b": "get_image_depth",
        r"\bPOS_src_TYPE\b": "int4",
        r"\bPOS_src_INSTANCE\b": "(int4)",
    },
    "pyclesperanto_prototype/": {
        r"\bIMAGE_\w*PIXEL_TYPE\b": "float",
        r"\bIMAGE_\w*dst\w*_TYPE\b": "write_only image2d_t",
        r"\bIMAGE_\w+_TYPE\b": "read_only image2d_t",
        r"\bREAD_\w*IMAGE\b": "read_imagef",
        r"\bWRITE_\w*IMAGE\b": "write_imagef",
        r"\bGET_IMAGE_WIDTH\b": "get_image_width",
        r"\bGET_IMAGE_HEIGHT\b": "get_image_height",
        r"\bGET_IMAGE_DEPTH\(\w+\)": "1",
        r"\bCONVERT_\w+_TYPE\b": "",
        r"\bPOS_\w+_TYPE\b": "int2",
        r"\bPOS_\w+_INSTANCE\b": "AT",
        r"\A": "#define AT(x, y, z, w) (int2)(x, y)\n",
    },
    "dnn/src/opencl/": {
        r"\A": "#define T float\n#define Dtype float\n#define KERNEL_ARG_DTYPE float\n"
        "#define Dtype4 float4\n#define convert_T\n#define convert_Dtype\n",
    },
    "imgproc/src/opencl/color_": {
        r"\A": "#define SRC_DEPTH 5\n#define SCN 4\n#define DCN 4\n#define BIDX 2\n#define UIDX 0\n"
        "#define PIX_PER_WI_Y 1\n#define HSCALE 0.0166667f\n#define HRANGE 360\n",
        # So a work-item has one row, and no loop over them.
        r" \* PIX_PER_WI_Y": "",
        r"(?s)#pragma unroll\s+for \(int cy = 0; cy < PIX_PER_WI_Y; .*?\{(.*?)\n {8}\}": r"\1",
    },
    # Each buffer comes with an offset, which is taken to be zero.
    "ggml-opencl/": {
        r"\b(\w+) *= *(?:\([^()]*\) *\( *\([^()]*\) *)?\1 *\+ *offset\w*\)?;": "",
        r",\s*(?:const )?ulong +offset\w*": "",
        r" \+ offset[\d_d]\w*": "",
    },
    "netcl/": {r"\bHOST_DTYPE_C(?=\d*\b)": "float", r"\bHOST_SLOPE\b": "0.01f"},
    "yapocis/": {r"<%include .*": ""},
    "pynufft/": {
        r"\bKERNEL\b": "kernel",
        r"\bGLOBAL_MEM\b": "global",
        r"\bLOCAL_MEM\b": "local",
        r"\bLOCAL_BARRIER\b": "barrier(CLK_LOCAL_MEM_FENCE)",
    },
    "dlib/cuda/": {
        r"for \(auto (\w+) : grid_stride_range\(([^,]+), ?(.+)\)\)": r"for (int \1 = \2 + "
        r"get_global_id(0); \1 < \3; \1 += get_global_size(0))",
        r"for \(auto (\w+) : grid_stride_range_y\(([^,]+), ?(.+)\)\)": r"for (int \1 = \2 + "
        r"get_global_id(1); \1 < \3; \1 += get_global_size(1))",
        r"= 0 \+ get_global_id": "= get_global_id",
        r"#include .*": "",
        r"\bCUDART_SQRT_2PI\b": "2.50662827f",
    },
    "pydarknet/": {r"\A": "#define BLOCK 256\n"},
}


def supply(text: str, *, unit: Unit) -> str:
    for place, replacements in _SUPPLIED.items():
        for pattern, replacement in replacements.items() if place in unit.path else ():
            text = re.sub(pattern, replacement, text)
    return text
