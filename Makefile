# The front door. Each file in make/ adds its own suites, lints and benchmarks to the lists below.

PREFIX ?= /usr/local
PYTHON ?= python3
TENSORX_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tensorx
export PYTHON TENSORX_CACHE

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.DEFAULT_GOAL := help
.NOTPARALLEL:

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
# The install that the tests, examples and benchmarks use.
STAGE := $(TARGET)/stage
SUITES :=
LINTS :=
BENCHES :=

include make/setup.mk
include $(filter-out make/setup.mk,$(sort $(wildcard make/*.mk)))

.PHONY: help test lint bench generate stage install uninstall

help:
	@echo "make demo                  train a network in C on NumPy's memory"
	@echo "make test                  run every suite; or one: $(SUITES:%=test-%)"
	@echo "make lint                  run the linters and check the generated files"
	@echo "make bench                 time tensorx beside its peers"
	@echo "make generate              rewrite the generated files"
	@echo "make install PREFIX=DIR    install the library, headers and package files"
	@echo "make uninstall PREFIX=DIR  remove them; both honour DESTDIR"
	@echo "make wheel                 build the sdist and the wheel into dist/"
	@echo "make abi                   add what is new to the baselines in abi/"

# With the environments first, the backends take their headers from them and download nothing.
test: venv other-venvs $(SUITES:%=test-%)
lint: $(LINTS:%=lint-%)
bench: $(BENCHES:%=bench-%)

generate: tools
	cargo xtask generate

STAGED_VERSIONS = $(TORCH_VERSIONS)
stage: venv
	TENSORX_TORCH_VERSIONS="$${TENSORX_TORCH_VERSIONS-$(STAGED_VERSIONS)}" \
		TENSORX_LIBTORCH="$(LIBTORCH)" cargo xtask install "$(STAGE)"

# Not every shell expands the tilde in PREFIX=~/.local.
DESTINATION = $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(PREFIX:~/%=$(HOME)/%),$(PREFIX))

# An install under DESTDIR is for another machine, so it records no libtorch of this one.
install: tools
	cargo xtask install "$(DESTINATION)" $(if $(DESTDIR),--no-libtorch)

uninstall:
	cargo xtask uninstall "$(DESTINATION)"
