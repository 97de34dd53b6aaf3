"""A package that this PyTorch compiled runs, and is checked, whatever that version puts in it."""

import hashlib
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import tensorx as tx
import torch


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.arange(12.0).reshape(4, 3) / 10)

    def forward(self, x, scale, turned, flat, plain, odd):
        """The examples of `turned` and `flat` were transposed. Only `flat` is read as one run."""
        y = torch.tanh(x @ self.weight) * scale.unsqueeze(1)
        layouts = (turned * 2).contiguous(), flat + 1, plain.transpose(0, 1).contiguous()
        return {"y": y, "nothing": None, "layouts": layouts, "odd": odd + 1}


def inputs(rows):
    random = np.random.default_rng(rows)
    blocks = [random.standard_normal((2 + n, 5 + n, 8 + n)) for n in range(3)]
    return [
        random.standard_normal((rows, 4), np.float32),
        random.standard_normal(rows),
        *[blocks[0].transpose(1, 0, 2), blocks[1].transpose(1, 0, 2), blocks[2]],
        random.standard_normal(7),
    ]


@pytest.fixture(scope="module")
def package():
    """It takes a minute to compile, so it is kept for this file, PyTorch and CPU."""
    flags = re.search("(?m)^(flags|Features).*", Path("/proc/cpuinfo").read_text())[0]
    digest = hashlib.sha256(Path(__file__).read_bytes() + flags.encode()).hexdigest()[:12]
    path = Path(os.environ["TENSORX_CACHE"], f"programs/{torch.__version__}-{digest}.pt2")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        rows = {0: torch.export.Dim("rows", max=100)}
        example = tuple(map(torch.from_numpy, inputs(5)))
        blocks = [
            {dim: torch.export.Dim(f"{name}{dim}", max=most + dim) for dim in range(3)}
            for name, most in [("turned", 20), ("flat", 30), ("plain", 40)]
        ]
        dims = [rows, rows, *blocks, {0: 2 * torch.export.Dim("half", max=25) + 1}]
        exported = torch.export.export(Model(), example, dynamic_shapes=dims)
        draft = path.with_suffix(f".{os.getpid()}.pt2")
        torch._inductor.aoti_compile_and_package(exported, package_path=str(draft))
        draft.rename(path)
    return path


pytestmark = pytest.mark.filterwarnings("ignore:the package does not state the strides")


@pytest.mark.parametrize("rows", [1, 7, 100])
@pytest.mark.parametrize("layout", [np.asarray, np.ascontiguousarray, np.asfortranarray])
def test_it_gives_pytorchs_values(package, rows, layout):
    outputs = tx.Program(package).run([layout(array) for array in inputs(rows)])
    result = Model()(*map(torch.from_numpy, inputs(rows)))
    for ours, theirs in zip(outputs, [result["y"], *result["layouts"], result["odd"]], strict=True):
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), atol=1e-5)


@pytest.mark.parametrize(("without", "guessed"), [((), "23"), ((".kernel.cpp",), "234")])
def test_an_order_of_dims_that_is_guessed_gets_a_warning(package, tmp_path, without, guessed):
    """The copy states no strides, as before PyTorch 2.13. Only the kernels show that of `plain`."""
    with zipfile.ZipFile(package) as old, zipfile.ZipFile(tmp_path / "edited.pt2", "w") as new:
        for name in (name for name in old.namelist() if not name.endswith(without)):
            stated = b"assert_size_stride" if name.endswith(".cpp") else b""
            new.writestr(name, old.read(name).replace(stated, b""))
    with pytest.warns(UserWarning) as warnings:
        tx.Program(tmp_path / "edited.pt2")
    named = [re.search(r"strides of input (\d)", str(it.message))[1] for it in warnings]
    assert named == list(guessed)


def test_a_nested_result_keeps_its_none(package):
    result = tx.Program(package)(*inputs(3))
    assert list(result) == ["y", "nothing", "layouts", "odd"] and result["nothing"] is None
    assert result["odd"].tolist() == (inputs(3)[-1] + 1).tolist()


@pytest.mark.parametrize(
    ("index", "array", "error", "cause"),
    [
        (0, np.ones((5, 4)), TypeError, "must be float32, not float64"),
        (0, np.ones(4, np.float32), ValueError, "must have 2 dimensions"),
        (0, np.ones((5, 3), np.float32), ValueError, "dim 1 must be 4"),
        (0, np.ones((101, 4), np.float32), ValueError, "dim 0 must be at most 100"),
        (1, np.ones(4), ValueError, "dim 0 must be 5, to match"),
        (5, np.ones(8), ValueError, "dim 0 must be (7|9|1 more than a multiple of 2)"),
    ],
)
def test_a_wrong_input_is_refused(package, index, array, error, cause):
    arrays = inputs(5)
    arrays[index] = array
    with pytest.raises(error, match=cause):
        tx.Program(package).run(arrays)


EDITS = {
    "avx9000": {b'ISA": "': b'ISA": "avx9000 ', b" -fPIC ": b" -mavx9000 "},
    "does not say which vector instructions": {b"AOTI_CPU_ISA": b"OTHER", b"// Compile cmd": b""},
    "its inputs cannot be read": {b"void check_input_": b"", b"void __check_inputs": b""},
}


@pytest.mark.parametrize("cause", EDITS)
def test_a_check_that_fails_or_cannot_be_made_refuses_it(package, tmp_path, cause):
    with zipfile.ZipFile(package) as old, zipfile.ZipFile(tmp_path / "edited.pt2", "w") as new:
        for name in old.namelist():
            contents = old.read(name)
            for text, replacement in EDITS[cause].items():
                if name.endswith((".cpp", ".json")):
                    contents = contents.replace(text, replacement)
            new.writestr(name, contents)
    with pytest.raises(NotImplementedError, match=cause):
        tx.Program(tmp_path / "edited.pt2")
