"""The classes of `tensorx.cuda`, and its functions that give or take them."""

from __future__ import annotations

import operator
import threading
from typing import Any, NamedTuple

from ._native import Tensor
from ._native import cuda as _native

_LEGACY = 1


class DeviceInfo(NamedTuple):
    """A GPU, as the driver describes it. Its memory is in bytes."""

    index: int  # type: ignore[assignment]  # hides tuple.index
    name: str
    total_memory: int
    compute_capability: tuple[int, int]


class MemoryInfo(NamedTuple):
    """The bytes of a whole GPU, other processes included."""

    used: int
    total: int


class MemoryStats(NamedTuple):
    """A GPU's memory. The first two figures cover the whole GPU.

    The other four are libtorch's, and are 0 until libtorch is loaded.
    """

    used_bytes: int
    total_bytes: int
    active_bytes: int
    peak_active_bytes: int
    reserved_bytes: int
    peak_reserved_bytes: int


def devices() -> list[DeviceInfo]:
    """Every GPU, in CUDA's order; none if there is no usable driver."""
    return [DeviceInfo(*fields) for fields in _native.devices(only_usable=False)]


def usable_devices() -> list[DeviceInfo]:
    """The GPUs that pass `probe_device`, with a warning for each one left out."""
    return [DeviceInfo(*fields) for fields in _native.devices(only_usable=True)]


def memory_info(index: int = 0) -> MemoryInfo:
    """The used and total bytes of a GPU. PyTorch's `mem_get_info` gives free and total instead."""
    return MemoryInfo(*_native.memory_info(index))


def memory_stats(index: int = 0) -> MemoryStats:
    """All of a GPU's memory figures. It never loads libtorch."""
    return MemoryStats(*_native.memory_stats(index))


def _handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    else:
        # PyTorch's name for the handle, then CuPy's.
        stream = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if isinstance(stream, bool) or not hasattr(stream, "__index__"):
        raise TypeError(f"expected a CUDA stream or its handle, got {type(stream).__name__}")
    return operator.index(stream) or _LEGACY


def _index_of(stream: Any) -> int:
    """The GPU that a stream says it is on, as ours, PyTorch's and CuPy's do; else 0."""
    if isinstance(stream, Stream):
        return stream.index
    return max(getattr(stream, "device_index", getattr(stream, "device_id", 0)), 0)


class _Replaced(threading.local):
    """The streams that the thread's `with` blocks will put back, innermost last."""

    def __init__(self) -> None:
        self.streams: list[Stream] = []


_replaced = _Replaced()


class Stream:
    """A stream of one GPU. In a `with` block, the thread's operators queue their work on it.

    `Stream(index)` is one of those that libtorch keeps, as `torch.cuda.Stream(index)` is.
    """

    __slots__ = ("_handle", "_index", "_owner")

    def __init__(self, index: int = 0) -> None:
        self._handle = _native.pool_stream(index)
        self._index = index
        self._owner: object = None

    @classmethod
    def adopt(cls, stream: Any, index: int | None = None) -> Stream:
        """Another library's stream, or a `cudaStream_t` as an integer.

        `index` is the stream's GPU. By default it is read from `stream`, or is 0. You must keep the
        stream alive while it is current, and while any tensor or graph made under it lives.
        """
        adopted = object.__new__(cls)
        adopted._handle, adopted._owner = _handle_of(stream), stream
        adopted._index = _index_of(stream) if index is None else operator.index(index)
        return adopted

    @property
    def handle(self) -> int:
        """The `cudaStream_t`, as `__dlpack__` takes it: 1 for the legacy default stream."""
        return self._handle

    @property
    def index(self) -> int:
        """Its GPU."""
        return self._index

    def wait_for(self, producer: Any) -> None:
        """Makes later work on it wait for the work now queued on `producer`, a stream of its GPU.

        The host does not wait.
        """
        _native.stream_wait(self._index, self._handle, _handle_of(producer))

    def synchronize(self) -> None:
        """Blocks until the work queued on it has finished."""
        _native.stream_synchronize(self._index, self._handle)

    def __cuda_stream__(self) -> tuple[int, int]:
        return (0, self._handle)

    def __enter__(self) -> Stream:
        before = current_stream(self._index)
        set_current_stream(self)
        _replaced.streams.append(before)
        return self

    def __exit__(self, *_: object) -> None:
        set_current_stream(_replaced.streams.pop())

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Stream):
            return NotImplemented
        return (self._index, self._handle) == (other._index, other._handle)

    def __hash__(self) -> int:
        return hash((self._index, self._handle))

    def __repr__(self) -> str:
        return f"Stream(index={self._index}, handle={self._handle:#x})"


def current_stream(index: int = 0) -> Stream:
    """The stream that the thread's operators use on a GPU. PyTorch's is the same one."""
    return Stream.adopt(_native.current_stream(index), index)


def set_current_stream(stream: Any, index: int | None = None) -> None:
    """Makes the thread's operators use `stream`, which is anything that `Stream.adopt` takes.

    As in PyTorch, the new stream does not wait for the previous one: see `Stream.wait_for`.
    """
    adopted = Stream.adopt(stream, index)
    _native.set_current_stream(adopted.index, adopted.handle)


def wait_for_stream(tensor: Tensor, stream: Any) -> None:
    """Makes our later use of `tensor` wait for the work now queued on `stream`."""
    _native.wait_for_stream(tensor, _handle_of(stream))


def record_stream(tensor: Tensor, stream: Any) -> None:
    """Says that `stream` uses `tensor`, so that its memory is not reused before that work ends.

    Call it for a tensor that was made on another stream. It works on foreign memory too.
    """
    _native.record_stream(tensor, _handle_of(stream))
