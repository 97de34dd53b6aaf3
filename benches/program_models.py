"""Saves the models that `make bench-programs` times. usage: program_models.py FOLDER

The newest PyTorch writes the archives. The oldest writes the peers' files, with the same weights.
"""

import sys
from pathlib import Path

import numpy as np
import torch

ACTIVATIONS = {"tanh": torch.nn.Tanh, "relu": torch.nn.ReLU}
TOKENS = 16


def network(activation: str) -> torch.nn.Module:
    """16-64-64-8, as small as the networks that a simulation calls in its inner loop."""
    linear, between = torch.nn.Linear, ACTIVATIONS[activation]
    model = torch.nn.Sequential(linear(16, 64), between(), linear(64, 64), between(), linear(64, 8))
    random = np.random.default_rng(0)
    for tensor in model.state_dict().values():
        tensor.copy_(torch.tensor(random.uniform(-0.2, 0.2, tuple(tensor.shape))))
    return model.eval()


def large_model(name: str) -> torch.nn.Module:
    model: torch.nn.Module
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
    for name in ACTIVATIONS:
        program = torch.export.export(
            network(name), (torch.randn(4, 16),), dynamic_shapes=({0: free},)
        )
        torch.export.save(program, folder / f"{name}.pt2")
    for name, dims in ("ResNet-18", None), ("MiniLM", ({1: free}, {1: free})):
        program = torch.export.export(large_model(name), large_inputs(name), dynamic_shapes=dims)
        torch.export.save(program, folder / f"{name}.pt2")


def save_peers(folder: Path) -> None:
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
