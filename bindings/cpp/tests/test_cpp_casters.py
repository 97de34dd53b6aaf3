"""The pybind11 and nanobind casters, through caster_module.cpp."""

import gc
import importlib
import weakref

import numpy as np
import pytest
import torch


@pytest.fixture(params=["with_pybind11", "with_nanobind"])
def module(request, cpp_build, monkeypatch):
    monkeypatch.syspath_prepend(cpp_build)
    module = importlib.import_module(request.param)
    before = module.live()
    yield module
    if module.live() != before:
        gc.collect()
    assert module.live() == before


def floats(*values):
    return np.array(values, np.float32)


def test_memory_is_shared_both_ways(module):
    source = torch.arange(6.0)[::2]
    module.set(source, 1)
    assert source.tolist() == [0, 9, 4]
    assert module.as_numpy(source).ctypes.data == source.data_ptr()
    assert torch.from_dlpack(module.same(source)).data_ptr() == source.data_ptr()
    array = floats(1, 2, 3)
    assert module.as_torch(array).data_ptr() == array.ctypes.data
    assert module.as_numpy(array[::-1]).tolist() == [3, 2, 1]
    assert repr(module.same(array)) == "tensor([1.0, 2.0, 3.0], dtype=float32)"


@pytest.mark.parametrize("version", [None, (1, 0)])
def test_a_capsule_holds_the_memory_until_it_is_dropped(module, version):
    array = floats(1)
    alive = weakref.ref(array)
    capsule = module.same(array).__dlpack__(max_version=version)
    assert ("versioned" in repr(capsule)) == (version is not None)
    del array
    assert alive() is not None
    del capsule
    assert alive() is None


def test_a_bare_capsule_is_used_once(module):
    capsule = floats(4).__dlpack__(max_version=(1, 0))
    assert module.as_numpy(capsule).tolist() == [4]
    with pytest.raises(BufferError, match="has been used"):
        module.same(capsule)


def test_containers_and_autograd(module):
    assert np.from_dlpack(module.stack([floats(1), torch.ones(1) * 2])).tolist() == [[1], [2]]
    assert np.from_dlpack(module.slope(floats(1, 3))).tolist() == [2, 6]
    with pytest.raises((BufferError, TypeError)):
        module.stack([torch.ones(1, requires_grad=True)])


def test_read_only_memory_stays_so(module):
    array = np.frombuffer(bytes(8), np.float32)
    with pytest.raises(ValueError, match="read-only"):
        module.set(array, 0)
    assert not module.as_numpy(array).flags.writeable
    module.as_torch(array).fill_(1)
    assert array.tolist() == [0, 0]
    with pytest.raises(BufferError) as caught:
        module.same(array).__dlpack__(copy=False)
    assert isinstance(caught.value, ValueError)


def test_an_old_producer_is_read_only_and_a_gpu_one_is_told_the_stream(module):
    streams = []

    class Old:
        def __dlpack__(self, stream=None):
            streams.append(stream)
            return floats(5).__dlpack__()

    class OnGpu(Old):
        def __dlpack_device__(self):
            return 2, 0

    assert not module.as_numpy(Old()).flags.writeable
    assert module.as_numpy(OnGpu()).tolist() == [5]
    assert streams == [None, 1]


def test_the_export_follows_the_protocol(module):
    array = floats(1)
    export = module.same(array)
    assert export.__dlpack_device__() == (1, 0)
    assert not np.shares_memory(np.from_dlpack(export, copy=True), array)
    assert np.shares_memory(np.from_dlpack(export, device="cpu", copy=False), array)
    export.__dlpack__(stream=-1)
    with pytest.raises(ValueError, match="None or -1"):
        export.__dlpack__(stream=0)
    with pytest.raises(TypeError, match="max_version"):
        export.__dlpack__(max_version=1)
    with pytest.raises(TypeError):
        type(export)()


@pytest.mark.parametrize(
    ("make", "kind", "words"),
    [
        (lambda: [1.0], TypeError, "incompatible"),
        (lambda: None, TypeError, "incompatible"),
        (lambda: np.zeros(2), TypeError, "float64, not float32"),
        (lambda: torch.zeros(2, 2), ValueError, "rank 2, not 1"),
        (lambda: torch.zeros(1), IndexError, "position 1"),
        (lambda: torch.zeros(2, requires_grad=True), BufferError, "detach"),
        (lambda: torch.tensor([1 + 2j]).conj().imag, BufferError, "resolve_neg"),
        (lambda: torch.tensor([1 + 2j]).conj(), BufferError, "conjugate"),
        (lambda: torch._efficientzerotensor(2), BufferError, "zeroed"),
    ],
)
def test_bad_input_raises_pythons_own_exception(module, make, kind, words):
    with pytest.raises(kind, match=words):
        module.set(make(), 1)


def test_returning_an_empty_handle_raises(module):
    with pytest.raises(ValueError, match="empty"):
        module.empty()


def test_one_backward_pass_runs_through_python_and_the_extension(module):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    module.squared(3 * x).sum().backward()
    assert x.grad.tolist() == [18, 36]
    with pytest.raises(TypeError, match="no subclass"):
        module.squared(x.as_subclass(type("Own", (torch.Tensor,), {})))
