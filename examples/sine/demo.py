"""PyTorch exports a model, a C program runs, differentiates and trains it, and PyTorch loads it.

Needs an installed tensorx that pkg-config can find; `make demo` arranges that.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from torch import nn


def export(path: Path) -> None:
    """Saves an untrained network that maps each of any number of values to another."""
    torch.manual_seed(0)
    layers = [nn.Linear(1, 32), nn.Tanh(), nn.Linear(32, 32), nn.Tanh(), nn.Linear(32, 1)]
    model = nn.Sequential(nn.Unflatten(0, (-1, 1)), *layers, nn.Flatten(0))
    any_length = [{0: torch.export.Dim.DYNAMIC}]
    program = torch.export.export(model, (torch.zeros(8),), dynamic_shapes=any_length)
    torch.export.save(program, path)


def train_in_c(model: Path, trained: Path) -> list[str]:
    """Builds and runs train.c. Returns the names of the libraries that its process loaded."""
    source, program = Path(__file__).with_name("train.c"), model.with_name("train")
    flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "tensorx"], text=True)
    compiler = shlex.split(os.environ.get("CC", "cc"))
    subprocess.check_call([*compiler, source, "-o", program, *shlex.split(flags), "-lm"])
    loader_log = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(model.with_name("loader"))}
    subprocess.check_call([program, model, trained], env=os.environ | loader_log)
    log = "".join(file.read_text() for file in model.parent.glob("loader.*"))
    return [Path(file).name for file in re.findall(r"file=(.+) \[.*generating link map", log)]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        model, trained = Path(folder, "model.pt2"), Path(folder, "trained.pt2")
        print("PyTorch exports an untrained network.", flush=True)
        export(model)
        libraries = train_in_c(model, trained)
        network = torch.export.load(trained).module()

    of_python = [name for name in libraries if "python" in name]
    print(f"The C program loaded {len(libraries)} libraries, {len(of_python)} of them Python's.")
    x = torch.arange(-2.0, 3.0)
    y = network(x)
    print("PyTorch loads what C saved, and gets:", *(f"{value:.3f}" for value in y.tolist()))
    learned = torch.allclose(y, x.sin(), rtol=0, atol=0.05)
    return 0 if learned and "libtorch_cpu.so" in libraries and not of_python else 1


if __name__ == "__main__":
    sys.exit(main())
