"""The network of examples/mpi, as a PyTorch user would write it."""

import torch
from torch.nn.functional import cross_entropy, linear


class Trainer:
    def __init__(self) -> None:
        torch.manual_seed(0)
        shapes = {"w1": (64, 64), "b1": (64,), "w2": (10, 64), "b2": (10,)}
        self.weights = {name: (torch.randn(s) / 8).requires_grad_() for name, s in shapes.items()}
        self.optimizer = torch.optim.AdamW(self.weights.values(), lr=0.01, weight_decay=0.1)

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        w1, b1, w2, b2 = self.weights.values()
        logits = linear(linear(images, w1, b1).tanh_(), w2, b2)
        cross_entropy(logits, labels, label_smoothing=0.1).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return logits
