"""Builds programs.c, which checks the C form of programs and weights, and runs it."""

import subprocess
from pathlib import Path

import torch
from model_builds import build

HERE = Path(__file__).parent


def test_it_passes_and_prints_nothing(newest_archives, tmp_path):
    layer = {"weight": torch.ones(4, 4), "bias": torch.zeros(4)}
    torch.save({"layer": layer}, tmp_path / "weights.pt")
    checks = f"-I{HERE.parents[1] / 'c-tests'}"
    program = build("cc", [HERE / "programs.c"], tmp_path / "programs", checks)
    command = [program, newest_archives / "nested.pt2", tmp_path / "weights.pt"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
