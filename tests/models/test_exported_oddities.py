"""Models that lean on more than the values of their tensors, and models unlike the usual ones."""

import io
import subprocess
import sys
from pathlib import Path

import pytest
import tensorx as tx
import torch
from beside_pytorch import assert_agree, assert_same
from feature_models import WithLayer
from torch import nn

ANY_ROWS = ({0: torch.export.Dim.DYNAMIC},)


def contents(exported):
    file = io.BytesIO()
    torch.export.save(exported, file)
    return file.getvalue()


def loaded(model, example, dims=None):
    return tx.Program(contents(torch.export.export(model, (example,), dynamic_shapes=dims)))


class Anchored(WithLayer):
    def __init__(self):
        super().__init__()
        self.register_buffer("anchor", self.layer.weight.detach())

    def forward(self, x):
        return self.layer(x) * (x @ self.anchor)


def test_no_gradient_flows_through_a_buffer_on_a_parameters_memory():
    model = Anchored()
    assert_agree(loaded(model, torch.randn(6, 4)), model, (torch.randn(6, 4),))


@pytest.mark.filterwarnings("ignore:No complete tensor")
def test_a_state_dict_with_an_expanded_buffer_changes_nothing():
    model = Anchored()
    model.anchor = torch.randn(4).expand(4, 4)
    program, before = loaded(model, torch.randn(6, 4)), dict(model.state_dict())
    with pytest.raises(ValueError, match='"anchor": the model.s is expanded'):
        program.load_state_dict({name: tensor + 1 for name, tensor in before.items()})
    assert_same(dict(sorted(program.state_dict().items())), dict(sorted(before.items())))


class Windows(nn.Module):
    def forward(self, x):
        return x.as_strided((5, 2, 3), (x.stride(0), *x.stride()), x.storage_offset() + 1) * 2


@pytest.mark.parametrize("start", [(0, 0), (2, 3)])
def test_windows_on_an_input_do_not_depend_on_where_it_lies(start):
    def placed(row, column):
        return torch.randn(6 + row, 4 + column)[row:, column:]

    program = loaded(Windows(), placed(*start))
    for x in placed(0, 0), placed(2, 3), placed(3, 0):
        assert_same(program(x), Windows()(x))
    x = torch.randn(9, 4)
    assert_same(program(tx.from_dlpack(x).copy()[3:]), Windows()(x[3:]))
    assert_agree(program, Windows(), (torch.randn(6, 4),))


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(4, 3, 2, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(6, 2, batch_first=True)

    def forward(self, x):
        y, state = self.lstm(x.view(-1, 2, 4))
        return self.gru(y), state


class Neighbours(WithLayer):
    def forward(self, x):
        distances = torch.cdist(x, x)
        i, j = ((distances < 3.5) & (distances > 0)).nonzero().unbind(1)
        messages = self.layer((x[i] - x[j])[:, :4]).tanh()
        total = x.new_zeros(x.shape[0], 4).index_add_(0, i, messages)
        most = total.scatter_reduce(0, j[:, None].expand(-1, 4), messages, "amax")
        return most, torch.unique(i, return_inverse=True)


class Numbers(nn.Module):
    def forward(self, x):
        most, rows = x.detach().abs().max().item(), x.shape[0]
        return x * most + most / 3, x.long() * most, most**2, x.half() * (rows / 7)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [Recurrent, Neighbours, Numbers])
def test_values_and_gradients_are_pytorchs(kind):
    torch.manual_seed(0)
    model = kind()
    assert_agree(loaded(model, torch.randn(6, 8), ANY_ROWS), model, (torch.randn(11, 8),))


class Brought(WithLayer):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(4))

    def forward(self, x):
        operators, y = torch.ops.brought, self.layer(x)
        operators.tally(self.total, x)
        most, columns = operators.columns(y, [2, 0], how="max")
        return operators.cube(y, 0.5) + operators.cube(x), most, *columns, self.total + 1


WITHOUT_PYTORCH = """
import sys, warnings, tensorx as tx
library, *archives = sys.argv[1:]
try:
    tx.Program(archives[0])
except NotImplementedError as error:
    print(error)
tx.load_library(library)
for path in archives:
    program, x = tx.Program(path), tx.load_weights(library + ".input")[""]
    program(x)
    tx.save_safetensors(path + ".outputs", dict(zip("abcde", program(x))))
program.set_requires_grad(True)
with warnings.catch_warnings(record=True) as caught:
    program(x)[0].sum().backward()
print(caught[0].message)
assert "torch" not in sys.modules
"""


def test_operators_of_a_cpp_library_run_without_pytorchs_python(tmp_path):
    root, library = Path(torch.__file__).parent, tmp_path / "libbrought.so"
    source = Path(__file__).with_name("model_operators.cpp")
    options = ["-std=c++20", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror"]
    libtorch = ["-isystem", root / "include", "-L", root / "lib", "-ltorch_cpu", "-lc10"]
    subprocess.run(["c++", *options, source, "-o", library, *libtorch], check=True)
    torch.ops.load_library(library)

    def columns(x, picked, shift=None, *, how):
        return x.new_empty(()), [x.new_empty(x.shape[0]) for _ in picked]

    torch.library.register_fake("brought::cube", lambda x, by=1.0: torch.empty_like(x))
    torch.library.register_fake("brought::columns", columns)
    torch.library.register_fake("brought::tally", lambda total, x: None)
    model, x = Brought(), torch.randn(9, 4)
    exported = torch.export.export(model, (torch.randn(6, 4),), dynamic_shapes=ANY_ROWS)
    archives = tmp_path / "plain.pt2", tmp_path / "decomposed.pt2"
    archives[0].write_bytes(contents(exported))
    archives[1].write_bytes(contents(exported.run_decompositions()))
    torch.save(x, f"{library}.input")

    command = [sys.executable, "-c", WITHOUT_PYTORCH, library, *archives]
    output = subprocess.check_output(command, text=True, timeout=300)
    assert "lacks: brought::columns, brought::cube, brought::tally; load the library" in output
    assert "brought::cube: an autograd kernel was not registered" in output
    model(x)
    expected = dict(zip("abcde", model(x), strict=True))
    for path in archives:
        assert_same(dict(sorted(tx.load_weights(f"{path}.outputs").items())), expected)
