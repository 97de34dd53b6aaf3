"""Definitions, and their calls through tensorx."""

import re

import lab
import numpy as np
import pytest
import tensorx

A, X = np.arange(6.0).reshape(2, 3), np.array([1.0, -2.0, 0.5])


def leaf(array):
    return tensorx.tensor(array, requires_grad=True)


def test_values_and_gradients_are_numpys():
    a, x = leaf(A), leaf(X)
    y = tensorx.call("lab::product", a, x, scale=2)
    y.sum().backward()
    assert y.tolist() == (2 * A @ X).tolist()
    assert a.grad.tolist() == [(2 * X).tolist()] * 2
    assert x.grad.tolist() == (2 * A.sum(0)).tolist()


@pytest.mark.parametrize(
    ("name", "strides"), [("product", [6, 2]), ("by_rows", [3, 1]), ("by_columns", [1, 2])]
)
def test_inputs_come_in_the_order_that_was_asked_for(name, strides):
    a = tensorx.from_dlpack(A.repeat(2, 1)[:, ::2]).to_read_only()
    backwards = tensorx.from_dlpack(X[::-1])
    assert tensorx.call(f"lab::{name}", a, backwards).tolist() == (1.5 * A @ X[::-1]).tolist()
    assert strides == lab.SEEN


def test_numbers_strings_and_a_function_of_shapes():
    x = tensorx.tensor([1, 2])
    assert tensorx.call("lab::tiled", x, 2).tolist() == [1, 2, 1, 2]
    assert tensorx.call("lab::tiled", x, 2, "repeat", flip=True).tolist() == [2, 2, 1, 1]
    with pytest.raises(ValueError, match=r"gave \[-2\] for result 0"):
        tensorx.call("lab::tiled", x, -1)


@pytest.mark.parametrize(
    ("schema", "shapes", "settings", "words"),
    [
        ("f(Tensor x) -> Tensor", "(n)->(n)", {}, "needs a namespace"),
        ("aten::f(Tensor x) -> Tensor", "(n)->(n)", {}, "reserved"),
        ("bad::f(Tensor x)", "(n)->(n)", {}, "not of the form"),
        ("bad::f(Tensor(a!) x) -> Tensor", "(n)->(n)", {}, "`x` has the type Tensor(a!)"),
        ("bad::f(Tensor x, int[] k=[1, 2]) -> Tensor", "(n)->(n)", {}, "`k` has the type int[]"),
        ("bad::f(Tensor x, int x) -> Tensor", "(n)->(n)", {}, "two arguments are named"),
        ("bad::f(Tensor x, int k=0.5) -> Tensor", "(n)->(n)", {}, "0.5 cannot be the default"),
        ("bad::f(int k) -> Tensor", "->(3)", {}, "at least one Tensor"),
        ("bad::f(Tensor x) -> int", "(n)->()", {}, "is not a Tensor"),
        ("bad::f(Tensor x) -> ()", "(n)->", {}, "at least one Tensor"),
        ("bad::f(Tensor x) -> Tensor", None, {}, "needs its shapes"),
        ("bad::f(Tensor x) -> Tensor", "(n)", {}, "not of the form"),
        ("bad::f(Tensor x) -> Tensor", "(n->(n)", {}, "not a shape in parentheses"),
        ("bad::f(Tensor x) -> Tensor", "(n),(n)->(n)", {}, "the schema takes 1"),
        ("bad::f(Tensor x) -> Tensor", "(n)->(m)", {}, "no argument has the dimension m"),
        ("bad::f(Tensor x) -> Tensor", "(n)->(n+1)", {}, "neither a name nor a size"),
        ("bad::f(Tensor x) -> Tensor", "(n)->(...)", {}, "no argument has"),
        ("bad::f(Tensor x) -> Tensor", "(n)->(n)", {"dtypes": "real"}, "the dtypes"),
        ("bad::f(Tensor x) -> Tensor", "(n)->(n)", {"backward": "bad::g"}, "no operator bad::g"),
        ("bad::f(Tensor x) -> Tensor", "(n)->(n)", {"backward": "lab::sine"}, "must take"),
        ("lab::sine(Tensor x) -> Tensor", "(n)->(n)", {}, "already defined"),
    ],
)
def test_a_bad_definition_names_its_fault(schema, shapes, settings, words):
    with pytest.raises(ValueError, match=re.escape(words)):
        tensorx.define_operator(schema, print, shapes, **settings)


def test_shapes_of_the_wrong_type_name_their_fault():
    with pytest.raises(TypeError, match="`shapes`: expected a signature"):
        tensorx.define_operator("bad::f(Tensor x) -> Tensor", print, 3)
    tensorx.define_operator("bad::length(Tensor x) -> Tensor", print, lambda shape: shape[0])
    with pytest.raises(TypeError, match="bad::length: the function of shapes gave 2; it must"):
        tensorx.call("bad::length", tensorx.ones(2))


def test_bad_inputs_name_their_fault():
    a, x = tensorx.tensor(A), tensorx.tensor(X)
    with pytest.raises(ValueError, match=r"`x` has shape \(2,\).*since `a` has shape \(2, 3\)"):
        tensorx.call("lab::product", a, x[:2])
    with pytest.raises(ValueError, match=r"`a` has shape \(1, 2, 3\), which does not fit \(n,m\)"):
        tensorx.call("lab::product", a[None], x)
    with pytest.raises(TypeError, match="`index` is float64, but the kernel takes int64"):
        tensorx.call("lab::pick", x, x)
    with pytest.raises(NotImplementedError, match="sparse"):
        tensorx.call("lab::product", a.to_sparse(), x)
    with pytest.raises(ValueError, match="the gradient of result 0"):
        tensorx.call("lab::product__backward", a, x, 1.0, x)


def test_a_device_with_no_kernel_is_named():
    tensorx.define_operator("own::on_gpu(Tensor x) -> Tensor", {"cuda": print}, "(n)->(n)")
    with pytest.raises(NotImplementedError, match="no kernel for the device cpu"):
        tensorx.call("own::on_gpu", tensorx.ones(1))


def test_a_kernels_exception_comes_out_and_leaks_nothing():
    def failing(*values):
        raise ZeroDivisionError(len(values))

    tensorx.define_operator("own::forward(Tensor x) -> Tensor", failing, "(n)->(n)")
    tensorx.define_operator("own::back(Tensor x) -> Tensor", tensorx.Tensor.add, "()->()", failing)
    x = leaf(X)
    before = tensorx.live_tensor_count()
    with pytest.raises(ZeroDivisionError, match="2"):
        tensorx.call("own::forward", x)
    with pytest.raises(ZeroDivisionError, match="3"):
        tensorx.call("own::back", x[0]).backward()
    assert tensorx.live_tensor_count() <= before


def test_inputs_are_read_only():
    tensorx.define_operator("own::writes(Tensor x) -> Tensor", lambda x, y: x.zero_(), "(n)->(n)")
    x = tensorx.ones(2)
    with pytest.raises(ValueError, match="read-only"):
        tensorx.call("own::writes", x)
    assert x.tolist() == [1, 1]


def test_a_stated_device_is_used_but_cannot_be_traced():
    import torch

    schema = "own::to_host(Tensor x) -> Tensor"
    tensorx.define_operator(schema, lambda x, y: y.copy_(x), "(n)->(n)", result_devices="cpu")
    assert tensorx.call("own::to_host", tensorx.ones(1)).tolist() == [1]
    with pytest.raises(RuntimeError, match="cannot be traced"):
        tensorx.torch_operator("own::to_host")(torch.ones(1, device="meta"))
