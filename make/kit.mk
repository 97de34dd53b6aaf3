# The kit for new bindings: the conformance file, the header in Zig, and the example in Go.

SUITES += kit
LINTS += kit

# The last Zig whose `translate-c` comes built. Later ones compile it first, for most of a minute.
ZIG_VERSION ?= 0.15.2
ZIG := $(TENSORX_CACHE)/zig-$(ZIG_VERSION)
GO := $(TENSORX_CACHE)/go
GO_ENV = PATH="$(GO)/bin:$(VENV)/bin:$$PATH" GOCACHE="$(TENSORX_CACHE)/go-build" GOPROXY=off \
	GOTOOLCHAIN=local GOFLAGS=-buildvcs=false CGO_ENABLED=1 CC="$(CC)" CGO_CFLAGS=-O0

.PHONY: conformance zig go go-example test-kit lint-kit

conformance: venv
	$(IN_ENV) python scripts/conformance/cases.py

zig:
	@scripts/make-venv "$(ZIG)" ziglang==$(ZIG_VERSION)

go:
	@scripts/make-conda "$(GO)" go-nocgo=1.26

go-example: go stage
	cd examples/go && $(IN_ENV) $(GO_ENV) go generate ./tensorx

test-kit: python-stage julia-package rlib zig go-example
	$(JULIA_ENV) $(FOR_RUST) PYTHONPATH="$(PYTHON_STAGE)" TENSORX_RLIB="$(RLIB)" \
		TENSORX_ZIG_PYTHON="$(ZIG)/bin/python" ZIG_GLOBAL_CACHE_DIR="$(ZIG)/cache" \
		$(IN_ENV) $(GO_ENV) python -m pytest tests/conformance examples/go

lint-kit: go-example zig
	MYPYPATH=scripts/conformance $(IN_ENV) mypy --strict --follow-imports=skip \
		--ignore-missing-imports scripts/conformance
	rustfmt --edition 2024 --check tests/conformance/replay.rs
	"$(ZIG)/bin/python" -m ziglang fmt --check tests/conformance/use_header.zig
	cd examples/go && ! "$(GO)/bin/gofmt" -l . | grep . && $(IN_ENV) $(GO_ENV) go vet ./...
