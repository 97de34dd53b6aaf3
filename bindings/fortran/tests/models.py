"""The models that the test programs load. Each is simple enough for Fortran to state its values."""

import torch
from torch import nn


class Same(nn.Module):
    def forward(self, x):
        return x.clone()


class Swap(nn.Module):
    """Its outputs lie in its inputs' memory."""

    def forward(self, a, b):
        return b, a.view(-1)


class Guarded(nn.Module):
    """Computes invalid values, and drops them."""

    def forward(self, x):
        return torch.where(x > 0, x.log(), 0)


class Weighted(nn.Module):
    """Tells the two indices apart."""

    def forward(self, x):
        return x * x * (1 + torch.arange(x.shape[1], dtype=x.dtype))


class Energy(nn.Module):
    def forward(self, position, charge, kind):
        return (charge[:, None] * position**2).sum(), kind + 1, position[:, 0] > 2


class Line(nn.Module):
    def __init__(self):
        super().__init__()
        self.slope = nn.Parameter(torch.ones(2, dtype=torch.float64))
        self.register_buffer("offset", torch.zeros(1, dtype=torch.float64))

    def forward(self, x):
        return x @ self.slope + self.offset


def export(folder):
    def save(name, model, *example, sizes=None):
        program = torch.export.export(model, example, dynamic_shapes=sizes)
        torch.export.save(program, folder / f"{name}.pt2")

    def ones(*shape):
        return torch.ones(*shape, dtype=torch.float64)

    save("weighted", Weighted(), ones(2, 3), sizes=({0: torch.export.Dim("rows")},))
    save("energy", Energy(), ones(3, 2), ones(3), torch.ones(3, dtype=torch.int32))
    save("swap", Swap(), ones(3), ones(3))
    save("guarded", Guarded(), ones(3))
    save("line", Line(), ones(2, 2))


if __name__ == "__main__":
    # TorchScript takes any kind and rank. Only an older PyTorch writes it.
    torch.jit.script(Same()).save("same.pt")
