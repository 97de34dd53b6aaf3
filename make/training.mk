# Optimizers, resuming, mixed precision and many processes.

SUITES += training
LINTS += training
BENCHES += training

DISTILBERT_FOLDER = $(call saved_by,examples/finetune/export.py,$(TORCH))
TRAINING_ENV = $(MODELS_ENV) OMPI_CXX="$(CXX)" TENSORX_DISTILBERT_FOLDER="$(DISTILBERT_FOLDER)"

.PHONY: distilbert-program test-training lint-training bench-training

distilbert-program: venv
	@$(call compile_once,examples/finetune/export.py,$(DISTILBERT_FOLDER))

test-training: mpi-tools python-stage distilbert-program
	$(TRAINING_ENV) $(PYTEST) tests/training
	$(TRAINING_ENV) $(OLDEST_TORCH_PYTHON) -m pytest $(addprefix tests/training/test_, \
		optimizers.py saved_state.py mixed_precision.py hooks_and_checkpoints.py)

lint-training: venv
	MYPYPATH=bindings/python $(IN_ENV) mypy --strict examples/resume/fit.py examples/weights/convert.py

bench-training: python-stage
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) python benches/optimizer_steps.py
