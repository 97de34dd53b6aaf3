"""Wrong inputs to an exported model, and archives that cannot be run."""

import copy
import json
import re
import zipfile

import numpy as np
import pytest
import tensorx as tx
import torch
from archive_edits import nodes, rewritten, with_graph
from feature_models import nested, nested_keywords

X = np.ones((5, 4), np.float32)
PAIR = X[:, :1], [X[0]]


@pytest.mark.parametrize(
    ("change", "error", "cause"),
    [
        ({"x": X.astype(float)}, TypeError, "input `x` must be float32, not float64"),
        ({"x": X[0]}, ValueError, r"`x` has shape \[4\], but must have 2 dimensions"),
        ({"x": X[:, :3]}, ValueError, "input `x` .* dim 1 must be 4, .*`dynamic_shapes`"),
        ({"x": np.ones((101, 4), np.float32)}, ValueError, "`x` .* dim 0 must be at most 100"),
        ({"x": X[:4]}, ValueError, "`pair.0` .* dim 0 must be 4, to match dim 0 of `x`"),
        ({"x": 1.5}, TypeError, "input `x` must be a tensor, not 1.5"),
        ({"x": object()}, TypeError, "cannot take a <class 'object'>"),
        ({"pair": X}, TypeError, "`pair` must be a tuple or list of 2 items, not a tensor"),
        ({"pair": (PAIR[0], [])}, ValueError, "`pair.1` must have 1 items, not 0"),
        ({"scale": 4}, ValueError, "`scale` must be 3, as when the model was exported, not 4"),
        ({"mode": "slow"}, ValueError, '`mode` must be "fast"'),
        ({"absent": X}, ValueError, "`absent` must be None"),
        ({"extra": {"a": X}}, ValueError, r'`extra` must have the keys \["a", "b"\], not \["a"\]'),
        ({"extra": [X]}, TypeError, "`extra` must be a dict"),
        (
            {"other": 1},
            ValueError,
            r"no input `other`; it takes \[x, pair, scale\], and the keywords",
        ),
        ({"mode": ...}, ValueError, "input `mode` is missing"),
    ],
)
def test_a_wrong_input_is_refused_by_name(archives, change, error, cause):
    inputs = {"x": X, "pair": PAIR, "scale": 3} | nested_keywords(5) | change
    with pytest.raises(error, match=cause):
        tx.Program(archives / "nested.pt2")(**{k: v for k, v in inputs.items() if v is not ...})


def test_wrong_counts_and_endless_nesting(archives):
    program, args, keywords = tx.Program(archives / "nested.pt2"), nested(5), nested_keywords(5)
    with pytest.raises(ValueError, match="got 4 positional arguments"):
        program(*args, 1, **keywords)
    with pytest.raises(ValueError, match="`x` is given twice"):
        program(*args, x=X, **keywords)
    with pytest.raises(ValueError, match=r"takes 5 inputs, but got 1; they are \[x, pair.0, "):
        program.run([X])
    endless, deep = [], []
    endless.append(endless)
    for _ in range(40):
        deep = [deep]
    for value in endless, deep:
        with pytest.raises(ValueError, match="nested"):
            program(value)


def test_nothing_runs_before_a_refusal(archives):
    counts = np.zeros((5, 4), np.int64)
    with pytest.raises(ValueError, match="must be 4, to match"):
        tx.Program(archives / "writes_its_input.pt2")(X[:4], counts)
    assert not counts.any()


@pytest.mark.parametrize(
    ("sizes", "cause"),
    [
        ((2, 5, 8), "`x` .* dim 0 must be at least 3"),
        ((4, 11, 8), "`y` .* dim 0 must be 9, to match dim 0 of `x`"),
        ((4, 9, 7), "`z` .* dim 0 must be a multiple of 2"),
        ((4, 9, 82), "`z` .* dim 0 must be at most 80"),
    ],
)
def test_dims_that_follow_others(archives, sizes, cause):
    with pytest.raises(ValueError, match=cause):
        tx.Program(archives / "doubled.pt2")(
            tx.ones(sizes[0], 4), tx.ones(sizes[1], 4), tx.ones(sizes[2])
        )


def test_what_the_export_assumed_is_checked(newest_archives):
    program = tx.Program(newest_archives / "guarded.pt2")
    with pytest.raises(ValueError, match="exported for inputs with .*%.* but dim 0 of `x` is 7"):
        program(tx.ones(7), 2)
    with pytest.raises(TypeError, match="`count` must be an integer, not 2.5"):
        program(tx.ones(6), 2.5)
    assert program.run([tx.ones(9), np.array(5)])[0].tolist() == [[5] * 3] * 3


def test_a_condition_that_cannot_be_checked_gives_a_warning(newest_archives, tmp_path):
    def add(document):
        document["guards_code"].append("unheard_of(L['x'])")

    with pytest.warns(UserWarning, match="not checked: unheard_of"):
        tx.Program(with_graph(newest_archives / "guarded.pt2", tmp_path / "m.pt2", add))


def test_a_failure_names_the_node_and_its_line(archives):
    program = tx.Program(archives / "tied.pt2")
    place = r"node `embedding` \(aten.embedding.default\), from .*feature_models.py line \d+"
    with pytest.raises(IndexError, match=place + r" \(`return self.head\(self.embed\(ids\)"):
        program(np.array([1, 7]))
    assert program(np.array([1, 6])).shape == (2, 7)


@pytest.fixture
def refuses(capfd):
    def check(path, error, cause):
        with pytest.raises(error, match=f"{re.escape(str(path))}: .*{cause}"):
            tx.Program(path)
        assert capfd.readouterr().err == ""

    return check


