# The CUDA engine's rules. None of them needs a GPU. See docs/gpu.md.

NVCC := $(CURDIR)/.env/nvcc

.PHONY: check-cuda gpu-pack

# CMake finds the toolkit as it configures, so that comes first.
ifneq ($(filter 1,$(CUDA))$(filter lint check-cuda,$(MAKECMDGOALS)),)
build: $(NVCC)/.ready
endif

EMULATION := $(CURDIR)/build/emulated/liboculax_cuda.so:$(CURDIR)/build/emulated/libcuda.so.1
EMULATED := OCULAX_EMULATED_DEVICE=$(EMULATION)

# Compiles and links the engine even in a build that does not use it, then runs it on the emulated
# device. AddressSanitizer's spare stacks cannot follow that device's threads.
check-cuda: build $(PYTHON)/.client
	$(TOOLS)/bin/cmake --build build -j $(JOBS) --target kernel_tests emulated_kernel_tests emulated_driver unit_tests
	build/bin/kernel_tests --gtest_brief=1
	$(EMULATED) ASAN_OPTIONS=detect_stack_use_after_return=0 build/bin/emulated_kernel_tests --gtest_brief=1
	$(EMULATED) LD_PRELOAD=$(EMULATION) build/bin/unit_tests --gtest_brief=1 --gtest_filter='*cuda*:Gpu*:Nvjpeg*-*torchscript*'
	$(EMULATED) $(PYTHON)/bin/python -m pytest tests/system/test_emulated_device.py

gpu-pack: build $(PYTHON)/.ready
	@test -n "$(PHOTOS)" || { echo "Name a folder of 5 MP fundus JPEGs: make gpu-pack PHOTOS=DIR" >&2; exit 2; }
	$(TOOLS)/bin/cmake --build build -j $(JOBS) --target unit_tests time_cuda_engine
	$(PYTHON)/bin/python scripts/gpu_host pack "$(PHOTOS)"

$(NVCC)/.ready: models/engines/cuda/environment.yml
	$(require_conda)
	$(CONDA) env create --quiet --prefix $(@D) --file $<
	touch $@
