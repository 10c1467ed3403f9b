"""Thirty model-written mistakes for `_real_kernels.py`, chosen before any of them was judged."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Mistake:
    """In the source of `function`, every `right` becomes `wrong`."""

    function: str
    description: str
    right: str
    wrong: str


RMS = "liger_kernel.ops.rms_norm._rms_norm"
LAYER_NORM = "liger_kernel.ops.layer_norm._layer_norm_forward_kernel"
SOFTMAX = "liger_kernel.ops.softmax._softmax_single_block"
CROSS_ENTROPY = "liger_kernel.ops.cross_entropy.liger_cross_entropy_kernel"
HGRN = "fla.ops.hgrn.fused_recurrent.fused_recurrent_hgrn"
CHUNK_STATE = "fla.ops.common.chunk_h.chunk_fwd_kernel_h"
ATTENTION = "fla.ops.attn.parallel.parallel_attn_fwd_kernel"

# The keys name the calls in `_real_calls.py`.
MISTAKES = {
    "rms_norm": [
        Mistake(
            f"{RMS}_forward_kernel",
            "epsilon is added after the root",
            "rsqrt(mean_square + eps)",
            "1 / (tl.sqrt(mean_square) + eps)",
        ),
        Mistake(f"{RMS}_forward_kernel", "the mean counts the padding", "/ n_cols", "/ BLOCK_SIZE"),
        Mistake(
            f"{RMS}_backward_kernel",
            "the weight's gradient is summed in the input's dtype",
            ".to(X_dtype)\n",
            ".to(X_dtype); dW_row = dW_row.to(X_dtype).to(tl.float32)\n",
        ),
    ],
    "layer_norm": [
        Mistake(
            LAYER_NORM,
            "the variance counts the padding",
            "tl.where(mask, X_centered, 0.0)",
            "X_centered",
        ),
        Mistake(
            LAYER_NORM,
            "the variance takes one pass",
            "X_centered_masked * X_centered_masked, axis=0) / n_cols",
            "X_f32 * X_f32, axis=0) / n_cols - mean * mean",
        ),
        Mistake(
            LAYER_NORM,
            "the mean is saved in the input's dtype",
            "Mean_ptr, mean)",
            "Mean_ptr, mean.to(X_row.dtype))",
        ),
        Mistake(
            LAYER_NORM,
            "the variance divides by n - 1",
            "masked, axis=0) / n_cols",
            "masked, axis=0) / (n_cols - 1)",
        ),
    ],
    "poly_norm": [
        Mistake(
            "liger_kernel.ops.poly_norm._poly_norm_backward_kernel",
            "the wrong statistic is loaded",
            "rstd_base + 1",
            "rstd_base + 2",
        ),
    ],
    "softmax": [
        Mistake(f"{SOFTMAX}_forward_kernel", "the padding is 0", '-float("inf")', "0.0"),
        Mistake(
            f"{SOFTMAX}_forward_kernel",
            "the maximum is not subtracted",
            "x - m",
            "x.to(tl.float32)",
        ),
        Mistake(
            f"{SOFTMAX}_backward_kernel",
            "a load has no mask, and is multiplied by 0",
            "dy_stride + offs, mask=mask, other=0.0",
            "dy_stride + offs",
        ),
    ],
    "sparsemax": [
        Mistake(
            "liger_kernel.ops.sparsemax._sparsemax_forward_kernel",
            "ranks are off by one",
            "(offs + 1)",
            "(offs + 2)",
        ),
    ],
    "cross_entropy": [
        Mistake(
            CROSS_ENTROPY,
            "an ignored row's gradient is not cleared",
            "tl.store(X_ptr + X_offsets, 0.0, mask=X_offsets < n_cols)",
            "pass",
        ),
        Mistake(
            CROSS_ENTROPY,
            "the z-loss's gradient lacks its 2",
            "2 * lse_square_scale",
            "lse_square_scale",
        ),
        Mistake(
            CROSS_ENTROPY,
            "smoothing divides by n - 1",
            "label_smoothing / n_cols",
            "label_smoothing / (n_cols - 1)",
        ),
        Mistake(CROSS_ENTROPY, "log2(e) has five digits", "LOG2_E", "1.4427"),
    ],
    "fused_linear_cross_entropy": [
        Mistake(
            "liger_kernel.ops.fused_linear_cross_entropy.fused_linear_cross_entropy_forward",
            "the last, partial chunk is dropped",
            "triton.cdiv(BT, chunk_size)",
            "BT // chunk_size",
        ),
    ],
    "jsd": [
        Mistake(
            "liger_kernel.ops.jsd._jsd_kernel",
            "the mixture's weights are swapped",
            "beta * tl.exp(Y_shifted) + (1 - beta) *",
            "(1 - beta) * tl.exp(Y_shifted) + beta *",
        ),
    ],
    "kl_div": [
        Mistake(
            "liger_kernel.ops.kl_div._kldiv_kernel_forward",
            "the last column is dropped",
            "offsets < n_cols",
            "offsets < n_cols - 1",
        ),
    ],
    "fused_recurrent_hgrn": [
        Mistake(
            f"{HGRN}_fwd_kernel",
            "the state is kept in the input's dtype",
            "exp(b_g) * b_h + b_x",
            "(exp(b_g) * b_h + b_x).to(p_o.dtype.element_ty).to(tl.float32)",
        ),
        Mistake(
            f"{HGRN}_bwd_kernel", "the gate's gradient lacks the decay", "b_dh * b_o", "b_dx * b_o"
        ),
        Mistake(
            f"{HGRN}_bwd_kernel",
            "the final state's cotangent is ignored",
            "if USE_FINAL_STATE_GRADIENT:",
            "if False:",
        ),
    ],
    "fused_recurrent_gla": [
        Mistake(
            "fla.ops.common.fused_recurrent.fused_recurrent_fwd_kernel",
            "the decay is rounded to float16",
            "exp(b_gk[:, None])",
            "exp(b_gk[:, None]).to(tl.float16)",
        ),
    ],
    "chunk_simple_gla": [
        Mistake(
            CHUNK_STATE,
            "the last chunk is taken to be whole",
            "min((i_t + 1) * BT, T) - 1",
            "(i_t + 1) * BT - 1",
        ),
        Mistake(
            CHUNK_STATE,
            "the state passes between chunks in float16",
            "b_h *= exp2(b_g_last)",
            "b_h = b_h.to(tl.float16) * exp2(b_g_last)",
        ),
        Mistake(
            "fla.ops.common.chunk_o.chunk_fwd_kernel_o",
            "the causal mask drops the diagonal",
            ">= o_t[None, :]",
            "> o_t[None, :]",
        ),
    ],
    "parallel_attn": [
        Mistake(ATTENTION, "the running sum is not rescaled", "b_acc * b_r", "b_acc"),
        Mistake(
            ATTENTION,
            "the weights are always rounded to float16",
            "b_p.to(",
            "b_p.to(tl.float16).to(",
        ),
        Mistake(ATTENTION, "heads are grouped the other way", "i_hq // G", "i_hq % H"),
    ],
    "rotary": [
        Mistake(
            "fla.modules.rotary.rotary_embedding_kernel",
            "the cosines are rounded to float16",
            "other=1.0).to(",
            "other=1.0).to(tl.float16).to(",
        ),
    ],
}