def test_every_missing_operator_is_listed_at_load(archives, tmp_path, refuses):
    def change(document):
        first, second, third, fourth = nodes(document)
        first["target"] = "torch.ops.aten.from_the_future.default"
        second["target"] = "torch.ops.theirs.kernel.special"
        third["inputs"].append({"name": "novel", "arg": {"as_int": 1}})
        fourth["target"] = "torch.ops.tensorx.set_num_threads.default"

    listed = "aten::from_the_future, aten::linear with an argument `novel`, "
    listed += "tensorx::set_num_threads, theirs::kernel.special; load the library"
    path = with_graph(archives / "potential.pt2", tmp_path / "m.pt2", change)
    refuses(path, NotImplementedError, listed)


def set_version(major, minor):
    def change(document):
        document["schema_version"] = {"major": major, "minor": minor}
        nodes(document)[0]["inputs"][0]["arg"] = {"as_something_new": 1}

    return change


def nest_graphs(document):
    graph = document["graph_module"]["graph"]
    for _ in range(30):
        arguments = [{"as_graph": {"name": "inner", "graph": copy.copy(graph)}}]
        node = {"target": "torch.ops.higher_order.wrap", "outputs": [], "metadata": {}}
        graph["nodes"] = [node | {"inputs": [{"name": "", "arg": it} for it in arguments]}]


def nest_results(document):
    signature = document["graph_module"]["module_call_graph"][0]["signature"]
    spec = json.loads(signature["out_spec"])[1]
    for _ in range(40):
        spec = {"type": "builtins.list", "context": "null", "children_spec": [spec]}
    signature["out_spec"] = json.dumps([1, spec])


def first_operand(argument):
    return lambda document: nodes(document)[0]["inputs"][0].update(arg=argument)


def first_target(target):
    return lambda document: nodes(document)[0].update(target=target)


GRAPH_EDITS = {
    "newer major": (set_version(9, 0), NotImplementedError, "schema, 9.0, is newer"),
    "newer minor": (set_version(8, 99), NotImplementedError, "schema, 8.99, is newer"),
    "older": (set_version(7, 3), NotImplementedError, "from before PyTorch 2.7"),
    "unknown kind": (set_version(8, 7), ValueError, "corrupt: unknown variant"),
    "deep graphs": (nest_graphs, ValueError, "graphs are nested deeper than the limit of 16"),
    "deep results": (nest_results, ValueError, "nested deeper than the limit of 32"),
    "unknown value": (first_operand({"as_tensor": {"name": "q"}}), ValueError, 'node gives "q"'),
    "wrong type": (first_operand({"as_string": "x"}), TypeError, "`linear`.*expected Tensor"),
    "Python": (first_target("torch.fancy"), NotImplementedError, "torch.fancy.*run_decomp"),
    "files": (first_target("torch.ops.aten.from_file.default"), NotImplementedError, "open files"),
    "no outputs": (
        lambda it: it["graph_module"]["graph"].update(outputs=[]),
        ValueError,
        "corrupt",
    ),
}


@pytest.mark.parametrize("case", GRAPH_EDITS)
def test_an_edited_graph_is_refused(archives, case, tmp_path, refuses):
    change, error, cause = GRAPH_EDITS[case]
    refuses(with_graph(archives / "potential.pt2", tmp_path / "m.pt2", change), error, cause)


def test_a_newer_minor_schema_that_adds_nothing_needed_runs(archives, tmp_path):
    def change(document):
        document.update(schema_version={"major": 8, "minor": 99}, something_new=[1])

    assert (
        tx.Program(with_graph(archives / "potential.pt2", tmp_path / "m.pt2", change))(X).ndim == 0
    )


def test_a_damaged_archive_is_refused(archives, tmp_path, refuses):
    good, path = (archives / "potential.pt2").read_bytes(), tmp_path / "m.pt2"
    weight = tx.Program(good).parameters()["net.0.weight"]
    at = good.index(np.from_dlpack(weight).tobytes())
    for content, cause in [
        (good[: len(good) // 2], "truncated or corrupt"),
        (good[:-1], "truncated or corrupt"),
        (good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :], '"net.0.weight".*checksum'),
    ]:
        path.write_bytes(content)
        refuses(path, ValueError, cause)


@pytest.mark.parametrize(
    ("ending", "change", "error", "cause"),
    [
        ("weight_0", lambda data: data[:-4], ValueError, "does not lie within"),
        ("weight_0", lambda data: b"", ValueError, "no values.*real weights"),
        ("weight_0", lambda data: None, ValueError, "lacks .*weight_0"),
        ("byteorder", lambda data: b"big", NotImplementedError, "big-endian"),
        ("archive_version", lambda data: b"1", NotImplementedError, 'archive version is "1"'),
        (
            "weights_config.json",
            lambda data: data.replace(b'"use_pickle": false', b'"use_pickle": true'),
            NotImplementedError,
            "only Python can rebuild",
        ),
    ],
)
def test_an_edited_file_is_refused(
    newest_archives, tmp_path, refuses, ending, change, error, cause
):
    def edit(name, content):
        content = change(content) if name.endswith(ending) else content
        return [] if content is None else [(name, content)]

    refuses(rewritten(newest_archives / "potential.pt2", tmp_path / "m.pt2", edit), error, cause)


def test_a_zip_bomb_and_a_pickled_module_are_refused(archives, tmp_path, refuses):
    path = tmp_path / "m.pt2"
    path.write_bytes((archives / "potential.pt2").read_bytes())
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("extra/padding", b"")
        archive.getinfo("extra/padding").file_size = 1 << 31
    refuses(path, ValueError, "would unpack to .* zip bomb")
    torch.save(torch.nn.Linear(2, 2), path)
    refuses(path, ValueError, "pickle from torch.save.*torch.export.save")
