"""`from_torch` and `to_torch`."""

import weakref

import numpy as np
import pytest
import tensorx
import torch


def test_one_backward_pass_runs_through_both_from_either_end():
    x, w = torch.tensor([1.0, 2.0], requires_grad=True), tensorx.tensor(3.0, requires_grad=True)
    (tensorx.from_torch(x * x) * w).to_torch().sum().backward()
    assert (x.grad.tolist(), w.grad.item()) == ([6, 12], 5)
    tensorx.from_torch(x * w.to_torch()).sum().backward()
    assert (tensorx.from_torch(x).grad.tolist(), w.to_torch().grad.item()) == ([9, 15], 8)


def test_it_is_the_tensor_itself():
    x = torch.nn.Parameter(torch.ones(2))
    assert tensorx.from_torch(x).to_torch() is x
    inner = x * 2
    squared = inner * inner
    tensorx.from_torch(inner).add_(1)
    assert inner.tolist() == [3, 3]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        squared.sum().backward()


@pytest.mark.parametrize("from_pytorch", [True, False])
def test_the_layout_is_fixed_and_the_memory_stays(from_pytorch):
    ours = tensorx.from_torch(torch.ones(2, 1 << 20)) if from_pytorch else tensorx.ones(2, 1 << 20)
    theirs = ours.to_torch()
    for change in theirs.t_, lambda: theirs.resize_(5), lambda: theirs.untyped_storage().resize_(0):
        with pytest.raises(RuntimeError):
            change()
    assert theirs.shape == ours.shape
    theirs.data = torch.zeros(1)
    assert np.asarray(ours).sum() == 2 << 20


def watched():
    """A tensor of ones, and a function that tells whether its memory is still there."""
    array = np.ones(4)
    alive = weakref.ref(array)
    return torch.from_numpy(array), lambda: alive() is not None


HANDLES = {
    "itself": lambda ours: ours,
    "a view": lambda ours: ours[:],
    "an array": np.asarray,
    "a result that is its argument": lambda ours: ours.flatten().to("float64"),
    "the same by name": lambda ours: tensorx.call("aten::contiguous", ours),
    "the same in a list": lambda ours: tensorx.call("aten::atleast_1d.Sequence", [ours])[0],
}
MOVES = {
    "share_memory_": torch.Tensor.share_memory_,
    "data": lambda theirs: setattr(theirs, "data", torch.zeros(4, dtype=theirs.dtype)),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("handle", [*HANDLES, "a gradient"])
def test_old_memory_lasts_while_it_is_used_and_no_longer(handle, move):
    theirs, is_alive = watched()
    if handle in HANDLES:
        ours = HANDLES[handle](tensorx.from_torch(theirs))
    else:
        leaf = torch.zeros_like(theirs, requires_grad=True)
        leaf.grad = theirs
        ours = tensorx.from_torch(leaf).grad
        del leaf
    MOVES[move](theirs)
    assert is_alive() and np.asarray(ours).tolist() == [1] * 4
    del ours, theirs
    tensorx.from_torch(torch.ones(1))
    assert not is_alive()


def test_libtorchs_own_memory_outlasts_share_memory_():
    ours = tensorx.arange(1 << 24) * 1
    earlier_view = np.asarray(ours[5:])
    assert ours.to_torch().share_memory_().is_shared()
    assert earlier_view[0] == 5


@pytest.mark.parametrize("strategy", ["file_descriptor", "file_system"])
def test_memory_that_processes_share_stays_where_it_is(strategy, monkeypatch):
    monkeypatch.setattr(torch.multiprocessing, "_sharing_strategy", strategy)
    theirs = torch.ones(2).share_memory_()
    ours = tensorx.from_torch(theirs)
    assert theirs.is_shared()
    theirs.share_memory_().add_(1)
    assert np.asarray(ours).tolist() == [2, 2]


def test_memory_that_is_copied_on_write_does_not_move():
    original = torch.ones(2)
    theirs = original._lazy_clone()
    ours = tensorx.from_torch(theirs)
    theirs.add_(1)
    assert (np.asarray(ours).tolist(), original.tolist()) == ([2, 2], [1, 1])


def test_pytorch_gets_a_copy_of_read_only_memory():
    array = np.ones(2)
    array.flags.writeable = False
    ours = tensorx.from_dlpack(array).set_requires_grad(True)
    theirs = ours.to_torch().mul_(4)
    theirs.sum().backward()
    assert (array.tolist(), ours.grad.tolist()) == ([1, 1], [4, 4])


def test_a_tensor_with_no_memory_of_its_own_is_refused():
    with torch._subclasses.FakeTensorMode():
        fake = torch.ones(2)
    for refused in fake, torch.ones(2).as_subclass(type("Own", (torch.Tensor,), {})), np.ones(2):
        with pytest.raises(TypeError, match="no subclass"):
            tensorx.from_torch(refused)
    with pytest.raises(NotImplementedError, match="on meta"):
        tensorx.from_torch(torch.ones(2, device="meta"))
    with pytest.raises(NotImplementedError, match="vmap"):
        torch.vmap(tensorx.from_torch)(torch.ones(2))


def test_a_process_exits_with_graphs_alive(in_new_process):
    script = """
        import tensorx, torch
        schema = "lab::f(Tensor x) -> Tensor"
        tensorx.define_operator(schema, lambda x, y: y.copy_(x), "()->()", print)
        x = torch.tensor(2.0, requires_grad=True)
        kept = tensorx.call("lab::f", tensorx.from_torch(tensorx.torch_operator("lab::f")(x)))
        print(kept.to_torch().item())
    """
    assert in_new_process(script) == "2.0\n"
