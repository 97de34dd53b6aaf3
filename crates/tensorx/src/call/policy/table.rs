//! The policy table: each fact about an operator that its schema does not state, with its reason.
//!
//! `tests/sweep` finds the calls that need a row. The doctor resolves every row.

use tensorx_backend_abi::CHANGES_LAYOUT;

use super::Operators::{Flagged, Named, WithInts};
use super::{Row, Rule};
use crate::call::guards::{
    choices, graph, indices, layers, layouts, losses, numbers, pieces, recurrent, windows,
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
        reason: "it marks the tensor itself, so read-only memory may take it and a snapshot may not",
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
        rule: Rule::KeepsStatistics(&["running_mean", "running_var", "training|use_input_stats?"]),
        reason: "it updates the statistics before its last check, and autograd is not told",
    },
    Row {
        operators: Named("_convolution addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d
            conv_transpose2d conv_transpose3d convolution gelu gru linear lstm matmul mm prelu
            scaled_dot_product_attention"),
        rule: Rule::OnlyReads,
        reason: "a model's mapped weights pass through it, and a copy at each call would cost too much",
    },
    Row {
        operators: Named("copy_"),
        rule: Rule::Repeatable,
        reason: "it does not read what it writes, and mapped weights are loaded with it",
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
        reason: "it changes a layout, or moves memory at the next write, and may lack libtorch's tag",
    },
    Row {
        operators: Named("view.dtype view_as_complex"),
        rule: rule!(Guard layouts::wider_view, "self", "dtype?"),
        reason: "libtorch takes a storage to be aligned for any dtype, which an import need not be",
    },
    Row {
        operators: Named("chunk unsafe_chunk split.Tensor unsafe_split.Tensor split_copy.Tensor
            tensor_split.sections unbind.int unbind_copy.int"),
        rule: rule!(Guard pieces::count, "self", "dim", "chunks?", "sections?", "split_size?"),
        reason: "memory does not bound the number of pieces of an empty or expanded tensor",
    },

    // Autograd.
    Row {
        operators: Named("_local_scalar_dense data detach detach_ detach_copy item"),
        rule: rule!(Guard graph::note_escape, "self"),
        reason: "it takes values out of the graph, which a second derivative must know",
    },

    // Choices.
    Row {
        operators: WithInts("reduction"),
        rule: rule!(Guard choices::reduction, "reduction"),
        reason: "an unknown code is taken for another",
    },
    Row {
        operators: WithInts("interpolation_mode"),
        rule: rule!(Guard choices::sampling, "interpolation_mode", "padding_mode"),
        reason: "an unknown code leaves the result unwritten",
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
        reason: "the bilinear backward pass writes wherever a coordinate that is not finite leads it",
    },
    Row {
        operators: Named("lstm_cell"),
        rule: rule!(Guard recurrent::lstm_step, "input", "hx", "w_ih", "w_hh", "b_ih", "b_hh"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("gru_cell"),
        rule: rule!(Guard recurrent::gru_step, "input", "hx", "w_ih", "w_hh", "b_ih", "b_hh"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("lstm.input"),
        rule: rule!(Guard recurrent::lstm, "input", "hx", "params", "has_biases", "num_layers", "bidirectional", "batch_first"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("gru.input"),
        rule: rule!(Guard recurrent::gru, "input", "hx", "params", "has_biases", "num_layers", "bidirectional", "batch_first"),
        reason: "the kernel trusts the shapes",
    },
    Row {
        operators: Named("rnn_tanh.input rnn_relu.input"),
        rule: rule!(Guard recurrent::plain, "input", "hx", "params", "has_biases", "num_layers", "bidirectional", "batch_first"),
        reason: "the kernel trusts the shapes",
    },

    // Losses.
    Row {
        operators: Named("mse_loss smooth_l1_loss huber_loss soft_margin_loss
            binary_cross_entropy_with_logits"),
        rule: rule!(Guard losses::broadcast, "self", "target"),
        reason: "the gradient of a mean is divided by the size of one argument, not of both broadcast",
    },
    Row {
        operators: Named("binary_cross_entropy"),
        rule: rule!(Guard losses::same_shape, "self", "target"),
        reason: "the value pairs the elements off, but the target's gradient broadcasts them",
    },
    Row {
        operators: Named("cross_entropy_loss"),
        rule: rule!(Guard losses::smoothing, "label_smoothing"),
        reason: "a share below 0 is ignored",
    },
];
