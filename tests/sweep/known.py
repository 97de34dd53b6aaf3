"""Where the sweep's checks do not apply, each with its reason, and calls that no sample gives."""

from functools import cache

import numpy as np
import torch
from operands import SPARSE, Operand

NOT_CALLED = {"it makes a file of the size that it is given": "from_file"}
WITH_STATE = {
    "tests/operators and the random programs check what it does to the graph or the process": """
        set_requires_grad requires_grad is_leaf backward backward_with gradients retain_grad grad
        set_grad zero_grad zero_grad_set_to_none detach_ autograd_node_count requires_grad_
        adam_step adam_step_batched clip_grad_norm_fused manual_seed set_grad_enabled
        is_grad_enabled set_num_threads num_threads rss_kb malloc_trim hardware_summary""",
    "it needs a GPU, or a generator": "pin_memory rand_with randn_with randint_with randperm_with",
}
UNWRITTEN = {
    "its result has no particular values": """empty empty_like new_empty empty_strided
        new_empty_strided empty_permuted empty_quantized resize resize_as""",
    "the stride of an extent of 1 may be anything": "stride sym_stride",
    "its result holds an address": "fbgemm_pack_gemm_matrix_fp16 fbgemm_pack_quantized_matrix",
}
UNSTEADY_BITS = {
    "before PyTorch 2.14, its default driver takes the order of columns from unset memory": """
        linalg_lstsq""",
}
OWN_ANSWER = {
    "no rows make no batches, where PyTorch's split gives an empty one": "batches",
    "PyTorch leaves the loss of no samples unwritten": "multilabel_margin_loss",
}
WITH_WORKSPACE = {
    "only its first result is wholly written": "embedding_bag mkldnn_rnn_layer",
}
BY_LAYOUT = {
    "it tells or takes a layout": """as_strided as_strided_scatter is_contiguous sym_is_contiguous
        storage_offset sym_storage_offset is_neg is_set_to view view_as
        view_as_complex slice_inverse""",
}
AS_LONG_AS_ASKED = {
    "it takes a step for each degree": " ".join(
        f"special_{kind}_polynomial_{letter}"
        for kind, letters in {
            "chebyshev": "tuvw",
            "shifted_chebyshev": "tuvw",
            "hermite": ["h", "he"],
            "laguerre": "l",
            "legendre": "p",
        }.items()
        for letter in letters
    ),
}
TAKES_MORE = {
    "it broadcasts, as the other losses do": """bce_with_logits_loss soft_margin_loss
        binary_cross_entropy_with_logits""",
    "one size serves both axes": "adaptive_avg_pool2d adaptive_max_pool2d",
    "it takes a sparse tensor": "copy contiguous",
    "it takes a dim twice": "unsqueeze_many",
    "it takes any `eps`": "batch_norm",
    "PyTorch's side is a module of fixed sizes": "gru lstm",
    "a tensor that it imported is no view": "detach_",
    "an empty tensor's strides do not matter": "view_as_complex",
}
NOT_THE_SLOPE = {
    "a draw's gradient is zero by definition": "normal",
    "its gradient passes through the rounding on purpose": """fake_quantize_per_tensor_affine
        fake_quantize_per_tensor_affine_cachemask fake_quantize_per_channel_affine
        fake_quantize_per_channel_affine_cachemask fused_moving_avg_obs_fake_quant""",
}
LAST_WRITE_WINS = {
    "a value gets a gradient even if another overwrites it": """max_unpool2d max_unpool3d put
        index_put index_copy scatter""",
}


def hermitian(values, _):
    return (values + values.mH) / 2 if values.shape[-1] == values.shape[-2] else values


def triangular(values, call):
    return values.triu() if call["upper"] else values.tril()


# These operators' gradients hold along the set of their valid inputs. Each function maps onto it.
DOMAINS = {
    **dict.fromkeys(["cholesky", "linalg_cholesky", "linalg_cholesky_ex"], hermitian),
    **dict.fromkeys(["linalg_eigh", "linalg_eigvalsh", "linalg_matrix_sqrth"], hermitian),
    "cholesky_inverse": triangular,
    "cholesky_solve": triangular,
    "ctc_loss": lambda values, _: values.log_softmax(-1),
}


def bends_the_gradient(call):
    """Whether an argument changes the gradient on purpose, cuts a rank, or hides a failure."""
    cut_offs = [call.get(name) or 0 for name in ("atol", "rtol", "rcond")]
    return (
        any(call.get(name) is not None for name in ("padding_idx", "max_norm"))
        or any(
            call.get(name) for name in ("scale_grad_by_freq", "hermitian", "full_matrices", "hard")
        )
        or any(call.get(name) is False for name in ("some", "check_errors"))
        or any(isinstance(cut, Operand) or cut > 1e-9 for cut in cut_offs)
    )


