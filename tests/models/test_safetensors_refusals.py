"""Bad files and arguments, and seeded mutations of good files."""

import io
import json
import os
import pickle
import random
import re
import struct

import numpy as np
import pytest
import safetensors
import safetensors.numpy
import tensorx as tx
import torch
from model_files import bytes_at, entry, raw_file

GOOD = raw_file({"t": entry()}, bytes(8))
INDEX = "model.safetensors.index.json"


def torch_saved(**options):
    file = io.BytesIO()
    torch.save({"t": torch.ones(2)}, file, **options)
    return file.getvalue()


ENTRY = json.dumps(entry()).encode()
BAD_FILES = {
    "empty": (b"", "is empty"),
    "cut in the length": (GOOD[:5], "truncated"),
    "cut in the header": (GOOD[:20], "truncated"),
    "cut in the data": (GOOD[:-1], "truncated: its tensors take 8 bytes, but it holds 7"),
    "too long": (GOOD + b"xy", "2 bytes follow its last tensor"),
    "LFS": (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "Git LFS"),
    "pickle": (pickle.dumps({"t": [1.0]}), "a pickle"),
    "torch.save": (torch_saved(), "pickle that torch.save writes"),
    "old torch.save": (torch_saved(_use_new_zipfile_serialization=False), "a pickle"),
    "web page": (b"<!DOCTYPE html><html></html>", "web page"),
    "GGUF": (b"GGUF\3\0\0\0" + bytes(16), "GGUF"),
    "index": (b'{"weight_map": {}}', "must end in .json"),
    "huge header": (struct.pack("<Q", 2**64 - 1) + b"{}", "past the limit of 100000000"),
    "not JSON": (raw_file(b"{oops"), "header is corrupt"),
    "not UTF-8": (raw_file(b'{"\xff": 1}'), "header is corrupt"),
    "not an object": (raw_file([1]), "an object of tensors"),
    "deep": (raw_file(b'{"t": {"x": ' + b"[" * 1_000_000), "header is corrupt"),
    "twice": (raw_file(b'{"t":%s,"t":%s}' % (ENTRY, ENTRY), bytes(8)), '"t": it appears twice'),
    "dtype": (raw_file({"t": entry("F33")}, bytes(8)), '"t": unknown variant `F33`'),
    "negative": (raw_file({"t": entry(shape=[-2])}, bytes(8)), 'tensor "t"'),
    "wrong size": (raw_file({"t": entry(shape=[3])}, bytes(8)), "invalid shape"),
    "overlap": (raw_file({"a": entry(), "b": entry(offsets=(4, 12))}, bytes(12)), "offset.*`b`"),
    "overflow": (raw_file({"t": entry(shape=[2**62, 8])}, bytes(8)), "overflow"),
    "huge and empty": (raw_file({"t": entry(shape=[0, 2**63], offsets=(0, 0))}), "too large"),
    "rank": (raw_file({"t": entry(shape=[2] + [1] * 128)}, bytes(8)), "limit of 128"),
    "metadata": (raw_file({"__metadata__": {"k": 1}}), "expected a string"),
    "long name": (raw_file({"n" * 100_000: 1}), "header is corrupt"),
}


@pytest.mark.parametrize("case", BAD_FILES)
def test_a_bad_file_is_refused_with_its_name_and_cause(case, tmp_path):
    content, cause = BAD_FILES[case]
    path = tmp_path / "model.safetensors"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=f"{re.escape(str(path))}: .*{cause}") as caught:
        tx.load_safetensors(path)
    assert len(str(caught.value)) < 1000


@pytest.mark.parametrize("name", ["model.safetensors", INDEX])
def test_a_header_or_index_past_the_limit_is_not_read(name, tmp_path):
    with open(tmp_path / name, "wb") as file:
        file.write(struct.pack("<Q", 100_000_001) + b"{")
        file.truncate(100_000_009)
    with pytest.raises(ValueError, match="past the limit of 100000000"):
        tx.load_safetensors(tmp_path)


def test_what_is_not_a_file_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(FileNotFoundError, match="absent"):
        tx.load_safetensors(tmp_path / "absent")
    with pytest.raises(OSError, match="not a regular file"):
        tx.load_safetensors(tmp_path / "pipe")
    with pytest.raises(OSError, match="folder with neither"):
        tx.load_safetensors(tmp_path)


def test_a_name_that_c_cannot_hold_is_not_cut_short(tmp_path):
    (tmp_path / "f").write_bytes(raw_file({"a\0b": entry()}, bytes(8)))
    with pytest.raises(ValueError, match="holds a NUL"):
        tx.load_safetensors(tmp_path / "f")


