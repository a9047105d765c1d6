# Short names for the usual jobs; docs/building.md describes them. The build itself is CMake's.
BUILD ?= build
JOBS ?= $(shell nproc)
export CMAKE_GENERATOR ?= $(if $(shell command -v ninja),Ninja,Unix Makefiles)
MAKEFLAGS += --no-print-directory

PYTHON_OPTIONS = -DTENON_PYTHON=ON -DPython_EXECUTABLE=$(CURDIR)/.venv/bin/python
SANITIZER_OPTIONS = -DTENON_SANITIZE=address,undefined
C_FILES = $(shell find include src cli python examples tests bench -name '*.[ch]')

# $(call compile,FOLDER,OPTIONS)
compile = cmake -S . -B $(1) --log-level=WARNING $(2) && cmake --build $(1) --parallel $(JOBS)
# $(call c_tests,FOLDER,OPTIONS)
c_tests = $(call compile,$(1),-DTENON_TESTS=ON $(2)) && \
  ctest --test-dir $(1) --parallel $(JOBS) --output-on-failure --no-tests=error

# Python is not built with the sanitizers, so their runtime must be loaded first, and with it the
# C++ library whose exceptions it intercepts. Python never frees all of its memory. A finding
# aborts, because exit status 1 is what tests expect of a bad model.
SANITIZED_PYTHON = LD_PRELOAD="$$($(CC) -print-file-name=libasan.so) libstdc++.so.6" \
  ASAN_OPTIONS=detect_leaks=0:abort_on_error=1:allocator_may_return_null=1 \
  UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1 PYTHONMALLOC=malloc .venv/bin/python

.PHONY: all demo test test-full differential lint format bench bench-operators bench-profile bench-workbench clean
.NOTPARALLEL:

all:
	$(call compile,$(BUILD),-DTENON_PYTHON=OFF -DTENON_TESTS=OFF)

demo:
	tools/setup build
	$(MAKE) all
	$(BUILD)/tenon run examples/demo/fashion.onnx -i examples/demo/sample.png --top 3 --labels examples/demo/labels.txt

test: MARKERS = not full
test:
	tools/setup test
	$(call c_tests,$(BUILD),$(PYTHON_OPTIONS))
	TENON_BUILD=$(BUILD) .venv/bin/python -m pytest -m "$(MARKERS)"
	$(call c_tests,$(BUILD)/asan,$(PYTHON_OPTIONS) $(SANITIZER_OPTIONS))
	TENON_BUILD=$(BUILD)/asan $(SANITIZED_PYTHON) -m pytest -m "$(if $(MARKERS),$(MARKERS) and )not heavy" --capture=sys

test-full:
	tools/setup full $(BUILD)/arm64
	$(MAKE) test MARKERS=
	$(call c_tests,$(BUILD)/arm64,-DTENON_ENGINE_ONLY=ON --toolchain $(CURDIR)/cmake/aarch64.cmake)
	$(call c_tests,$(BUILD)/avx512,-DTENON_ENGINE_ONLY=ON -DTENON_EMULATE_AVX512=ON)
	$(call c_tests,$(BUILD)/tsan,-DTENON_ENGINE_ONLY=ON -DTENON_SANITIZE=thread)

differential: ARGS = --cases 100000
differential:
	tools/setup test
	$(call compile,$(BUILD),$(PYTHON_OPTIONS))
	PYTHONPATH=$(abspath $(BUILD))/python:tests/python .venv/bin/python -m differential $(ARGS)

lint:
	tools/setup lint
	@clang-format --dry-run --Werror $(C_FILES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	.venv/bin/python tools/check_layers.py
	$(call compile,$(BUILD),$(PYTHON_OPTIONS) -DTENON_TESTS=ON)
	run-clang-tidy-19 -p $(BUILD) -j $(JOBS) -quiet

format:
	tools/setup lint
	@clang-format -i $(C_FILES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format

# bench-NAME runs the module bench.NAME.
bench bench-operators bench-profile bench-workbench:
	tools/setup test
	$(call compile,$(BUILD),$(PYTHON_OPTIONS))
	TENON_BUILD=$(BUILD) PYTHONPATH=$(abspath $(BUILD))/python .venv/bin/python -m $(subst -,.,$@) $(ARGS)

clean:
	rm -rf $(BUILD) dist .hypothesis .mypy_cache .pytest_cache .ruff_cache
