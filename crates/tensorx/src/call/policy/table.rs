//! The policy table: each fact about an operator that its schema does not state, with its reason.
//!
//! `tests/sweep` finds the calls that need a row. The doctor resolves every row.

use tensorx_backend_abi::CHANGES_LAYOUT;

use super::Operators::{Flagged, Named, WithInts};
use super::{Row, Rule};
use crate::call::guards::{
    choices, graph, indices, layers, layouts, losses, matrices, numbers, pieces, ranges, recurrent,
    sparse, windows,
};

/// A rule that passes the named parameters to a function. Their number is checked as it compiles.
macro_rules! rule {
    ($kind:ident $function:path $(, $param:literal)*) => {
        Rule::$kind(&[$($param),*], |call| {
            $function(call.given::<{ <[&str]>::len(&[$($param),*]) }>()).map(Into::into)
        })
    };
}

#[rustfmt::skip]
pub(super) static TABLE: &[Row] = &[
    // What an operator writes.
    Row {
        operators: Named("detach_ requires_grad_ record_stream"),
        rule: Rule::TouchesNoElement,
        reason: "it changes a flag of the tensor and no element, so a read-only tensor is fine, but a snapshot would lose the flag",
    },
    Row {
        operators: Named("fill_ zero_"),
        rule: Rule::Fills,
        reason: "every position gets the same value",
    },
    Row {
        operators: Named("batch_norm native_batch_norm instance_norm batch_norm_update_stats
            batch_norm_gather_stats batch_norm_gather_stats_with_counts cudnn_batch_norm
            miopen_batch_norm _batch_norm_impl_index _batch_norm_with_update
            _native_batch_norm_legit.default _native_batch_norm_legit.out"),
        rule: Rule::KeepsStatistics(&["training|use_input_stats?", "running_mean", "running_var"]),
        reason: "it updates the statistics before its last check, and autograd is not told",
    },
    Row {
        operators: Named("_convolution addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d
            conv_transpose2d conv_transpose3d convolution gelu gru linear lstm matmul mm prelu
            scaled_dot_product_attention"),
        rule: Rule::OnlyReads,
        reason: "it only reads its inputs, and copying a model's read-only weights at each call would cost too much",
    },
    Row {
        operators: Named("rand rand_like randint randint_like randn randn_like"),
        rule: Rule::Repeatable,
        reason: "it allocates before it draws, so a run that finds no memory leaves the generator as it was",
    },
    Row {
        operators: Named("copy_"),
        rule: Rule::Repeatable,
        reason: "it does not read its target, so a second run writes the same values; mapped weights are loaded with it",
    },
    Row {
        operators: Named("add.Tensor sub.Tensor mul.Tensor div.Tensor add.Scalar sub.Scalar
            mul.Scalar div.Scalar celu.default clamp.default clamp_min.default cos.default
            elu.default erf.default exp.default gelu.default hardsigmoid.default hardswish.default
            hardtanh.default leaky_relu.default log.default mish.default neg.default
            reciprocal.default relu.default relu6.default rsqrt.default selu.default sigmoid.default
            silu.default sin.default sqrt.default tanh.default"),
        rule: Rule::SameInPlace,
        reason: "both forms run the same kernel, so a program may overwrite a value after its last use",
    },
    Row {
        operators: Named("_softmax _to_copy.default abs.default amax.default cat.default
            clone.default embedding.default gather.default group_norm index.Tensor
            index_select.default layer_norm log_softmax.int masked_fill.Scalar mean.default mean.dim
            native_layer_norm.default pow.Scalar pow.Tensor_Scalar pow.Tensor_Tensor rms_norm
            softmax.int softplus.default stack.default sum.default sum.dim_IntList where.self"),
        rule: Rule::GivesNewMemory,
        reason: "what a program passes to it cannot reach a later write, or the program's caller",
    },
    Row {
        operators: Named("alpha_dropout dropout feature_alpha_dropout feature_dropout"),
        rule: Rule::IdleUnlessTraining,
        reason: "a program that was exported for evaluation can leave the call out",
    },
    Row {
        operators: Named("_assert_async _assert_scalar _linalg_check_errors sym_constrain_range
            sym_constrain_range_for_size"),
        rule: Rule::OnlyChecks,
        reason: "a program that runs steps ahead must first make the checks that they rely on",
    },
    Row {
        operators: Named("fused_moving_avg_obs_fake_quant"),
        rule: Rule::KeepsStatistics(&["training?", "running_min", "running_max", "scale", "zero_point"]),
        reason: "it updates the statistics before its last check",
    },
    Row {
        operators: Named("fbgemm_pack_gemm_matrix_fp16"),
        rule: rule!(Guard layouts::private_copy, "input"),
        reason: "it clamps its input in place",
    },
    Row {
        operators: Named("cov"),
        rule: rule!(Guard layouts::private_if_single, "self"),
        reason: "it may zero a single observation in place",
    },

    // Layouts.
    Row {
        operators: Flagged(CHANGES_LAYOUT),
        rule: rule!(Guard layouts::refuse_change),
        reason: "a layout is fixed for a tensor's life",
    },
    Row {
        operators: Named("set_data _lazy_clone _resize_output_ _mkldnn_transpose_
            copy_sparse_to_sparse_ resize_ resize_as_ resize_as_sparse_ sparse_resize_
            sparse_resize_and_clear_"),
        rule: rule!(Guard layouts::refuse_change),
        reason: "it changes a layout, or moves the memory at the next write, but some versions do not tag it so",
    },
    Row {
        operators: Named("view.dtype view_as_complex"),
        rule: rule!(Guard layouts::wider_view, "self", "dtype?"),
        reason: "libtorch assumes that a storage is aligned for every dtype, and imported memory may not be",
    },
    Row {
        operators: Named("chunk unsafe_chunk split.Tensor unsafe_split.Tensor split_copy.Tensor
            tensor_split.sections unbind.int unbind_copy.int"),
        rule: rule!(Guard pieces::count, "self", "dim", "chunks?", "sections?", "split_size?"),
        reason: "an empty or expanded tensor takes no memory, so it could be cut into any number of pieces",
    },
    Row {
        operators: Named("choose_qparams_optimized"),
        rule: rule!(Guard layouts::contiguous, "input"),
        reason: "the kernel ignores strides",
    },
    Row {
        operators: Named("mkldnn_convolution"),
        rule: rule!(Guard layouts::contiguous, "bias"),
        reason: "the kernel ignores strides",
    },
    Row {
        operators: Named("resize"),
        rule: rule!(Guard layouts::extents, "size"),
        reason: "libtorch misses a negative extent if another extent is zero",
    },
    Row {
        operators: Named("median.dim median.dim_values nanmedian.dim nanmedian.dim_values"),
        rule: rule!(Guard layouts::unexpanded, "self"),
        reason: "the kernel treats a stride of 0 as a stride of 1",
    },
    Row {
        operators: Named("sparse_coo_tensor.indices sparse_coo_tensor.indices_size
            _sparse_coo_tensor_unsafe sparse_csr_tensor _sparse_csr_tensor_unsafe sparse_csc_tensor
            sparse_bsr_tensor sparse_bsc_tensor sparse_compressed_tensor"),
        rule: rule!(Guard layouts::writable, "crow_indices|ccol_indices|compressed_indices?", "indices|col_indices|row_indices|plain_indices"),
        reason: "most operators on the result ask for writable pointers to its indices",
    },

    // Autograd.
    Row {
        operators: Named("_local_scalar_dense data detach detach_ detach_copy item"),
        rule: rule!(Guard graph::note_escape, "self"),
        reason: "it takes values out of the graph; inside a backward callback, that makes a second derivative wrong",
    },
    Row {
        operators: Named("as_strided_scatter"),
        rule: rule!(Guard graph::no_gradient, "self"),
        reason: "libtorch keeps the gradient of `self` where it was overwritten and zeroes the rest, which is backwards",
    },
    Row {
        operators: Named("atan2.default arctan2.default ldexp.Tensor"),
        rule: rule!(Guard graph::floating_operands, "self", "other"),
        reason: "the gradient's formula overflows in an integer operand's own dtype",
    },
    Row {
        operators: Named("std.correction std.dim var.correction var.dim std_mean.correction
            std_mean.dim var_mean.correction var_mean.dim"),
        rule: rule!(Guard graph::every_dim, "dim"),
        reason: "for an empty list of dims, the gradient is computed as if only one element had been reduced",
    },
    Row {
        operators: Named("block_diag.default"),
        rule: rule!(Guard graph::empty_blocks, "tensors"),
        reason: "the gradient skips an empty vector's row, and so misplaces later blocks",
    },
    Row {
        operators: Named("pdist"),
        rule: rule!(Guard graph::no_points, "self"),
        reason: "the backward pass divides by the number of points",
    },
    Row {
        operators: Named("addcmul.default addcdiv.default"),
        rule: rule!(Guard graph::floating_operands, "self", "tensor1", "tensor2"),
        reason: "the gradient's formula overflows in an integer operand's own dtype",
    },
    Row {
        operators: Named("logical_and_ logical_or_ logical_xor_ logical_not_"),
        rule: rule!(Guard graph::no_gradient, "self"),
        reason: "the write is not recorded, so the old values' gradient is passed on",
    },
    Row {
        operators: Named("rrelu_with_noise_functional"),
        rule: rule!(Guard graph::no_gradient, "self"),
        reason: "the gradient reads the noise that it was given, not the noise that it drew",
    },
    Row {
        operators: Named("native_dropout"),
        rule: rule!(Guard graph::true_if_absent, "train"),
        reason: "if `train` is None it drops elements and scales the rest, but does not scale the gradient",
    },
    Row {
        operators: Named("cholesky_inverse.default"),
        rule: rule!(Guard graph::one_triangle, "self", "upper"),
        reason: "the operator reads one triangle of the factor, but its gradient reads both",
    },
    Row {
        operators: Named("cholesky_solve.default"),
        rule: rule!(Guard graph::one_triangle, "input2", "upper"),
        reason: "the operator reads one triangle of the factor, but its gradient reads both",
    },
    Row {
        operators: Named("std.names_dim? var.names_dim? std_mean.names_dim? var_mean.names_dim?
            std.correction_names? var.correction_names? std_mean.correction_names?
            var_mean.correction_names?"),
        rule: rule!(Guard indices::has_a_first, "dim"),
        reason: "for an empty list of dims, the gradient is computed as if only one element had been reduced",
    },

    // Choices.
    Row {
        operators: WithInts("reduction"),
        rule: rule!(Guard choices::reduction, "reduction"),
        reason: "libtorch silently treats an unknown code as a known one",
    },
    Row {
        operators: WithInts("interpolation_mode"),
        rule: rule!(Guard choices::sampling, "interpolation_mode", "padding_mode"),
        reason: "an unknown code leaves the result unwritten",
    },
    Row {
        operators: Named("embedding_bag _embedding_bag _embedding_bag_forward_only"),
        rule: rule!(Guard choices::bag_mode, "mode"),
        reason: "with an unknown code, the kernel writes results that it has not made room for",
    },

    // Indices.
    Row {
        operators: Named("index_add_ index_copy_ index_reduce_ scatter_ scatter_add_ scatter_reduce_"),
        rule: rule!(Guard indices::along_dim, "self", "dim", "index"),
        reason: "the kernel meets a bad index after it has written for the earlier ones",
    },
    Row {
        operators: Named("index_fill_"),
        rule: rule!(Guard indices::along_dim_from_either_end, "self", "dim", "index"),
        reason: "the kernel meets a bad index after it has written for the earlier ones",
    },
    Row {
        operators: Named("put_"),
        rule: rule!(Guard indices::flat, "self", "index"),
        reason: "the kernel meets a bad index after it has written for the earlier ones",
    },
    Row {
        operators: Named("index_put_ _index_put_impl_"),
        rule: rule!(Guard indices::one_for_each_dim, "self", "indices"),
        reason: "the kernel meets a bad index after it has written for the earlier ones",
    },
    Row {
        operators: Named("index_add index_select"),
        rule: rule!(Explain indices::along_dim, "self", "dim", "index"),
        reason: "libtorch's error names neither the argument nor its value",
    },
    Row {
        operators: Named("embedding"),
        rule: rule!(Explain indices::rows, "weight", "indices"),
        reason: "libtorch's error names neither the argument nor its value",
    },
    Row {
        operators: Named("embedding_renorm_"),
        rule: rule!(Guard indices::rows_from_either_end, "self", "indices"),
        reason: "the kernel meets a bad index after it has written for the earlier ones",
    },
    Row {
        operators: Named("masked_scatter_"),
        rule: rule!(Guard indices::enough_for_mask, "self", "mask", "source"),
        reason: "the kernel runs out of values after it has written those that there are",
    },
    Row {
        operators: Named("align_to.ellipsis_idx?"),
        rule: rule!(Guard indices::in_list, "order", "ellipsis_idx"),
        reason: "the kernel cuts the list at that position without checking it",
    },
    Row {
        operators: Named("align_tensors?"),
        rule: rule!(Guard indices::has_a_first, "tensors"),
        reason: "the kernel reads the first tensor even if the list is empty",
    },

    // Offsets and lengths.
    Row {
        operators: Named("embedding_bag _embedding_bag _embedding_bag_forward_only"),
        rule: rule!(Guard ranges::bags, "weight", "indices", "offsets", "include_last_offset"),
        reason: "the kernel writes at the offsets without checking them",
    },
    Row {
        operators: Named("repeat_interleave.Tensor repeat_interleave.Tensor_out repeat_interleave.self_Tensor"),
        rule: rule!(Guard ranges::repeats, "repeats", "self?", "dim?"),
        reason: "in some versions the kernel writes at the running sum of the counts without checking it",
    },
    Row {
        operators: Named("split_with_sizes split_with_sizes_copy unsafe_split_with_sizes"),
        rule: rule!(Guard ranges::piece_sizes, "split_sizes"),
        reason: "sizes whose sum overflows can appear to add up to the dim's size",
    },
    Row {
        operators: Named("split.sizes"),
        rule: rule!(Guard ranges::piece_sizes, "split_size"),
        reason: "sizes whose sum overflows can appear to add up to the dim's size",
    },
    Row {
        operators: Named("segment_reduce"),
        rule: rule!(Guard ranges::segments, "data", "lengths", "offsets"),
        reason: "the kernel reads at the offsets without checking them",
    },
    Row {
        operators: Named("ctc_loss _ctc_loss"),
        rule: rule!(Guard ranges::labels, "log_probs", "targets", "input_lengths", "target_lengths", "blank"),
        reason: "the kernel and its backward pass use each label as an index without checking it",
    },
    Row {
        operators: Named("sparse_coo_tensor.indices_size"),
        rule: rule!(Guard sparse::coordinates, "indices", "values", "size"),
        reason: "every later operator on the result uses its indices without checking them",
    },
    Row {
        operators: Named("sparse_csr_tensor"),
        rule: rule!(Guard sparse::compressed::<0, false>, "crow_indices", "col_indices", "values", "size?"),
        reason: "every later operator on the result uses its indices without checking them",
    },
    Row {
        operators: Named("sparse_csc_tensor"),
        rule: rule!(Guard sparse::compressed::<1, false>, "ccol_indices", "row_indices", "values", "size?"),
        reason: "every later operator on the result uses its indices without checking them",
    },
    Row {
        operators: Named("sparse_bsr_tensor"),
        rule: rule!(Guard sparse::compressed::<0, true>, "crow_indices", "col_indices", "values", "size?"),
        reason: "every later operator on the result uses its indices without checking them",
    },
    Row {
        operators: Named("sparse_bsc_tensor"),
        rule: rule!(Guard sparse::compressed::<1, true>, "ccol_indices", "row_indices", "values", "size?"),
        reason: "every later operator on the result uses its indices without checking them",
    },
    Row {
        operators: Named("sparse_compressed_tensor"),
        rule: rule!(Guard sparse::any_layout, "compressed_indices", "plain_indices", "values", "size?", "layout"),
        reason: "every later operator on the result uses its indices without checking them",
    },

    // Numbers.
    Row {
        operators: Named("div_.Tensor_mode divide_.Tensor_mode floor_divide_.Tensor fmod_.Tensor
            remainder_.Tensor"),
        rule: rule!(Guard numbers::divisor, "self", "other"),
        reason: "the kernel meets a zero after it has written the earlier quotients",
    },
    Row {
        operators: Named("div.Tensor_mode div.Scalar_mode div.out_mode div.Scalar_mode_out
            div_.Tensor_mode div_.Scalar_mode divide.Tensor_mode divide.Scalar_mode divide.out_mode
            divide_.Tensor_mode divide_.Scalar_mode"),
        rule: rule!(Guard numbers::quotient, "self", "other", "rounding_mode"),
        reason: "the processor traps on the least integer divided by -1",
    },
    Row {
        operators: Named("arange range"),
        rule: rule!(Guard numbers::progression, "start?", "end", "step?", "dtype|out"),
        reason: "values that the dtype cannot tell apart come out equal",
    },
    Row {
        operators: Named("gcd gcd_ lcm lcm_"),
        rule: rule!(Guard numbers::has_magnitude, "self", "other"),
        reason: "the processor traps on the least integer divided by -1",
    },
    Row {
        operators: Named("binomial"),
        rule: rule!(Guard numbers::finite, "count", "prob"),
        reason: "the sampler loops for ever on a value that is not finite",
    },
    Row {
        operators: Named("bernoulli_.Tensor"),
        rule: rule!(Guard numbers::share, "p"),
        reason: "the kernel meets a bad probability after it has written the earlier draws",
    },
    Row {
        operators: Named("choose_qparams_optimized"),
        rule: rule!(Guard numbers::share, "ratio"),
        reason: "the ratio sets the number of search steps, and libtorch does not bound it",
    },
    Row {
        operators: Named("rrelu_ rrelu_with_noise rrelu_with_noise_"),
        rule: rule!(Guard numbers::slopes, "lower", "upper"),
        reason: "the kernel checks the bounds only at the first negative element, after it has begun to write",
    },
    Row {
        operators: Named("combinations"),
        rule: rule!(Guard numbers::rank, "r"),
        reason: "it makes a grid with `r` dimensions",
    },
    Row {
        operators: Named("linalg_matrix_power matrix_power"),
        rule: rule!(Guard numbers::exponent, "n"),
        reason: "for the least integer, the loop over the exponent's bits never ends",
    },
    Row {
        operators: Named("random.from random.from_out random_.from"),
        rule: rule!(Guard numbers::has_successor, "from"),
        reason: "for the greatest integer, the loop that rounds `from` to the dtype never ends",
    },

    // Matrices.
    Row {
        operators: Named("linalg_eigvals _linalg_eigvals"),
        rule: rule!(Guard numbers::finite, "self"),
        reason: "LAPACK goes outside its workspace if a value is not finite",
    },
    Row {
        operators: Named("linalg_ldl_solve"),
        rule: rule!(Guard matrices::ldl_pivots, "LD", "pivots", "B"),
        reason: "LAPACK uses the pivots as indices, and libtorch neither checks nor broadcasts them",
    },
    Row {
        operators: Named("fbgemm_linear_quantize_weight fbgemm_pack_gemm_matrix_fp16
            fbgemm_pack_quantized_matrix"),
        rule: rule!(Guard matrices::filled, "input", "K?", "N?"),
        reason: "the kernel assumes that the first two extents cover the whole tensor",
    },
    Row {
        operators: Named("fbgemm_linear_int8_weight fbgemm_linear_int8_weight_fp32_activation"),
        rule: rule!(Guard matrices::row_offsets, "weight", "col_offsets"),
        reason: "the kernel reads an offset for each row",
    },
    Row {
        operators: Named("quantized_lstm_cell quantized_gru_cell quantized_rnn_relu_cell
            quantized_rnn_tanh_cell"),
        rule: rule!(Guard matrices::row_offsets, "w_ih", "col_offsets_ih", "w_hh", "col_offsets_hh"),
        reason: "the kernel reads an offset for each row",
    },
    Row {
        operators: Named("lu_unpack"),
        rule: rule!(Guard matrices::lu_pivots, "LU_data", "LU_pivots", "unpack_pivots"),
        reason: "the kernel reads a pivot for each step",
    },

    // Windows.
    Row {
        operators: WithInts("kernel_size"),
        rule: rule!(Guard windows::sizes, "self|input?", "kernel_size", "stride?", "padding?", "dilation?", "output_size?"),
        reason: "a kernel steps through a window whether or not it lies in the input",
    },
    Row {
        operators: WithInts("dilation"),
        rule: rule!(Guard windows::sizes, "self|input?", "dilation", "stride?", "padding?", "output_padding?"),
        reason: "a kernel steps through a window whether or not it lies in the input",
    },
    Row {
        operators: Named("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d
            adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d _adaptive_avg_pool2d
            _adaptive_avg_pool3d mkldnn_adaptive_avg_pool2d max_unpool2d max_unpool3d"),
        rule: rule!(Guard windows::sizes, "self", "output_size"),
        reason: "a kernel steps through the output's extents even if it has no element",
    },
    Row {
        operators: Named("max_pool1d max_pool1d_with_indices"),
        rule: rule!(Guard windows::reach_the_input::<1>, "self", "kernel_size", "stride", "padding", "dilation", "ceil_mode"),
        reason: "the gradient of a window that lies in the padding is written outside its sample",
    },
    Row {
        operators: Named("max_pool2d max_pool2d_with_indices"),
        rule: rule!(Guard windows::reach_the_input::<2>, "self", "kernel_size", "stride", "padding", "dilation", "ceil_mode"),
        reason: "the gradient of a window that lies in the padding is written outside its sample",
    },
    Row {
        operators: Named("max_pool3d max_pool3d_with_indices"),
        rule: rule!(Guard windows::reach_the_input::<3>, "self", "kernel_size", "stride", "padding", "dilation", "ceil_mode"),
        reason: "the gradient of a window that lies in the padding is written outside its sample",
    },
    Row {
        operators: Named("thnn_conv2d slow_conv3d slow_conv3d_forward slow_conv_dilated2d
            slow_conv_dilated3d slow_conv_transpose2d slow_conv_transpose3d
            mkldnn_convolution"),
        rule: rule!(Guard windows::has_elements, "self", "weight", "kernel_size?"),
        reason: "the kernel trusts the window's size, and checks no channels for an empty input",
    },
    Row {
        operators: Named("reflection_pad1d replication_pad1d"),
        rule: rule!(Guard windows::lengths::<2, 1>, "padding"),
        reason: "the kernel reads a fixed number of sizes, however long the list is",
    },
    Row {
        operators: Named("reflection_pad2d replication_pad2d"),
        rule: rule!(Guard windows::lengths::<4, 1>, "padding"),
        reason: "the kernel reads a fixed number of sizes, however long the list is",
    },
    Row {
        operators: Named("reflection_pad3d replication_pad3d"),
        rule: rule!(Guard windows::lengths::<6, 1>, "padding"),
        reason: "the kernel reads a fixed number of sizes, however long the list is",
    },
    Row {
        operators: Named("max_unpool2d"),
        rule: rule!(Guard windows::lengths::<2, 1>, "output_size"),
        reason: "the kernel reads a fixed number of sizes, however long the list is",
    },
    Row {
        operators: Named("max_unpool3d"),
        rule: rule!(Guard windows::lengths::<3, 3>, "output_size", "stride", "padding"),
        reason: "the kernel reads a fixed number of sizes, however long the list is",
    },
    Row {
        operators: Named("slow_conv3d slow_conv3d_forward"),
        rule: rule!(Guard windows::volumes, "self", "kernel_size", "stride", "padding"),
        reason: "the kernel reads the sizes before it checks how many there are",
    },
    Row {
        operators: Named("pixel_shuffle pixel_unshuffle"),
        rule: rule!(Guard windows::sizes, "self", "upscale_factor|downscale_factor"),
        reason: "the extents of an empty result overflow",
    },

    // Layers.
    Row {
        operators: Named("scaled_dot_product_attention"),
        rule: rule!(Guard layers::attention, "query", "key", "value", "attn_mask", "dropout_p", "is_causal", "scale", "enable_gqa"),
        reason: "the fused kernel trusts the number of values, and divides by the number of heads",
    },
    Row {
        operators: Named("batch_norm batch_norm_update_stats native_batch_norm"),
        rule: rule!(Guard layers::channels, "input", "weight?", "bias?", "running_mean", "running_var"),
        reason: "the kernel reads and writes one element for each channel",
    },
    Row {
        operators: Named("batch_norm"),
        rule: rule!(Guard layers::batch, "input", "training"),
        reason: "one value has no variance, and would make the running one NaN",
    },
    Row {
        operators: Named("grid_sampler grid_sampler_2d"),
        rule: rule!(Guard layers::grid, "input", "grid", "interpolation_mode", "padding_mode"),
        reason: "the bilinear backward pass writes out of bounds for a coordinate that is not finite",
    },
    Row {
        operators: Named("lstm_cell quantized_lstm_cell"),
        rule: rule!(Guard recurrent::lstm_step, "input", "hx", "w_ih", "w_hh", "b_ih", "b_hh"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("gru_cell quantized_gru_cell"),
        rule: rule!(Guard recurrent::gru_step, "input", "hx", "w_ih", "w_hh", "b_ih", "b_hh"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("lstm"),
        rule: rule!(Guard recurrent::lstm, "input|data", "hx", "params", "has_biases", "num_layers", "bidirectional", "batch_first|batch_sizes"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("gru"),
        rule: rule!(Guard recurrent::gru, "input|data", "hx", "params", "has_biases", "num_layers", "bidirectional", "batch_first|batch_sizes"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("rnn_tanh rnn_relu"),
        rule: rule!(Guard recurrent::plain, "input|data", "hx", "params", "has_biases", "num_layers", "bidirectional", "batch_first|batch_sizes"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("quantized_rnn_relu_cell quantized_rnn_tanh_cell"),
        rule: rule!(Guard recurrent::plain_step, "input", "hx", "w_ih", "w_hh", "b_ih", "b_hh"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("mkldnn_rnn_layer"),
        rule: rule!(Guard recurrent::onednn_layer, "input", "weight0", "weight1", "weight2", "weight3", "hx_", "cx_", "mode", "hidden_size", "has_biases"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("native_group_norm"),
        rule: rule!(Guard layers::stated_sizes, "input", "N", "C", "HxW"),
        reason: "the kernel trusts `N`, `C` and `HxW`, whatever the input's shape",
    },
    Row {
        operators: Named("native_channel_shuffle"),
        rule: rule!(Guard layers::channel_groups, "self", "groups"),
        reason: "the kernel divides by the groups and by the input's sizes, which may be zero",
    },
    Row {
        operators: Named("rrelu_with_noise rrelu_with_noise_"),
        rule: rule!(Guard layers::noise, "self", "noise", "training"),
        reason: "the kernel ignores the strides and the size of `noise`",
    },

    // Losses.
    Row {
        operators: Named("mse_loss smooth_l1_loss huber_loss soft_margin_loss
            binary_cross_entropy_with_logits"),
        rule: rule!(Guard losses::broadcast, "self", "target"),
        reason: "the gradient of a mean is divided by the size of one argument, not by the broadcast size",
    },
    Row {
        operators: Named("binary_cross_entropy"),
        rule: rule!(Guard losses::same_shape, "self", "target"),
        reason: "for unequal shapes, the loss pairs the elements in order, but the target's gradient broadcasts them",
    },
    Row {
        operators: Named("cross_entropy_loss"),
        rule: rule!(Guard numbers::share, "label_smoothing"),
        reason: "libtorch silently ignores a negative value",
    },
    Row {
        operators: Named("binary_cross_entropy.out"),
        rule: rule!(Guard losses::unreduced, "self", "reduction", "out"),
        reason: "the kernel reduces what was in `out` before",
    },
    Row {
        operators: Named("multilabel_margin_loss.default"),
        rule: rule!(Guard losses::no_samples, "self", "target", "reduction"),
        reason: "with no samples, the kernel leaves the result unwritten",
    },
    Row {
        operators: Named("multilabel_margin_loss.out multilabel_margin_loss_forward"),
        rule: rule!(Guard losses::has_samples, "self"),
        reason: "with no samples, the kernel leaves the result unwritten",
    },
];
