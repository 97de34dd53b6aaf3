# safetensors, compiled programs, and the examples on real models.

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

MPI := $(TENSORX_CACHE)/openmpi

MODELS_ENV = TENSORX_MPI="$(MPI)" OMPI_CC="$(CC)" \
	HF_HUB_CACHE="$${HF_HUB_CACHE:-$(TENSORX_CACHE)/huggingface}" \
	PYTHONPATH="$(TARGET)/python"

# Runs script $(1) to fill folder $(2), which appears only when it is whole.
compile_once = [ -d "$(2)" ] || { \
	mkdir -p "$(dir $(2))"; draft=$$(mktemp -d "$(2).XXXXXX"); trap 'rm -rf "$$draft"' EXIT; \
	$(MODELS_ENV) $(IN_ENV) python $(1) "$$draft"; mv -T "$$draft" "$(2)" || [ -d "$(2)" ]; }

.PHONY: probe-program minilm-program mpi-tools test-models lint-models bench-models

probe-program: venv
	@$(call compile_once,tests/models/export_probe.py,$(PROBE_FOLDER))

minilm-program: venv
	@$(call compile_once,examples/embeddings/export.py,$(MINILM_FOLDER))

mpi-tools:
	@scripts/make-conda "$(MPI)" openmpi=5.0

test-models: mpi-tools python-stage probe-program minilm-program
	TENSORX_PROBE_FOLDER="$(PROBE_FOLDER)" TENSORX_MINILM_FOLDER="$(MINILM_FOLDER)" \
		$(MODELS_ENV) $(PYTEST) tests/models

lint-models: venv
	$(foreach script,$(wildcard examples/resnet/*.py examples/embeddings/*.py examples/mpi/*.py), \
		$(IN_ENV) mypy --strict --follow-imports=skip --ignore-missing-imports \
			--allow-subclassing-any --allow-untyped-calls $(script);)

bench-models: stage
	$(MODELS_ENV) $(IN_ENV) python tests/models/bench_models.py
