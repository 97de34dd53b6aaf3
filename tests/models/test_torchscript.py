"""TorchScript files that the oldest PyTorch wrote, beside their models in this one."""

import zipfile

import numpy as np
import pytest
import tensorx as tx
import torch
from archive_edits import rewritten
from beside_pytorch import assert_agree, assert_same
from script_models import Scripted, Span, convolution

X = np.ones((3, 4), np.float32)


@pytest.fixture
def program(scripts):
    return tx.Program(scripts / "scripted.pt")


def test_values_and_gradients_in_both_modes(program):
    model = Scripted().eval()
    assert program.kind == "torchscript"
    assert not any(parameter.requires_grad for parameter in program.parameters().values())
    for is_training in False, True, True, True, False:
        assert_agree(program.train(is_training), model.train(is_training), (torch.randn(5, 4),))
    assert_agree(program, model, (), {"scale": 3, "x": torch.randn(2, 4)})


def test_a_traced_module_from_bytes_on_read_only_memory(scripts):
    program, x = tx.Program((scripts / "traced.pt").read_bytes()), torch.randn(2, 2, 7, 6)
    frozen = x.numpy().copy()
    frozen.flags.writeable = False
    assert_same(program.run([frozen]), [convolution()(x)])
    assert_same(program(frozen[::-1]), convolution()(x.flip(0)))
    assert_agree(program, convolution(), (x,))


def test_a_frozen_module_runs_but_does_not_train(scripts):
    program, x = tx.Program(scripts / "frozen.pt"), torch.randn(1, 2, 5, 5)
    assert_same(program(x), convolution()(x))
    with pytest.raises(NotImplementedError, match="frozen"):
        program.train()


def test_nested_values_of_a_named_method(program, scripts):
    assert sorted(program.method_names()) == ["flat", "forward", "nested", "picky"]
    named, span = {"parts": [torch.randn(5), torch.randn(5)]}, Span(torch.ones(5), 1)
    for method in program.method("nested"), tx.Program(scripts / "scripted.pt", "nested"):
        for keywords in {}, {"mode": "all", "mask": torch.ones(2)}, {"mask": None}:
            first, pieces, *rest = Scripted().nested(named, span, [2, 3], **keywords)
            assert_same(method(named, span, (2, 3), **keywords), (first, list(pieces), *rest))
    with pytest.raises(NotImplementedError, match=r"`named` is a Dict\[str, List\[Tensor\]\]"):
        method.run([])
    with pytest.raises(ValueError, match='no method "other"; name one of'):
        program.method("other")


def test_flat_lists_and_writes_to_an_input(program):
    flat, first = program.method("flat"), np.zeros(2, np.float32)
    assert [(port["name"], port["type"]) for port in flat.inputs] == [
        ("pair.0", "Tensor"),
        ("pair.1", "Tensor"),
        ("count", "int"),
    ]
    assert (flat.input_count, flat.output_count) == (3, 3)
    with pytest.warns(UserWarning, match="input 1 requires a gradient"):
        outputs = flat.run([first, tx.ones(2, requires_grad=True), np.array(3)])
    assert [output.tolist() for output in outputs] == [[4, 4], [1, 1], 6]
    assert first.tolist() == [3, 3] and not any(output.requires_grad for output in outputs)
    first.flags.writeable = False
    with pytest.raises(ValueError, match="writes to an input.*read-only"):
        flat((first, tx.ones(2)), 1)


@pytest.mark.parametrize(
    ("method", "args", "keywords", "error", "cause"),
    [
        ("forward", (), {}, ValueError, "input `x` is missing"),
        ("forward", (X, 1, 2), {}, ValueError, "too many inputs"),
        ("forward", (X,), {"x": X}, ValueError, "`x` is given twice"),
        ("forward", (X,), {"size": 1}, ValueError, "no input `size`"),
        ("forward", (X, "2"), {}, TypeError, "`scale` must be float, not str"),
        ("forward", ([X],), {}, TypeError, "`x` must be Tensor, not 1 items"),
        ("nested", ({"parts": [1]}, (X, 1), []), {}, TypeError, "`named.parts.0` must be Tensor"),
        ("nested", ({}, (X,), []), {}, TypeError, "`span` must be .*Span"),
        ("picky", (X[0],), {}, ValueError, r"two dims, please \(File .*script_models.py\", line"),
        ("picky", (X.T,), {}, ValueError, r"cannot be multiplied .*\(File .*, line"),
    ],
)
def test_a_failure_names_its_cause(program, method, args, keywords, error, cause):
    with pytest.raises(error, match=cause):
        program.method(method)(*args, **keywords)


@pytest.mark.filterwarnings("ignore")
def test_new_weights_are_shared_by_methods_and_saved(program, tmp_path):
    model, x, picky = Scripted().eval(), torch.randn(3, 4), program.method("picky")
    model.load_state_dict({name: tensor + 1 for name, tensor in model.state_dict().items()})
    program.load_state_dict(model.state_dict())
    assert_same(picky(x), model.picky(x))
    program.save(tmp_path / "saved.pt")
    assert_same(tx.Program(tmp_path / "saved.pt")(x), model(x))
    if hasattr(torch.jit, "load"):
        loaded = torch.jit.load(tmp_path / "saved.pt")
        assert_same(program(x), loaded(x))
        assert loaded.layer.weight.requires_grad and not loaded.again.bias.requires_grad


def test_a_save_keeps_the_extra_files(scripts, tmp_path):
    def with_notes(name, content):
        notes = [(name.replace("constants.pkl", "extra/cutoff"), b"4.5")]
        return [(name, content), *(notes if name.endswith("/constants.pkl") else [])]

    path, x = rewritten(scripts / "scripted.pt", tmp_path / "m.pt", with_notes), torch.randn(3, 4)
    for _ in range(2):
        tx.Program(path).method("picky").save(path)
    assert_same(tx.Program(path)(x), Scripted().eval()(x))
    with zipfile.ZipFile(path) as archive:
        assert [archive.read(it) for it in archive.namelist() if "/extra/" in it] == [b"4.5"]
    if hasattr(torch.jit, "load"):
        notes = {"cutoff": ""}
        torch.jit.load(path, _extra_files=notes)
        assert notes == {"cutoff": b"4.5"}


def test_a_damaged_file_is_refused(scripts):
    good = (scripts / "scripted.pt").read_bytes()
    with pytest.raises(ValueError, match="truncated or corrupt"):
        tx.Program(good[:-100])
    with pytest.raises(ValueError, match="libtorch cannot load it"):
        tx.Program(good.replace(b"data.pkl", b"date.pkl"))
    with pytest.raises(ValueError, match="TorchScript module; load it as a program"):
        tx.load_weights(good)
