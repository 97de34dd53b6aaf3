"""Tensor arguments, laid out in memory whose every byte the sweep watches."""

import math
from dataclasses import dataclass

import numpy as np
import tensorx as tx
import torch

MARGIN, FILLER = 128, 0x7B
LAYOUTS = ["plain", "gaps", "transposed", "channels_last", "negated", "expanded", "reversed"]
SPARSE = {"coo": "to_sparse", "csr": "to_sparse_csr"}


@dataclass(frozen=True)
class Operand:
    values: torch.Tensor
    layout: str = "plain"
    read_only: bool = False
    # If it overlaps another operand: the vector that both are cut from, and this one's offset.
    shared: tuple | None = None

    def __repr__(self):
        values = self.values
        shown = values.tolist() if values.numel() <= 12 else f"{values.flatten()[:3].tolist()}..."
        marks = [self.layout, "read-only" * self.read_only]
        marks += [f"shared at {self.shared[1]}"] if self.shared else []
        return f"<{str(values.dtype)[6:]}{list(values.shape)} {' '.join(marks).strip()} {shown}>"


def mapped(function, value, kind=Operand):
    if isinstance(value, kind):
        return function(value)
    if isinstance(value, dict):
        return {name: mapped(function, item, kind) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [mapped(function, item, kind) for item in value]
    return value


def leaves(value, kind=Operand):
    found = []
    mapped(found.append, value, kind)
    return found


def strides_of(shape, layout):
    order = list(range(len(shape)))
    if layout == "transposed":
        order.reverse()
    elif layout == "channels_last" and len(shape) > 2:
        order.append(order.pop(1))
    strides, step = [0] * len(shape), 2 if layout == "gaps" else 1
    for dim in reversed(order):
        if not (layout == "expanded" and dim == 0):
            strides[dim] = step
            step = step * max(shape[dim], 1) + (layout == "gaps")
    return strides, step


def block_for(count, dtype):
    """Bytes with a margin on both sides, and the elements between the margins."""
    whole = np.full(2 * MARGIN + count * dtype.itemsize, FILLER, np.uint8)
    return whole, torch.from_numpy(whole).view(dtype)[MARGIN // dtype.itemsize :]


class Placed:
    """An operand in memory. `blocks` holds the memory of all the operands of one call."""

    def __init__(self, operand, blocks):
        values, layout = operand.values, operand.layout
        self.operand = operand
        if operand.shared:
            vector, start = operand.shared
            if id(vector) not in blocks:
                blocks[id(vector)] = block_for(len(vector), values.dtype)
                blocks[id(vector)][1][: len(vector)] = vector
            self.view = blocks[id(vector)][1][start : start + values.numel()].view(values.shape)
            self.stored = values
            return
        strides, count = strides_of(values.shape, layout)
        blocks[id(self)] = block_for(count, values.dtype)
        self.view = blocks[id(self)][1].as_strided(values.shape, strides)
        self.stored = values
        if layout == "negated":
            self.stored = -values
        elif layout == "reversed":
            self.stored = values.flip(0)
        self.restore()

    def restore(self):
        if self.operand.layout == "expanded":
            self.view[:1] = self.stored[:1]
        else:
            self.view.copy_(self.stored)

    def values(self):
        """What it holds now."""
        layout = self.operand.layout
        if layout == "reversed":
            return self.view.flip(0)
        return -self.view if layout == "negated" else self.view.clone()

    def ours(self):
        layout = self.operand.layout
        tensor = tx.from_dlpack(self.view.numpy()[::-1] if layout == "reversed" else self.view)
        tensor = tensor.to_read_only() if self.operand.read_only else tensor
        if layout in SPARSE:
            return tx.call(SPARSE[layout], tensor)
        return tx.call("_neg_view", tensor) if layout == "negated" else tensor

    def theirs(self):
        layout = self.operand.layout
        if layout in SPARSE:
            return getattr(self.view, SPARSE[layout])()
        if layout in ("plain", "reversed"):
            return self.values()
        alone = torch.from_dlpack(self.view)
        return alone._neg_view() if layout == "negated" else alone


class Memory:
    """The arguments of one call, each operand replaced by its place."""

    def __init__(self, arguments):
        blocks = {}
        self.arguments = mapped(lambda operand: Placed(operand, blocks), arguments)
        self.blocks = [whole for whole, _ in blocks.values()]
        self.before = [whole.tobytes() for whole in self.blocks]

    def each(self, function):
        return mapped(function, self.arguments, Placed)

    def is_unchanged(self):
        return [whole.tobytes() for whole in self.blocks] == self.before


def as_torch(value):
    """A result of either library as a dense tensor, or as its shape if it is too large to read."""
    if math.prod(value.shape) > 200_000:
        return list(value.shape)
    if isinstance(value, tx.Tensor):
        try:
            value = value.detach()
            return torch.from_dlpack(value.copy() if min(value.strides, default=0) < 0 else value)
        except (BufferError, NotImplementedError):
            is_quantized = value.dtype.startswith("opaque")
            return torch.from_dlpack(tx.call("int_repr" if is_quantized else "to_dense", value))
    value = value.int_repr() if value.is_quantized else value.to_dense()
    return value.detach().resolve_conj().resolve_neg()
