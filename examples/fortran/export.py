"""Writes closure.pt2: a network from each cell's three features to one number."""

import torch
from torch import nn


def closure() -> nn.Module:
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1), nn.Flatten(0)).double()


if __name__ == "__main__":
    cells = ({0: torch.export.Dim("cells")},)
    example = (torch.ones(4, 3, dtype=torch.float64),)
    torch.export.save(torch.export.export(closure(), example, dynamic_shapes=cells), "closure.pt2")
