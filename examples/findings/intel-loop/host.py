"""Builds test.cl, launches it as launch.json says, and prints the buffers that it may write.

It needs PyOpenCL and nothing of progsmith, so that it can go into a report as it is.
"""

import argparse
import json
import os
import sys
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

SHOWN = 256  # numbers of each field; the checksum covers them all


def numbers_in(argument: dict[str, Any], data: Any) -> Iterator[Any]:
    """Yield a view of each run of numbers in the argument's elements."""
    for offset, name, length in argument["fields"]:
        stride, of = argument.get("stride", 1), np.dtype(name)
        yield np.ndarray((len(data) // stride, length), of, data, offset, (stride, of.itemsize))


def data_for(argument: dict[str, Any]) -> Any:
    data = np.zeros(argument.get("shape", [1])[0] * argument.get("stride", 1), np.uint8)
    for field, numbers in enumerate(numbers_in(argument, data)):
        # NumPy never changes what this generator gives.
        random = np.random.RandomState([zlib.crc32(argument["name"].encode()), field])
        if numbers.dtype.kind == "f":
            low, high = argument["floats"]
            numbers[:] = low + (high - low) * random.randint(0, 65, numbers.shape) / 64
        else:
            low, high = argument.get("integers", (0, 0))
            numbers[:] = random.randint(low, high + 1, numbers.shape, np.int64)
    return data


def find_device(part: str, position: int) -> Any:
    for platform in cl.get_platforms():
        if part.lower() in f"{platform.name} {platform.version}".lower():
            return platform.get_devices()[position]
    sys.exit(f"error: no OpenCL platform has {part!r} in its name and version")


def run(device: Any, options: str) -> None:
    launch = json.loads(Path("launch.json").read_text())
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path("test.cl").read_text()).build(options)
    kernel, buffers = cl.Kernel(program, launch["kernel"]), []
    for index, argument in enumerate(launch["arguments"]):
        value = data = data_for(argument)
        if argument["kind"] == "local":
            value = cl.LocalMemory(len(data))
        elif argument["kind"] != "value":
            value = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=data)
            buffers.append((argument, data, value))
        kernel.set_arg(index, value)
    cl.enqueue_nd_range_kernel(queue, kernel, launch["global_size"], launch["local_size"])
    queue.finish()
    checksum = 0
    for argument, data, buffer in buffers:
        cl.enqueue_copy(queue, data, buffer)
        for numbers in numbers_in(argument, data) if argument.get("writable") else ():
            # Devices may differ in the sign of a zero and in the bits of a NaN.
            values = [repr(number + 0) for number in numbers.ravel().tolist()]
            print(f"{argument['name']}:", *values[:SHOWN])
            checksum = zlib.crc32(" ".join(values).encode(), checksum)
    print(f"checksum: {checksum:08x}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", default="", help="a part of its name and version")
    parser.add_argument("--device", type=int, default=0, help="its position on the platform")
    parser.add_argument("--library", help="an OpenCL runtime that the loader does not know of")
    parser.add_argument("--options", default="", help="as in --options=-cl-opt-disable")
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # PyOpenCL warns of every word from a compiler.
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(POCL_CACHE_DIR=folder, PYOPENCL_NO_CACHE="1", CUDA_CACHE_DISABLE="1")
        if given.library:  # PyOpenCL's loader would look in its own folder too.
            os.environ.update(OCL_ICD_VENDORS=given.library, PYOPENCL_HOME=folder)
            os.environ.pop("OCL_ICD_FILENAMES", None)
        try:
            run(find_device(given.platform, given.device), given.options)
        except cl.Error as error:
            sys.exit(str(error))


if __name__ == "__main__":
    main()
