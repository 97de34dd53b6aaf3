"""Defined operators in PyTorch. The expected values are those of PyTorch's own operators."""

import ctypes
import os
import subprocess
import sys
import warnings
from pathlib import Path

import lab  # noqa: F401
import pytest
import tensorx
import torch

product, by_columns, pick, sine, tiled = (
    tensorx.torch_operator(f"lab::{name}")
    for name in ("product", "by_columns", "pick", "sine", "tiled")
)


def leaf(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.fixture(scope="module")
def cube(built):
    assert ctypes.CDLL(built / "libcube.so").define_cube() == 0
    return tensorx.torch_operator("lab::cube")


CASES = {
    "any strides": lambda: (product, (leaf(3, 2).T.detach().requires_grad_(), leaf(3), 0.5)),
    "column-major": lambda: (by_columns, (leaf(2, 3), leaf(3))),
    "complex": lambda: (product, (leaf(2, 3, dtype=torch.cdouble), leaf(3, dtype=torch.cdouble))),
    "integers": lambda: (pick, (leaf(4), torch.tensor([3, 0, 3]))),
    "named backward": lambda: (sine, (leaf(2, 3),)),
}


@pytest.mark.parametrize("case", CASES)
def test_opcheck_and_gradcheck_pass(case):
    operator, args = CASES[case]()
    assert set(torch.library.opcheck(operator, args).values()) == {"SUCCESS"}
    assert torch.autograd.gradcheck(operator, args)


def test_a_function_of_shapes_can_be_traced():
    assert tiled is torch.ops.lab.tiled
    results = torch.library.opcheck(tiled, (torch.ones(3), 2), {"flip": True})
    assert set(results.values()) == {"SUCCESS"}


def test_a_named_backward_gives_the_second_derivative():
    assert torch.autograd.gradgradcheck(sine, (leaf(3),))


def test_a_derivative_that_was_not_given_is_an_error():
    a, x = leaf(2, 3), leaf(3)
    (slope,) = torch.autograd.grad(product(a, x).sum(), x, create_graph=True)
    with pytest.raises(RuntimeError, match="lab::product has no second derivative"):
        (slope.sum() + a.sum()).backward()
    with pytest.raises(RuntimeError, match="lab::tiled has no derivative"):
        tiled(x, 2).sum().backward()
    with pytest.raises(RuntimeError, match="no forward-mode derivative"):
        torch.func.jvp(sine, (x.detach(),), (x.detach(),))


@pytest.mark.parametrize("name", ["lab::wide", "lab::whole"])
def test_a_gradient_that_does_not_fit_its_argument_is_an_error(name):
    with pytest.raises(RuntimeError, match=f"{name}_slope gives a gradient that is"):
        tensorx.torch_operator(name)(leaf(3)).sum().backward()


def test_a_write_to_a_saved_input_is_caught():
    x = leaf(3) * 1
    y = sine(x)
    x.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_vmap_and_the_other_transforms():
    a, x = leaf(2, 3), leaf(3, 5)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        batched = torch.vmap(product, (None, 1), 1)(a, x)
        jacobian = torch.func.jacrev(product, 1)(a, x[:, 0])
    torch.testing.assert_close(batched, 1.5 * a @ x)
    torch.testing.assert_close(jacobian, 1.5 * a)
    torch.testing.assert_close(torch.autograd.grad(batched.sum(), a)[0][0], 1.5 * x.sum(1))
    assert torch.vmap(product, (None, 0))(a, leaf(0, 3)).shape == (0, 2)
    picked, signs = torch.vmap(pick, (0, None))(x, torch.tensor([4]))
    assert torch.equal(picked, x[:, 4:]) and signs.dtype == torch.int32


def test_a_new_size_needs_no_recompile():
    compiled = torch.compile(
        lambda a, x: by_columns(a, x, 2.0), fullgraph=True, dynamic=True, backend="aot_eager"
    )
    for n, m in (2, 3), (5, 7):
        a, x = leaf(n, m), leaf(m)
        with torch._dynamo.config.patch(error_on_recompile=True):
            y = compiled(a, x)
        y.sum().backward()
        torch.testing.assert_close((y, x.grad), (2 * a @ x, 2 * a.sum(0)))
    with pytest.raises(RuntimeError, match="does not fit"):
        compiled(leaf(4, 5), leaf(6))


def test_no_python_runs_on_the_way_to_a_c_kernel(cube):
    x, called = leaf(3), []
    sys.setprofile(lambda frame, event, _: called.append(frame.f_code.co_filename))
    try:
        cube(x).sum().backward()
    finally:
        sys.setprofile(None)
    assert not [file for file in called if Path(tensorx.__file__).parent in Path(file).parents]
    torch.testing.assert_close(x.grad, 3 * x**2)


def test_tensors_can_still_be_resized_even_after_an_error(cube):
    x = torch.ones(3, dtype=torch.float64)
    with pytest.raises(RuntimeError, match=r"lab::tiled: KeyError: 'neither'"):
        tiled(x, 2, "neither")
    for tensor in cube(x), sine(x), x:
        assert tensor.resize_(100, 100).t_().shape == (100, 100)


def test_a_tensor_that_a_kernel_keeps_stays_valid():
    kept = []
    tensorx.define_operator(
        "own::keeps(Tensor x) -> Tensor", lambda x, y: kept.append(x), "(n)->()"
    )
    x = torch.full((3,), 7.0)
    tensorx.torch_operator("own::keeps")(x)
    with pytest.raises(RuntimeError, match="not resizable"):
        x.resize_(100_000)
    del x
    assert kept[0].tolist() == [7, 7, 7]


def test_a_name_that_pytorch_has_is_refused():
    library = torch.library.Library("taken", "FRAGMENT")
    library.define("f(Tensor x) -> Tensor")
    with pytest.raises(ValueError, match="already defined in PyTorch"):
        tensorx.define_operator("taken::f(Tensor x) -> Tensor", print, "(n)->(n)")


def test_an_exported_program_runs_from_c_after_the_extension_is_unloaded(cube, built, tmp_path):
    class Model(torch.nn.Module):
        def forward(self, x):
            return cube(2 * x)

    example, sizes = torch.ones(5, dtype=torch.float64), [{0: torch.export.Dim("n")}]
    program = torch.export.export(Model(), (example,), dynamic_shapes=sizes)
    torch.export.save(program, tmp_path / "model.pt2")
    env = os.environ | {"TENSORX_LIBTORCH": str(Path(torch.__file__).parent)}
    command = [built / "run_with_cube", tmp_path / "model.pt2"]
    assert subprocess.check_output(command, cwd=built, env=env, text=True) == "24 96\n"


def test_an_overload_with_every_kind_of_number():
    shifted, x = tensorx.torch_operator("lab::shifted.numbers"), leaf(3)
    assert shifted is torch.ops.lab.shifted.numbers
    torch.testing.assert_close(shifted(x, 1, 0.5, 2j), x + 3.5)
    assert torch.autograd.gradcheck(shifted, (x, 1, True, 2j))
