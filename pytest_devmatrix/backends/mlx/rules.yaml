# What MLX lacks, or gets wrong, as seen on a CPU. A rule that names no platform is about the code
# that all its platforms share.
devmatrix: 1

rules:
  - id: builtin:mlx-has-no-array-api
    when: {impl: reference}
    status: unsupported
    reason: the reference ops need the array API's `device` and `copy` arguments, which MLX lacks
    seen: &seen mlx 0.32.5, x86-64 CPU

  - id: builtin:mlx-broadcast-gradient
    when: {op: matmul, phase: backward, dtype: half, needs: broadcast}
    arithmetic: half_intermediates
    reason: the gradient of a broadcast operand is rounded for each batch, and then summed
    seen: *seen

  ## Convolution

  - id: builtin:mlx-grouped-conv-5d
    when: {op: conv, ndim: 5, needs: grouped}
    status: unsupported
    reason: MLX has groups only in one or two spatial dimensions
    seen: *seen

  - id: builtin:mlx-depthwise-conv-5d
    when: {op: depthwise_conv, ndim: 5, sizes: {channels: ">1"}}
    status: unsupported
    reason: MLX has groups only in one or two spatial dimensions
    seen: *seen

  - id: builtin:mlx-complex-conv
    when: {op: [conv, depthwise_conv], dtype: complex}
    unless: &complex-weights {op: conv, phase: forward, dtype: complex, options: {real: x}}
    status: unsupported
    reason: MLX has no complex convolution
    seen: *seen

  - id: builtin:mlx-conv-drops-imaginary-weights
    when: *complex-weights
    status: broken
    raises: [AssertionError, ValueError]
    reason: >-
      MLX refuses a complex input, but takes complex weights in most convolutions, and drops their
      imaginary part
    seen: *seen

  - id: builtin:mlx-float64-conv
    when: {needs: float64_conv}
    unless: {op: conv, phase: forward}
    status: unsupported
    reason: MLX has no float64 convolution
    seen: *seen

  - id: builtin:mlx-float64-conv-is-single
    when: {op: conv, phase: forward, dtype: float64}
    unless: {needs: empty_input}
    status: broken
    raises: [AssertionError, ValueError]
    # Wrong values are expected only if they are float32's.
    match: (?s)as accurate as float32|\A(?!.*elements are off)
    reason: MLX refuses some float64 convolutions, and computes the others in float32
    seen: *seen

  - id: builtin:mlx-huge-window-gradient
    when: {platform: cpu, op: [conv, depthwise_conv], phase: backward, options: {taps: ">16384"}}
    status: crashes
    reason: >-
      a gradient's memory and time grow with the square of the window, so one of 224 by 224 can
      use up 24 GB
    seen: *seen

  ## Pooling

  - id: builtin:mlx-pool-options
    when:
      op: [max_pool, avg_pool]
      needs: [ceil_mode, dilated, same_padding, same_lower_padding, uneven_padding]
    status: unsupported
    reason: MLX's pools take only a window, a stride and one amount of padding for both sides
    seen: *seen

  - id: builtin:mlx-avg-pool-counts-padding
    when: {op: avg_pool, needs: explicit_padding}
    unless: {needs: count_include_pad}
    status: unsupported
    reason: MLX's average always counts the padding
    seen: *seen

  - id: builtin:mlx-empty-pool-gradient
    when: {op: [max_pool, avg_pool], phase: backward, needs: empty_input}
    status: broken
    raises: ValueError
    reason: the gradient of overlapping windows raises on an empty batch
    seen: *seen

  - id: builtin:mlx-half-avg-pool
    when: {op: avg_pool, dtype: half}
    # These sums overflow, which the wider bound would hide.
    unless: &overflowing
      - <<: &float16-mean {op: avg_pool, phase: forward, dtype: float16}
        values: near_limit
        options: {padding: valid, taps: ">1"}
      - {<<: *float16-mean, values: large, options: {padding: valid, taps: ">2200"}}
    arithmetic: half_intermediates
    reason: a mean rounds the window's sum, and the reciprocal of its size, before multiplying them
    seen: *seen

  - id: builtin:mlx-half-pool-gradient
    when:
      {op: [max_pool, avg_pool], phase: backward, dtype: half, needs: strided, options: {taps: ">64"}}
    arithmetic: half_sums
    reason: the gradient adds up the shares of overlapping windows in 16 bits
    seen: *seen

  - id: builtin:mlx-float16-avg-pool-overflows
    when: *overflowing
    status: broken
    raises: AssertionError
    match: got -?inf
    reason: a window's sum is kept in float16, so the mean of 48 by 64 values of 32 is infinite
    seen: *seen

  ## FFTs and linear algebra

  - id: builtin:mlx-float64-fft
    when: {op: [fft, ifft, rfft, irfft, fftn, ifftn, rfftn, irfftn], dtype: float64}
    status: unsupported
    reason: MLX has no complex128, so it transforms float64 in single precision
    seen: *seen

  - id: builtin:mlx-linalg-dtypes
    when: {op: [lu, solve_triangular], dtype: [half, complex]}
    status: unsupported
    reason: mx.linalg factors and solves only in float32 and float64
    seen: *seen

  - id: builtin:mlx-linalg-gradients
    when: {op: [lu, solve_triangular], phase: backward}
    status: unsupported
    reason: MLX has no gradient for an LU factorisation or an inverse
    seen: *seen

  - id: builtin:mlx-solve-options
    when: {needs: [adjoint, unit_diagonal]}
    status: unsupported
    reason: MLX's triangular solve has no adjoint, and always reads the diagonal
    seen: *seen

  - id: builtin:mlx-solve-by-inverse
    when: {op: solve_triangular}
    arithmetic: normwise
    reason: >-
      MLX multiplies by the inverse and does not substitute, so an unknown gets the rounding errors
      of large terms that cancel
    seen: *seen
    link: https://github.com/ml-explore/mlx/blob/main/mlx/linalg.cpp

  ## Recurrent networks

  - id: builtin:mlx-rnn-options
    when:
      needs:
        [
          rnn_masking, rnn_reverse, rnn_memory, stacked_cells, no_steps, independent_recurrence,
          reset_before, recurrent_bias, peepholes, cell_clip, forget_bias, clipped_lstm,
          carried_output,
        ]
    status: unsupported
    reason: each of MLX's RNNs is one plain layer, which runs forward over at least one whole step
    seen: *seen

  ## Softmax, layer norm and attention

  - id: builtin:mlx-half-softmax
    when: {op: softmax, dtype: half}
    arithmetic: half_sums
    reason: mx.softmax adds up in the input's dtype, unless it is given precise=True
    seen: *seen

  - id: builtin:mlx-half-layers
    when: {op: [layer_norm, attention], dtype: half}
    arithmetic: half_intermediates
    reason: where MLX has no fused kernel for them, it rounds the result of each step
    seen: *seen

  - id: builtin:mlx-float64-layer-norm-is-single
    when: {op: layer_norm, dtype: float64, sizes: {width: ">1"}}
    unless: [{needs: empty_input}, {values: all_zeros, phase: forward}]
    status: broken
    raises: AssertionError
    # No array is off by 1e9 times its bound, which is float32's accuracy, or has a stray NaN.
    match: &single (?s)\A(?!.*((e\+09|e\+[1-9]\d+|inf) times the bound|same places|be exact)).*times the bound
    reason: mx.fast.layer_norm normalises float64 in float32
    seen: *seen

  - id: builtin:mlx-float64-attention-default-scale
    when: {op: attention, dtype: float64}
    unless:
      # At these widths the default scale is a power of two.
      - {sizes: {width: [1, 4, 16, 64, 256, 1024, 4096]}}
      # A query that sees one key gives it all the weight.
      - &one-key {sizes: {key_length: 1}}
      - &first-key {sizes: {length: 1}, options: {causal: true}}
      - &all-zeros {values: all_zeros}
    status: broken
    raises: AssertionError
    match: *single
    reason: &scale attention's scale is rounded to float32, even for float64 arrays
    seen: *seen

  - id: builtin:mlx-float64-attention-scale
    when: {op: attention, dtype: float64, needs: scale}
    unless: [*one-key, *first-key, *all-zeros]
    status: broken
    raises: AssertionError
    match: *single
    reason: *scale
    seen: *seen

  - id: builtin:mlx-saturated-attention-scale
    when: {op: attention, dtype: float64, values: offset, sizes: {width: ">1024"}}
    status: flaky
    raises: AssertionError
    match: *single
    reason: the rounded scale does not show where the seed gives one key all the weight
    seen: *seen

  - id: builtin:mlx-float16-attention-underflows
    when: {op: attention, phase: backward, dtype: float16, sizes: {key_length: ">16384"}}
    status: flaky
    raises: AssertionError
    # Only the queries' gradient is off, and by less than ten times its bound.
    match: '(?s)\Ad_q: (?!.*d_[kv]: ).* is \d(\.\d+)? times the bound'
    reason: over so many keys, the gradient of the scores is subnormal in float16
    seen: *seen

  ## Whole programs

  - id: builtin:mlx-computed-index-gradient
    when:
      op: program
      phase: backward
      options: {program: [indexed_branch_true, indexed_branch_false]}
    status: unsupported
    reason: MLX refuses to differentiate past a computed index without mx.stop_gradient
    seen: *seen

  - id: builtin:mlx-recomputed-index-gradient
    when:
      op: program
      phase: backward
      mode: recompute
      options: {program: [embedding, softmax_cross_entropy]}
    status: unsupported
    reason: mx.checkpoint differentiates every array that it is given, and so fails on indices
    seen: *seen
