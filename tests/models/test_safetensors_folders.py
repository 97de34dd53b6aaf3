"""Models as people have them on disk: edited indexes, other names, and older saves beside them."""

import json

import numpy as np
import pytest
import safetensors.numpy
import tensorx as tx

INDEX = "model.safetensors.index.json"


def save(path, **values):
    safetensors.numpy.save_file({name: np.array(value) for name, value in values.items()}, path)


def loaded(path):
    return {name: tensor.item() for name, tensor in tx.load_safetensors(path).items()}


def index_of(**weight_map):
    return json.dumps({"weight_map": weight_map}, indent=2)


@pytest.mark.parametrize(
    "name", [INDEX, "model.safetensors.index.JSON", "MODEL.SAFETENSORS.INDEX.JSON"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_index_opens_as_windows_saves_it(name, encoding, tmp_path):
    save(tmp_path / "part.safetensors", a=1)
    (tmp_path / name).write_text(index_of(a="part.safetensors"), encoding, newline="\r\n")
    assert loaded(tmp_path / name) == loaded(tmp_path) == {"a": 1}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_an_index_in_utf_16_is_refused_with_that_cause(encoding, tmp_path):
    (tmp_path / INDEX).write_text(index_of(a="part.safetensors"), encoding)
    with pytest.raises(ValueError, match="UTF-16"):
        loaded(tmp_path)


def test_a_folders_only_model_opens_under_any_name(tmp_path):
    save(tmp_path / "adapter_model.safetensors", a=1)
    (tmp_path / "adapter_config.json").write_text("{}")
    (tmp_path / "._adapter_model.safetensors").write_text("what macOS puts beside a copy")
    assert loaded(tmp_path) == {"a": 1}
    save(tmp_path / "other.safetensors", a=2)
    with pytest.raises(ValueError, match=r"adapter_model\.safetensors, other\.safetensors"):
        loaded(tmp_path)


def test_shards_under_another_stem_are_one_model(tmp_path):
    tensors = {"a": tx.tensor(1), "b": tx.tensor(2)}
    tx.save_safetensors(tmp_path / "unet.safetensors.index.json", tensors, max_shard_bytes=8)
    assert loaded(tmp_path) == {"a": 1, "b": 2}


def test_a_lone_shard_is_not_taken_for_the_whole_model(tmp_path):
    save(tmp_path / "model-00001-of-00002.safetensors", a=1)
    with pytest.raises(OSError, match="no index"):
        loaded(tmp_path)


def test_a_tensor_that_the_index_omits_is_given_unless_it_is_ambiguous(tmp_path):
    save(tmp_path / "one", a=1, b=-1, extra=3)
    save(tmp_path / "two", b=2)
    (tmp_path / INDEX).write_text(index_of(a="one", b="two"))
    assert loaded(tmp_path) == {"a": 1, "b": 2, "extra": 3}
    save(tmp_path / "two", b=2, extra=4)
    with pytest.raises(ValueError, match="extra.* several shards"):
        loaded(tmp_path)


def test_a_sharded_save_leaves_no_older_file_for_loaders_to_prefer(tmp_path):
    save(tmp_path / "model.safetensors", a=1, b=2)
    save(tmp_path / "other.safetensors", c=3)
    old = tx.load_safetensors(tmp_path)
    with pytest.raises(ValueError, match="__metadata__"):
        tx.save_safetensors(tmp_path / INDEX, {"__metadata__": old["a"]}, max_shard_bytes=8)
    assert loaded(tmp_path) == {"a": 1, "b": 2}
    tx.save_safetensors(tmp_path / INDEX, old | {"a": tx.tensor(5)}, max_shard_bytes=8)
    assert not (tmp_path / "model.safetensors").exists()
    assert loaded(tmp_path) == {"a": 5, "b": 2}
    assert loaded(tmp_path / "other.safetensors") == {"c": 3}
