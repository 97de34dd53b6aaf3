"""Weights and programs. `tensorx` exports the names in `__all__`."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping

from ._conversions import shared
from ._native import Tensor, from_dlpack, models

__all__ = ["Program", "Safetensors", "load_safetensors", "load_weights", "save_safetensors"]

# Importing typing would take longer than importing all of tensorx.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, BinaryIO, Literal, TypeAlias

    _Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
    _File: TypeAlias = _Path | bytearray | memoryview | BinaryIO
    _Device: TypeAlias = str | Any


class Safetensors(Mapping[str, Tensor]):
    """The read-only tensors of a mapped safetensors file, by name.

    `path` is a file; an index, whose name ends in `.json`; or a folder that holds
    `model.safetensors` or `model.safetensors.index.json`. No other program may truncate or rewrite
    a file in place while it or a tensor on it is in use. Deleting or replacing it is safe.
    """

    def __init__(self, path: _Path) -> None:
        self._file = models.File(os.fsdecode(path))
        self._names = dict.fromkeys(self._file.names())

    def __getitem__(self, name: str) -> Tensor:
        return self._file.get(self._known(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"<tensorx.Safetensors of {len(self)} tensors>"

    @property
    def metadata(self) -> dict[str, str]:
        """The file's metadata, or that of all the shards."""
        return {key: self._file.metadata(key) for key in self._file.metadata_keys()}

    def copy(self, name: str, device: _Device = "cpu") -> Tensor:
        """A writable copy of one tensor, which does not depend on the file."""
        return self._file.copy(self._known(name), device)

    def _known(self, name: str) -> str:
        if name not in self._names:
            raise KeyError(name)
        return name


def load_safetensors(path: _Path, device: _Device | None = None) -> dict[str, Tensor]:
    """Every tensor of `Safetensors(path)`: read-only and mapped, or copied to `device` if given."""
    file = Safetensors(path)
    return {name: file[name] if device is None else file.copy(name, device) for name in file}


def save_safetensors(
    path: _Path,
    tensors: Mapping[str, object],
    metadata: Mapping[str, str] | None = None,
    *,
    max_shard_bytes: int | None = None,
) -> None:
    """Saves tensors, or any arrays with DLPack. A failure or a kill leaves the old file whole.

    With `max_shard_bytes`, `path` is an index whose name ends in `.safetensors.index.json`, and
    the shards go beside it.
    """
    if not isinstance(tensors, Mapping):
        raise TypeError(f"save_safetensors: `tensors` must be a mapping, not {type(tensors)}")
    named = [(name, shared(array)) for name, array in tensors.items()]
    models.save(os.fsdecode(path), named, list((metadata or {}).items()), max_shard_bytes)


def load_weights(path: _File, device: _Device | None = None) -> dict[str, Tensor]:
    """Every tensor of a safetensors, `torch.save`, `.npy` or `.npz` file. A pickle never runs code.

    `path` may also be the file's contents, or an open binary file. In a nested checkpoint, a
    tensor's name is the keys and positions that lead to it, joined by dots. If the file is a single
    tensor, its name is "".

    With a `device`, the tensors are writable copies. Without one they are read-only and mapped from
    the file, which must not be overwritten in place while they live.
    """
    return models.load(_path_or_contents(path), device)