@pytest.mark.parametrize(
    ("weight_map", "error", "cause"),
    [
        ({"t": "absent"}, FileNotFoundError, 'shard "absent"'),
        ({"t": "../outside"}, ValueError, "leads out of"),
        ({"t": "sub/../../outside"}, ValueError, "leads out of"),
        ({"t": "{root}/outside"}, ValueError, "leads out of"),
        ({"t": ""}, ValueError, "names no file"),
        ({"t": INDEX}, ValueError, "is JSON, not safetensors"),
        ({"t": "shard", "u": "shard"}, ValueError, 'shard "shard" lacks the tensor "u"'),
        ({str(i): str(i) for i in range(10_001)}, ValueError, "limit of 10000"),
        (None, ValueError, "not a safetensors index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_index_is_refused(weight_map, error, cause, tmp_path):
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    (folder / "shard").write_bytes(GOOD)
    (tmp_path / "outside").write_bytes(GOOD)
    text = json.dumps({"weight_map": weight_map}).replace("{root}", str(tmp_path))
    (folder / INDEX).write_text(text)
    with pytest.raises(error, match=cause):
        tx.load_safetensors(folder / INDEX)


def test_bad_arguments_to_save_leave_no_file(tmp_path):
    path, one = tmp_path / "f", {"t": np.ones(1)}
    sparse = tx.call("aten::_to_sparse", tx.ones(2))
    for error, cause, arguments, most in [
        (ValueError, "reserves the name", (path, {"__metadata__": np.ones(1)}), None),
        (TypeError, '"t": safetensors has no dtype', (path, {"t": np.ones(1, complex)}), None),
        (NotImplementedError, '"t": the tensor is sparse', (path, {"t": sparse}), None),
        (TypeError, "a string", (path, one, {"k": 1}), None),
        (TypeError, "mapping", (path, [np.ones(1)]), None),
        (FileNotFoundError, "absent", (tmp_path / "absent" / "f", one), None),
        (OSError, "not a regular file", (tmp_path, one), None),
        (ValueError, "end in .safetensors.index.json", (path, one), 10),
        (ValueError, "above 0", (tmp_path / INDEX, one), 0),
    ]:
        with pytest.raises(error, match=cause):
            tx.save_safetensors(*arguments, max_shard_bytes=most)
        assert os.listdir(tmp_path) == []


PIECES = [b"0", b"1", b"-1", b"4294967296", b"9223372036854775808", b"18446744073709551615"]
PIECES += [b"null", b"[]", b"{}", b'"F4"', b'"U8"', b'"a"', b'".."', b'"one"', b",", b"\\u0000"]


def mutated(text, chance):
    """Swaps whole tokens more often than bytes, so that many results are still JSON."""
    for _ in range(chance.choice([1, 1, 2, 4])):
        tokens = list(re.finditer(rb'\d+|"[^"]*"|\[[^\]]*\]', text))
        if tokens and chance.random() < 0.7:
            start, end = chance.choice(tokens).span()
            piece = chance.choice([chance.choice(PIECES), chance.choice(tokens)[0]])
        else:
            start = chance.randrange(len(text) + 1)
            end, piece = start + chance.randrange(3), chance.randbytes(chance.randrange(3))
        text = text[:start] + piece + text[end:]
    return text


def chances():
    """TENSORX_FUZZ_ROUNDS makes a longer run."""
    return (
        (seed, random.Random(seed)) for seed in range(int(os.getenv("TENSORX_FUZZ_ROUNDS", 3000)))
    )


def test_a_mutated_file_is_refused_or_read_as_python_reads_it(tmp_path):
    arrays = {"a": np.arange(6.0).reshape(2, 3), "b": np.zeros((0, 2), np.int8), "c": np.array(7)}
    good = safetensors.numpy.save(arrays, {"k": "v"})
    start = 8 + struct.unpack_from("<Q", good)[0]
    accepted = 0
    for seed, chance in chances():
        content = raw_file(mutated(good[8:start], chance), good[start:])
        if seed % 10 == 0:
            content = mutated(good, chance)[: chance.randrange(2 * len(good))]
        (tmp_path / "f").write_bytes(content)
        try:
            ours = tx.load_safetensors(tmp_path / "f", chance.choice([None, "cpu"]))
        except ValueError:
            continue
        accepted += 1
        theirs = dict(safetensors.deserialize(content))
        assert ours.keys() == theirs.keys(), seed
        for name, their in theirs.items():
            assert list(ours[name].shape) == their["shape"], seed
            assert bytes_at(ours[name], len(their["data"])) == their["data"], seed
        del ours
    assert accepted > 100


def test_a_mutated_index_is_refused_or_gives_what_it_names(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    shards = {"one": {"a": 1, "b": 2}, "two": {"a": 3, "c": 4}}
    for shard, values in shards.items():
        safetensors.numpy.save_file({k: np.array(v) for k, v in values.items()}, folder / shard)
    weight_map = {"a": "two", "b": "one", "c": "./two"}
    good = json.dumps({"metadata": {"total_size": 24}, "weight_map": weight_map}).encode()
    accepted = 0
    for seed, chance in chances():
        text = mutated(good, chance)
        (folder / INDEX).write_bytes(text)
        try:
            ours = {name: t.item() for name, t in tx.load_safetensors(folder).items()}
        except (ValueError, OSError):
            continue
        accepted += 1
        named = json.loads(text.decode(errors="replace"))["weight_map"]
        named = {name: shards[os.path.normpath(shard)] for name, shard in named.items()}
        omitted = {name: value for shard in named.values() for name, value in shard.items()}
        assert ours == omitted | {name: shard[name] for name, shard in named.items()}, seed
    assert accepted > 100


def test_an_index_and_a_whole_file_are_never_mistaken_for_each_other(tmp_path):
    index, tensors = tmp_path / "model.safetensors.index.json", {"t": tx.ones(1)}
    with pytest.raises(ValueError, match="read as an index"):
        tx.save_safetensors(index, tensors)
    tx.save_safetensors(index, tensors, max_shard_bytes=100)
    tx.save_safetensors(tmp_path / "model.safetensors", tensors)
    with pytest.raises(ValueError, match="holds both"):
        tx.load_safetensors(tmp_path)
