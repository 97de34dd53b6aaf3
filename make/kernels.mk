# Operators from foreign kernels, in tensorx, PyTorch and JAX, and tensors shared with PyTorch.

SUITES += kernels
LINTS += kernels
BENCHES += kernels

.PHONY: test-kernels lint-kernels bench-kernels

test-kernels: python-stage other-venvs
	CARGO_TARGET_DIR="$(TARGET)" PYTHONPATH="$(PYTHON_STAGE)" $(PYTEST) tests/kernels
	TENSORX_PREFIX="$(STAGE)" PYTHONPATH="$(PYTHON_STAGE)" $(OLDEST_TORCH_PYTHON) -m pytest \
		tests/kernels/test_in_pytorch.py tests/kernels/test_shared_tensors.py

lint-kernels: venv
	MYPYPATH=bindings/python $(IN_ENV) mypy --strict --ignore-missing-imports \
		--follow-imports=skip examples/kokkos/recover.py examples/kernel/use_cube.py

bench-kernels: python-stage
	mkdir -p $(BENCH_BUILD)
	$(BENCH_CXX) -shared -fPIC benches/kernel_calls.cpp -o $(BENCH_BUILD)/libkernel_calls.so \
		-isystem "$(LIBTORCH)/include" -L"$(LIBTORCH)/lib" -ltorch_cpu -lc10 $(BENCH_LINK)
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) python benches/kernel_calls.py $(BENCH_BUILD)/libkernel_calls.so
