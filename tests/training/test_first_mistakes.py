"""The usual first mistakes with gradients and kernels each name their way out."""

import warnings

import pytest
import tensorx as tx


def leaf():
    return tx.tensor([1.0, 2.0], requires_grad=True)


@pytest.mark.parametrize(
    ("mistake", "way_out"),
    [
        (lambda w: tx.gradients(w.sum(), tx.ones([2])), "call `requires_grad_` on it"),
        (lambda w: tx.gradients((w * w).sum(), w)[0].sum().backward(), "pass `create_graph`"),
        (lambda w: (w * 2).backward(), "reduce the output to one element"),
        (lambda w: w.copy_(tx.ones([2])), "with gradients disabled"),
        (lambda w: w.add_(tx.ones([2])), "with gradients disabled"),
        (lambda w: w[0].zero_(), "with gradients disabled"),
    ],
)
def test_a_refusal_of_autograd_names_the_way_out(mistake, way_out):
    with pytest.raises(ValueError, match=way_out):
        mistake(leaf())


def test_an_operator_named_without_its_namespace_is_suggested():
    tx.define_operator("first::wall(Tensor x) -> Tensor", lambda x, y: None, shapes="(n)->(n)")
    with pytest.raises(ValueError, match=r"did you mean first::wall\?"):
        tx.call("wall", leaf())


def test_a_step_warns_only_if_no_parameter_can_get_a_gradient():
    weight = tx.ones([2])
    optimizer = tx.Adam([weight])
    with pytest.warns(UserWarning, match="none of its parameters requires a gradient"):
        optimizer.step()
    weight.requires_grad_(True)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        optimizer.step()
