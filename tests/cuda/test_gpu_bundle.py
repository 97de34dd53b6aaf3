"""The bundle of GPU checks, unpacked elsewhere, with only Python and PyTorch in reach."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import simulation

ARCHIVE = Path(os.environ["TENSORX_GPU_BUNDLE"])
OLDEST_PYTHON = os.environ["TENSORX_OLDEST_TORCH_PYTHON"]


@pytest.fixture(scope="module")
def script(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    subprocess.run(["tar", "-xzf", ARCHIVE, "-C", folder], check=True)
    return next(folder.glob("*/run_gpu_checks.py"))


def run(command, environment, status=0):
    done = subprocess.run(
        command, env=environment, cwd="/", capture_output=True, text=True, timeout=600
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def on_the_simulator(cuda):
    simulated = simulation.environment(runtime_major=cuda)
    return {name: simulated[name] for name in ["LD_LIBRARY_PATH", "LD_PRELOAD"]}


def test_it_is_under_50_mib():
    assert ARCHIVE.stat().st_size < 50 << 20


def test_on_the_oldest_pytorch_it_checks_the_host_and_says_that_it_found_no_gpu(script):
    output = run([OLDEST_PYTHON, script], {"PATH": "", "CUDA_VISIBLE_DEVICES": ""})
    assert "PyTorch 2.7." in output
    assert "Found no GPU, so only the host's checks ran: 6 checks passed, 0 failed" in output
    assert set(re.findall(r"skipped '(.*)'", output)) == {"no GPU"}


@pytest.mark.parametrize(
    ("python", "cuda"), [(sys.executable, 13), (OLDEST_PYTHON, 12)], ids=["newest", "oldest"]
)
def test_on_the_simulator_every_check_passes_that_needs_no_kernel(script, python, cuda):
    output = run([python, script], on_the_simulator(cuda))
    assert "The GPU is SIMULATED" in output
    reasons = {"simulated kernels compute nothing", "nvidia-smi is not simulated"}
    assert set(re.findall(r"skipped '(.*)'", output)) == reasons


def test_a_rehearsal_compares_the_values_on_the_cpu(script):
    output = run([sys.executable, script, "--rehearse"], {"PATH": "", "CUDA_VISIBLE_DEVICES": ""})
    assert "12 checks passed, 0 failed" in output
    assert set(re.findall(r"skipped '(.*)'", output)) == {"no GPU", "no C++ compiler"}


PLANTED = """
import os, unittest
class Timings(unittest.TestCase):
    def test_crash(self): os.kill(os.getpid(), 9)
    def test_failure(self): self.fail("as planned")
"""


def test_no_failure_stops_the_later_steps(script):
    planted = script.with_name("check_planted.py")
    planted.write_text(PLANTED)
    try:
        output = run([OLDEST_PYTHON, script, "--only", "Timings"], on_the_simulator(12), status=1)
    finally:
        planted.unlink()
    assert "as planned" in output and "Microseconds a call" in output
    assert "1 checks passed, 2 failed" in output
