"""PyTorch's own samples of its operators and modules, exported and then run beside PyTorch.

A sample counts if PyTorch can export, save and run it. `make test` takes one sample of
every 40th entry, and `make test-models-whole` up to three of each, and one more that is decomposed.
"""

import contextlib
import io
import itertools
import re

import pytest
import tensorx as tx
import torch
from beside_pytorch import assert_same, tensors_in
from extent import IS_WHOLE
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.common_modules import module_db
from torch.utils import _pytree as pytree

UNINITIALIZED = ("empty", "new_empty", "resize")
# What does not run, with the words that say why.
REFUSED = {
    # It reads its input's storage past the input's own elements, which DLPack does not hand over.
    "as_strided.partial_views": "out of bounds for storage",
    # Its input is empty and has one dim.
    "nn.functional.batch_norm": "needs a batch and a channel dimension",
    "nn.functional.linear_cross_entropy.chunked": "only Python defines",
    "nn.functional.linear_cross_entropy.chunked_none": "only Python defines",
}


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


def exported(model, decomposed):
    """The archive, the inputs and PyTorch's results, unless PyTorch fails."""
    try:
        inputs = [copy_with_layout(leaf) for leaf in tensors_in(model.leaves)]
        program, file = torch.export.export(model, tuple(inputs)), io.BytesIO()
        program = program.run_decompositions() if decomposed else program
        torch.export.save(program, file)
        torch.manual_seed(0)
        with torch.no_grad():
            return file.getvalue(), inputs, program.module()(*map(copy_with_layout, inputs))
    except Exception:
        return None


def fault(name, archive, inputs, expected):
    try:
        program = tx.Program(archive)
        # Here they would run, since PyTorch is imported, but a C program lacks them.
        others = set(re.findall(rb'"torch\.ops\.(?!aten|higher_order)([\w.]+)', archive))
        assert not others, f"only Python defines {others}"
        torch.manual_seed(0)
        with tx.no_grad():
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
@pytest.mark.parametrize("decomposed", [False, True] if IS_WHOLE else [False])
@pytest.mark.filterwarnings("ignore")
def test_the_samples_give_pytorchs_results(entries, samples, decomposed):
    tried, passed, faults = 0, 0, {}
    count = 3 if IS_WHOLE and not decomposed else 1
    for info in entries if IS_WHOLE else entries[::40]:
        name = getattr(info, "full_name", info.name)
        torch.manual_seed(0)
        # The first samples tend to be the simplest.
        with contextlib.closing(samples(info)) as every:
            chosen = list(itertools.islice(every, 2 * count + 1))[::-2][:count]
        for case in filter(None, (exported(model, decomposed) for model in chosen)):
            tried += 1
            if (found := fault(name, *case)) is None:
                passed += 1
            elif name not in REFUSED or REFUSED[name] not in found:
                faults[name] = found
    print(f"{passed} of {tried} samples give PyTorch's results")
    assert not faults, "\n".join(f"{name}: {found}" for name, found in faults.items())
    assert passed > 0.9 * tried
