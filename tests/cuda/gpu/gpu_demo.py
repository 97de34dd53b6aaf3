"""The digits demo with PyTorch as the owner of the images, so that they can be on a GPU."""

import ctypes
import json
from pathlib import Path

import tensorx as tx
import torch

HERE = Path(__file__).parent
# A capsule keeps the address of its name, so these must outlive it.
UNUSED, TAKEN = b"dltensor_versioned", b"used_dltensor_versioned"


def give(tensor: torch.Tensor) -> ctypes.c_void_p:
    # PyTorch before 2.9 knows only DLPack's unversioned form, so tensorx converts each way.
    capsule = ctypes.py_object(tx.from_dlpack(tensor).__dlpack__(max_version=(1, 0)))
    unpack = ctypes.pythonapi["PyCapsule_GetPointer"]
    unpack.restype = ctypes.c_void_p
    managed = ctypes.c_void_p(unpack(capsule, UNUSED))
    ctypes.pythonapi.PyCapsule_SetName(capsule, TAKEN)
    return managed


def take(managed: int) -> torch.Tensor:
    pack = ctypes.pythonapi["PyCapsule_New"]
    pack.restype = ctypes.py_object
    return torch.from_dlpack(tx.from_dlpack(pack(ctypes.c_void_p(managed), UNUSED, None)))


def accuracy_on(device: str) -> float:
    """Trains in C on `device`, with no copy, and scores the weights on every fifth image."""
    digits = json.loads((HERE / "digits.json").read_text())
    images = (torch.tensor(digits["images"]) / 16).to(device)
    labels = torch.tensor(digits["labels"]).to(device)
    held_out = torch.arange(len(labels), device=device) % 5 == 0
    inputs = [images[~held_out], labels[~held_out]]

    trainer, handles = ctypes.CDLL(str(HERE / "libdigits.so")), tx.live_tensor_count()
    trainer.tx_last_error.restype = ctypes.c_char_p
    exports, addresses = (ctypes.c_void_p * 4)(), (ctypes.c_void_p * 6)()
    if trainer.digits_train(*map(give, inputs), exports, addresses) != 0:
        raise RuntimeError(trainer.tx_last_error().decode())
    w1, b1, w2, b2 = weights = list(map(take, exports))
    assert [tensor.data_ptr() for tensor in inputs + weights] == list(addresses)
    assert w1.device == images.device and tx.live_tensor_count() == handles

    hidden = torch.addmm(b1, images[held_out], w1.T).relu()
    guesses = torch.addmm(b2, hidden, w2.T).argmax(1)
    return float((guesses == labels[held_out]).float().mean())
