
# `make` needs the CUDA toolkit, and NVCCFLAGS may name an architecture, as in -arch=native.
# `make ptx` needs only clang, and compiles each kernel to build/NAME.ptx.
NVCC ?= nvcc
NVCCFLAGS ?= -O2
CLANG ?= clang
CLANGFLAGS ?= -O2 --cuda-gpu-arch=sm_70
COMMON := $(addprefix build/objects/common/,benchmark.o translated.o cuda.o)

$(NAMES:%=build/%): build/%: build/objects/%/host.o %/kernel.cu $(COMMON)
	$(NVCC) $(NVCCFLAGS) -Xcompiler -fsigned-char $^ -o $@ -lm

build/objects/common/cuda.o: common/cuda.c $(HEADERS)
	@mkdir -p $(@D)
	$(NVCC) -c $< -o $@

.PHONY: ptx
ptx: $(NAMES:%=build/%.ptx)

build/%.ptx: %/kernel.cu $(HEADERS)
	@mkdir -p $(@D)
	$(CLANG) -x cuda --cuda-device-only -nocudainc -nocudalib -fsigned-char $(CLANGFLAGS) -S $< -o $@
