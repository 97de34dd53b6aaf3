# The Rust crates, the C library and the demo.

SUITES += rust c
LINTS += generated rust ruff clang-format
BENCHES += builder

# The crates that hold a Python module need an interpreter to link, and have suites of their own.
RUST_TESTED := --workspace --exclude tensorx-torch --exclude tensorx-python
C_SOURCES = $(shell git ls-files '*.c' '*.h' '*.cpp' '*.hpp' | grep -v -e generated -e '^include/')
RLIB := $(TARGET)/debug/libtensorx.rlib
VALGRIND := $(TENSORX_CACHE)/valgrind

.PHONY: demo format rlib valgrind test-rust test-c lint-generated lint-rust lint-ruff lint-clang-format bench-builder

demo: stage
	@printf '\n1. Shared memory\n\n'
	@$(IN_ENV) python examples/digits/demo.py
	@printf '\n2. A PyTorch model in a C program\n\n'
	@$(IN_ENV) python examples/sine/demo.py

rlib: tools
	cargo build --package tensorx

test-rust: stage model-files
	$(IN_ENV) $(FOR_RUST) $(MODEL_FILES) \
		DLPACK_INCLUDE_DIR="$(SITE_PACKAGES)tvm_ffi/include" \
		cargo test $(RUST_TESTED) --all-features

valgrind:
	@scripts/make-conda "$(VALGRIND)" valgrind sysroot_linux-64=2.39

test-c: stage valgrind
	TENSORX_VALGRIND="$(VALGRIND)" $(FOR_RUST) \
		$(PYTEST) c-tests examples/digits examples/sine examples/pyo3-extension tests/manual

lint-generated: tools
	cargo xtask generate --check

lint-rust: venv
	cargo fmt --all --check
	$(IN_ENV) cargo clippy --workspace --all-targets --all-features -- -D warnings
	cd examples/pyo3-extension && cargo fmt --check && \
		$(IN_ENV) CARGO_TARGET_DIR="$(TARGET)" cargo clippy --all-targets -- -D warnings

lint-ruff: venv
	$(IN_ENV) ruff check .
	$(IN_ENV) ruff format --check .
	$(IN_ENV) mypy --strict examples/digits/demo.py
	$(IN_ENV) mypy --strict examples/sine/demo.py

lint-clang-format: venv
	$(IN_ENV) clang-format --dry-run --Werror $(C_SOURCES)

format: venv
	cargo fmt --all
	$(IN_ENV) ruff format .
	$(IN_ENV) clang-format -i $(C_SOURCES)

bench-builder: tools
	cargo bench -p tensorx-dlpack --bench builder
