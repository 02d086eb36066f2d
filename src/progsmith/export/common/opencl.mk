
# The environment variable OPENCL_DEVICE chooses a platform or a device by a part of its name.
OPENCL_LIBS ?= -lOpenCL
COMMON := build/objects/common/benchmark.o build/objects/common/opencl.o

$(NAMES:%=build/%): build/%: %/host.c build/objects/%/source.c $(COMMON)
	$(COMPILE_C) $(LDFLAGS) $^ -o $@ $(OPENCL_LIBS) -lm

build/objects/%/source.c: %/kernel.cl
	@mkdir -p $(@D)
	@(echo 'const unsigned char kernel_source[] = {'; \
	  od -An -v -tu1 $< | sed 's/[0-9][0-9]*/&,/g'; echo '0};') > $@
