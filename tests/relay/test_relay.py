"""One buffer goes from NumPy through C, C++ with Kokkos, Rust, Fortran and Julia to PyTorch."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", "-shared", "-fPIC"]


def words(variable, default=""):
    return shlex.split(os.environ.get(variable, default))


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relay")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "tensorx"], text=True)
    rlib = Path(os.environ["TENSORX_RLIB"])
    module = Path(os.environ["TENSORX_FORTRAN_BUILD"])
    commands = {
        "c": [*words("CC", "cc"), "-std=c99", *STRICT, HERE / "leg.c", *shlex.split(flags)],
        "cpp": [
            *words("CXX", "c++"),
            *["-std=c++17", *STRICT, *words("KOKKOS_CXXFLAGS"), HERE / "leg.cpp"],
            *words("KOKKOS_LIBS"),
            *shlex.split(flags),
        ],
        "fortran": [
            *[os.environ["FC"], *STRICT, f"-I{module}", f"-J{folder}", HERE / "leg.f90"],
            *[module / "tensorx.o", *shlex.split(flags)],
        ],
        "rust": [
            *["rustc", "--edition=2024", "--crate-type=cdylib", "-Dwarnings", HERE / "leg.rs"],
            *[f"--extern=tensorx={rlib}", f"-Ldependency={rlib.parent / 'deps'}"],
        ],
    }
    for name, command in commands.items():
        subprocess.check_call([*command, "-o", folder / f"lib{name}_leg.so"])
    environment = os.environ | {"TENSORX_BACKEND_DIR": f"{os.environ['TENSORX_PREFIX']}/lib"}
    command = [sys.executable, HERE / "run_relay.py", folder]
    return json.loads(subprocess.check_output(command, env=environment, timeout=600))


def test_each_language_writes_to_it(report):
    assert report["values"] == [10, 20, 30, 40, 50, 60, 70]


def test_its_address_never_changes(report):
    everyone = ["numpy", "c", "cpp", "rust", "fortran", "julia", "torch"]
    assert report["addresses"] == dict.fromkeys(everyone, report["addresses"]["numpy"])


def test_it_is_freed_once_when_its_last_holder_lets_go(report):
    assert report["handles"] == [0, 0]
    assert (report["frees_while_held"], report["frees"]) == (0, 1)


def test_julia_takes_a_legacy_capsule_as_read_only(report):
    assert report["legacy_is_read_only"]
