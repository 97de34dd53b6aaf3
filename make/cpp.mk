# The C++ binding, its casters and its Kokkos adapter.

SUITES += cpp
LINTS += cpp

KOKKOS := $(TENSORX_CACHE)/kokkos
# For a compile without CMake.
KOKKOS_CXXFLAGS ?= -isystem '$(KOKKOS)/include'
KOKKOS_LIBS ?= '-L$(KOKKOS)/lib' '-Wl,-rpath,$(KOKKOS)/lib' -lkokkoscore

CPP_BUILD := $(TARGET)/cpp
CPP_LINTED := bindings/cpp/tests/every_header.cpp $(wildcard examples/cpp/*.cpp)
PYTHON_HEADERS = $(shell "$(VENV)/bin/python" -c 'import sysconfig; print(sysconfig.get_path("include"))')
# Where a compiler finds what the adapters include.
CPP_ADAPTERS = $(KOKKOS_CXXFLAGS) -isystem '$(PYTHON_HEADERS)' \
	-isystem '$(SITE_PACKAGES)pybind11/include' -isystem '$(SITE_PACKAGES)nanobind/include'

.PHONY: kokkos cpp-project test-cpp lint-cpp

kokkos: venv
	@$(IN_ENV) scripts/make-kokkos "$(KOKKOS)"

cpp-project: stage kokkos
	$(IN_ENV) cmake -S bindings/cpp/tests -B "$(CPP_BUILD)" -G Ninja --log-level=WARNING \
		-DCMAKE_PREFIX_PATH="$(STAGE);$(KOKKOS);$(SITE_PACKAGES)" -DPython_EXECUTABLE="$(VENV)/bin/python"

test-cpp: cpp-project python-stage probe-program model-files sanitized
	$(IN_ENV) cmake --build "$(CPP_BUILD)" --parallel $$(nproc)
	TENSORX_CPP_BUILD="$(CPP_BUILD)" TENSORX_PROBE_PROGRAM="$(PROBE_PROGRAM)" \
		PYTHONPATH="$(TARGET)/python" TENSORX_OLDEST_TORCH_PYTHON=$(OLDEST_TORCH_PYTHON) \
		$(MODEL_FILES) $(ON_SANITIZED) $(PYTEST) bindings/cpp/tests

lint-cpp: venv kokkos
	$(IN_ENV) clang-tidy --quiet --config-file=bindings/cpp/clang-tidy.yaml $(CPP_LINTED) -- \
		-std=c++17 -Wall -Wextra -Wpedantic -Iinclude -Ibindings/cpp/include $(CPP_ADAPTERS)
