"""Exported archives from the oldest and the newest PyTorch, beside their models in this one."""

import io
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
import tensorx as tx
import torch
from archive_edits import is_graph, rewritten, with_graph
from beside_pytorch import assert_agree, assert_same, ours, theirs
from feature_models import CASES, IS_OLD, nested, nested_keywords

pytestmark = pytest.mark.usefixtures("feature_operators")
BOTH_FORMS = pytest.mark.parametrize("form", ["", ".decomposed"])


@BOTH_FORMS
@pytest.mark.parametrize(
    ("archives", "name"),
    [("NEWEST", name) for name in CASES]
    + [("OLDEST", name) for name, case in CASES.items() if case.in_old],
    indirect=["archives"],
)
def test_values_and_gradients_are_pytorchs(archives, name, form):
    case, path = CASES[name], archives / f"{name}{form}.pt2"
    program, model = tx.Program(path), case.build()
    assert program.kind == "exported"
    if form and name == "regions":
        # Decomposing drops the region without gradients, in PyTorch too.
        x = torch.randn(5, 4)
        return assert_same(program(x), model(x), rtol=0.02, atol=0.02)
    # PyTorch 2.7 fixes the number of rows that it maps over.
    is_fixed = name == "map" and archives.name.startswith("2.7.")
    for size in case.sizes[:1] if is_fixed else case.sizes:
        assert_agree(program, model, case.inputs(size), case.keywords(size))


@BOTH_FORMS
def test_a_potential_is_trained_on_forces(archives, form):
    program, model = tx.Program(archives / f"potential{form}.pt2"), CASES["potential"].build()
    x, wanted = torch.randn(7, 4, requires_grad=True), torch.randn(7, 4)
    (forces,) = torch.autograd.grad(-model(x), x, create_graph=True)
    (forces - wanted).square().mean().backward()

    program.set_requires_grad(True)
    y = ours(x)
    (our_forces,) = tx.gradients([-program(y)], [y], create_graph=True)
    ((our_forces - ours(wanted)) ** 2).mean().backward()
    for name in "net.0.weight", "net.0.bias", "net.2.weight":
        assert_same(program.parameters()[name].grad, model.get_parameter(name).grad)


def test_parameters_want_no_gradient_until_asked(archives):
    program, x = tx.Program(archives / "training.pt2"), tx.ones(3, 4)
    weight = program.parameters()["layer.weight"]
    assert not weight.requires_grad and not program(x).requires_grad
    program.set_requires_grad(True)
    assert (
        weight.requires_grad and program(x).requires_grad and program.forward([x])[0].requires_grad
    )
    assert not program.run([x])[0].requires_grad
    others = [*program.buffers().values(), *program.state_dict().values()]
    assert not any(tensor.requires_grad for tensor in others)
    with tx.no_grad():
        assert not program(x).requires_grad
    program.set_requires_grad(False)
    assert not weight.requires_grad


def test_a_region_ends_with_the_run_even_if_that_fails(archives, tmp_path):
    def spoil(document):
        nodes = document["graph_module"]["graph"]["nodes"]
        region = next(node for node in nodes if node["target"].endswith("autocast"))
        linear = region["inputs"][4]["arg"]["as_graph"]["graph"]["nodes"][0]
        linear["inputs"][1]["arg"] = linear["inputs"][2]["arg"]

    program = tx.Program(with_graph(archives / "regions.pt2", tmp_path / "m.pt2", spoil))
    with pytest.raises(ValueError, match="wrap_with_autocast.*aten.linear"):
        program(tx.ones(3, 4))
    assert (tx.ones(2, 2) @ tx.ones(2, 2)).dtype == tx.float32 and tx.is_grad_enabled()


def test_a_scan_and_a_loop_over_no_rows(archives):
    state, rows = tx.Program(archives / "scan.pt2")(tx.ones(0, 4))
    assert (state.tolist(), rows.shape) == ([0] * 4, (0, 4))
    assert tx.Program(archives / "while_loop.pt2")(tx.ones(0, 4))[0].item() == 0


@BOTH_FORMS
def test_inputs_of_any_layout(archives, form):
    program, model = tx.Program(archives / f"flattens{form}.pt2"), CASES["flattens"].build()
    x = np.random.default_rng(0).standard_normal((6, 4), np.float32)
    frozen = x.copy()
    frozen.flags.writeable = False
    for array in np.asfortranarray(x), x[::-1], x[::2], np.broadcast_to(x[0], (3, 4)), frozen:
        assert_same(program(array), model(torch.tensor(array.copy())))
    assert_agree(program, model, (torch.randn(4, 5).T,))


