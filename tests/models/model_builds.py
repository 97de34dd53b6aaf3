"""Compiles the examples against the installed library, as their users would."""

import os
import shlex
import subprocess
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
MPI = Path(os.environ.get("TENSORX_MPI", "/usr"), "bin")


def build(compiler, sources, output, *options):
    standard = "-std=c++17" if str(compiler).endswith(("c++", "cxx")) else "-std=c99"
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "tensorx"], text=True)
    warnings = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    files = [EXAMPLES / source for source in sources]
    command = [compiler, standard, *warnings, *options, *files, "-o", output, *shlex.split(flags)]
    subprocess.check_call(command)
    return output


def mpirun(ranks, *command):
    """Ranks talk through shared memory. CI may be root, and may have fewer cores than ranks."""
    options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
    for setting in ["pml ob1", "btl self,sm", "smsc ^cma,knem,xpmem", "plm_ssh_agent false"]:
        options += ["--mca", *setting.split()]
    launch = [MPI / "mpirun", *options, "-n", str(ranks), *command]
    done = subprocess.run(launch, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
