# Instrumented builds, with the test environment's Clang. `make soak` runs them all.

FUZZ_SECONDS ?= 600

.PHONY: asan tsan fuzzers fuzz

build/%san/build.ninja: | $(TOOLS)/.ready $(PYTHON)/.client
	$(TOOLS)/bin/cmake --preset cpu --log-level=WARNING -B $(@D) -DCMAKE_CXX_COMPILER=$(PYTHON)/bin/clang++-22 \
	  -DCMAKE_CXX_FLAGS="--sysroot=$(TOOLS)/x86_64-conda-linux-gnu/sysroot --gcc-toolchain=$(TOOLS) -B$(TOOLS)/bin -Wno-unused-command-line-argument" \
	  -DCMAKE_CXX_FLAGS_RELEASE="-O1 -gline-tables-only -DNDEBUG" \
	  -DOCULAX_SANITIZE=$(if $(filter a,$*),address$(comma)undefined,thread)
comma := ,

asan tsan: %: build build/%/build.ninja
	$(TOOLS)/bin/cmake --build build/$* -j $(JOBS) --target oculax unit_tests
	cp build/share/oculax/starter-fundus.pt build/$*/share/oculax/

fuzzers: asan
	$(TOOLS)/bin/cmake --build build/asan -j $(JOBS) --target fuzzers

fuzz: build fuzzers
	FUZZ_SECONDS=$(FUZZ_SECONDS) $(PYTHON)/bin/python -m pytest -s tests/soak/test_fuzz.py
