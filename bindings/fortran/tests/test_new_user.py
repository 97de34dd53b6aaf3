"""The examples, built as the manual says on an install that has moved, beside PyTorch."""

import math
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).parents[3]
EXAMPLES = ROOT / "examples/fortran"
MANUAL = (ROOT / "docs/fortran.md").read_text()
closure = runpy.run_path(str(EXAMPLES / "export.py"))["closure"]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A home with the install and the examples, after the manual's first commands."""
    folder = tmp_path_factory.mktemp("home")
    shutil.copytree(os.environ["TENSORX_PREFIX"], folder / ".local", symlinks=True)
    shutil.copytree(EXAMPLES, folder / "examples/fortran")
    (folder / "first.txt").write_text(follow(folder, "cmake"))
    return folder


def follow(home, word):
    """Runs the manual's block of commands that has this word."""
    (commands,) = (b for b in re.findall(r"```sh\n(.*?)```", MANUAL, re.S) if word in b)
    compiler = Path(shutil.which(os.environ["FC"]))
    tools = home / "tools"
    tools.mkdir(exist_ok=True)
    (tools / "gfortran").write_text(f'#!/bin/sh\nexec "{compiler}" "$@"\n')
    (tools / "gfortran").chmod(0o755)
    path = f"{tools}:{Path(sys.executable).parent}:{os.defpath}"
    environment = {"HOME": str(home), "PATH": path, "FC": "gfortran"}
    command = ["bash", "-ec", commands]
    return subprocess.check_output(command, cwd=home, env=environment, text=True)


def output_of(home, name, *arguments):
    folder = home / "examples/fortran"
    text = subprocess.check_output([folder / "build" / name, *arguments], cwd=folder, env={})
    return [line.split() for line in text.decode().splitlines()]


def numbers(words):
    return [float(word) for word in words]


def check_first(output):
    x = torch.arange(1.0, 7.0, dtype=torch.float64).reshape(2, 3).requires_grad_()
    y = closure()(x)
    y.sum().backward()
    expected = [*y.tolist(), *x.grad[0].tolist()]
    assert numbers(output.split()[-5:]) == pytest.approx(expected, rel=1e-12)


def test_the_readme_leads_to_a_manual_that_shows_the_examples_as_they_are():
    assert "(docs/fortran.md)" in (ROOT / "README.md").read_text()
    for name in ["first.f90", "tour.f90", "CMakeLists.txt"]:
        assert (EXAMPLES / name).read_text() in MANUAL


def test_a_first_result_through_cmake(home):
    check_first((home / "first.txt").read_text())


def test_a_first_result_through_pkg_config(home):
    check_first(follow(home, "pkg-config"))


def test_the_tour_differentiates_its_kernel(home):
    assert numbers(output_of(home, "tour")[0]) == [5, 14, 29]


def test_the_solver_has_pytorchs_values_after_200000_steps_in_flat_memory(home):
    *memory, last, mean = output_of(home, "solver")
    cells, steps, dt = 16, 200_000, 0.01
    network = closure()
    angle = 2 * math.pi * torch.arange(1, cells + 1, dtype=torch.float64) / cells
    forcing = torch.sin(angle - torch.arange(1, steps + 1, dtype=torch.float64)[:, None] * dt)
    neighbours = (torch.arange(cells)[:, None] + torch.arange(-1, 2)) % cells
    diffusion = torch.tensor([1, -3, 1], dtype=torch.float64)
    u, total = torch.zeros(2, cells, dtype=torch.float64)
    with torch.inference_mode():
        for force in forcing:
            stencil = u.take(neighbours)
            u = u.add(force.addmv(stencil, diffusion) + network(stencil), alpha=dt)
            total += u
    assert numbers(last[1:]) == pytest.approx(u.tolist(), abs=1e-10)
    assert numbers(mean[1:]) == pytest.approx((total / steps).tolist(), abs=1e-10)
    # The smallest leak, 32 bytes a step, would be 5,600 KiB.
    resident = [int(kib) for _, kib in memory]
    assert len(resident) == 10 and resident[-1] - resident[0] < 500


def test_online_training_has_pytorchs_losses_across_a_restart(home):
    folder = home / "examples/fortran"
    before = set(folder.iterdir())
    printed = output_of(home, "online") + output_of(home, "online", "resume")
    assert set(folder.iterdir()) - before == {folder / "checkpoint.safetensors"}
    network = closure()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.01)
    places = (torch.arange(1, 33)[:, None] + torch.arange(1, 4)).double()
    losses = []
    for step in range(1, 401):
        x = torch.sin(0.2 * places - 0.05 * step)
        loss = torch.nn.functional.mse_loss(network(x), x[:, 1] ** 2 / 2 - (x[:, 2] - x[:, 0]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert [int(step) for step, _ in printed] == list(range(50, 401, 50))
    assert numbers(loss for _, loss in printed) == pytest.approx(losses[49::50], rel=1e-6)
    assert losses[-1] < losses[0] / 50
