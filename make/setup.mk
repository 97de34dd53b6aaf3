# What the other targets need first. All of it is kept in $(TENSORX_CACHE), and none needs root.

ALL_TORCH_VERSIONS := $(shell grep -o '^[0-9][0-9.]*' torch-versions.txt)
TORCH := $(firstword $(ALL_TORCH_VERSIONS))
OLDEST_TORCH := $(lastword $(ALL_TORCH_VERSIONS))
# The ones that `make test` runs on.
TORCH_VERSIONS := $(TORCH) $(OLDEST_TORCH)

# The environment with PyTorch $(1).
venv_of = $(TENSORX_CACHE)/venv-$(1)

VENV := $(call venv_of,$(TORCH))
SITE_PACKAGES = $(shell "$(VENV)/bin/python" -c 'import sysconfig; print(sysconfig.get_path("platlib"))')/
LIBTORCH = $(SITE_PACKAGES)torch
OLDEST_TORCH_PYTHON = "$(call venv_of,$(OLDEST_TORCH))/bin/python"

# Runs a command with the environment's programs and the staged install in reach.
IN_ENV = PATH="$(VENV)/bin:$$PATH" TENSORX_PREFIX="$(STAGE)" PKG_CONFIG_PATH="$(STAGE)/lib/pkgconfig"
# What a Rust program needs to find the staged backends and their libtorch.
FOR_RUST = TENSORX_LIBTORCH="$(LIBTORCH)" TENSORX_BACKEND_DIR="$(STAGE)/lib"
PYTEST = $(IN_ENV) python -m pytest

OTHER_VENVS := $(addprefix venv-,$(filter-out $(TORCH),$(ALL_TORCH_VERSIONS)))

.PHONY: tools venv other-venvs all-venvs $(OTHER_VENVS)

tools:
	@scripts/check-tools

venv: tools
	@scripts/make-venv "$(VENV)" torch==$(TORCH) $(patsubst %,-r %,$(wildcard requirements/*.txt))

$(OTHER_VENVS): venv-%: tools
	@scripts/make-venv "$(call venv_of,$*)" torch==$* numpy pytest setuptools \
		--excludes requirements/excluded.in

other-venvs: venv-$(OLDEST_TORCH)
all-venvs: venv $(OTHER_VENVS)
