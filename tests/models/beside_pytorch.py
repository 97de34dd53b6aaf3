"""Runs a program and its model side by side, and compares values and gradients."""

import tensorx as tx
import torch
from torch.utils import _pytree as pytree


def theirs(tensor):
    return torch.from_dlpack(tensor.detach().copy())


def ours(tensor):
    """A copy with the same strides, which requires a gradient if `tensor` does."""
    copy = tx.from_dlpack(tensor.detach().clone())
    return copy.set_requires_grad(True) if tensor.requires_grad else copy


def with_torch_tensors(value):
    return pytree.tree_map_only(tx.Tensor, theirs, value)


def assert_same(got, expected, **tolerance):
    got, structure = pytree.tree_flatten(with_torch_tensors(got))
    expected, expected_structure = pytree.tree_flatten(expected)
    assert structure == expected_structure
    for one, other in zip(got, expected, strict=True):
        if isinstance(other, torch.Tensor):
            torch.testing.assert_close(one, other.detach(), equal_nan=True, **tolerance)
        else:
            assert (one, type(one)) == (other, type(other))


def assert_identical(got, expected):
    """The same dtype, strides and bits. Any NaN stands for another."""
    for place, (one, other) in enumerate(zip(got, expected, strict=True)):
        assert (one.shape, one.strides) == (other.shape, other.stride()), place
        one, other = theirs(one), other.detach()
        torch.testing.assert_close(one, other, rtol=0, atol=0, equal_nan=True)
        assert torch.equal(*(it.real.nan_to_num().signbit() for it in (one, other))), place


def tensors_in(value):
    return [
        leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, (torch.Tensor, tx.Tensor))
    ]


def assert_agree(program, model, args, keywords=None, plain=lambda result: result, **tolerance):
    """Compares the results, the inputs and state afterwards, and the gradients of a random sum.

    Floating inputs are made to require a gradient. `plain` turns the model's result into tuples,
    lists and dicts.
    """
    inputs = args, keywords or {}
    for tensor in tensors_in(inputs):
        tensor.requires_grad_(tensor.is_floating_point())
    our_inputs = pytree.tree_map_only(torch.Tensor, ours, inputs)
    program.set_requires_grad(True)
    model.requires_grad_(True)
    torch.manual_seed(1)
    got = program(*our_inputs[0], **our_inputs[1])
    torch.manual_seed(1)
    expected = plain(model(*inputs[0], **inputs[1]))
    assert_same(got, expected, **tolerance)
    assert_same(our_inputs, inputs, **tolerance)
    state, buffers = dict(model.named_parameters()), dict(model.named_buffers())
    assert_same(dict(sorted(program.buffers().items())), dict(sorted(buffers.items())), **tolerance)
    parameters = program.parameters()
    assert sorted(parameters) == sorted(state)

    outputs = list(zip(tensors_in(got), tensors_in(expected), strict=True))
    assert [one.requires_grad for one, _ in outputs] == [
        other.requires_grad for _, other in outputs
    ]
    outputs = [
        (one, other, torch.randn_like(other)) for one, other in outputs if other.requires_grad
    ]
    leaves = [(parameters[name], tensor) for name, tensor in state.items()]
    leaves += zip(tensors_in(our_inputs), tensors_in(inputs), strict=True)
    leaves = [pair for pair in leaves if pair[1].requires_grad]
    our_outputs, their_outputs, seeds = zip(*outputs, strict=True)
    our_leaves, their_leaves = zip(*leaves, strict=True)
    gradients = tx.gradients(our_outputs, our_leaves, [ours(seed) for seed in seeds])
    expected = torch.autograd.grad(their_outputs, their_leaves, seeds, materialize_grads=True)
    assert_same(tuple(gradients), expected, **tolerance)
