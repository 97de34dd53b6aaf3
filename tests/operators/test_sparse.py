"""Sparse tensors from their parts, their products and gradients, against dense NumPy."""

from contextlib import nullcontext

import numpy as np
import pytest
import tensorx as tx

DENSE = np.array([[0, 2.0, 0], [3, 0, 4]])
ROWS, COLUMNS = DENSE.nonzero()


def coo(values, indices=(ROWS, COLUMNS)):
    return tx.sparse_coo_tensor(tx.tensor(np.array(indices)), values, (2, 3))


def csr(values, starts=(0, 1, 3), columns=COLUMNS):
    return tx.sparse_csr_tensor(tx.tensor(starts), tx.tensor(np.array(columns)), values, (2, 3))


@pytest.mark.parametrize("build", [coo, csr])
def test_the_values_are_shared_and_kept_alive(build):
    values = DENSE[ROWS, COLUMNS]
    matrix = build(tx.from_dlpack(values))
    values *= 2
    del values
    assert matrix.to_dense().tolist() == (2 * DENSE).tolist()
    assert (matrix.nnz(), matrix.shape, matrix.is_sparse) == (3, (2, 3), build is coo)


def test_the_parts_come_back_on_the_same_memory_and_the_indices_read_only():
    starts, columns, values = tx.tensor([0, 1, 3]), tx.tensor(COLUMNS), tx.tensor([2.0, 3, 4])
    indices = tx.tensor(np.array([ROWS, COLUMNS]))
    rows = tx.sparse_csr_tensor(starts, columns, values, (2, 3))
    pairs = tx.sparse_coo_tensor(indices, values, (2, 3), is_coalesced=True)
    parts = [
        rows.crow_indices(),
        rows.col_indices(),
        pairs.indices(),
        rows.values(),
        pairs.values(),
    ]
    given = [starts, columns, indices, values, values]
    assert [part.data_ptr() for part in parts] == [part.data_ptr() for part in given]
    assert [part.is_read_only for part in parts] == [True, True, True, False, False]


@pytest.mark.parametrize("build", [coo, csr])
def test_a_product_has_gradients_for_both_sides(build):
    right, seed = np.arange(6.0).reshape(3, 2), np.array([[1.0, -1], [2, 5]])
    values, x = (tx.tensor(a, requires_grad=True) for a in (DENSE[ROWS, COLUMNS], right))
    product = build(values).sparse_mm(x)
    product.backward(tx.tensor(seed))
    assert product.tolist() == (DENSE @ right).tolist()
    assert x.grad.tolist() == (DENSE.T @ seed).tolist()
    assert values.grad.tolist() == (seed @ right.T)[ROWS, COLUMNS].tolist()


@pytest.mark.parametrize("build", [coo, csr])
def test_read_only_values_are_read_and_never_written(build):
    values = tx.tensor(DENSE[ROWS, COLUMNS])
    matrix = build(values.to_read_only())
    assert matrix.sparse_mm(tx.eye(3, dtype="float64")).tolist() == DENSE.tolist()
    # With coordinates, libtorch gives the matrix new values.
    with pytest.raises(ValueError, match="read-only") if build is csr else nullcontext():
        matrix.mul_(2)
    assert values.tolist() == [2, 3, 4]


def test_a_matrix_can_be_rebuilt_from_its_read_only_indices_and_differentiated():
    old, values = csr(tx.ones(3)), tx.tensor([2.0, 3, 4], requires_grad=True)
    rows = tx.sparse_csr_tensor(old.crow_indices(), old.col_indices(), values, (2, 3))
    pairs = tx.sparse_coo_tensor(old.to_sparse().indices(), values, (2, 3))
    x = tx.eye(3, requires_grad=True)
    (rows.sparse_mm(x) + pairs.sparse_mm(x)).sum().backward()
    assert (values.grad.tolist(), x.grad[:, 0].tolist()) == ([2, 2, 2], [6, 4, 8])


def test_a_mask_picks_the_entries():
    picked = tx.full((2, 3), 5).sparse_mask(coo(tx.ones(3)))
    assert picked.to_dense().tolist() == (5 * (DENSE != 0)).tolist()


def test_repeats_add_up_and_a_dense_tensor_converts():
    matrix = coo(tx.tensor([1.0, 2, 5]), [[1, 0, 1], [2, 0, 2]]).coalesce()
    assert (matrix.indices().tolist(), matrix.values().tolist()) == ([[0, 1], [0, 2]], [2, 6])
    assert tx.tensor(DENSE).to_sparse_csr().crow_indices().tolist() == [0, 1, 3]
    assert tx.tensor(DENSE).to_sparse().values().tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    "build",
    [
        lambda v: coo(v, [[0, 1, 2], [0, 0, 0]]),
        lambda v: coo(v, [[0, 1, -1], [0, 0, 0]]),
        lambda v: coo(v, [[0, 1], [0, 0]]),
        lambda v: coo(v, [0, 1, 1]),
        lambda v: coo(v, [[0.0, 1, 1], [0, 0, 1]]),
        lambda v: csr(v, starts=(0, 2, 1)),
        lambda v: csr(v, starts=(0, 1, 9)),
        lambda v: csr(v, starts=(0, 3)),
        lambda v: csr(v, columns=(1, 0, 3)),
        lambda v: csr(v, columns=(1, 2, 0)),
    ],
)
def test_wrong_indices_are_refused(build):
    with pytest.raises((ValueError, IndexError, TypeError)):
        build(tx.ones(3))
