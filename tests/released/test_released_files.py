"""Today's library opens the safetensors files that each release wrote with write_files.c."""

import ctypes
import struct
from pathlib import Path

import pytest
import tensorx as tx

KEPT = Path(__file__).with_name("kept")
# The format's name, tensorx's name and the width in bits, in the order of write_files.c.
DTYPES = [
    *[(f"I{bits}", f"int{bits}", bits) for bits in (8, 16, 32, 64)],
    *[(f"U{bits}", f"uint{bits}", bits) for bits in (8, 16, 32, 64)],
    *[(f"F{bits}", f"float{bits}", bits) for bits in (16, 32, 64)],
    ("BF16", "bfloat16", 16),
    ("C64", "complex64", 64),
    ("F8_E4M3", "float8_e4m3fn", 8),
    ("F8_E4M3FNUZ", "float8_e4m3fnuz", 8),
    ("F8_E5M2", "float8_e5m2", 8),
    ("F8_E5M2FNUZ", "float8_e5m2fnuz", 8),
    ("F8_E8M0", "float8_e8m0fnu", 8),
    ("F6_E2M3", "float6_e2m3fn", 6),
    ("F6_E3M2", "float6_e3m2fn", 6),
    ("F4", "float4_e2m1fn", 4),
]
# Eight elements take as many bytes as one takes bits.
TENSORS = {
    name: (dtype, (2, 4), bytes(range(first, first + bits)))
    for first, (name, dtype, bits) in enumerate(DTYPES)
} | {
    "BOOL": ("bool", (2, 4), bytes([1, 0, 0, 1, 1, 1, 0, 1])),
    "0-d": ("float64", (), struct.pack("<d", -2.5)),
    "empty": ("float32", (0, 3), b""),
    'größe/"transposed"': ("int32", (3, 2), struct.pack("<6i", 1, 4, 2, 5, 3, 6)),
}


@pytest.mark.parametrize("path", ["single.safetensors", "model.safetensors.index.json", "."])
def test_a_file_an_index_and_a_folder_open_whole(commit, path):
    file = tx.Safetensors(KEPT / commit[:7] / path)
    assert sorted(file) == sorted(TENSORS)
    for name, (dtype, shape, data) in TENSORS.items():
        for tensor in file[name], file.copy(name, "cpu"):
            assert (str(tensor.dtype), tensor.shape) == (dtype, shape)
            assert ctypes.string_at(tensor.data_ptr(), len(data)) == data, name
    assert file.metadata == {"format": "pt", "nothing": "", "größe": 'two\n"lines"'}


def test_a_file_with_no_tensors_opens(commit):
    file = tx.Safetensors(KEPT / commit[:7] / "no-tensors.safetensors")
    assert (list(file), file.metadata) == ([], {})
