# The front door. Each file in make/ adds its own suites, lints and benchmarks to the lists below.

include make/folders.mk

PYTHON ?= python3
export PYTHON TENSORX_CACHE

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
ifndef IN_PARALLEL
.NOTPARALLEL:
else
# cargo and ninja would look for a job server that make does not hand them.
unexport MAKEFLAGS MFLAGS IN_PARALLEL
# A thread of OpenMP's that spins would take the core of another suite.
export OMP_WAIT_POLICY := passive
endif

JOBS ?= $(shell nproc)
# Makes the targets $(1), JOBS of them at a time, and prints each one's output in one piece.
in_parallel = $(MAKE) --no-print-directory --jobs=$(JOBS) --output-sync=target IN_PARALLEL=1 $(1)

SUITES :=
LINTS :=
BENCHES :=

include make/setup.mk
include $(filter-out make/folders.mk make/setup.mk,$(sort $(wildcard make/*.mk)))

.PHONY: help test lint bench generate stage install uninstall

help:
	@echo "make demo                  train networks in C: one on NumPy's memory, and one exported from PyTorch"
	@echo "make test                  run every suite; or one: $(SUITES:%=test-%)"
	@echo "make test-all              the same, then the prebuilt files on every PyTorch, conda and Arm64"
	@echo "make sweep                 mutate calls of every operator beside PyTorch, for a long time"
	@echo "make lint                  run the linters and check the generated files"
	@echo "make format                format the code"
	@echo "make bench                 time tensorx beside its peers"
	@echo "make generate              rewrite the generated files"
	@echo "make install PREFIX=DIR    install the library, headers and package files"
	@echo "make uninstall PREFIX=DIR  remove them; both honour DESTDIR"
	@echo "make dist                  build the portable wheel and tarball, for every PyTorch, into dist/"
	@echo "make wheel                 build the sdist, and a wheel for this machine, into dist/"
	@echo "make abi                   add what is new to the baselines in abi/"

test:
	@$(call in_parallel,$(SUITES:%=test-%))
lint:
	@$(call in_parallel,$(LINTS:%=lint-%))
bench: $(BENCHES:%=bench-%)

generate: tools
	cargo xtask generate

# The demo needs one PyTorch. With the environments first, the backends take their headers from them.
STAGED_VERSIONS := $(if $(filter-out demo,$(MAKECMDGOALS)),$(TORCH_VERSIONS),$(TORCH))
stage: venv $(if $(word 2,$(STAGED_VERSIONS)),other-venvs)
	TENSORX_TORCH_VERSIONS="$${TENSORX_TORCH_VERSIONS-$(STAGED_VERSIONS)}" \
		TENSORX_LIBTORCH="$(LIBTORCH)" cargo xtask install "$(STAGE)"

# It goes through the environment, so that the shell does not interpret it.
install uninstall: export DESTINATION = $(call as_typed,DESTDIR)$(call with_home,$(call as_typed,PREFIX))

# An install under DESTDIR is for another machine, so it records no libtorch of this one.
install: tools
	cargo xtask install "$$DESTINATION" $(if $(call as_typed,DESTDIR),--no-libtorch)

uninstall:
	cargo xtask uninstall "$$DESTINATION"
