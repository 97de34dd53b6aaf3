# The Julia package, and the checks that span every language.

SUITES += julia languages
LINTS += julia
BENCHES += julia

JULIA_VERSION := 1.12
JULIA_FOLDER := $(TENSORX_CACHE)/julia-$(JULIA_VERSION)
# Set it to use a Julia of your own.
JULIA ?= $(JULIA_FOLDER)/bin/julia

# A depot of our own, before the ones that hold the compiled standard library.
JULIA_ENV = JULIA="$(JULIA)" JULIA_DEPOT_PATH="$(TARGET)/julia-depot:" \
	JULIA_LOAD_PATH="$(CURDIR)/bindings/julia:@stdlib" \
	TENSORX_LIBRARY="$(STAGE)/lib/libtensorx.so.1"

.PHONY: julia julia-package test-julia test-languages lint-julia bench-julia

julia:
ifeq ($(origin JULIA),file)
	@scripts/make-conda "$(JULIA_FOLDER)" julia=$(JULIA_VERSION)
endif

# Optimized, which is a form that the unoptimized test processes can use too.
julia-package: stage julia
	@$(JULIA_ENV) "$(JULIA)" --startup-file=no -e 'using SparseArrays, Statistics, TensorX'

test-julia: julia-package probe-program model-files
	$(JULIA_ENV) $(MODEL_FILES) TENSORX_PROBE_PROGRAM="$(PROBE_PROGRAM)" \
		$(PYTEST) bindings/julia examples/julia

test-languages: python-stage julia-package fortran-module kokkos rlib
	$(JULIA_ENV) $(FORTRAN_ENV) PYTHONPATH="$(TARGET)/python" TENSORX_RLIB="$(RLIB)" \
		KOKKOS_CXXFLAGS="$(KOKKOS_CXXFLAGS)" KOKKOS_LIBS="$(KOKKOS_LIBS)" \
		$(PYTEST) tests/relay tests/coverage

lint-julia: tools
	rustfmt --edition 2024 --check tests/relay/leg.rs

bench-julia: julia-package
	$(JULIA_ENV) $(IN_ENV) "$(JULIA)" --startup-file=no bindings/julia/bench/small_ops.jl