class Program:
    """A model from `torch.export.save`, `torch.jit.save` or AOTInductor, loaded onto `device`.

    `path` may also be the file's contents, or an open binary file. `model` picks one of the models
    in a `.pt2` file, or a method of a TorchScript module.

    Load only files that you trust. Any model can run code, and a compiled one holds native code.
    """

    def __init__(self, path: _File, model: str | None = None, device: _Device = "cpu") -> None:
        self._runner = models.Runner(_path_or_contents(path), model, device)

    def __repr__(self) -> str:
        return f"<tensorx.Program, {self.kind}>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls the model as PyTorch would, with nested arguments. Autograd records it.

        You may pass any array with DLPack in place of a tensor. In the result, a dataclass such as
        a `ModelOutput` becomes a dict, and a named tuple becomes a tuple.
        """
        return self._runner.call(args, kwargs, _plain)

    def run(self, inputs: Iterable[object]) -> list[Tensor]:
        """Runs the model on a flat list of tensors, or of any arrays with DLPack.

        List the tensors of the positional arguments first and then those of the keywords, each
        flattened in order. Pass a number as a tensor with no dims. Leave out `None`, strings, and
        any input that the export fixed. Autograd does not record the run; see `forward`.
        """
        return self._runner.run(_flat("run", inputs), False)

    def forward(self, inputs: Iterable[object]) -> list[Tensor]:
        """As `run`, but autograd records it."""
        return self._runner.run(_flat("forward", inputs), True)

    @property
    def kind(self) -> Literal["exported", "torchscript", "compiled"]:
        """The kind of file that it was loaded from."""
        return ("exported", "torchscript", "compiled")[self._runner.kind() - 1]

    @property
    def input_count(self) -> int:
        """How many tensors `run` takes."""
        return self._runner.counts()[0]

    @property
    def output_count(self) -> int:
        """How many tensors `run` gives."""
        return self._runner.counts()[1]

    @property
    def inputs(self) -> list[dict[str, Any]]:
        """A dict for each input, with its "name", "type", "dtype" and "shape".

        A dim that may vary is a string in "shape", and "min" and "max" bound each dim. If the
        export fixed the input, it has a "value". Whatever the file does not state is `None`.
        """
        return self._runner.inputs()

    @property
    def outputs(self) -> list[dict[str, Any]]:
        """As `inputs`, for its outputs."""
        return self._runner.outputs()

    def parameters(self) -> dict[str, Tensor]:
        """The parameters by PyTorch's names, sorted. Tied parameters are listed once.

        They are not copies: a write to one changes the model.
        """
        return self._runner.parameters()

    def buffers(self) -> dict[str, Tensor]:
        """The buffers by PyTorch's names. They are not copies: a write to one changes the model."""
        return self._runner.buffers()

    def set_requires_grad(self, flag: bool) -> None:
        """Sets, in place, whether the parameters require gradients. At first they do not."""
        self._runner.set_requires_grad(bool(flag))

    def state_dict(self) -> dict[str, Tensor]:
        """The parameters and persistent buffers, detached. They share the model's memory."""
        return self._runner.state_dict()

    def load_state_dict(self, mapping: Mapping[str, object]) -> None:
        """Copies tensors, or any arrays with DLPack, into every tensor of `state_dict()`.

        Tied parameters need only one of their names. If any entry does not fit, nothing changes.
        """
        self._runner.load_state_dict(state_items(mapping))

    def save(self, path: _Path) -> None:
        """Saves the model with its current weights. If that fails, the old file stays whole."""
        self._runner.save(os.fsdecode(path))

    def method_names(self) -> list[str]:
        """The names of a TorchScript module's methods. The other kinds have only `forward`."""
        return self._runner.method_names()

    def method(self, name: str) -> Program:
        """A program that runs another method of the same module, on the same weights."""
        other = object.__new__(Program)
        other._runner = self._runner.method(name)
        return other

    def train(self, mode: bool = True) -> Program:
        """Sets a TorchScript module's training mode. Other models refuse: the export fixed it."""
        self._runner.set_training(bool(mode))
        return self

    def eval(self) -> Program:
        """`train(False)`."""
        return self.train(False)


def state_items(mapping: Mapping[str, object]) -> list[tuple[str, Tensor]]:
    """The argument of any `load_state_dict`, as the compiled module takes it."""
    if not isinstance(mapping, Mapping):
        raise TypeError(f"load_state_dict: `mapping` must be a mapping, not {type(mapping)}")
    for name, value in mapping.items():
        if isinstance(value, Mapping | list):
            raise TypeError(
                f"load_state_dict: {name!r} is not a tensor; the state must be a flat dict "
                "as from tensorx's state_dict, not one like torch.optim's nested dict"
            )
    return [(name, shared(array)) for name, array in mapping.items()]


def _path_or_contents(file: _File) -> str | bytes:
    """`bytes` are contents if they hold a NUL: every model's file has one, and no path does."""
    if isinstance(file, (bytearray, memoryview)) or (isinstance(file, bytes) and b"\0" in file):
        return bytes(file)
    if isinstance(file, (str, bytes, os.PathLike)) or not hasattr(file, "read"):
        return os.fsdecode(file)  # type: ignore[arg-type]
    return bytes(file.read())


def _plain(value: Any) -> object:
    """Turns another library's array into a tensor, and a mapping or a dataclass into a dict."""
    if hasattr(value, "__dlpack__"):
        return from_dlpack(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    return value


def _flat(operation: str, inputs: Iterable[object]) -> list[Tensor]:
    if hasattr(inputs, "__dlpack__"):
        raise TypeError(f"{operation}: `inputs` must be a list of tensors, not one tensor")
    return [shared(array) for array in inputs]
