"""Values and gradients of whole architectures, at other sizes than they were exported with."""

import io
from collections.abc import Mapping

import pytest
import tensorx as tx
import torch
from architectures import ARCHITECTURES, SLICE
from beside_pytorch import assert_agree, assert_same
from extent import IS_WHOLE


def plain(result):
    return dict(result) if isinstance(result, Mapping) else result


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ARCHITECTURES if IS_WHOLE else SLICE)
def test_values_and_gradients_are_pytorchs(name):
    torch.manual_seed(0)
    model, inputs, dims = ARCHITECTURES[name]()
    file = io.BytesIO()
    torch.export.save(torch.export.export(model, (), inputs(0), dynamic_shapes=dims), file)
    program = tx.Program(file.getvalue())
    for given in inputs(0), inputs(1), inputs(1):
        with tx.no_grad(), torch.no_grad():
            torch.manual_seed(1)
            got = program(**given)
            torch.manual_seed(1)
            assert_same(got, plain(model(**given)), rtol=1e-4, atol=1e-4)
    assert_agree(program, model, (), inputs(1), plain, rtol=1e-4, atol=1e-4)
