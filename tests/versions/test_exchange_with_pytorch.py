"""Memory passes both ways whether or not this PyTorch knows DLPack's versioned form."""

import pytest
import tensorx as tx
import torch

DTYPES = [torch.bool, torch.uint8, torch.int64, torch.bfloat16, torch.float32, torch.complex64]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_strided_tensor_goes_there_and_back_with_no_copy(dtype):
    theirs = torch.arange(12).to(dtype).reshape(3, 4).T[1:]
    back = torch.from_dlpack(tx.from_dlpack(theirs))
    assert (back.data_ptr(), back.stride(), back.dtype) == (theirs.data_ptr(), (1, 4), dtype)
    assert torch.equal(back, theirs)


def test_a_write_of_ours_shows_in_pytorch():
    theirs = torch.ones(3)
    ours = tx.from_dlpack(theirs)
    ours.add_(ours)
    assert theirs.tolist() == [2, 2, 2]


@pytest.mark.parametrize(
    "view", [torch.conj, lambda z: z.conj().imag], ids=["conjugate", "negated"]
)
def test_a_view_whose_values_are_not_in_its_memory_is_refused(view):
    with pytest.raises((BufferError, RuntimeError, ValueError), match="conj|neg"):
        tx.from_dlpack(view(torch.tensor([1 + 2j])))
