import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from sklearn.datasets import load_digits


def test_the_demo_learns_the_digits_without_a_copy():
    demo = Path(__file__).with_name("demo.py")
    output = subprocess.run(
        [sys.executable, demo], capture_output=True, text=True, check=True
    ).stdout
    assert float(re.search(r"held-out images: ([\d.]+)%", output)[1]) >= 95
    pairs = re.findall(r"(0x\w+) +C (0x\w+)", output)
    assert len(pairs) == 6
    assert all(there == here for there, here in pairs)
    assert "Handles left: 0" in output


def test_the_rust_example_learns_the_digits(tmp_path):
    digits, file = load_digits(), tmp_path / "digits.safetensors"
    order = np.random.default_rng(0).permutation(len(digits.target))
    images = (digits.data[order] / 16).astype(np.float32)
    save_file({"images": images, "labels": digits.target[order].astype(np.int64)}, file)
    command = ["cargo", "run", "--quiet", "--package", "tensorx", "--example", "digits", "--", file]
    output = subprocess.check_output(command, text=True, cwd=Path(__file__).parent)
    assert float(output.removeprefix("accuracy ")) >= 0.95


def test_the_rust_guides_program_runs_as_shown():
    root = Path(__file__).parents[2]
    command = ["cargo", "run", "--quiet", "--package", "tensorx", "--example", "tour"]
    assert subprocess.check_output(command, text=True, cwd=root) == "[3.0, -4.0]\n"
