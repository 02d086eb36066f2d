# Written by `progsmith export --as LANGUAGE`. Each folder with a host.c is one benchmark.
#   make          builds each as build/NAME, which takes the arguments [WORK-ITEMS [RUNS]]
#   make check    also runs them with SIZE and RUNS; each fails unless its checksum is right
# CC and CFLAGS choose the build. After a change of them, run `make clean`.

CFLAGS ?= -O2
SIZE ?= 16384
RUNS ?= 5
NAMES := $(patsubst %/host.c,%,$(wildcard */host.c))
HEADERS := $(wildcard common/*h)
COMPILE_C = $(CC) -std=c17 -fsigned-char -Wno-psabi $(CPPFLAGS) $(CFLAGS)

.PHONY: all check clean
.SECONDARY:
.DELETE_ON_ERROR:
all: $(NAMES:%=build/%)
check: all $(NAMES:%=run-%)
clean:
	rm -rf build

run-%: build/%
	@$< $(SIZE) $(RUNS)

build/objects/%.o: %.c $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE_C) -c $< -o $@
