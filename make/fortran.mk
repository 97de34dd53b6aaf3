# The Fortran module.

SUITES += fortran
LINTS += fortran
BENCHES += fortran

GFORTRAN := $(TENSORX_CACHE)/gfortran-12
FORTITUDE := $(TENSORX_CACHE)/fortitude
# Set FC to use a gfortran of your own.
ifeq ($(origin FC),default)
FC := $(GFORTRAN)/bin/gfortran
endif

FORTRAN_BUILD := $(TARGET)/fortran
FORTRAN_SOURCE := $(STAGE)/share/tensorx/tensorx.f90
FORTRAN_FLAGS := -std=f2018 -Wall -Wextra -Werror -frecursive
# What a test needs to use the module, after the target `fortran-module`.
FORTRAN_ENV = FC="$(FC)" TENSORX_FORTRAN_BUILD="$(FORTRAN_BUILD)"

.PHONY: gfortran fortran-module test-fortran lint-fortran bench-fortran

gfortran:
ifeq ($(origin FC),file)
	@scripts/make-conda "$(GFORTRAN)" gfortran=12
endif

fortran-module: stage gfortran
	@mkdir -p "$(FORTRAN_BUILD)"
	cd "$(FORTRAN_BUILD)" && { [ tensorx.o -nt "$(FORTRAN_SOURCE)" ] || \
		"$(FC)" $(FORTRAN_FLAGS) -g -fPIC -fcheck=all,no-array-temps -c "$(FORTRAN_SOURCE)"; }

test-fortran: fortran-module other-venvs mpi-tools valgrind
	$(FORTRAN_ENV) TENSORX_MPI="$(MPI)" TENSORX_VALGRIND="$(VALGRIND)" \
		TENSORX_OLDEST_TORCH_PYTHON=$(OLDEST_TORCH_PYTHON) \
		PYTHONPATH="tests/models:tests/conformance" $(PYTEST) bindings/fortran/tests

lint-fortran: venv
	@scripts/make-venv "$(FORTITUDE)" fortitude-lint==0.10.0
	"$(FORTITUDE)/bin/fortitude" check $(shell git ls-files '*.f90' | grep -v generated)
	$(IN_ENV) mypy --strict --follow-imports=skip --ignore-missing-imports \
		--allow-subclassing-any --allow-untyped-calls examples/fortran/export.py

bench-fortran: stage gfortran
	mkdir -p $(BENCH_BUILD)/fortran
	$(IN_ENV) python benches/fortran_model.py $(BENCH_BUILD)/fortran/model.pt2
	cd $(BENCH_BUILD)/fortran && \
		"$(FC)" $(FORTRAN_FLAGS) -O1 -fPIC -c "$(FORTRAN_SOURCE)" && \
		"$(FC)" $(FORTRAN_FLAGS) -O2 -fPIC -shared "$(CURDIR)/benches/fortran_calls.f90" tensorx.o \
			-o libfortran_calls.so $(BENCH_LINK) && \
		$(BENCH_CXX) "$(CURDIR)/benches/fortran_calls.cpp" -o fortran_calls \
			-L. -Wl,-rpath,'$$ORIGIN' -lfortran_calls $(BENCH_LINK) && \
		./fortran_calls
