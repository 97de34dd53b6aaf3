"""The cross-built tarball on PyTorch's Arm64 wheel, emulated by qemu."""

import sys
import zipfile

import pytest
from dist_files import C_TESTS, unpack_tarball
from user_machine import CACHE, CHECKOUT, OLDEST, PROGRAMS, run, run_bare

TOOLCHAIN = CACHE / "toolchain-aarch64"
TARGET_FILES = TOOLCHAIN / "aarch64-conda-linux-gnu"


@pytest.fixture(scope="module")
def emulate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm64")
    prefix = unpack_tarball("aarch64", folder)
    downloads = CACHE / "wheels-aarch64"
    only = ["--no-deps", "--only-binary=:all:", "--platform=manylinux_2_28_aarch64"]
    only += ["--python-version=3.12", "--dest", downloads]
    run(sys.executable, "-m", "pip", "download", *only, f"torch=={OLDEST}")
    with zipfile.ZipFile(*downloads.glob(f"torch-{OLDEST}-*")) as wheel:
        wheel.extractall(folder, [name for name in wheel.namelist() if ".so" in name])
    (cpp_library,) = TOOLCHAIN.glob("lib/gcc/aarch64*/*/libstdc++.so.6")

    libraries = f"{prefix}/lib:{cpp_library.parent}:{CACHE}/zlib-aarch64/lib"

    def build_and_run(source, *arguments, libtorch=folder / "torch"):
        program = folder / source.stem
        flags = [f"-I{prefix}/include", f"-L{prefix}/lib", "-ltensorx", "-lm", "-pthread"]
        run(TOOLCHAIN / "bin/aarch64-conda-linux-gnu-gcc", source, "-o", program, *flags)
        qemu = [CACHE / "qemu/bin/qemu-execve-aarch64", "-L", TARGET_FILES / "sysroot"]
        qemu += ["-cpu", "neoverse-n1", "-E", f"LD_LIBRARY_PATH={libraries}"]
        return run_bare(*qemu, program, *arguments, TENSORX_LIBTORCH=libtorch)

    return build_and_run


@pytest.mark.parametrize("name", C_TESTS)
def test_the_c_tests_pass(emulate, name):
    assert emulate(CHECKOUT / f"c-tests/{name}.c") == ""


def test_the_library_works_alone(emulate, tmp_path):
    assert emulate(CHECKOUT / "c-tests/core.c", libtorch=tmp_path) == ""


def test_libtorch_is_as_the_backend_assumes(emulate):
    assert "assumptions about libtorch hold" in emulate(PROGRAMS / "gradient.c", "doctor")
