"""The files that `make dist` wrote, unpacked as their users would."""

import numpy as np
import pytest
from dist_files import unpack_tarball, wheel_for
from sklearn.datasets import load_digits
from user_machine import CHECKOUT, STRICT, run


@pytest.fixture(scope="session")
def wheel():
    return wheel_for("x86_64")


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    return unpack_tarball("x86_64", tmp_path_factory.mktemp("dist") / "with a space")


@pytest.fixture(scope="session")
def c_tests(prefix, tmp_path_factory):
    """The folder with the C tests, compiled once."""
    folder = tmp_path_factory.mktemp("c-tests")
    run(
        "cmake",
        "-S",
        CHECKOUT / "c-tests",
        "-B",
        folder,
        "-GNinja",
        f"-DCMAKE_PREFIX_PATH={prefix}",
    )
    run("cmake", "--build", folder)
    return folder


@pytest.fixture(scope="session")
def digits_command(prefix, tmp_path_factory):
    """The C++ example, compiled once, and its data."""
    folder = tmp_path_factory.mktemp("digits")
    digits = load_digits()
    np.savetxt(folder / "digits.txt", np.column_stack([digits.data, digits.target]), fmt="%d")
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-ltensorx"]
    source = CHECKOUT / "examples/cpp/digits.cpp"
    run("c++", "-std=c++17", *STRICT, source, "-o", folder / "digits", *flags)
    return [folder / "digits", folder / "digits.txt"]
