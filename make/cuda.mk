# CUDA: on the simulated driver in CI, and on a real GPU with `make test-gpu`.

SUITES += cuda

GPU_BUNDLE := $(TARGET)/tensorx-gpu-checks

.PHONY: test-cuda test-gpu gpu-bundle

gpu-bundle: python-stage
	$(IN_ENV) python tests/cuda/gpu_bundle.py "$(PYTHON_STAGE)" "$(GPU_BUNDLE)"

test-gpu: gpu-bundle
	$(IN_ENV) python "$(GPU_BUNDLE)/run_gpu_checks.py"

test-cuda: gpu-bundle other-venvs
	PYTHONPATH="$(PYTHON_STAGE)" TENSORX_GPU_BUNDLE="$(GPU_BUNDLE).tar.gz" \
		TENSORX_OLDEST_TORCH_PYTHON=$(OLDEST_TORCH_PYTHON) $(PYTEST) tests/cuda
