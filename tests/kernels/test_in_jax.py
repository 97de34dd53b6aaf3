"""Defined operators in JAX. The expected values are those of JAX's own functions."""

from pathlib import Path

import jax
import jax.numpy as jnp
import lab
import numpy as np
import pytest
import tensorx

jax.config.update("jax_enable_x64", True)
product, by_columns, pick, sine, tiled = (
    tensorx.jax_operator(f"lab::{name}")
    for name in ("product", "by_columns", "pick", "sine", "tiled")
)
A, X = np.sin(np.arange(9.0)).reshape(3, 3), np.array([1.0, -2.0, 0.5])


@pytest.mark.parametrize(("operator", "unit"), [(product, 1), (by_columns, 1), (product, 1 + 2j)])
def test_jit_grad_vmap_and_scan(operator, unit):
    def run(step):
        def loss(a, x):
            last, _ = jax.lax.scan(lambda x, scale: (step(a, x, scale), None), x, jnp.arange(1, 4))
            return abs(last).sum()

        each = jax.vmap(jax.value_and_grad(loss, (0, 1)), (None, 0))
        return jax.tree.leaves(jax.jit(each)(A * unit, np.stack([X, X**2]) * unit))

    for ours, theirs in zip(run(operator), run(lambda a, x, scale: scale * a @ x), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_a_column_major_kernel_gets_columns():
    np.testing.assert_allclose(by_columns(A[:2], X), 1.5 * A[:2] @ X)
    assert lab.SEEN == [1, 2]


def test_integer_tensors_numbers_and_strings():
    index = np.array([2, 0, 2])
    assert pick(X, index)[1].dtype == np.int32
    assert jax.grad(lambda x: pick(x, index)[0].sum())(X).tolist() == [1, 0, 2]
    assert tiled(np.array([1, 2]), 2, mode="repeat", flip=True).tolist() == [2, 2, 1, 1]


def test_a_named_backward_gives_the_second_derivative():
    assert jax.grad(jax.grad(sine))(0.3) == pytest.approx(-np.sin(0.3))


def test_a_derivative_that_was_not_given_is_an_error():
    with pytest.raises(NotImplementedError, match="no second derivative"):
        jax.grad(lambda a: jax.grad(lambda x: product(a, x).sum())(X).sum())(A)
    with pytest.raises(NotImplementedError, match="no derivative"):
        jax.grad(lambda x: tiled(x, 2).sum())(X)
    with pytest.raises(TypeError, match="no derivative by `scale`"):
        jax.grad(lambda scale: product(A, X, scale).sum())(1.0)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(sine, (X,), (X,))


def test_errors_name_their_cause():
    with pytest.raises(ValueError, match=r"does not fit \(m\)"):
        product(A, X[:2])
    with pytest.raises(TypeError, match="`x` is missing"):
        product(A)
    with pytest.raises(TypeError, match="`times` must be int"):
        tiled(X, 1.5)
    with pytest.raises(TypeError, match="`times` is traced"):
        jax.jit(tiled)(X, 2)
    with pytest.raises(Exception, match="lab::tiled: KeyError: 'neither'"):
        tiled(X, 2, "neither").block_until_ready()


def test_a_tensor_that_a_kernel_keeps_stays_valid():
    kept = []
    schema = "own::keeps_in_jax(Tensor x) -> Tensor"
    tensorx.define_operator(schema, lambda x, y: kept.append(x), "(n)->()")
    keeps = tensorx.jax_operator("own::keeps_in_jax")
    jax.jit(lambda x: keeps(x + 1))(jnp.zeros(1 << 22)).block_until_ready()
    assert np.asarray(kept[0]).sum() == 1 << 22


def test_jax_loads_no_libtorch(in_new_process):
    output = in_new_process("""
        import ctypes, jax, tensorx
        jax.config.update("jax_enable_x64", True)
        assert ctypes.CDLL("./libcube.so").define_cube() == 0
        print(jax.jit(jax.grad(tensorx.jax_operator("lab::cube")))(2.0))
        print("libtorch" in open("/proc/self/maps").read())
    """)
    assert output.split() == ["12.0", "False"]


def test_the_example_gives_one_gradient_three_times(in_new_process):
    example = Path(__file__).parents[2] / "examples/kernel/use_cube.py"
    lines = in_new_process(example.read_text()).splitlines()
    assert len(lines) == 3 and all("3." in line and "12." in line for line in lines)


def test_an_overload_with_every_kind_of_number():
    shifted = tensorx.jax_operator("lab::shifted.numbers")
    value, slope = jax.value_and_grad(lambda x: shifted(x, 1, 0.5, 2j).sum())(X)
    assert (value, slope.tolist()) == (X.sum() + 10.5, [1, 1, 1])


@pytest.mark.parametrize("name", ["lab::wide", "lab::whole"])
def test_a_gradient_that_does_not_fit_its_argument_is_an_error(name):
    with pytest.raises(ValueError, match=f"{name}_slope gives a gradient that is"):
        jax.grad(lambda x: tensorx.jax_operator(name)(x).sum())(X)


@pytest.mark.parametrize("shape", [(0, 2), (2, 0)])
def test_an_empty_column_major_array_has_a_gradient(shape):
    da, dx = jax.grad(lambda a, x: by_columns(a, x).sum(), (0, 1))(np.ones(shape), X[: shape[1]])
    assert (da.shape, dx.tolist()) == (shape, [0] * shape[1])


def test_numbers_that_are_equal_but_not_the_same_reach_the_kernel():
    seen, numbers = [], [0.0, -0.0, 0, False]
    tensorx.define_operator(
        "own::notes(Tensor x, Scalar a) -> Tensor", lambda x, a, y: seen.append(a), "(n)->()"
    )
    for number in numbers:
        tensorx.jax_operator("own::notes")(X, number).block_until_ready()
    assert repr(seen) == repr(numbers)
