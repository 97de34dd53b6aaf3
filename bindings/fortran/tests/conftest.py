import os
import shlex
import subprocess
from pathlib import Path

import models
import pytest

HERE = Path(__file__).parent
MODULE = Path(os.environ["TENSORX_FORTRAN_BUILD"])


@pytest.fixture(scope="session")
def folder(tmp_path_factory):
    """Where the programs are built and run, beside the models."""
    made = tmp_path_factory.mktemp("fortran")
    models.export(made)
    subprocess.check_call([os.environ["TENSORX_OLDEST_TORCH_PYTHON"], models.__file__], cwd=made)
    return made


@pytest.fixture(scope="session")
def build(folder):
    """Links sources, the last of which is the program, with the module that make has compiled."""
    libraries = shlex.split(subprocess.check_output(["pkg-config", "--libs", "tensorx"], text=True))

    def built(*sources, options=()):
        program = folder / Path(sources[-1]).stem
        files = [HERE / source for source in ["checks.f90", *sources]]
        command = [
            os.environ["FC"],
            "-std=f2018",
            "-g",
            f"-I{MODULE}",
            *files,
            MODULE / "tensorx.o",
        ]
        subprocess.check_call([*command, "-o", program, *options, *libraries], cwd=folder)
        return program

    return built
