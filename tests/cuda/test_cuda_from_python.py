"""`tensorx.cuda` and the two exchange protocols, each scenario in a process on its machine."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import simulation

SCENARIOS = Path(__file__).with_name("tensorx_scenarios.py")
MACHINES = {
    "NoDriver": lambda log: simulation.without_gpu(),
    "DriverOnly": lambda log: simulation.environment(log, runtime=False),
    "NoNvml": lambda log: simulation.environment(log, runtime=False, nvml=False),
    "Libraries": simulation.environment,
    "OneStream PerThreadStream": simulation.environment,
    "OldSecondGpu": lambda log: simulation.environment(log, no_kernels_for=1),
}


def check_passes(command, environment):
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert re.search(r"Ran [1-9]\d* tests? .*\n\nOK\n$", done.stderr), done.stderr


@pytest.mark.parametrize("machine", MACHINES)
def test_scenarios(machine, tmp_path):
    check_passes([sys.executable, SCENARIOS, *machine.split()], MACHINES[machine](tmp_path / "log"))


@pytest.mark.parametrize(("is_oldest", "cuda"), [(False, 13), (True, 12)])
def test_a_compiled_package(tmp_path, is_oldest, cuda):
    python = os.environ["TENSORX_OLDEST_TORCH_PYTHON"] if is_oldest else sys.executable
    command = [python, SCENARIOS.with_name("package_scenarios.py")]
    check_passes(command, simulation.environment(tmp_path / "log", runtime_major=cuda))


AT_EXIT = """
import atexit, sys, threading
import simulation, tensorx as tx
from tensorx_scenarios import Array, device_memory

class Loud(Array):
    def __del__(self):
        print("deleted while finalizing:", sys.is_finalizing())

simulator = simulation.Controls()
x = tx.cuda.from_array_interface(Loud(device_memory(bytes(16))))
simulator.hold(1, simulation.LEGACY_STREAM, strict=True)
x.relu()
del x
simulator.await_blocked_host()
atexit.register(simulator.release)
"""


def test_a_deleter_that_waits_at_exit_runs_before_the_interpreter_ends():
    command = [sys.executable, "-c", AT_EXIT]
    output = subprocess.check_output(command, env=simulation.environment(), text=True, timeout=300)
    assert output == "deleted while finalizing: False\n"


ONLY_PYTORCHS_TENSORS = """
import simulation, tensorx as tx, torch

x = tx.from_torch(torch.ones(2).cuda())
simulation.Controls().break_context(simulation.ILLEGAL_ADDRESS)
try:
    x.relu()
except RuntimeError as error:
    print(error)
"""


def test_a_failed_kernel_is_explained_though_only_pytorch_has_allocated():
    command = [sys.executable, "-c", ONLY_PYTORCHS_TENSORS]
    output = subprocess.check_output(command, env=simulation.environment(), text=True, timeout=300)
    assert "CUDA cannot be used again in this process" in output


def test_the_manuals_example_runs():
    command = [sys.executable, Path(__file__).with_name("cuda_example.py")]
    output = subprocess.check_output(command, env=simulation.environment(), text=True, timeout=300)
    assert output.splitlines() == ["0 Simulated GPU A", "1 Simulated GPU B", "[1.0, 2.0] 1024"]
