"""Finds what `make dist` wrote."""

import re
import tarfile

from user_machine import CHECKOUT

DIST = CHECKOUT / "dist"
(RELEASE,) = re.findall(r'(?m)^version = "(.*)"', (CHECKOUT / "Cargo.toml").read_text())
C_TESTS = ["autograd", "call", "operators", "threads"]


def wheel_for(processor):
    return DIST / f"libtensorx-{RELEASE}-cp310-abi3-manylinux_2_28_{processor}.whl"


def unpack_tarball(processor, folder):
    name = f"tensorx-{RELEASE}-linux-{processor}"
    with tarfile.open(DIST / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="tar")
    return folder / name


def accuracy_in(output):
    return float(output.split("held-out accuracy")[1])
