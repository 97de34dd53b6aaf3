"""An optimizer's state from Python resumes in C, whose list Rust and Fortran share."""

import subprocess
from pathlib import Path

import tensorx as tx
import torch
from model_builds import build


class Layers(torch.nn.Module):
    """In PyTorch's order and in that of the names, the shapes are the same."""

    def __init__(self):
        super().__init__()
        self.stem = torch.nn.Linear(2, 2, bias=False)
        self.head = torch.nn.Linear(2, 2, bias=False)

    def forward(self, x):
        return self.head(self.stem(x).tanh()).square().sum()


def test_each_moment_resumes_on_its_own_parameter(tmp_path):
    torch.manual_seed(0)
    model, x = Layers(), torch.ones(1, 2)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "start.pt2")
    program = tx.Program(tmp_path / "start.pt2")
    program.set_requires_grad(True)
    optimizer = tx.Adam(program.parameters(), lr=0.05)
    for _ in range(2):
        optimizer.zero_grad()
        program(tx.ones([1, 2])).backward()
        optimizer.step()
    program.save(tmp_path / "model.pt2")
    tx.save_safetensors(tmp_path / "state.safetensors", optimizer.state_dict())

    in_c = build("cc", [Path(__file__).with_name("one_step.c")], tmp_path / "one_step")
    subprocess.check_call([in_c], cwd=tmp_path)

    peer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(3):
        peer.zero_grad()
        model(x).backward()
        peer.step()
    resumed = tx.Program(tmp_path / "resumed.pt2").parameters()
    for name, expected in model.named_parameters():
        torch.testing.assert_close(torch.tensor(resumed[name].tolist()), expected)
    assert list(resumed) == ["head.weight", "stem.weight"]
