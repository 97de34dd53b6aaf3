"""The library in a C program with its own OpenMP, locale, threads, forks and exit."""

import importlib.util
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("host.c")
CASES = re.findall(r"^  CASE\((\w+)\);", SOURCE.read_text(), re.MULTILINE)


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "host"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "tensorx"], text=True)
    options = ["-std=c11", "-Wall", "-Wextra", "-Werror", "-fopenmp", "-pthread"]
    include = f"-I{SOURCE.parents[2]}/c-tests"
    command = ["cc", *options, include, SOURCE, "-o", program, *shlex.split(flags), "-lm"]
    subprocess.run(command, check=True)
    return program


@pytest.mark.parametrize("case", CASES)
def test_the_host_is_left_as_it_was(host, case, locales):
    libtorch = os.path.dirname(importlib.util.find_spec("torch").origin)
    env = locales | {"TENSORX_LIBTORCH": libtorch, "OMP_WAIT_POLICY": "passive"}
    done = subprocess.run([host, case], env=env, capture_output=True, text=True, timeout=600)
    assert (done.returncode, done.stderr) == (0, "")
