# The library in a host's process, and the sweep, each on the newest and the oldest PyTorch.

SUITES += guest sweep

RECORDING = $(TENSORX_CACHE)/recordings/$(TORCH)-$(firstword $(shell cksum tests/sweep/recording.py))
SWEEP_OPTIONS ?=

# Runs Python with the arguments $(1) on each version.
on_each_torch = for venv in $(foreach version,$(TORCH_VERSIONS),"$(call venv_of,$(version))"); do \
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) "$$venv/bin/python" $(1); done

.PHONY: recording test-guest test-sweep sweep

recording: venv
	@[ -f "$(RECORDING)" ] || $(IN_ENV) python tests/sweep/recording.py "$(RECORDING)"

test-guest: python-stage model-files
	export $(MODEL_FILES); $(call on_each_torch,-m pytest tests/guest)

test-sweep: python-stage recording
	export TENSORX_RECORDING="$(RECORDING)"; $(call on_each_torch,-m pytest tests/sweep)

sweep: python-stage recording
	export TENSORX_RECORDING="$(RECORDING)" RANDOM_PROGRAMS=5000; \
		$(call on_each_torch,tests/sweep/sweep.py $(SWEEP_OPTIONS)); \
		$(call on_each_torch,-m pytest -s tests/sweep/test_random_programs.py)
