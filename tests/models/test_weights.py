"""Files of weights, against what PyTorch and NumPy wrote into them."""

import argparse
import collections
import ctypes
import io
import json
import os
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import tensorx as tx
import torch
from archive_edits import rewritten
from beside_pytorch import assert_same

LAYOUTS = pytest.mark.parametrize("is_zip", [True, False], ids=["zip", "legacy"])
TORCH_DTYPES = (
    "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64 complex128"
)
NUMPY_DTYPES = "b1 i1 i2 i4 i8 u1 u2 u4 u8 f2 f4 f8 c8 c16"
RARE_DTYPES = "complex32 float8_e8m0fnu float4_e2m1fn_x2"
NEWER_DTYPES = "uint16 uint32 uint64 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz"


def saved(value, is_zip=True, **options):
    file = io.BytesIO()
    torch.save(value, file, _use_new_zipfile_serialization=is_zip, **options)
    return file.getvalue()


def npy(array, **options):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, **options)
    return file.getvalue()


@LAYOUTS
@pytest.mark.parametrize("name", f"{TORCH_DTYPES} {NEWER_DTYPES} {RARE_DTYPES}".split())
def test_every_dtype_keeps_its_bits(name, is_zip):
    dtype = getattr(torch, name)
    bytes_ = torch.arange(6 * dtype.itemsize, dtype=torch.uint8) % (2 if name == "bool" else 99)
    tensor = bytes_.view(dtype).reshape(2, 3)
    loaded = tx.load_weights(saved({"t": tensor}, is_zip))["t"]
    assert (str(loaded.dtype), loaded.shape) == (name.replace("_x2", "x2"), (2, 3))
    assert ctypes.string_at(loaded.data_ptr(), tensor.nbytes) == bytes(tensor.untyped_storage())


@LAYOUTS
@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_views_and_shared_storage(is_zip, protocol, tmp_path):
    base, waves = torch.randn(4, 6), torch.randn(3, dtype=torch.complex64)
    tensors = {
        "base": base,
        "turned": base.T,
        "part": base[1:, ::2],
        "one": base[2, 3],
        "repeated": base[0].expand(3, 6),
        "empty": base[4:],
        "parameter": torch.nn.Parameter(torch.randn(2)),
        "conjugate": waves.conj(),
        "negative": torch._neg_view(base),
    }
    tensors["parameter"].note = "an attribute"
    (tmp_path / "w.bin").write_bytes(saved(tensors, is_zip, pickle_protocol=protocol))
    loaded = tx.load_weights(tmp_path / "w.bin")
    assert_same(loaded, tensors)
    assert loaded["part"].data_ptr() == loaded["base"].data_ptr() + 24
    assert all(tensor.is_read_only for tensor in loaded.values())
    assert_same(loaded["base"] @ loaded["turned"], base @ base.T)
    copies = tx.load_weights(tmp_path / "w.bin", "cpu")
    copies["repeated"].add_(1)
    assert_same(copies["base"], base)


@LAYOUTS
def test_a_nested_checkpoint_gives_its_tensors(is_zip):
    model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
    optimizer = torch.optim.Adam(model.parameters())
    model(torch.randn(3, 2)).sum().backward()
    optimizer.step()
    checkpoint = {
        "model": model.state_dict(),
        "optimizer": optimizer.state_dict(),
        "history": [(0.5, torch.ones(1)), collections.defaultdict(list, größe=torch.zeros(1))],
        "settings": argparse.Namespace(rate=0.1, best=np.float64(3), shape=torch.Size([2])),
        "others": [np.arange(3), {1, 2}, b"bytes", 2**80, None, torch.float16, (1, 2)],
    }
    checkpoint["others"].append(checkpoint["others"])
    expected = {f"model.{name}": tensor for name, tensor in model.state_dict().items()}
    for index, state in optimizer.state_dict()["state"].items():
        expected |= {f"optimizer.state.{index}.{name}": tensor for name, tensor in state.items()}
    expected |= {"history.0.1": torch.ones(1), "history.1.größe": torch.zeros(1)}
    assert_same(tx.load_weights(saved(checkpoint, is_zip)), expected)


@LAYOUTS
def test_a_trainers_objects_are_left_out_if_no_tensor_is_lost(is_zip):
    model = torch.nn.Linear(2, 2)
    settings = argparse.Namespace(backbone=model)
    checkpoint = {
        "hyper_parameters": {"backbone": model, "settings": settings},
        "state_dict": model.state_dict(),
        "callbacks": {argparse.Action: {"best": torch.ones(1)}},
    }
    expected = {f"state_dict.{name}": tensor for name, tensor in model.state_dict().items()}
    expected["callbacks.Action.best"] = torch.ones(1)
    assert_same(tx.load_weights(saved(checkpoint, is_zip)), expected)
    settings.mean = torch.zeros(3)
    with pytest.raises(ValueError, match='"hyper_parameters.settings" is a pickled argparse'):
        tx.load_weights(saved(checkpoint, is_zip))


