"""An archive that this PyTorch exported is run, trained and saved, whatever its layout."""

import pytest
import tensorx as tx
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.tied = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
        self.tied.weight = self.first.weight
        self.norm, self.constant = torch.nn.BatchNorm1d(4), torch.randn(4)

    def forward(self, x, *, extra):
        y = self.tied(self.norm(self.first(x)).tanh()) * self.constant + extra["shift"]
        return {"y": y.reshape(2 * x.shape[0], 2), "nothing": None}


@pytest.mark.filterwarnings("ignore")
def test_it_gives_pytorchs_results_and_goes_back(tmp_path):
    model, path, extra = Model(), tmp_path / "model.pt2", {"shift": torch.randn(4)}
    dims = {"x": {0: torch.export.Dim.DYNAMIC}, "extra": {"shift": None}}
    exported = torch.export.export(
        model, (torch.ones(5, 4),), {"extra": extra}, dynamic_shapes=dims
    )
    torch.export.save(exported, path)
    program, x = tx.Program(path), torch.randn(9, 4)
    program.set_requires_grad(True)
    ours, theirs = program(x, extra=extra), model(x, extra=extra)
    assert ours["nothing"] is None and ours["y"].tolist() == theirs["y"].tolist()

    ours["y"].sin().sum().backward()
    theirs["y"].sin().sum().backward()
    weight = program.parameters()["first.weight"]
    torch.testing.assert_close(torch.from_dlpack(weight.grad), model.first.weight.grad)
    with tx.no_grad(), torch.no_grad():
        weight.mul_(2)
        model.first.weight.mul_(2)
    program.save(path)
    loaded = torch.export.load(path)
    torch.testing.assert_close(dict(loaded.state_dict), dict(model.state_dict()))
    torch.testing.assert_close(loaded.module()(x, extra=extra), model(x, extra=extra))
