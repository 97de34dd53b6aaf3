"""Exports an untrained potential, the energy of any number of atoms: export.py FILE"""

import sys

import torch


class Potential(torch.nn.Module):
    """A sum over pairs of atoms, each by its distance."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("centres", torch.linspace(0, 4, 16))
        self.pair = torch.nn.Sequential(
            torch.nn.Linear(16, 32), torch.nn.SiLU(), torch.nn.Linear(32, 1, bias=False)
        )

    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        itself = torch.eye(positions.shape[0])
        distances = ((positions[:, None] - positions).square().sum(2) + itself).sqrt()
        features = (-4 * (distances[..., None] - self.centres).square()).exp()
        return (self.pair(features)[..., 0] * (1 - itself)).sum() / 2


def main(path: str) -> None:
    torch.manual_seed(0)
    atoms = {0: torch.export.Dim("atoms")}
    program = torch.export.export(Potential(), (torch.randn(5, 3),), dynamic_shapes=[atoms])
    torch.export.save(program, path)


if __name__ == "__main__":
    main(sys.argv[1])
