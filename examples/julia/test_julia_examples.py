import os
import re
import subprocess
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

HERE = Path(__file__).resolve().parent


def run(script, *arguments, options=()):
    command = [os.environ["JULIA"], "--startup-file=no", "-O0", *options, HERE / script]
    return subprocess.check_output([*command, *arguments], text=True, timeout=600)


def test_the_network_learns_the_digits(tmp_path):
    digits = load_digits()
    table = np.random.default_rng(0).permutation(np.column_stack([digits.data, digits.target]))
    np.savetxt(tmp_path / "digits.csv", table, fmt="%d", delimiter=",")
    output = run("digits.jl", tmp_path / "digits.csv")
    assert float(re.search(r"held-out accuracy: (\S+)", output)[1]) >= 0.95


def test_the_manual_shows_code_that_runs():
    # Each line runs once, so compiling it would not pay.
    assert run("tour.jl", options=["--compile=min"]) == ""
    blocks = re.findall(
        r"```julia\n(.*?)```", (HERE.parents[1] / "docs/julia.md").read_text(), re.S
    )
    assert blocks
    assert all(block in (HERE / "tour.jl").read_text() for block in blocks)
