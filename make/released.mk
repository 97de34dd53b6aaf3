# The programs and files of each released commit, on today's library.

SUITES += released

.PHONY: test-released

test-released: python-stage julia-package rlib kokkos mpi-tools probe-program minilm-program
	$(JULIA_ENV) $(MODELS_ENV) $(FOR_RUST) \
		KOKKOS_CXXFLAGS="$(KOKKOS_CXXFLAGS)" KOKKOS_LIBS="$(KOKKOS_LIBS)" \
		TENSORX_PROBE_PROGRAM="$(PROBE_PROGRAM)" TENSORX_MINILM_FOLDER="$(MINILM_FOLDER)" \
		$(PYTEST) tests/released
