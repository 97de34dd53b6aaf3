# Programs of every kind, files of weights, and the examples on real models.

SUITES += models
LINTS += models
BENCHES += models

# A compile takes minutes, so the output of script $(1) is kept for as long as the script, the
# packages and the CPU, whose instructions the code uses, stay the same.
compiled_by = $(TENSORX_CACHE)/programs/$(TORCH)-$(firstword $(shell \
	{ cat $(1) requirements/models.txt; grep -m1 '^flags' /proc/cpuinfo; } | cksum))
PROBE_FOLDER = $(call compiled_by,tests/models/export_probe.py)
PROBE_PROGRAM = $(PROBE_FOLDER)/probe.pt2
MINILM_FOLDER = $(call compiled_by,examples/embeddings/export.py)

# What PyTorch $(2) saves when it runs script $(1), kept in the same way.
saved_by = $(TENSORX_CACHE)/programs/$(2)-$(firstword $(shell cksum < $(1)))
NEWEST_ARCHIVES = $(call saved_by,tests/models/feature_models.py,$(TORCH))
OLDEST_ARCHIVES = $(call saved_by,tests/models/feature_models.py,$(OLDEST_TORCH))
TORCHSCRIPT_FILES = $(call saved_by,tests/models/script_models.py,$(OLDEST_TORCH))
# Where the tests in each language find them, after the target `model-files`.
MODEL_FILES = TENSORX_NEWEST_ARCHIVES="$(NEWEST_ARCHIVES)" \
	TENSORX_OLDEST_ARCHIVES="$(OLDEST_ARCHIVES)" TENSORX_TORCHSCRIPT_FILES="$(TORCHSCRIPT_FILES)"

MPI := $(TENSORX_CACHE)/openmpi

MODELS_ENV = TENSORX_MPI="$(MPI)" OMPI_CC="$(CC)" \
	HF_HUB_CACHE="$${HF_HUB_CACHE:-$(TENSORX_CACHE)/huggingface}" \
	PYTHONPATH="$(TARGET)/python"

# Runs script $(1) to fill folder $(2), which appears only when it is whole. $(3) is another Python.
compile_once = [ -d "$(2)" ] || { \
	mkdir -p "$$(dirname "$(2)")"; draft=$$(mktemp -d "$(2).XXXXXX"); trap 'rm -rf "$$draft"' EXIT; \
	$(MODELS_ENV) $(IN_ENV) $(or $(3),python) $(1) "$$draft"; mv -T "$$draft" "$(2)" || [ -d "$(2)" ]; }

.PHONY: probe-program minilm-program model-files mpi-tools
.PHONY: test-models test-models-whole lint-models bench-models

probe-program: venv
	@$(call compile_once,tests/models/export_probe.py,$(PROBE_FOLDER))

minilm-program: venv
	@$(call compile_once,examples/embeddings/export.py,$(MINILM_FOLDER))

model-files: venv other-venvs
	@$(call compile_once,tests/models/feature_models.py,$(NEWEST_ARCHIVES))
	@$(call compile_once,tests/models/feature_models.py,$(OLDEST_ARCHIVES),$(OLDEST_TORCH_PYTHON))
	@$(call compile_once,tests/models/script_models.py,$(TORCHSCRIPT_FILES),$(OLDEST_TORCH_PYTHON))

mpi-tools:
	@scripts/make-conda "$(MPI)" openmpi=5.0

test-models: mpi-tools python-stage probe-program minilm-program model-files
	TENSORX_PROBE_FOLDER="$(PROBE_FOLDER)" TENSORX_MINILM_FOLDER="$(MINILM_FOLDER)" \
		$(MODEL_FILES) $(MODELS_ENV) $(PYTEST) tests/models
	$(MODEL_FILES) $(MODELS_ENV) $(OLDEST_TORCH_PYTHON) -m pytest \
		tests/models/test_exported.py tests/models/test_exported_shortcuts.py \
		tests/models/test_exported_constants.py tests/models/test_torchscript.py

# Every architecture, every entry of op_db and module_db, and an archive of 1 GB.
test-models-whole: python-stage
	TENSORX_WHOLE=1 $(MODELS_ENV) $(PYTEST) -s tests/models/test_architectures.py \
		tests/models/test_exported_samples.py tests/models/test_exported_examples.py

lint-models: venv
	$(foreach script,$(wildcard $(patsubst %,examples/%/*.py,classify embeddings finetune first_model mpi potential resnet)), \
		$(IN_ENV) mypy --strict --follow-imports=skip --ignore-missing-imports \
			--allow-subclassing-any --allow-untyped-calls $(script);)

bench-models: stage
	$(MODELS_ENV) $(IN_ENV) python tests/models/bench_models.py
