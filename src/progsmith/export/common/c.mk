
COMMON := $(addprefix build/objects/common/,benchmark.o translated.o c.o)

$(NAMES:%=build/%): build/%: %/host.c %/kernel.c $(COMMON)
	$(COMPILE_C) $(LDFLAGS) $^ -o $@ -lm
