"""Builds the C programs against the install in TENSORX_PREFIX, both ways, and runs them."""

import math
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PREFIX = Path(os.environ["TENSORX_PREFIX"])
LIBRARY = PREFIX / "lib/libtensorx.so"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
WITH_LIBTORCH = ["autograd", "call", "operators", "soak", "threads", "training"]
WITH_LIBTORCH += ["out_of_memory", "usage"]


def output(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def build_with_pkg_config(source, program, *options):
    flags = shlex.split(output("pkg-config", "--cflags", "--libs", "tensorx"))
    output("cc", "-std=c99", *STRICT, *options, source, "-o", program, *flags, "-lm", "-pthread")
    return program


@pytest.fixture(scope="module")
def cmake_build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cmake")
    output("cmake", "-S", HERE, "-B", folder, "-GNinja", f"-DCMAKE_PREFIX_PATH={PREFIX}")
    output("cmake", "--build", folder)
    return folder


@pytest.mark.parametrize("name", WITH_LIBTORCH)
def test_built_with_cmake_it_passes_and_prints_nothing(cmake_build, name):
    assert output(cmake_build / name, env={}) == ""


@pytest.mark.parametrize("name", WITH_LIBTORCH)
def test_built_with_pkg_config_it_passes_and_prints_nothing(tmp_path, name):
    assert output(build_with_pkg_config(HERE / f"{name}.c", tmp_path / name), env={}) == ""


def test_the_library_alone_exchanges_and_leaks_nothing(cmake_build, tmp_path):
    shutil.copy(LIBRARY, tmp_path / "libtensorx.so.1")
    alone = {"LD_LIBRARY_PATH": str(tmp_path), "TENSORX_LIBTORCH": str(tmp_path)}
    environment = Path(os.environ["TENSORX_VALGRIND"])
    valgrind = [environment / "bin/valgrind", "-q"]
    # Valgrind needs the dynamic loader's symbols, which distributions strip. This one has them.
    (loader,) = environment.glob("*/sysroot/lib64/ld-linux-x86-64.so.2")
    program = [loader, "--library-path", f"{tmp_path}:{loader.parent}", cmake_build / "core"]
    checks = [
        "--error-exitcode=1",
        "--leak-check=full",
        "--errors-for-leak-kinds=definite,indirect",
    ]
    output(*valgrind, *checks, "--show-possibly-lost=no", *program, env=alone)


def test_the_library_needs_only_the_c_runtime():
    dynamic = output("readelf", "--dynamic", LIBRARY)
    needed = set(re.findall(r"NEEDED.*\[(\w+)", dynamic))
    assert "libc" in needed
    assert needed <= {"ld", "libc", "libdl", "libgcc_s", "libm", "libpthread"}
    assert "soname: [libtensorx.so.1]" in dynamic
    assert "NODELETE" in dynamic


def test_the_library_exports_exactly_what_the_header_declares():
    exported = output("nm", "--dynamic", "--defined-only", "--just-symbols", LIBRARY).split()
    header = (PREFIX / "include/tensorx/tensorx.h").read_text()
    assert sorted(exported) == sorted(re.findall(r"^\w[\w ]+[ *](tx_\w+)\(", header, re.MULTILINE))


@pytest.mark.parametrize("language", [["c", "-std=c99"], ["c++", "-std=c++11"]])
def test_the_header_compiles_without_a_warning(language):
    source = """#include <tensorx/tensorx.h>
        int main(void) { return TX_CUDA(0).device_id + TX_BOOL.bits; }"""
    include = f"-I{PREFIX}/include"
    assert output("cc", "-x", *language, *STRICT, include, "-fsyntax-only", "-", input=source) == ""


@pytest.mark.parametrize(
    "name, expected, page",
    [
        ("first", "-4 4 -6 6", "docs/c.md"),
        ("by_name", "tensor([1.0, 3.0], dtype=float32)", "docs/call.md"),
        ("custom_function", f"{2 / math.sqrt(math.pi) / math.e:.4f}", "docs/c.md"),
    ],
)
def test_the_manuals_programs_run_as_shown(tmp_path, name, expected, page):
    source = HERE.parent / f"examples/c/{name}.c"
    assert output(build_with_pkg_config(source, tmp_path / name), env={}) == expected + "\n"
    assert source.read_text() in (HERE.parent / page).read_text()
