"""Operators with NumPy kernels, which the tests of each framework share."""

import numpy as np
import tensorx

# The strides of what `lab::product` last got.
SEEN = []


def on_arrays(function):
    def kernel(*values):
        function(*(np.asarray(v) if isinstance(v, tensorx.Tensor) else v for v in values))

    return kernel


def define(schema, kernel, shapes, backward=None, **settings):
    backward = on_arrays(backward) if callable(backward) else backward
    tensorx.define_operator(f"lab::{schema}", on_arrays(kernel), shapes, backward, **settings)


def product(a, x, scale, y):
    SEEN[:] = [stride // a.itemsize for stride in a.strides]
    y[...] = scale * a @ x


def product_backward(a, x, scale, dy, da, dx):
    da[...] = scale * np.outer(dy, x.conj())
    dx[...] = scale * a.conj().T @ dy


for name, order in ("product", "any"), ("by_rows", "row_major"), ("by_columns", "column_major"):
    schema = f"{name}(Tensor a, Tensor x, float scale=1.5) -> Tensor"
    define(schema, product, "(n,m),(m)->(n)", product_backward, order=order)


def pick(x, index, picked, signs):
    picked[...], signs[...] = x[index], np.sign(x[index])


def pick_backward(x, index, d_picked, d_signs, dx):
    assert not d_signs.any()
    dx[...] = np.bincount(index, d_picked, len(x))


define(
    "pick(Tensor x, Tensor index) -> (Tensor picked, Tensor signs)",
    pick,
    "(n),(k)->(k),(k)",
    pick_backward,
    dtypes="*,int64->*,int32",
)


def slope_backward(x, dy, d_slope, dx, d_dy):
    dx[...], d_dy[...] = -np.sin(x) * dy * d_slope, np.cos(x) * d_slope


define(
    "sine_slope(Tensor x, Tensor dy) -> Tensor",
    lambda x, dy, dx: np.multiply(np.cos(x), dy, out=dx),
    "(...),(...)->(...)",
    slope_backward,
)
define("sine(Tensor x) -> Tensor", np.sin, "(...)->(...)", "lab::sine_slope")


# Backward operators that are wrong: the gradient of `x` has two rows, or is of integers.
for name, shape, dtype in ("wide", "(2,n)", "float64"), ("whole", "(n)", "int64"):
    schema = f"{name}_slope(Tensor x, Tensor dy) -> Tensor"
    define(schema, lambda x, dy, dx: dx.fill(1), f"(n),(n)->{shape}", dtypes=f"*,*->{dtype}")
    define(f"{name}(Tensor x) -> Tensor", np.positive, "(n)->(n)", f"lab::{name}_slope")


def tiled(x, times, mode, flip, y):
    y[...] = {"tile": np.tile, "repeat": np.repeat}[mode](x, times)[:: -1 if flip else 1]


define(
    "tiled(Tensor x, int times, str mode='tile', *, bool flip=False) -> Tensor",
    tiled,
    lambda shape, times, mode, flip: (shape[0] * times,),
)

define(
    "shifted.numbers(Tensor x, SymInt a, Scalar b, complex c) -> Tensor",
    lambda x, a, b, c, y: np.add(x, a + b + c.imag, out=y),
    "(3)->(3)",
    lambda x, a, b, c, dy, dx: np.copyto(dx, dy),
)
