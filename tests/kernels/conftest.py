import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PREFIX = Path(os.environ["TENSORX_PREFIX"])


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with the example as libcube.so, and with the program run_with_cube."""
    folder, example = tmp_path_factory.mktemp("cube"), ROOT / "examples/kernel/cube.c"
    link = [f"-I{PREFIX}/include", f"-L{PREFIX}/lib", f"-Wl,-rpath,{PREFIX}/lib", "-ltensorx"]
    for arguments in (
        ["-shared", "-fPIC", example, "-o", "libcube.so"],
        [ROOT / "tests/kernels/run_with_cube.c", "-o", "run_with_cube", "-ldl"],
    ):
        subprocess.run(["cc", "-Wall", "-Werror", *arguments, *link], cwd=folder, check=True)
    return folder


@pytest.fixture
def in_new_process(built):
    """Runs a script in that folder, and gives what it prints."""

    def run(script):
        command = [sys.executable, "-c", textwrap.dedent(script)]
        done = subprocess.run(command, cwd=built, capture_output=True, text=True, timeout=600)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run