@BOTH_FORMS
def test_a_write_reaches_an_input_of_another_layout(archives, form):
    program = tx.Program(archives / f"writes_its_input{form}.pt2")
    counts = np.zeros((3, 4), np.int64, order="F")
    program(tx.ones(3, 4), counts)
    program.run([tx.ones(3, 4), counts])
    assert counts.tolist() == [[2, 0, 0, 0]] * 3
    counts.flags.writeable = False
    with pytest.raises(ValueError, match="writes to input `counts`.*read-only"):
        program(tx.ones(3, 4), counts)


def test_nested_inputs_in_other_forms(archives):
    @dataclass
    class Extra:
        b: dict
        a: torch.Tensor

    program, model = tx.Program(archives / "nested.pt2"), CASES["nested"].build()
    (x, pair, scale), keywords = nested(5), nested_keywords(5)
    expected = model(x, pair, scale, **keywords)
    changed = {"absent": None, "mode": "fast", "extra": Extra(**keywords["extra"])}
    assert_same(
        program(x.numpy(), scale=np.int64(3), pair=[pair[0], tuple(pair[1])], **changed), expected
    )

    assert (program.input_count, program.output_count) == (5, 6)
    flat = program.run([x, pair[0], pair[1][0], keywords["extra"]["a"], keywords["extra"]["b"][7]])
    assert_same(flat[:2], [expected["y"], expected["more"][0]])
    assert [tensor.item() for tensor in flat[2:]] == [3, 2.5, True, 5]


def test_a_program_describes_itself(archives):
    program = tx.Program(archives / "nested.pt2")
    names = ["x", "pair.0", "pair.1.0", "scale", "extra.a", "extra.b.7", "mode", "absent"]
    assert [port["name"] for port in program.inputs] == names
    x, _, _, scale, *_ = program.inputs
    rows = x["shape"][0]
    assert x == {
        "name": "x",
        "type": "Tensor",
        "dtype": tx.float32,
        "shape": [rows, 4],
        "min": [0, 4],
        "max": [100, 4],
        "value": None,
    }
    assert (scale["type"], scale["value"], scale["shape"]) == ("int", 3, None)
    outputs = {port["name"]: (port["type"], port["shape"]) for port in program.outputs}
    assert outputs["output.y"] == ("Tensor", [rows, 4])
    assert (outputs["output.none"], outputs["output.rows"]) == (("None", None), ("int", None))
    x, y, _ = tx.Program(archives / "doubled.pt2").inputs
    assert (y["shape"][0], y["min"][0], y["max"][0]) == (f"2*{x['shape'][0]} + 1", 7, 101)


@pytest.mark.parametrize("name", ["constants", "tied", "training"])
def test_the_state_dict_is_pytorchs(archives, name):
    state = tx.Program(archives / f"{name}.pt2").state_dict()
    assert_same(dict(sorted(state.items())), dict(sorted(CASES[name].build().state_dict().items())))


def test_a_state_dict_is_loaded_in_place(archives):
    program, model = tx.Program(archives / "tied.pt2"), CASES["tied"].build()
    program.set_requires_grad(True)
    weight = program.parameters()["embed.weight"]
    new = {"head.weight": torch.randn(4, 7).T.double(), "head.bias": np.arange(7, dtype=np.float32)}
    program.load_state_dict(new)
    model.load_state_dict({name: torch.as_tensor(it) for name, it in new.items()}, strict=False)
    assert weight.requires_grad
    assert_same(weight, model.embed.weight)
    assert_agree(program, model, (torch.arange(7),))


def test_a_program_takes_its_own_tensors_under_other_names(archives):
    program = tx.Program(archives / "training.pt2")
    state = program.state_dict()
    state["norm.weight"], state["norm.bias"] = state["norm.bias"], state["norm.weight"]
    program.load_state_dict(state)
    assert [program.state_dict()[f"norm.{it}"].tolist() for it in ("weight", "bias")] == [
        [0] * 4,
        [1] * 4,
    ]


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"head.bias": None}, ValueError, r'missing \["head.bias"\], unexpected \[\]'),
        ({"other": torch.ones(1)}, ValueError, r'unexpected \["other"\]'),
        (
            {"head.bias": torch.ones(1)},
            ValueError,
            r'"head.bias": its shape must be \[7\], not \[1\]',
        ),
        ({"head.bias": torch.ones(7).long()}, TypeError, "must be float32, not int64"),
        (
            {"head.weight": torch.ones(7, 4)},
            ValueError,
            "one tensor in the model, but their values",
        ),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(archives, change, error, cause):
    program, before = tx.Program(archives / "tied.pt2"), CASES["tied"].build().state_dict()
    state = {name: tensor + 1 for name, tensor in before.items()} | change
    with pytest.raises(error, match=cause):
        program.load_state_dict({name: it for name, it in state.items() if it is not None})
    assert_same(program.state_dict(), dict(before))


