# The sanitizers, the fuzz targets, the limits and a process's life.

SUITES += safety

SANITIZED := $(TARGET)/sanitized
WATCHED := $(TARGET)/watched
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= dlpack safetensors calls weights graph formula

HOST_TRIPLE = $(shell rustc --print host-tuple)
# AddressSanitizer, and the counters that libFuzzer steers by. The program brings the runtime.
INSTRUMENT_RUST := -Zsanitizer=address -Zexternal-clangrt -Copt-level=1 -Cforce-frame-pointers \
	-Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
	-Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
	-Cllvm-args=-sanitizer-coverage-trace-compares
INSTRUMENT_CPP := -fsanitize=address -fno-omit-frame-pointer -O1
# ThreadSanitizer, for the library alone. Rust's standard library comes prebuilt, without it.
WATCH_RUST := -Zsanitizer=thread -Zexternal-clangrt -Cunsafe-allow-abi-mismatch=sanitizer -Cdebuginfo=0

# What a test needs to run a program on the instrumented library and backend.
ON_SANITIZED = TENSORX_LIBTORCH="$(LIBTORCH)" TENSORX_SANITIZED="$(SANITIZED)/lib" \
	DLPACK_INCLUDE_DIR="$(SITE_PACKAGES)tvm_ffi/include" \
	LSAN_OPTIONS="suppressions=$(CURDIR)/tests/safety/libtorch_leaks.txt:print_suppressions=0"

.PHONY: sanitized watched test-safety fuzz

# RUSTC_BOOTSTRAP lets a stable compiler take the -Z flags.
sanitized: stage
	RUSTC_BOOTSTRAP=1 RUSTFLAGS="$(INSTRUMENT_RUST)" cargo build --package tensorx-capi \
		--target $(HOST_TRIPLE) --target-dir "$(SANITIZED)"
	install -D "$(SANITIZED)/$(HOST_TRIPLE)/debug/libtensorx.so" "$(SANITIZED)/lib/libtensorx.so.1"
	CXXFLAGS="$(INSTRUMENT_CPP)" cargo xtask backend $(TORCH) --into "$(SANITIZED)/lib"

watched: tools
	RUSTC_BOOTSTRAP=1 RUSTFLAGS="$(WATCH_RUST)" cargo build --package tensorx-capi \
		--target $(HOST_TRIPLE) --target-dir "$(WATCHED)"
	install -D "$(WATCHED)/$(HOST_TRIPLE)/debug/libtensorx.so" "$(WATCHED)/lib/libtensorx.so.1"

test-safety: sanitized watched probe-program
	TENSORX_PROBE_PROGRAM="$(PROBE_PROGRAM)" TENSORX_WATCHED="$(WATCHED)/lib" \
		$(ON_SANITIZED) $(PYTEST) tests/safety

fuzz: sanitized
	$(ON_SANITIZED) $(IN_ENV) python tests/safety/fuzzing.py "$(TARGET)/fuzz" $(FUZZ_SECONDS) $(FUZZ_TARGETS)
