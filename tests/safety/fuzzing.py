"""Builds the fuzz targets, and runs them under libFuzzer.

usage: fuzzing.py FOLDER SECONDS TARGET...
An input that fails is left in FOLDER. Once it is mended, it belongs in fuzz/kept/TARGET.
"""

import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import c_header
import sanitized

SOURCES = sanitized.HERE / "fuzz"
# A larger allocation fails at once, as it would on a smaller machine.
ASAN_OPTIONS = ["max_allocation_size_mb=64", "quarantine_size_mb=32"]
# These change the whole process, touch files, or only take time.
LEFT_OUT = {
    "tx_doctor",
    "tx_hardware_summary",
    "tx_load_library",
    "tx_malloc_trim",
    "tx_operator_names",
    "tx_set_backend_dir",
    "tx_set_libtorch_dir",
    "tx_set_num_threads",
}
DRAWN = {
    "bool": "any_bool()",
    "const char *": "draw_text()",
    "const tx_tensor *": "draw_tensor()",
    "double": "draw_real()",
    "int32_t": "(int32_t)draw_int()",
    "int64_t": "draw_int()",
    "tx_device": "any_device()",
    "tx_dtype": "any_dtype()",
    "tx_generator *": "generator",
    "const tx_generator *": "generator",
    "tx_scalar": "draw_scalar()",
    "tx_tensor *": "draw_tensor()",
    "uint64_t": "(uint64_t)draw_int()",
}
LISTS = {
    "const double *": ("real_list", "draw_reals()"),
    "const int64_t *": ("int_lists[{0}]", "draw_ints({0})"),
    "tx_tensor *const *": ("tensor_lists[{0}]", "draw_tensors({0})"),
}
PLAIN_OUTPUTS = {"bool *", "char *", "double *", "int32_t *", "int64_t *", "size_t *", "void **"}
PLAIN_OUTPUTS |= {"const int64_t **", "tx_device *", "tx_dtype *", "tx_scalar *"}


def arguments(params):
    """An expression for each parameter, or None if one cannot be drawn."""
    drawn, lists, results = [], 0, 0
    for position, (declared, name) in enumerate(params):
        if declared == "size_t" and name == "capacity":
            value = "COUNT(results)" if results else "sizeof scratch"
        elif declared == "size_t" and params[position - 1][0] in LISTS:
            value = LISTS[params[position - 1][0]][1].format(lists)
            lists += 1
        elif declared in LISTS:
            value = LISTS[declared][0].format(lists)
        elif declared == "tx_tensor **":
            value = f"results + {results}"
            results += 1
        elif declared in PLAIN_OUTPUTS:
            value = "(void *)scratch"
        elif declared in DRAWN:
            value = DRAWN[declared]
        else:
            return None
        drawn.append(f"any_bool() ? {value} : NULL" if name.endswith("_or_null") else value)
    return drawn


def fuzzed_functions():
    for result, name, params in c_header.functions():
        if result == "tx_status" and name not in LEFT_OUT and arguments(params) is not None:
            yield name, params


def calls():
    cases = []
    for number, (name, params) in enumerate(fuzzed_functions()):
        # One statement each, since C does not say in which order arguments are evaluated.
        values = zip(params, arguments(params), strict=True)
        draws = "".join(f"{declared} {param}_ = {value}; " for (declared, param), value in values)
        call = f"{name}({', '.join(f'{param}_' for _, param in params)})"
        if name.endswith("_"):
            call = f"UNRECORDED({call})"
        cases.append(f'case {number}: {{ TRACE("{name}"); {draws}return {call}; }}\n')
    switch = f"switch (function) {{\n{''.join(cases)}default: abort();\n}}"
    names = ", ".join(f"{zlib.crc32(name.encode())}u" for name, _ in fuzzed_functions())
    return (
        f"static const uint32_t kNames[] = {{{names}}};\n"
        f"static tx_status call(size_t function) {{ {switch} }}\n"
    )


def build(folder, target, *arguments, **options):
    (folder / "calls.inc").write_text(calls())
    source = SOURCES / f"{target}.c"
    return sanitized.build(folder / target, f"-I{folder}", source, *arguments, **options)


def fuzz(folder, seconds, target):
    corpus = folder / f"{target}-corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    program = build(folder, target, "-fsanitize=fuzzer", compiler="clang")
    longest = max(1024, *(path.stat().st_size for path in (SOURCES / "kept" / target).iterdir()))
    options = [f"-max_total_time={seconds}", f"-max_len={longest}", "-timeout=20"]
    options += ["-rss_limit_mb=4096", "-malloc_limit_mb=1000000", f"-artifact_prefix={target}-"]
    options += ["-print_funcs=0", "-print_final_stats=1"]
    env = sanitized.environment(*ASAN_OPTIONS)
    command = [program, *options, corpus, SOURCES / "kept" / target]
    return subprocess.run(command, cwd=folder, env=env).returncode


if __name__ == "__main__":
    if not shutil.which("clang"):
        sys.exit("fuzzing needs libFuzzer: install the packages clang and libclang-rt-dev")
    sys.exit(max(fuzz(Path(sys.argv[1]), sys.argv[2], target) for target in sys.argv[3:]))
