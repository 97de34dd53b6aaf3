# The prebuilt files, and their tests on every PyTorch, on conda's and on Arm64.

LINTS += dist

DIST_ARCH ?= $(shell uname -m)
# The backends that they hold.
DIST_VERSIONS = $${TENSORX_TORCH_VERSIONS-$(ALL_TORCH_VERSIONS)}

DIST_RUST := 1.94.0
DIST_TOOLS := $(TENSORX_CACHE)/dist-tools
toolchain_of = $(TENSORX_CACHE)/toolchain-$(1)
conda_platform = linux-$(1:x86_64=64)

# Builds for the processor $(1), with backends for the versions $(2).
define build_dist
	@scripts/make-conda "$(call toolchain_of,$(1))" rust=$(DIST_RUST) \
		rust-std-$(1)-unknown-linux-gnu=$(DIST_RUST) \
		gxx_impl_$(call conda_platform,$(1))=14.3 sysroot_$(call conda_platform,$(1))=2.28
	TENSORX_TORCH_VERSIONS="$(2)" PATH="$(DIST_TOOLS)/bin:$$PATH" \
		python scripts/dist/make_dist.py $(1) "$(call toolchain_of,$(1))"
endef

DIST_PYTEST = CARGO_TARGET_DIR="$(TARGET)" PYTHONPATH=tests/install $(PYTEST)

.PHONY: dist-tools dist test-all test-dist test-conda test-arm64 lint-dist

dist-tools: tools
	@scripts/make-venv "$(DIST_TOOLS)" pip -r requirements/packaging.txt

dist: dist-tools
	$(if $(filter x86_64 aarch64,$(DIST_ARCH)),,$(error DIST_ARCH must be x86_64 or aarch64))
	$(call build_dist,$(DIST_ARCH),$(DIST_VERSIONS))

test-all: test
	@$(call in_parallel,test-dist test-conda test-arm64)

# With the environments first, the backends take their headers from them and download nothing.
dist: | $(if $(filter test-dist,$(MAKECMDGOALS)),all-venvs)

test-dist: dist
	@scripts/make-conda "$(TENSORX_CACHE)/old-libstdcxx" libstdcxx-ng=7.5
	$(DIST_PYTEST) tests/dist/test_files.py tests/dist/test_every_version.py

test-conda: dist venv
	@scripts/make-conda "$(TENSORX_CACHE)/conda-pytorch" pytorch-cpu=2.13 python=3.12 numpy
	$(DIST_PYTEST) tests/dist/test_conda.py

# The oldest Arm64 wheel is the one that needs none of NVIDIA's libraries.
test-arm64: dist-tools venv
	$(call build_dist,aarch64,$(OLDEST_TORCH))
	@scripts/make-conda "$(TENSORX_CACHE)/qemu" qemu-execve-aarch64
	@CONDA_SUBDIR=linux-aarch64 scripts/make-conda "$(TENSORX_CACHE)/zlib-aarch64" libzlib
	$(DIST_PYTEST) tests/dist/test_arm64.py

lint-dist: venv
	$(IN_ENV) mypy --strict scripts/dist
	$(IN_ENV) mypy --strict --ignore-missing-imports scripts/conda_environment.py
	$(IN_ENV) shellcheck --external-sources --source-path=scripts .ci/run scripts/check-tools scripts/make-*
