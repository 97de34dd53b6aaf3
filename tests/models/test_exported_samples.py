"""PyTorch's own samples of its operators and modules, exported and then run beside PyTorch.

A sample counts if PyTorch can export, save and run it. `make test` takes every 40th entry.
EXPORT_SAMPLES sets how many samples of each are taken, and EXPORT_DECOMPOSED=1 decomposes them.
"""

import io
import itertools
import os
import warnings

import pytest
import tensorx as tx
import torch
from beside_pytorch import assert_same, tensors_in
from extent import IS_WHOLE
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.utils import _pytree as pytree

SAMPLES = int(os.environ.get("EXPORT_SAMPLES", "1"))
DECOMPOSED = os.environ.get("EXPORT_DECOMPOSED") == "1"
UNINITIALIZED = ("empty", "new_empty", "resize")
# What tensorx refuses, with the words of its refusal.
REFUSED = {}


class Applied(torch.nn.Module):
    """`function` with all its arguments fixed but the tensors."""

    def __init__(self, function, args, keywords):
        super().__init__()
        self.function = function
        self.leaves, self.structure = pytree.tree_flatten((args, keywords))

    def forward(self, *tensors):
        given = iter(tensors)
        leaves = [next(given) if torch.is_tensor(leaf) else leaf for leaf in self.leaves]
        args, keywords = pytree.tree_unflatten(leaves, self.structure)
        return pytree.tree_leaves(self.function(*args, **keywords))


def operator_samples(info):
    dtypes = info.supported_dtypes("cpu")
    dtype = next((it for it in (torch.float32, torch.int64, *dtypes) if it in dtypes), None)
    for sample in info.sample_inputs("cpu", dtype) if dtype else ():
        yield Applied(info.op, (sample.input, *sample.args), sample.kwargs)


def module_samples(info):
    for sample in info.module_inputs_func(info, "cpu", torch.float32, False, True):
        made, called = sample.constructor_input, sample.forward_input
        if called is not None:
            yield Applied(info.module_cls(*made.args, **made.kwargs), called.args, called.kwargs)


def copy_with_layout(tensor):
    copy = torch.empty(0, dtype=tensor.dtype)
    storage = tensor.untyped_storage().clone()
    return copy.set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def exported(model):
    """The archive, the inputs and PyTorch's results, unless PyTorch fails."""
    try:
        inputs = [copy_with_layout(leaf) for leaf in tensors_in(model.leaves)]
        program, file = torch.export.export(model, tuple(inputs)), io.BytesIO()
        program = program.run_decompositions() if DECOMPOSED else program
        torch.export.save(program, file)
        torch.manual_seed(0)
        with torch.no_grad():
            return file.getvalue(), inputs, program.module()(*map(copy_with_layout, inputs))
    except Exception:
        return None


def fault(name, archive, inputs, expected):
    try:
        program = tx.Program(archive)
        torch.manual_seed(0)
        got = program(*inputs)
        if name.startswith(UNINITIALIZED):
            assert [it.shape for it in got] == [it.shape for it in expected]
        elif any(it.layout != torch.strided for it in tensors_in(expected)):
            assert_same([tx.call("to_dense", it) for it in got], [it.to_dense() for it in expected])
        else:
            assert_same(got, expected)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


@pytest.mark.parametrize(
    ("entries", "samples"),
    [(op_db, operator_samples), (module_db, module_samples)],
    ids=["op_db", "module_db"],
)
def test_the_samples_give_pytorchs_results(entries, samples):
    tried, passed, faults = 0, 0, {}
    for info in entries if IS_WHOLE else entries[::40]:
        name = getattr(info, "full_name", info.name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.manual_seed(0)
            # The first samples tend to be the simplest.
            chosen = list(itertools.islice(samples(info), 2 * SAMPLES + 1))[::-2][:SAMPLES]
            for case in filter(None, map(exported, chosen)):
                tried += 1
                if (found := fault(name, *case)) is None:
                    passed += 1
                elif name not in REFUSED or REFUSED[name] not in found:
                    faults[name] = found
                    print(name, found[:400], flush=True)
    print(f"{passed} of {tried} samples give PyTorch's results")
    assert faults == {} and passed > 0.9 * tried