@pytest.mark.parametrize("name", ["constants", "tied", "training", "training.decomposed"])
def test_pytorch_loads_what_was_trained_and_saved(archives, name, tmp_path, caplog):
    # PyTorch logs a traceback for an old layout, which would keep this frame's tensors alive.
    caplog.set_level("ERROR", "torch.export")
    case, path = CASES[name.split(".")[0]], tmp_path / "model.pt2"
    path.write_bytes((archives / f"{name}.pt2").read_bytes())
    program = tx.Program(path)
    program(*case.inputs(5))
    for parameter in program.parameters().values():
        parameter.mul_(1.5)
    program.save(path)
    assert [file.name for file in tmp_path.iterdir()] == ["model.pt2"]
    assert zipfile.ZipFile(path).testzip() is None
    assert_same(
        tx.Program(path).state_dict(), {k: theirs(v) for k, v in program.state_dict().items()}
    )
    if IS_OLD and "serialized_state_dict.pt" not in zipfile.ZipFile(path).namelist():
        return
    notes, inputs = {"note": ""}, case.inputs(8)
    loaded = torch.export.load(path, extra_files=notes)
    for key, tensor in program.state_dict().items():
        assert_same(tensor, loaded.state_dict[key])
    assert_same(program(*inputs), loaded.module()(*inputs))
    assert notes == {"note": "" if "." in name else name}


def test_a_failed_save_leaves_the_old_file(archives, tmp_path):
    script = """
import resource, signal, sys, tensorx as tx
program = tx.Program(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
try:
    program.save(sys.argv[2])
except OSError as error:
    print(error)
"""
    (tmp_path / "old").write_text("whole")
    command = [sys.executable, "-c", script, archives / "tied.pt2", tmp_path / "old"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert "File too large" in done.stdout and done.stderr == ""
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old", "whole")]


def test_it_loads_from_bytes_and_outlives_its_file(archives, tmp_path):
    contents, x = (archives / "potential.pt2").read_bytes(), torch.randn(3, 4)
    path = tmp_path / "any name.bin"
    path.write_bytes(contents)
    files = [path, bytes(path), contents, bytearray(contents), io.BytesIO(contents)]
    programs = [tx.Program(file) for file in files]
    path.write_bytes(b"")
    for program in programs:
        assert_same(program(x), CASES["potential"].build()(x))


def test_an_archive_that_was_unpacked_and_zipped_again(archives, tmp_path):
    def as_a_mac_would(name, content):
        return [(f"my model/{name}", content), (f"__MACOSX/my model/._{name}", b"\0\5\x16\7")]

    path = rewritten(
        archives / "tied.pt2", tmp_path / "m.zip", as_a_mac_would, zipfile.ZIP_DEFLATED
    )
    assert_agree(tx.Program(path), CASES["tied"].build(), (torch.arange(7),))


@pytest.mark.parametrize("name", ["constants", "regions", "sizes"])
def test_an_archive_from_a_gpu_loads_on_the_cpu(archives, name, tmp_path):
    """The archive is made to say CUDA wherever it said CPU."""

    def moved(file, content):
        if file.endswith(".json"):
            content = content.replace(b'"cpu", "index": null', b'"cuda", "index": 1')
            content = content.replace(b'"as_string": "cpu"', b'"as_string": "cuda"')
            assert b'"cuda"' in content or not is_graph(file)
        return [(file, content)]

    program = tx.Program(rewritten(archives / f"{name}.pt2", tmp_path / "m.pt2", moved))
    assert_agree(program, CASES[name].build(), (torch.randn(7, 4),))


def test_one_of_several_models_is_picked_and_saved(newest_archives, tmp_path):
    def twice(name, content):
        folder, _, file = name.rpartition("/")
        names = [f"{folder}/{file.replace('model', new)}" for new in ("first", "second")]
        return [(name, content) for name in dict.fromkeys(names)]

    path, x = (
        rewritten(newest_archives / "potential.pt2", tmp_path / "m.pt2", twice),
        torch.ones(2, 4),
    )
    with pytest.raises(ValueError, match='name one of ."first", "second"'):
        tx.Program(path)
    with pytest.raises(ValueError, match="holds other models too"):
        tx.Program(path, "second").save(path)
    tx.Program(path, "first").save(tmp_path / "one.pt2")
    assert_same(tx.Program(tmp_path / "one.pt2", "model")(x), CASES["potential"].build()(x))


def test_threads_run_one_program_at_once(archives):
    program, model = tx.Program(archives / "regions.pt2"), CASES["regions"].build()
    inputs = [torch.randn(rows, 4) for rows in range(2, 100)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(program, inputs))
    assert_same(results, [model(x) for x in inputs])


def test_what_only_torchscript_has_is_refused(archives):
    program = tx.Program(archives / "potential.pt2")
    assert program.method_names() == ["forward"] and program.method("forward").input_count == 1
    with pytest.raises(NotImplementedError, match="mode that it was exported in"):
        program.eval()
    with pytest.raises(ValueError, match='no method "other"'):
        program.method("other")
