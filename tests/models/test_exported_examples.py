"""The examples on exported models, as programs of their own, against Python's PyTorch."""

import re
import subprocess
import sys

import numpy as np
import pytest
import torch
from extent import IS_WHOLE
from model_builds import EXAMPLES, build
from PIL import Image
from safetensors.torch import load_file
from test_model_examples import run, script


def test_a_short_c_program_classifies_photographs_with_no_python(tmp_path):
    script("resnet/prepare.py")["main"](tmp_path)
    export = script("classify/export.py")
    export["main"](tmp_path / "resnet18.pt2")
    classify, model = (
        build("cc", ["classify/classify.c"], tmp_path / "classify"),
        export["Classifier"](),
    )
    labels = (tmp_path / "labels.txt").read_text().splitlines()
    loader_log = {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(tmp_path / "log")}
    for name in "flower", "china":
        photo = tmp_path / f"{name}.ppm"
        output = run(classify, "resnet18.pt2", photo, "labels.txt", cwd=tmp_path, env=loader_log)
        chance, label = output.strip().split(" ", 1)
        expected, index = model.eval()(torch.from_numpy(np.array(Image.open(photo))))
        assert label == labels[index]
        assert float(chance) == pytest.approx(expected.item(), abs=1e-4)
    assert re.search("palace|monastery|stupa|bell cote", label)
    loaded = "".join(log.read_text() for log in tmp_path.glob("log.*"))
    assert "libtorch_cpu.so" in loaded and "libpython" not in loaded
    source = (EXAMPLES / "classify/classify.c").read_text()
    assert len(source.splitlines()) < 40


def test_cpp_trains_a_potential_on_forces_and_pytorch_loads_it(tmp_path):
    script("potential/export.py")["main"](tmp_path / "potential.pt2")
    train = build("c++", ["potential/train.cpp"], tmp_path / "train")
    output = run(train, "potential.pt2", "trained.pt2", "sample", cwd=tmp_path)
    losses = [float(line.split()[-1]) for line in output.splitlines()]
    assert losses[-1] < losses[0] / 100

    sample = load_file(tmp_path / "sample")
    positions = sample["positions"].requires_grad_()
    energy = torch.export.load(tmp_path / "trained.pt2").module()(positions)
    (forces,) = torch.autograd.grad(-energy, positions)
    torch.testing.assert_close((sample["energy"], sample["forces"]), (energy, forces))
    well = -(torch.pdist(positions).square() / -2).exp().sum()
    torch.testing.assert_close(forces, torch.autograd.grad(-well, positions)[0], rtol=0, atol=0.25)


def test_a_large_archive_loads_without_a_second_copy(tmp_path):
    measure = """
import sys, tensorx as tx
def peak(): return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) << 10
tx.ones(2, 2) @ tx.ones(2, 2)
before = peak()
program = tx.Program(sys.argv[1])
print(peak() - before, program(tx.ones(1, dtype="int64").unsqueeze(0)).sum().item())
"""
    size = 1 << 30 if IS_WHOLE else 1 << 27
    model = torch.nn.EmbeddingBag.from_pretrained(torch.ones(size // 4096, 1024))
    program = torch.export.export(model, (torch.ones(1, 1, dtype=torch.int64),))
    torch.export.save(program, tmp_path / "large.pt2")
    output = subprocess.check_output([sys.executable, "-c", measure, tmp_path / "large.pt2"])
    (tmp_path / "large.pt2").unlink()
    grown, total = map(float, output.split())
    print(f"loading {size} bytes of weights took {grown:.0f} bytes")
    assert total == 1024 and grown < size + (24 << 20)
