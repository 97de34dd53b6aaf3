# Benchmarks. Each prints our time as a ratio to a peer's in the same run.

BENCHES += aten cpp-calls rust-calls python-calls scaling compile-time
LINTS += benches

BENCH_BUILD := "$(TARGET)/bench"
BENCH_CXX = $(CXX) -std=c++20 -O2 -DNDEBUG -Wall -Wextra -Wpedantic -Werror -pthread
BENCH_LINK = -I"$(STAGE)/include" -L"$(STAGE)/lib" -Wl,-rpath,"$(STAGE)/lib" -ltensorx
BENCH_LIBTORCH = -isystem "$(LIBTORCH)/include" -L"$(LIBTORCH)/lib" -Wl,-rpath,"$(LIBTORCH)/lib" \
	-ltorch_cpu -lc10
# Builds the program benches/$(1).cpp, with the flags $(2).
build_bench = mkdir -p $(BENCH_BUILD) && $(BENCH_CXX) benches/$(1).cpp -o $(BENCH_BUILD)/$(1) $(2) $(BENCH_LINK)

.PHONY: bench-aten bench-cpp-calls bench-rust-calls bench-python-calls bench-scaling bench-compile-time lint-benches

bench-aten: stage
	$(call build_bench,against_aten,$(BENCH_LIBTORCH))
	$(BENCH_BUILD)/against_aten

bench-cpp-calls: stage
	$(call build_bench,cpp_calls)
	$(BENCH_BUILD)/cpp_calls

bench-rust-calls: stage
	$(FOR_RUST) cargo run --release -p tensorx --example time_calls -- "$(STAGE)/lib/libtensorx.so"

bench-python-calls: python-stage
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) python benches/python_calls.py

bench-scaling: python-stage
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) python benches/scaling.py

bench-compile-time: python-stage
	PYTHONPATH="$(PYTHON_STAGE)" $(IN_ENV) python benches/compile_time.py

lint-benches: venv
	MYPYPATH=bindings/python $(IN_ENV) mypy --strict benches
