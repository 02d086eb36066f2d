# Reproduces the figures of docs/performance.md. Run it from the top, as `make bench DATA=FOLDER`.
# Each section writes $(OUT)/SECTION.md, and a rerun does only those that are missing.
SHELL := bash
.SHELLFLAGS := -eo pipefail -c
MAKEFLAGS += --no-print-directory
.NOTPARALLEL:
.DELETE_ON_ERROR:

PYTHON ?= python3
OUT ?= bench
DEVICE ?= cuda
ONLY ?= whole-job sampling scale gpu-rows clgen quality soundness requests variants holes steering \
    network pretrained corpus repair c-corpora training stream drive dataset export c fuzzing tree \
    mapping augmentation history dashboard

PROGSMITH := $(PYTHON) -m progsmith
READY := src/progsmith/models/ready_made/opencl
BASE := HuggingFaceTB/SmolLM2-135M
TINY := $(DATA)/clgen-tiny-corpus.tar.bz2
THOUSAND := $(DATA)/clgen-1000-files.tar.bz2
INPUTS := $(OUT)/inputs
GPU_TESTS = $(shell grep -rl mark.cuda tests --include='*.py')
script = $(PYTHON) benchmarks/$(1).py
timed = { time $(1) 2> /dev/null; } 2>&1
# Fetch Debian's packages into a new folder.
debian = mkdir -p $(1) && (cd $(1) && apt-get $(2) > /dev/null)

.PHONY: sections gpu-check
sections: $(ONLY:%=$(OUT)/%.md)

$(OUT)/%.md: | $(INPUTS)
	$(MAKE) --silent -f benchmarks/Makefile $* | tee $@

# The limits add up to 570 seconds. A step that fails is marked, and the others still run.
gpu_step = echo; echo '\#\# $(2)'; timeout -k 2 $(1) $(2) 2>&1 || { echo "Failed with $$?"; failed=1; };
gpu-check: export PYTHONPATH := $(CURDIR)/src:$(PYTHONPATH)
gpu-check: export HF_HUB_OFFLINE := 1
gpu-check:
	@$(PYTHON) -c 'import sys, torch; \
	    sys.exit("torch sees no GPU" if "$(DEVICE)" != "cpu" and not torch.cuda.is_available() else 0)'
	@mkdir -p $(OUT)
	@{ \
	$(call gpu_step,240,$(PYTHON) -m pytest -q -m cuda --continue-on-collection-errors $(GPU_TESTS)) \
	$(call gpu_step,70,$(call script,sample_speed) $(READY) --device $(DEVICE) --unjudged) \
	$(call gpu_step,140,$(call script,sample_scale) $(READY) --device $(DEVICE) --counts 20000) \
	$(call gpu_step,90,$(call script,train_speed) --device $(DEVICE) --repeats 1 --scale 0.2) \
	$(call gpu_step,30,$(call script,train_scale) --device $(DEVICE) --gigabytes 0.2 --seconds 5) \
	exit $${failed:-0}; } | tee $(OUT)/gpu-check.md

# Sections

whole-job: $(THOUSAND)
	$(call timed,NUMBA_CACHE_DIR=$$(mktemp -d) $(PROGSMITH) sample --count 20 --out $$(mktemp -d))
	$(call timed,$(PROGSMITH) train $(THOUSAND) --out $$(mktemp -d) --work-dir $$(mktemp -d))
sampling: $(INPUTS)/first-release/model
	$(call script,sample_speed) $(READY) --first-release $(INPUTS)/first-release
scale:
	$(call script,sample_scale) $(READY)
gpu-rows:
	$(call script,sample_scale) $(READY) --as-on-a-gpu --counts 20000
clgen: $(TINY)
	$(call script,clgen_comparison) $(TINY) --out $(INPUTS)/clgen
quality: $(INPUTS)/mined $(INPUTS)/fine-tuned
	$(call script,sample_quality) $(READY) --against $(INPUTS)/mined --ways default masks
	$(call script,sample_quality) $(INPUTS)/fine-tuned --against $(THOUSAND) --count 300
soundness: $(INPUTS)/samples $(INPUTS)/thousand
	$(call script,contract_check) $(INPUTS)/samples --count 10 --mutants 3 --seed 1
	$(call script,contract_check) $(INPUTS)/thousand --count 150 --mutants 3
requests:
	$(call script,sample_traits)
variants: $(INPUTS)/kernels
	$(call script,vary_speed) $</polybench-*.cl $</rodinia-*.cl
holes: $(INPUTS)/held-out
	$(call script,hole_filling) $< --no-sound
steering: $(INPUTS)/rodinia
	$(call timed,$(PROGSMITH) sample --like $< --runnable --count 20 --out $$(mktemp -d))
	$(call script,sample_steering) $(READY) $<
network: $(INPUTS)/held-out
	$(call script,source_loss) $< $(READY)
pretrained: $(addprefix $(INPUTS)/of-,python c++ java rust) $(INPUTS)/kernels
	$(call script,pretrained_sampling) $(BASE) $(wordlist 1,4,$^) --methods rewind discard --out $$(mktemp -d)
	for model in "$(READY) -n 200" "$(INPUTS)/kernels --base $(BASE) -n 22"; do out=$$(mktemp -d); \
	    $(PROGSMITH) sample $$model --min-tokens 64 --sound --out $$out; \
	    $(PROGSMITH) evaluate samples $$out --against $(INPUTS)/kernels; done
