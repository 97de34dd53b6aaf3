"""Runs calls in PyTorch, and keeps them with their results in the form of conformance.json."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F

ROOT = Path(__file__).parents[2]
OPERATORS = {
    each["name"]: each for each in json.loads((ROOT / "api.json").read_text())["operators"]
}
Function = Callable[..., Any]


@dataclass
class Seeded:
    """A new generator on the CPU."""

    seed: int


def number(value: Any, digits: int = 17) -> Any:
    if isinstance(value, complex):
        return [number(value.real, digits), number(value.imag, digits)]
    if isinstance(value, float):
        return float(f"{value:.{digits}g}") if math.isfinite(value) else str(value)
    return value


def scalar(value: Any) -> dict[str, Any]:
    kind = type(value).__name__
    return {"uint" if kind == "int" and value >= 2**63 else kind: number(value)}


def name_of(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def elements(t: torch.Tensor, digits: int = 17) -> dict[str, Any]:
    if t.dtype in (torch.float32, torch.complex64):
        digits = min(digits, 9)
    values = [number(value, digits) for value in t.detach().flatten().tolist()]
    return {"dtype": name_of(t.dtype), "shape": list(t.shape), "values": values}


def pytorch_function(name: str) -> Any:
    """PyTorch's function for an operator that has its name, but for our suffixes."""
    stem = re.sub(r"_(full|scalar|tensor|many|dim|named|at)(?=_|$)", "", name)
    family, _, member = stem.partition("_")
    if family in ("linalg", "fft", "special"):
        return getattr(getattr(torch, family), member)
    places = (torch.Tensor,) if stem.endswith("_") else (F, torch, torch.Tensor)
    return getattr(next((p for p in places if hasattr(p, stem)), torch), stem)


class Case:
    """Calls that share tensors. `peers` has the operators that PyTorch spells otherwise."""

    def __init__(self, name: str, peers: dict[str, Function]) -> None:
        self.peers = peers
        self.data: dict[str, Any] = {"name": name, "inputs": {}, "steps": []}
        self.names: dict[torch.Tensor, str] = {}
        self.origins: dict[torch.Tensor, tuple[dict[str, Any], int]] = {}

    def call(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        step, run = self.begin(name, args, kwargs)
        outcome = run()
        described = OPERATORS[name]["results"]
        if described:
            values = list(outcome) if len(described) > 1 else [outcome]
            pairs = list(zip(described, values, strict=True))
            step["results"] = [self.result(each["type"], value) for each, value in pairs]
            for position, value in enumerate(values):
                if isinstance(value, torch.Tensor):
                    self.origins[value] = (step, position)
        return outcome

    def call_unchecked(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        """For a result that is sparse, or that depends on the machine."""
        step, run = self.begin(name, args, kwargs)
        outcome = run()
        if isinstance(outcome, torch.Tensor):
            self.origins[outcome] = (step, 0)
        return outcome

    def write(self, name: str, target: torch.Tensor, /, *args: Any, **kwargs: Any) -> None:
        self.call(name, target, *args, **kwargs)
        self.call("copy", target)

    def refuse(self, statuses: str, name: str, /, *args: Any, **kwargs: Any) -> None:
        """A call that the peer refuses too."""
        step, run = self.begin(name, args, kwargs)
        step["errors"] = [f"TX_ERR_{status}" for status in statuses.split()]
        try:
            run()
        except (RuntimeError, ValueError, IndexError, TypeError, AssertionError):
            return
        raise AssertionError(f"{self.data['name']}: the peer takes this call of {name}")

    def refuse_file(self, status: str, path: str) -> None:
        step = {"call": "weights_open", "arguments": {"path": path}, "errors": [f"TX_ERR_{status}"]}
        self.data["steps"].append(step)

    def read_only(self, t: torch.Tensor) -> torch.Tensor:
        self.data["inputs"][self.tensor(t)]["read_only"] = True
        return t

    def begin(
        self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[dict[str, Any], Callable[[], Any]]:
        parameters = {each["name"]: each for each in OPERATORS[name]["parameters"]}
        given = dict(zip(parameters, args, strict=False)) | kwargs
        assert len(given) == len(args) + len(kwargs) and given.keys() <= parameters.keys(), name
        assert all(key in given or "default" in each for key, each in parameters.items()), name
        arguments = {
            key: self.argument(each["type"], given[key])
            for key, each in parameters.items()
            if key in given
        }
        step = {"call": name, "arguments": arguments}
        self.data["steps"].append(step)

        def native(value: Any) -> Any:
            return torch.Generator().manual_seed(value.seed) if isinstance(value, Seeded) else value

        keywords = {key: native(value) for key, value in kwargs.items()}
        keywords |= keywords.pop("opts", {})
        function = self.peers.get(name) or pytorch_function(name)
        return step, lambda: function(*map(native, args), **keywords)

    def argument(self, kind: str, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            return self.tensor(value)
        if isinstance(value, Seeded):
            return {"seed": value.seed}
        if isinstance(value, list):
            return [self.argument(kind, item) for item in value]
        if isinstance(value, torch.dtype | torch.layout | torch.memory_format):
            return name_of(value)
        if kind == "options":
            return {"dtype": name_of(value["dtype"]), "device": value.get("device", "cpu")}
        if kind == "resampling":
            return value.replace("-", "_")
        return scalar(value) if kind == "scalar" and value is not None else number(value)

    def tensor(self, t: torch.Tensor) -> str:
        """The name of `t`, which becomes an input unless a step gave it."""
        if t in self.names:
            return self.names[t]
        name = self.names[t] = f"t{len(self.names)}"
        if t in self.origins:
            step, position = self.origins[t]
            count = len(OPERATORS[step["call"]]["results"])
            step.setdefault("names", [None] * count)[position] = name
            return name
        described = self.data["inputs"][name] = elements(t)
        if not t.is_contiguous():
            assert t.dtype == torch.float64 and t.storage_offset() == 0
            memory = t.as_strided([t.untyped_storage().nbytes() // 8], [1])
            described |= {"strides": list(t.stride()), "memory": memory.tolist()}
        return name

    def result(self, kind: str, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self.result(kind, item) for item in value]
        if not isinstance(value, torch.Tensor):
            return scalar(value) if kind == "scalar" else number(value, 13)
        described = elements(value, 13)
        if kind in ("view", "views") and value.numel() > 1 and 1 not in value.shape:
            described["strides"] = list(value.stride())
        return described
