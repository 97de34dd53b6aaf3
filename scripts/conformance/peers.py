"""PyTorch's or NumPy's form of each operator that PyTorch has under no such name or order."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from recorder import Function
from torch import Tensor


def unique(t: Tensor, **options: Any) -> list[Tensor | None]:
    found = torch.unique(t, **options)
    parts = iter(found if isinstance(found, tuple) else [found])
    wanted = [True, options.get("return_inverse"), options.get("return_counts")]
    return [next(parts) if flag else None for flag in wanted]


def max_pool(t: Tensor, kernel_size: list[int], **options: Any) -> Any:
    found = F.max_pool1d(t, kernel_size, **options)
    return found if isinstance(found, tuple) else (found, None)


def index_put_(
    t: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False
) -> Any:
    return torch.ops.aten.index_put_(t, indices, values, accumulate)


def gradients(
    outputs: list[Tensor], inputs: list[Tensor], grad_outputs: Any = None, **options: Any
) -> Any:
    seeds = grad_outputs or [torch.ones_like(output) for output in outputs]
    return torch.autograd.grad(outputs, inputs, seeds, materialize_grads=True, **options)


def adam_step_batched(*args: Any) -> None:
    *lists, beta1, beta2, eps, weight_decay, step = args
    for param, grad, m, v, lr in zip(*lists, strict=True):
        param.grad = grad
        adam = torch.optim.AdamW([param], lr, (beta1, beta2), eps, weight_decay)
        adam.state[param] = {"step": torch.tensor(step - 1.0), "exp_avg": m, "exp_avg_sq": v}
        adam.step()


def fill_read_only(t: Tensor, value: float) -> None:
    array = t.numpy()
    array.flags.writeable = False
    array.fill(value)


PEERS: dict[str, Function] = {
    "adam_step_batched": adam_step_batched,
    "all_finite": lambda t: bool(t.isfinite().all()),
    "backward_with": lambda t, grad=None, retain_graph=False: t.backward(grad, retain_graph),
    "cat": lambda t, other, dim=0: torch.cat([t, other], dim),
    "clip_grad_norm_fused": lambda *args: float(torch.nn.utils.clip_grad_norm_(*args)),
    "contiguous_full": lambda t, memory_format: t.contiguous(memory_format=memory_format),
    "conv1d_padded": F.conv1d,
    "copy": lambda t: t.detach().clone(),
    "dense_dim": Tensor.dense_dim,
    "equal": torch.eq,
    "expand": Tensor.expand,
    "grad": lambda t: None if t.grad is None else t.grad.clone(),
    "gradients": gradients,
    "gt": lambda t, other: (t > other).to(t.dtype),
    "hardware_summary": lambda: None,
    "index_put": lambda t, *args, **options: index_put_(t.clone(), *args, **options),
    "index_put_": index_put_,
    "is_leaf": lambda t: t.is_leaf,
    "max_dim": lambda t, *args: t.max(*args).values,
    "max_pool1d_full": max_pool,
    "nnz": lambda t: t._nnz(),
    "nonzero_tuple": lambda t: t.nonzero(as_tuple=True),
    "rand_with": lambda shape, generator, **opts: torch.rand(shape, generator=generator, **opts),
    "randperm_with": lambda n, generator: torch.randperm(n, generator=generator),
    "requires_grad": lambda t: t.requires_grad,
    "scalar_div": lambda number, t: number / t,
    "scalar_pow": torch.pow,
    "scalar_sub": lambda number, t: number - t,
    "set_requires_grad": lambda t, flag=True: t.detach().requires_grad_(flag),
    "slice": torch.ops.aten.slice,
    "sparse_mm": torch.sparse.mm,
    "to_device": Tensor.to,
    "to_dtype": Tensor.to,
    "unique": unique,
    "view_dtype": Tensor.view,
    "zero_grad": lambda t: t.grad.zero_(),
}
