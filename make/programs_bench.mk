# The speed of whole exported programs, beside TorchScript, PyTorch and ONNX Runtime.

BENCHES += programs

ONNX := $(TENSORX_CACHE)/onnx
ONNX_PACKAGES = $(shell echo "$(ONNX)"/lib/python*/site-packages)
TIMED_ARCHIVES = $(call saved_by,benches/program_models.py,$(TORCH))
TIMED_PEERS = $(call saved_by,benches/program_models.py,$(OLDEST_TORCH))

.PHONY: onnx-tools timed-models bench-programs

onnx-tools: tools
	@scripts/make-venv "$(ONNX)" onnx==1.23.2 onnxruntime==1.31.1

timed-models: venv other-venvs onnx-tools
	@$(call compile_once,benches/program_models.py,$(TIMED_ARCHIVES))
	@$(call compile_once,benches/program_models.py,$(TIMED_PEERS),PYTHONPATH="$(ONNX_PACKAGES)" $(OLDEST_TORCH_PYTHON))

bench-programs: python-stage timed-models
	$(call build_bench,programs,$(BENCH_LIBTORCH))
	$(call build_bench,load_program)
	$(BENCH_BUILD)/programs "$(TIMED_ARCHIVES)" "$(TIMED_PEERS)"
	$(MODELS_ENV):"$(ONNX_PACKAGES)" $(IN_ENV) python benches/programs.py \
		"$(TIMED_ARCHIVES)" "$(TIMED_PEERS)" $(BENCH_BUILD)/load_program
