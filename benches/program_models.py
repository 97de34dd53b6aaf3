"""Saves the models that `make bench-programs` times. usage: program_models.py FOLDER

The newest PyTorch writes the archives. The oldest writes the peers' files, with the same weights.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import nn

ACTIVATIONS = {"tanh": nn.Tanh, "relu": nn.ReLU}
TOKENS = 16


def with_fixed_weights(model: nn.Module) -> nn.Module:
    """The same weights in every version of PyTorch."""
    random = np.random.default_rng(0)
    for tensor in model.requires_grad_(False).parameters():
        tensor.copy_(torch.tensor(random.uniform(-0.2, 0.2, tuple(tensor.shape))))
    return model.eval()


def network(activation: str) -> nn.Module:
    """16-64-64-8, as small as the networks that a simulation calls in its inner loop."""
    linear, between = nn.Linear, ACTIVATIONS[activation]
    layers = linear(16, 64), between(), linear(64, 64), between(), linear(64, 8)
    return with_fixed_weights(nn.Sequential(*layers))


class Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(16, 32), nn.Linear(32, 8)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 32), nn.GELU(), nn.Linear(32, 32))
            for _ in range(3)
        )

    def forward(self, x: torch.Tensor) -> object:
        x = self.first(x)
        for block in self.blocks:
            x = x + 0.5 * block(x)
        return self.last(x)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cells = nn.GRU(4, 8, batch_first=True)

    def forward(self, x: torch.Tensor) -> object:
        return self.cells(x.view(-1, 4, 4))[0][:, -1].contiguous()


class Fourier(nn.Module):
    """Part of it does not depend on the input."""

    def __init__(self) -> None:
        super().__init__()
        self.log_scale = nn.Parameter(torch.zeros(16))
        self.layers = nn.Sequential(nn.Linear(128, 32), nn.SiLU(), nn.Linear(32, 8))

    def forward(self, x: torch.Tensor) -> object:
        frequencies = 2.0 ** torch.arange(4) * torch.pi
        angles = ((x * self.log_scale.exp()).unsqueeze(-1) * frequencies).flatten(1)
        return self.layers(torch.cat([angles.sin(), angles.cos()], 1))


def other_models() -> dict[str, nn.Module]:
    """Small models of other kinds, each from 16 inputs to 8 outputs."""
    encoder = nn.TransformerEncoderLayer(4, 2, 16, batch_first=True)
    convolution = nn.Conv1d(2, 8, 3, padding=1), nn.BatchNorm1d(8), nn.ReLU(), nn.MaxPool1d(2)
    models = {
        "residual": Residual(),
        "attention": nn.Sequential(
            nn.Unflatten(1, (4, 4)), encoder, nn.Flatten(), nn.Linear(16, 8)
        ),
        "convolution": nn.Sequential(
            nn.Unflatten(1, (2, 8)), *convolution, nn.Flatten(), nn.Dropout(), nn.Linear(32, 8)
        ),
        "recurrent": Recurrent(),
        "Fourier": Fourier(),
    }
    return {name: with_fixed_weights(model) for name, model in models.items()}


def large_model(name: str) -> nn.Module:
    model: nn.Module
    if name == "ResNet-18":
        import timm

        model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    else:
        from transformers import AutoModel, logging

        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        model = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return model.eval()


def large_inputs(name: str) -> tuple[torch.Tensor, ...]:
    if name == "ResNet-18":
        return (torch.randn(1, 3, 224, 224),)
    return torch.randint(1000, 20000, (1, TOKENS)), torch.ones(1, TOKENS, dtype=torch.int64)


def save_archives(folder: Path) -> None:
    free = torch.export.Dim.DYNAMIC
    for name, model in ({name: network(name) for name in ACTIVATIONS} | other_models()).items():
        program = torch.export.export(model, (torch.randn(4, 16),), dynamic_shapes=({0: free},))
        torch.export.save(program, folder / f"{name}.pt2")
        torch.export.save(program.run_decompositions(), folder / f"{name}, decomposed.pt2")
    for name, dims in ("ResNet-18", None), ("MiniLM", ({1: free}, {1: free})):
        program = torch.export.export(large_model(name), large_inputs(name), dynamic_shapes=dims)
        torch.export.save(program, folder / f"{name}.pt2")


def save_peers(folder: Path) -> None:
    # The fused encoder layer has no gradient, and an export does not use it either.
    torch.backends.mha.set_fastpath_enabled(False)
    for name, model in other_models().items():
        traced = torch.jit.trace(model, torch.randn(1, 16))  # type: ignore[attr-defined]
        traced.save(folder / f"{name}.pt")
    for name in ACTIVATIONS:
        module = torch.jit.script(network(name))  # type: ignore[attr-defined]
        module.save(folder / f"{name}.pt")
        torch.onnx.export(
            network(name),
            (torch.randn(4, 16),),
            folder / f"{name}.onnx",
            input_names=["x"],
            dynamic_axes={"x": {0: "batch"}},
        )


if __name__ == "__main__":
    is_oldest = torch.__version__.startswith("2.7.")
    (save_peers if is_oldest else save_archives)(Path(sys.argv[1]))
