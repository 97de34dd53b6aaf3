"""Models for TorchScript. Run as `script_models.py FOLDER`, with a PyTorch that still writes it."""

import sys
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Span(NamedTuple):
    low: Tensor
    high: float


class Scripted(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layer, self.norm = nn.Linear(4, 4), nn.BatchNorm1d(4)
        self.again = nn.Linear(4, 4)
        self.again.weight = self.layer.weight
        self.again.bias.requires_grad_(False)

    def forward(self, x: Tensor, scale: float = 2.0):
        return self.again(self.norm(self.layer(x)).tanh()) * scale

    @torch.jit.export
    def nested(
        self,
        named: dict[str, list[Tensor]],
        span: Span,
        sizes: list[int],
        mask: Tensor | None = None,
        mode: str = "sum",
    ) -> tuple[dict[int, Tensor], list[Tensor], Tensor | None, int, str]:
        y = torch.stack(named["parts"]).sum(0).clamp(max=span.high) + span.low
        return {len(sizes): y}, y.split(sizes), mask, y.numel(), mode + "!"

    @torch.jit.export
    def flat(self, pair: tuple[Tensor, Tensor], count: int):
        pair[0].add_(count)
        return {"sum": pair[0] + pair[1], "same": pair[1]}, None, count * 2

    @torch.jit.export
    def picky(self, x: Tensor):
        if x.dim() != 2:
            raise ValueError("two dims, please")
        return self.layer(x)


def convolution():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(2, 3, 3), nn.GELU(), nn.AdaptiveAvgPool2d(1)).eval()


def main(folder):
    torch.jit.script(Scripted().eval()).save(folder / "scripted.pt")
    traced = torch.jit.trace(convolution(), torch.ones(1, 2, 5, 5))
    traced.save(folder / "traced.pt")
    torch.jit.freeze(traced).save(folder / "frozen.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