@LAYOUTS
def test_a_dicts_attribute_is_left_out_only_if_no_tensor_is_lost(is_zip):
    batch = collections.OrderedDict(images=torch.ones(1))
    batch.images = batch["images"]
    assert_same(tx.load_weights(saved({"batch": batch}, is_zip)), {"batch.images": batch.images})
    batch.labels = torch.zeros(2)
    with pytest.raises(ValueError, match='"batch" has a tensor as an attribute'):
        tx.load_weights(saved({"batch": batch}, is_zip))


def test_one_tensor_has_the_empty_name():
    assert tx.load_weights(saved(torch.arange(2)))[""].tolist() == [0, 1]


def test_a_checkpoint_from_a_gpu_or_a_big_endian_machine(tmp_path):
    tensors = {"real": torch.randn(3).double(), "complex": torch.randn(2, dtype=torch.complex64)}

    def change(name, content):
        if "/data/" in name:
            content = (
                np.frombuffer(content, "f8" if name.endswith("0") else "f4").byteswap().tobytes()
            )
        elif name.endswith("data.pkl"):
            content = content.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0")
        return [(name, b"big" if name.endswith("byteorder") else content)]

    path = rewritten(io.BytesIO(saved(tensors)), tmp_path / "w.pt", change, zipfile.ZIP_DEFLATED)
    assert_same(tx.load_weights(path), tensors)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
@pytest.mark.parametrize("code", NUMPY_DTYPES.split())
def test_numpy_arrays(code, byte_order, order):
    values = np.arange(24).reshape(2, 3, 4) * (1 + 2j if code[0] == "c" else 1)
    array = np.array(values, byte_order + code, order=order)
    loaded = np.from_dlpack(tx.load_weights(npy(array))[""])
    assert loaded.dtype == np.dtype(code) and loaded.tolist() == array.tolist()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (3,), (2, 0, 3)])
def test_numpy_versions_and_odd_shapes(version, shape):
    assert tx.load_weights(npy(np.ones(shape), version=version))[""].shape == shape


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_numpy_archives(save, tmp_path):
    arrays = {"a/b.c": np.arange(5.0), "zeros": np.zeros((300, 1000), ">i4", order="F")}
    save(tmp_path / "w.npz", np.ones(2), labels=np.array(["x"]), things=np.array([None]), **arrays)
    with pytest.warns(UserWarning) as warnings:
        loaded = tx.load_weights(tmp_path / "w.npz")
    assert [str(it.message).split('"')[1] for it in warnings] == ["labels", "things"]
    assert sorted(loaded) == ["a/b.c", "arr_0", "zeros"]
    for name, array in arrays.items():
        np.testing.assert_array_equal(np.from_dlpack(loaded[name] + 0), array)


def test_safetensors_as_a_file_a_folder_shards_and_bytes(tmp_path):
    tensors = {"a": torch.randn(3), "b": torch.arange(4)}
    tx.save_safetensors(tmp_path / "one.bin", tensors)
    index = tmp_path / "model.safetensors.index.json"
    tx.save_safetensors(index, tensors, max_shard_bytes=16)
    for file in tmp_path / "one.bin", tmp_path, index, (tmp_path / "one.bin").read_bytes():
        assert_same(tx.load_weights(file), tensors)
        assert_same(tx.load_weights(file, "cpu"), tensors)


def test_a_hugging_face_folder_of_torch_save_files(tmp_path):
    tensors = {"a": torch.randn(3), "b": torch.arange(4)}
    index = tmp_path / "pytorch_model.bin.index.json"
    index.write_text(json.dumps({"weight_map": {name: f"{name}.bin" for name in tensors}}))
    for name, tensor in tensors.items():
        torch.save({name: tensor}, tmp_path / f"{name}.bin")
    assert_same([tx.load_weights(tmp_path), tx.load_weights(index)], [tensors, tensors])
    torch.save({"c": torch.ones(1)}, tmp_path / "b.bin")
    with pytest.raises(ValueError, match='shard "b.bin" lacks the tensor "b"'):
        tx.load_weights(tmp_path)
    index.unlink()
    torch.save(tensors, tmp_path / "pytorch_model.bin")
    assert_same(tx.load_weights(tmp_path), tensors)
    tx.save_safetensors(tmp_path / "model.safetensors", {"newer": torch.ones(1)})
    assert list(tx.load_weights(tmp_path)) == ["newer"]


def test_files_are_mapped_and_need_no_libtorch(tmp_path):
    script = """
import sys, tensorx as tx
def resident(): return int(open("/proc/self/statm").read().split()[1]) * 4096
before = resident()
tensors = [tensor for path in sys.argv[1:] for tensor in tx.load_weights(path).values()]
print(len(tensors), resident() - before < 16 << 20, "libtorch" in open("/proc/self/maps").read())
"""
    big = torch.ones(8 << 20)
    torch.save(big, tmp_path / "zip.pt")
    torch.save(big, tmp_path / "legacy.pt", _use_new_zipfile_serialization=False)
    np.save(tmp_path / "one.npy", big.numpy())
    np.savez(tmp_path / "many.npz", big.numpy())
    output = subprocess.check_output([sys.executable, "-c", script, *tmp_path.iterdir()], text=True)
    assert output == "4 True False\n"


