# The installs, the wheel, the other PyTorch versions, and the promise of compatibility.

SUITES += abi install other-torch
LINTS += packaging

OLDEST_PYTHON := $(TENSORX_CACHE)/python-3.10
ABI_ENV = $(JULIA_ENV) CXXFLAGS="$(CPP_ADAPTERS)"
BASELINE = $(ABI_ENV) $(IN_ENV) python abi/baseline.py --prefix "$(STAGE)" --cpp "$(STAGE)" \
	--package bindings/python/tensorx --julia "$(CURDIR)/bindings/julia" --rust "$(RLIB)" \
	--fortran "$(STAGE)"

.PHONY: abi wheel oldest-python test-abi test-install test-other-torch lint-packaging

abi: stage kokkos julia-package rlib
	$(BASELINE) --renew

wheel: venv
	$(IN_ENV) python -m build --sdist --wheel

test-abi: stage kokkos julia-package rlib
	$(BASELINE)
	$(ABI_ENV) $(PYTEST) abi

# The oldest Python that the wheel claims.
oldest-python:
	@scripts/make-conda "$(OLDEST_PYTHON)" python=3.10

test-install: python-stage other-venvs oldest-python
	CARGO_TARGET_DIR="$(TARGET)" $(PYTEST) tests/install

# The module that was built once, on the oldest PyTorch.
test-other-torch: python-stage other-venvs
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) $(OLDEST_TORCH_PYTHON) \
		-m pytest tests/operators/test_typed.py tests/operators/test_table_schemas.py \
		tests/operators/test_sparse.py tests/versions

lint-packaging: venv
	$(IN_ENV) mypy --strict scripts/wheel_build.py \
		abi/baseline.py abi/c_abi.py $(wildcard abi/*_api.py)
	rustfmt --check --edition 2024 tests/install/programs/main.rs
