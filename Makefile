# Needs make and one of micromamba, mamba or conda. Everything else is installed under .env/.

CONDA := $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))))
PRESET := $(if $(filter 1,$(CUDA)),cuda,cpu)
TOOLS := $(CURDIR)/.env/$(PRESET)
PYTHON := $(CURDIR)/.env/python
PEERS := $(CURDIR)/.env/peers
PERF_ANALYZER := $(CURDIR)/.env/perf_analyzer
SAMPLE := $(CURDIR)/.env/sample
# A folder of its own, since it brings its own libraries.
PREFIX ?= $(HOME)/.local/oculax
HTTP ?= 127.0.0.1:8080
PACKAGE = oculax-$(shell build/bin/oculax --version)-$(if $(SERVING),serving,$(PRESET))-linux-x86_64.tar.zst
# What serving needs, without the trainers.
SERVING_TARGETS := --target starter
TARGETS = $(if $(SERVING),$(SERVING_TARGETS))
COMPONENT = $(if $(SERVING),--component serving)
ifeq ($(CUDA)$(SERVING),11)
$(error SERVING=1 leaves out LibTorch, which CUDA=1 needs)
endif
# A LibTorch source file takes about 2 GB to compile.
JOBS ?= $(shell awk -v cores=$$(nproc) '/MemTotal/ { n = int($$2 / 2500000); print (n < 1 ? 1 : n < cores ? n : cores) }' /proc/meminfo)
CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.cc' '*.h' '*.cu' '*.cuh')

export CONDA_ALWAYS_YES := true
export MAMBA_ALWAYS_YES := true
export CONDA_OVERRIDE_CUDA := 13.0
export CCACHE_BASEDIR := $(CURDIR)

.PHONY: build demo serve test soak lint format bench install package check-image clean
.DELETE_ON_ERROR:

build: $(TOOLS)/.ready
	@echo $(PRESET) | cmp -s - build/.preset || { rm -rf build; mkdir build; echo $(PRESET) > build/.preset; }
	$(TOOLS)/bin/cmake --preset $(PRESET) --log-level=WARNING
	$(TOOLS)/bin/cmake --build build -j $(JOBS) $(TARGETS)

include cuda.mk
include sanitizers.mk

demo serve: TARGETS = $(SERVING_TARGETS)

demo: build $(SAMPLE)/.ready
	@scripts/demo.sh

serve: build
	build/bin/oculax serve --http $(HTTP)

test: build $(PYTHON)/.client $(PERF_ANALYZER)/.ready
	$(TOOLS)/bin/cmake --build build -j $(JOBS) --target unit_tests example_client
	build/bin/unit_tests --gtest_brief=1
	$(PYTHON)/bin/python -m pytest

soak: build $(PYTHON)/.client asan tsan fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTHON)/bin/python -m pytest -s tests/soak

lint: build $(PYTHON)/.ready
	$(PYTHON)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(PYTHON)/bin/ruff check
	$(PYTHON)/bin/ruff format --check
	$(PYTHON)/bin/mypy
	$(PYTHON)/bin/biome lint --error-on-warnings $(shell git ls-files "*.js")
	$(PYTHON)/bin/python scripts/tidy.py --jobs $(JOBS) $(filter %.cc,$(CXX_FILES))

bench: build $(PEERS)/.ready $(PYTHON)/.client $(PERF_ANALYZER)/.ready
	@test -n "$(PHOTOS)" || { echo "Name a folder of 5 MP fundus JPEGs: make bench PHOTOS=DIR" >&2; exit 2; }
	$(PEERS)/bin/python bench/fundus.py "$(PHOTOS)"
	ONEDNN_MAX_CPU_ISA=AVX2 $(PEERS)/bin/python bench/fundus.py "$(PHOTOS)" --only answers
	$(PEERS)/bin/python bench/myopia.py
	$(PEERS)/bin/python bench/children.py
	$(PEERS)/bin/python bench/archive.py "$(PHOTOS)"
	$(PEERS)/bin/python bench/interfaces.py "$(PHOTOS)"
	$(PEERS)/bin/python bench/clients.py "$(PHOTOS)"
	$(PEERS)/bin/python bench/onnx_models.py "$(PHOTOS)"

install: build
	$(TOOLS)/bin/cmake --install build $(COMPONENT) --prefix "$(PREFIX)" > build/install.log
	@echo "Installed $(PREFIX)/bin/oculax"

package: build
	rm -rf build/package
	$(TOOLS)/bin/cmake --install build $(COMPONENT) --prefix build/package/oculax > build/install.log
	cd build/package && $(TOOLS)/bin/cmake -E tar cf $(PACKAGE) --zstd oculax && rm -rf oculax
	@echo "Wrote build/package/$(PACKAGE)"

check-image: $(TOOLS)/.ready $(SAMPLE)/.ready
	scripts/check_image.sh $$(find $(SAMPLE) -name retina.jpg -print -quit)

format: $(PYTHON)/.ready
	$(PYTHON)/bin/clang-format -i $(CXX_FILES)
	$(PYTHON)/bin/ruff format

clean:
	rm -rf build

define require_conda
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda, and put it on PATH." >&2; exit 1; }
	rm -rf $(@D)
endef

$(CURDIR)/.env/cpu/.ready: environment.yml
	$(require_conda)
	$(CONDA) env create --quiet --prefix $(@D) --file $<
	touch $@

# The same packages, with LibTorch's CUDA build.
$(CURDIR)/.env/cuda/.ready: environment.yml
	$(require_conda)
	mkdir -p .env
	sed 's/^  - libtorch=\(.*\)=cpu.*/  - libtorch=\1=cuda130*\n  - cuda-version=13.0\n  - libnvjpeg/' $< > .env/cuda.yml
	$(CONDA) env create --quiet --prefix $(@D) --file .env/cuda.yml
	touch $@

$(PYTHON)/.ready: tests/environment.yml
	$(require_conda)
	$(CONDA) env create --quiet --prefix $(@D) --file $<
	touch $@

$(PYTHON)/.client: $(PYTHON)/.ready core/version.h $(wildcard proto/oculax/v1/* clients/python/*.* clients/python/src/oculax/*.py)
	$(@D)/bin/pip install --quiet --root-user-action=ignore --no-build-isolation --no-deps --force-reinstall clients/python/
	touch $@

# Triton's load tester needs glibc 2.38, so it gets a C library of its own.
$(PERF_ANALYZER)/.ready: | $(PYTHON)/.ready
	$(require_conda)
	$(CONDA) create --quiet --prefix $(@D) --override-channels --channel conda-forge --no-deps sysroot_linux-64=2.39
	$(PYTHON)/bin/pip install --quiet --root-user-action=ignore --no-deps --platform manylinux_2_38_x86_64 --target $(@D)/wheel perf-analyzer==2.60.0
	touch $@

$(PEERS)/.ready: bench/requirements.txt $(PYTHON)/.ready
	$(PYTHON)/bin/python -m venv --clear --system-site-packages $(@D)
	$(@D)/bin/pip install --quiet --no-deps --requirement $<
	touch $@

# Only for the photo that it holds, so without Python or anything else that it depends on.
$(SAMPLE)/.ready:
	$(require_conda)
	$(CONDA) create --quiet --prefix $(@D) --override-channels --channel conda-forge --no-deps scikit-image=0.26
	touch $@