ALSO_WRITES = {"fused_moving_avg_obs_fake_quant": ["scale", "zero_point"]}


def real(*shape, layout="plain"):
    values = torch.rand(shape, generator=torch.Generator().manual_seed(sum(shape)))
    return Operand(values * (values > 0.3) if layout in SPARSE else values, layout)


def whole(values):
    return Operand(torch.tensor(values))


def each(names, **arguments):
    return dict.fromkeys(names.split(), arguments)


# Arguments that make a call valid, where the samples have none.
VALID = {
    **each("addmv_", self=real(2), mat=real(2, 3), vec=real(3)),
    **each("addbmm_", self=real(2, 2), batch1=real(2, 2, 3), batch2=real(2, 3, 2)),
    **each("view_as_complex", self=real(3, 2)),
    **each("index_copy_", self=real(3, 2), dim=0, index=whole([2, 0]), source=real(2, 2)),
    **each("coalesce indices values is_coalesced nnz _nnz", self=real(3, 3, layout="coo")),
    **each("crow_indices col_indices", self=real(3, 3, layout="csr")),
    **each("sparse_mask", self=real(3, 3), mask=real(3, 3, layout="coo")),
    **each("affine_grid", self=real(1, 2, 3), size=[1, 1, 2, 3], align_corners=False),
    **each(
        "fold col2im",
        self=real(1, 4, 4),
        output_size=[3, 3],
        kernel_size=[2, 2],
        dilation=[1, 1],
        padding=[0, 0],
        stride=[1, 1],
    ),
    **each("sparse_mm", self=real(3, 3, layout="coo"), mat2=real(3, 2)),
    **each("sparse_sampled_addmm", self=real(3, 3, layout="csr"), mat1=real(3, 2), mat2=real(2, 3)),
    **each("sparse_coo_tensor", indices=whole([[0, 2], [1, 0]]), values=real(2), size=[3, 2]),
    **each(
        "sparse_csr_tensor",
        crow_indices=whole([0, 1, 3]),
        col_indices=whole([1, 0, 2]),
        values=real(3),
        size=[2, 3],
    ),
    **each(
        "ctc_loss ctc_loss_lists",
        self=real(4, 2, 3),
        log_probs=real(4, 2, 3),
        targets=whole([[1, 2], [2, 0]]),
        blank=0,
    ),
    **each("embedding_full", self=whole([[0, 2], [2, 1]]), weight=real(3, 4)),
    **each(
        "embedding_bag",
        self=whole([0, 2, 2, 1]),
        indices=whole([0, 2, 2, 1]),
        weight=real(3, 4),
        offsets=whole([0, 3]),
        per_sample_weights=None,
    ),
}
VALID["ctc_loss_lists"] = VALID["ctc_loss"] | {"input_lengths": [4, 3], "target_lengths": [2, 1]}
VALID["ctc_loss"] |= {"input_lengths": whole([4, 3]), "target_lengths": whole([2, 1])}


def narrow_scatter(t, src, dim, start):
    result = t.clone()
    result.narrow(dim, start, src.shape[dim]).copy_(src)
    return result


# What to compare with, for typed operators that match no single function of PyTorch's.
REFERENCES = {
    "slice": torch.ops.aten.slice.Tensor,
    "grid_sample": torch.grid_sampler,
    "unsqueeze_many": lambda t, dims: t.reshape(np.expand_dims(np.empty(t.shape), dims).shape),
    "narrow_scatter": narrow_scatter,
    "tensordot": torch.tensordot,
    "prod_full": lambda t, dim, keepdim, dtype: (
        t.prod(dtype=dtype).reshape([1] * t.ndim * keepdim)
        if dim is None
        else t.prod(dim, keepdim, dtype=dtype)
    ),
    "norm_named": lambda t, p, dim, keepdim, dtype: (
        torch.linalg.vector_norm(t, 2, dim, keepdim, dtype=dtype)
        if p == "fro"
        else torch.linalg.norm(t, p, dim, keepdim, dtype=dtype)
    ),
    "to": lambda t, device, dtype, _, copy, order: t.to(device, dtype or t.dtype),
    "is_sparse": lambda t: t.is_sparse,
    "indices": torch.Tensor.indices,
    "crow_indices": torch.Tensor.crow_indices,
    "col_indices": torch.Tensor.col_indices,
}


@cache
def names_in(table):
    return set(" ".join(globals()[table].values()).split())