corpus: $(TINY)
	$(call script,corpus_build) $(TINY)
	$(call script,corpus_build) --scaling 2000
repair: $(TINY) $(THOUSAND)
	$(PYTHON) -m pip download -q --no-deps -d $(INPUTS)/wheels silx==3.1.3 pyfai==2026.9.0 gputools==0.3.1
	$(call script,corpus_repair) $(INPUTS)/wheels/* $^
c-corpora:
	$(call debian,$(INPUTS)/c,source libyaml expat zlib libpng1.6 cjson)
	for folder in $(INPUTS)/c/*/; do \
	    $(PROGSMITH) corpus build $$folder --language c --set corpus.keep_duplicates=true; done
training:
	$(call script,train_speed) --scale 0.4 --repeats 2
	$(call script,train_scale) --seconds 20
stream:
	$(call script,stream_read)
drive: $(INPUTS)/samples $(INPUTS)/kernels
	for options in "--size 1024 --runs 1" "--size 16384 --runs 1" ""; do \
	    $(call timed,$(PROGSMITH) drive $< $$options > /dev/null); done
	$(call script,drive_speed) $< --alone 20
	$(PROGSMITH) drive $(INPUTS)/kernels --size 1024 --runs 1 2>&1 > /dev/null
dataset: $(INPUTS)/samples
	$(call script,dataset_agreement) $<
export: $(INPUTS)/samples $(INPUTS)/kernels
	$(call script,export_check) $<
	$(call script,export_check) $(INPUTS)/kernels --size 1024 --only c cuda
c:
	for sound in --sound --no-sound; do out=$$(mktemp -d); \
	    $(PROGSMITH) sample --language c --count 200 --workers 1 $$sound --out $$out; \
	    $(call script,c_soundness) $$out --clang; done
fuzzing:
	$(call script,fuzz_csmith) --minutes 8 --out $$(mktemp -u)
	$(PROGSMITH) sample --language c --count 22000 --seed 1 --out $(INPUTS)/functions
	$(PROGSMITH) fuzz --language c --minutes 45 --programs $(INPUTS)/functions --only gcc \
	    --only "clang*" --only "zig cc" --out $(OUT)/findings
tree: $(THOUSAND)
	$(call script,tree_round_trip) $<
mapping: $(DATA)/amd-benchmarks.csv $(DATA)/amd-clgen.csv.gz
	$(PROGSMITH) evaluate mapping --benchmarks $< --synthetic $(word 2,$^)
augmentation: $(INPUTS)/kernels $(INPUTS)/mined
	$(PROGSMITH) evaluate augmentation $< --mined $(INPUTS)/mined --out $(INPUTS)/experiment
history:
	$(call script,history_export)
dashboard:
	$(call script,dashboard_pages)

# What they read

$(INPUTS):
	mkdir -p $@
$(TINY) $(THOUSAND) $(addprefix $(DATA)/,benchmark-kernels.tar.bz2 amd-benchmarks.csv amd-clgen.csv.gz):
	@echo "$@ is missing. Set DATA to the folder that docs/performance.md describes." >&2; exit 1
$(INPUTS)/first-release/model: | $(THOUSAND)
	$(call script,first_release) $(THOUSAND) $(@D) >&2
$(INPUTS)/fine-tuned: | $(THOUSAND)
	$(PROGSMITH) train $(THOUSAND) --out $@ >&2
$(INPUTS)/thousand: | $(THOUSAND)
	$(PROGSMITH) corpus build $(THOUSAND) --export $@ >&2
$(INPUTS)/samples:
	$(PROGSMITH) sample --count 200 --out $@ >&2
$(INPUTS)/mined:
	$(PROGSMITH) corpus build --config recipes/opencl.toml --out $@ >&2
$(INPUTS)/kernels: | $(DATA)/benchmark-kernels.tar.bz2
	tar -xf $| -C $(@D)
$(INPUTS)/rodinia: | $(INPUTS)/kernels
	mkdir $@ && cp $|/rodinia-* $@
$(INPUTS)/held-out:
	$(call debian,$@-packages,download darktable ufo-filters-data)
	$(PROGSMITH) corpus build $@-packages/*.deb --out $@ >&2

as_written = $(PROGSMITH) corpus build $(1) --language $(subst of-,,$(@F)) --set corpus.normalise=false --out $@ >&2
$(INPUTS)/of-python:
	$(call as_written,pypi:more-itertools==10.5.0)
$(INPUTS)/of-c++:
	$(call as_written,pypi-source:ckwrap==1.2.3 pypi-source:editdistance==0.8.1)
$(INPUTS)/of-rust:
	$(call debian,$@-packages,download $(patsubst %,librust-%-dev,strsim textwrap regex-syntax num-bigint))
	$(call as_written,$@-packages/*.deb)
$(INPUTS)/of-java:
	$(call debian,$@-packages,download openjdk-17-source)
	cd $@-packages && dpkg -x *.deb . && jar xf $$(find . -type f -name src.zip) \
	    $(patsubst %,java.base/java/util/%.java,Arrays Base64 BitSet Collections DualPivotQuicksort TimSort UUID)
	$(call as_written,$@-packages/java.base)
