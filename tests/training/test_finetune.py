"""The C++ example on the real DistilBERT, beside the same loop in PyTorch."""

import filecmp
import os
import runpy
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from model_builds import EXAMPLES, build
from safetensors.torch import load_file

STEPS, LAYERS = 16, 1


def losses_in_pytorch(reviews):
    model = runpy.run_path(str(EXAMPLES / "finetune/export.py"))["Classifier"]().train()
    model.requires_grad_(False)
    body = [p.requires_grad_() for name, p in model.named_parameters() if ".layer.5." in name]
    head = [p.requires_grad_() for name, p in model.named_parameters() if "classifier" in name]
    optimizer = torch.optim.AdamW([{"params": body}, {"params": head, "weight_decay": 0}])
    torch.manual_seed(1)
    for step in range(STEPS):
        for group, rate in zip(optimizer.param_groups, (2e-4, 1e-3), strict=True):
            group["lr"] = rate * (1 - step / STEPS)
        rows = torch.randperm(len(reviews["labels"]))[:8]
        logits = model(reviews["ids"][rows], reviews["mask"][rows])
        loss = torch.nn.functional.cross_entropy(logits, reviews["labels"][rows])
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(body + head, 1)
        optimizer.step()
        yield loss.item()


def test_it_learns_as_pytorch_does_survives_a_kill_and_pytorch_loads_the_result(tmp_path):
    folder = Path(os.environ["TENSORX_DISTILBERT_FOLDER"])
    program = build("c++", ["finetune/finetune.cpp"], tmp_path / "finetune")

    def command(out):
        return [program, folder, tmp_path / out, str(STEPS), str(LAYERS)]

    whole = subprocess.check_output(command("whole"), text=True).splitlines()
    with subprocess.Popen(command("killed"), stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("step 9 "))
        run.kill()
    assert subprocess.check_output(command("killed"), text=True).splitlines() == whole[8:]
    assert filecmp.cmp(
        *(tmp_path / out / "checkpoint.safetensors" for out in ("whole", "killed")), False
    )

    reviews = load_file(folder / "reviews.safetensors")
    losses = [float(line.split()[-1]) for line in whole]
    assert losses == pytest.approx(list(losses_in_pytorch(reviews)), abs=2e-3)
    trained = torch.export.load(tmp_path / "killed/trained.pt2").module()
    rows = torch.arange(8) * 9
    guesses = trained(reviews["ids"][rows], reviews["mask"][rows]).argmax(1)
    assert (guesses == reviews["labels"][rows]).sum() >= 7, losses
    for out in "whole", "killed":
        shutil.rmtree(tmp_path / out)
