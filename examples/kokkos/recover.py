"""Recovers a diffusion coefficient by gradient descent through 50 steps of the Kokkos kernel.

usage: python recover.py [eager] [compiled] [jax]
"""

import sys
from collections.abc import Callable
from typing import Any

import heat  # noqa: F401 (importing it defines heat::step)
import numpy as np
import tensorx

START = np.random.default_rng(0).normal(size=(12, 16))
TRUE_K, FIRST_GUESS, STEPS, DT = 0.7, 0.3, 50, 0.01

# Gives the loss and its gradient for a coefficient.
Slope = Callable[[float], tuple[float, float]]


def in_pytorch(compiled: bool) -> Slope:
    import torch

    step = tensorx.torch_operator("heat::step")

    def simulate(u: Any, k: Any) -> Any:
        for _ in range(STEPS):
            u = step(u, k, DT)
        return u

    start = torch.from_numpy(START)
    observed = simulate(start, torch.tensor(TRUE_K, dtype=torch.float64))
    run = torch.compile(simulate, fullgraph=True, dynamic=True) if compiled else simulate

    def slope(guess: float) -> tuple[float, float]:
        k = torch.tensor(guess, dtype=torch.float64, requires_grad=True)
        loss = (run(start, k) - observed).square().mean()
        return loss.item(), torch.autograd.grad(loss, k)[0].item()

    return slope


def in_jax() -> Slope:
    import jax

    jax.config.update("jax_enable_x64", True)
    step = tensorx.jax_operator("heat::step")

    def simulate(k: Any) -> Any:
        return jax.lax.scan(lambda u, _: (step(u, k, DT), None), START, length=STEPS)[0]

    observed = simulate(TRUE_K)
    slope: Slope = jax.jit(jax.value_and_grad(lambda k: ((simulate(k) - observed) ** 2).mean()))
    return slope


for name in sys.argv[1:] or ["eager"]:
    slope = in_jax() if name == "jax" else in_pytorch(name == "compiled")
    k = FIRST_GUESS
    gradient, difference = slope(k)[1], (slope(k + 1e-6)[0] - slope(k - 1e-6)[0]) / 2e-6
    for _ in range(60):
        k -= 0.5 * float(slope(k)[1])
    print(f"{name}: k = {k:.6f}, gradient {gradient:.9f}, by differences {difference:.9f}")