class Calls:
    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@LAYOUTS
def test_a_pickle_never_runs_code(is_zip, tmp_path):
    mark = tmp_path / "mark"
    with pytest.raises(ValueError, match="would make Python run posix.mkdir; nothing has run"):
        tx.load_weights(saved({"w": torch.ones(1), "x": Calls(os.mkdir, str(mark))}, is_zip))
    unlisted = Calls(np.savetxt, str(mark), [1])
    assert list(tx.load_weights(saved({"w": torch.ones(1), "x": unlisted}, is_zip))) == ["w"]
    assert not mark.exists()


def nested_lists(depth, width):
    value = torch.ones(1)
    for _ in range(depth):
        value = [value] * width
    return value


def holds_itself():
    value = [torch.ones(1)]
    return value.append(value) or value


def zipped(name, content):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def written_by_hand(instructions):
    return zipped("model/data.pkl", pickle.PROTO + b"\2" + instructions + pickle.STOP)


def shared_by(count, first, use=b""):
    """A list in which `count` items refer to the object that the instructions `first` make."""
    remember, recall = pickle.BINPUT + b"\0", pickle.BINGET + b"\0"
    return written_by_hand(first + remember + pickle.MARK + (recall + use) * count + pickle.LIST)


LONG_TUPLE = pickle.MARK + pickle.NONE * 500_000 + pickle.TUPLE
HOLDS_A_STORAGE = b"\nC\n" + pickle.NONE + pickle.BINPERSID + pickle.TUPLE1 + pickle.REDUCE
ONE = torch.ones(1)
REFUSED = {
    "module": (lambda: saved(torch.nn.Linear(1, 1)), "it is a whole pickled module.*state_dict"),
    "old module": (lambda: saved(torch.nn.Linear(1, 1), False), "whole pickled module"),
    "inner module": (lambda: saved({"net": torch.nn.Linear(1, 1)}), '"net" is a whole pickled'),
    "object": (lambda: saved([argparse.Namespace(w=ONE)]), '"0" is a pickled argparse.Namespace'),
    "number": (lambda: saved(3), "not a tensor, or a dict or list of tensors"),
    "plain pickle": (lambda: pickle.dumps({"a": np.zeros(1)}), "torch.save did not write"),
    "same name": (lambda: saved({"a.b": ONE, "a": {"b": ONE}}), 'both be named "a.b"'),
    "odd key": (lambda: saved({(1, 2): ONE}), "neither a string nor an integer"),
    "sparse": (lambda: saved({"s": ONE.to_sparse()}), '"s" is sparse'),
    "meta": (lambda: saved({"m": ONE.to("meta")}), '"m" was saved on the meta device'),
    "deep": (lambda: saved(nested_lists(33, 1)), "nested deeper than the limit of 32"),
    "endless": (lambda: saved(holds_itself()), "nested deeper than the limit of 32"),
    "multiplying": (lambda: saved({"k" * 9000: nested_lists(30, 2)}), "past the limit"),
    "references": (
        lambda: written_by_hand(pickle.NONE + pickle.DUP * 10_000_001),
        "references to them, than the limit",
    ),
    "long class name": (
        lambda: shared_by(150_000, pickle.GLOBAL + b"m" * 50_000_000 + HOLDS_A_STORAGE),
        r'"0" is a pickled m+\.\.\.\.C',
    ),
    "cut zip": (lambda: saved(ONE)[:-30], "truncated or corrupt"),
    "cut legacy": (lambda: saved(ONE, False)[:-1], "truncated or corrupt"),
    "cut npy": (lambda: npy(np.ones(3))[:-1], "truncated or corrupt"),
    "huge npy": (
        lambda: npy(np.ones(3)).replace(b"(3,), }" + b" " * 19, b"(3, 4000000000000000000),}"),
        "corrupt",
    ),
    "objects": (lambda: npy(np.array([None])), "pickled Python objects"),
    "records": (lambda: npy(np.zeros(1, "i4,f4")), "structured array"),
    "dates": (lambda: npy(np.zeros(1, "M8[s]")), r'dtype, "<M8\[s\]"'),
    "other zip": (lambda: zipped("notes.txt", "text"), "neither torch.save nor NumPy"),
    "bomb": (lambda: zipped("zeros.npy", bytes(257 << 20)), "zip bomb"),
    "Git LFS": (lambda: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    "empty": (lambda: b"", "is empty"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_cannot_be_read_is_refused_with_its_cause(case, tmp_path):
    make, cause = REFUSED[case]
    (tmp_path / "w.pt").write_bytes(make())
    with pytest.raises((ValueError, NotImplementedError), match=f"w.pt: .*{cause}"):
        tx.load_weights(tmp_path / "w.pt")


def test_one_long_tuple_that_many_storages_share_is_not_read_for_each():
    assert tx.load_weights(shared_by(500_000, LONG_TUPLE, pickle.BINPERSID + pickle.POP)) == {}


def test_a_program_is_told_apart(archives):
    with pytest.raises(ValueError, match="load it as a program"):
        tx.load_weights(archives / "tied.pt2")
