"""The programs that open the README, training.md and weights.md, against Python's PyTorch."""

import pytest
import torch
from model_builds import build
from safetensors.torch import load_file
from test_model_examples import run, script


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script("first_model/export.py")
    return tmp_path


def test_c_prints_what_pytorch_computes(folder):
    printed = run(build("cc", ["first_model/run.c"], folder / "run"))
    [expected] = torch.export.load("model.pt2").module()(torch.tensor([[1.0, 2.0, 3.0]])).tolist()
    assert [float(word) for word in printed.split()] == pytest.approx(expected, abs=1e-5)


def test_pytorch_loads_what_cpp_has_trained(folder):
    run(build("c++", ["first_model/train.cpp"], folder / "train"))
    trained = torch.export.load("trained.pt2").module()
    answers = trained(torch.tensor([[0.5, 0.25, 1.0], [-1.0, 0.5, 0.0]]))
    torch.testing.assert_close(
        answers, torch.tensor([[0.75, 0.25], [-0.5, -1.5]]), rtol=0, atol=0.2
    )


def test_a_checkpoint_becomes_safetensors(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    torch.save({"model": {"bias": torch.arange(3.0)}, "epoch": 7}, "checkpoint.pt")
    script("weights/convert.py").clear()
    assert capsys.readouterr().out == "model.bias (3,) False\n"
    torch.testing.assert_close(load_file("model.safetensors"), {"model.bias": torch.arange(3.0)})
