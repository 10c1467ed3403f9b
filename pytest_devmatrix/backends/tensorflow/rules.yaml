# What TensorFlow and Keras lack, or get wrong. These rules hold for this backend alone. One that
# names no platform is about the interface, or about Python code that every platform runs.
devmatrix: 1

rules:
  ## For every op

  - id: builtin:tensorflow-has-no-array-api
    when: {impl: reference}
    status: unsupported
    reason: the reference ops need the array API, which TensorFlow does not follow
    seen: &seen tensorflow-cpu 2.22.0 and keras 3.16.0, x86-64 CPU

  - id: builtin:tensorflow-has-no-views
    when: {needs: [strided_view, unaligned, aliased, lazy_view]}
    status: unsupported
    reason: a TensorFlow tensor has no strides, so a slice or a transpose is a plain copy
    seen: *seen

  - id: builtin:tensorflow-mixed-dtypes
    when: {needs: mixed_dtypes}
    status: unsupported
    reason: TensorFlow does not promote, and rejects a real operand beside a complex one
    seen: *seen

  ## Convolution and pooling

  - id: builtin:tensorflow-complex-windows
    when: {op: [conv, depthwise_conv, avg_pool], dtype: complex}
    status: unsupported
    reason: TensorFlow has no complex convolution or pooling
    seen: *seen

  - id: builtin:tensorflow-window-options
    when: {needs: [same_lower_padding, ceil_mode, count_include_pad]}
    status: unsupported
    reason: TensorFlow's convolutions and pools have no such option
    seen: *seen

  - id: builtin:tensorflow-explicit-padding
    when:
      - {needs: explicit_padding, op: [conv, depthwise_conv], ndim: [3, 5]}
      - {needs: explicit_padding, op: max_pool, ndim: 5}
      - {needs: explicit_padding, op: avg_pool}
      - {needs: wide_padding}
    status: unsupported
    reason: >-
      only 2-D convolutions, and max pools in 1-D and 2-D, take padding as numbers, and a pool's
      must be smaller than its window
    seen: *seen

  - id: builtin:tensorflow-cpu-pool-5d
    when: {platform: cpu, needs: pool_5d, dtype: [float16, float64]}
    status: unsupported
    reason: on the CPU, TensorFlow pools over three dimensions only in float32 and bfloat16
    seen: *seen

  - id: builtin:tensorflow-cpu-grouped-conv
    when:
      - {platform: cpu, op: conv, needs: grouped, phase: backward}
      - {platform: cpu, op: conv, needs: grouped, ndim: 5}
      - {platform: cpu, op: depthwise_conv, ndim: 5, sizes: {channels: ">1"}}
    status: unsupported
    reason: on the CPU, a grouped convolution has no gradient and no third dimension
    seen: *seen

  - id: builtin:tensorflow-cpu-half-conv
    when:
      - {platform: cpu, dtype: half, op: conv, phase: backward}
      - {platform: cpu, dtype: half, op: conv, ndim: 5}
      - {platform: cpu, dtype: half, op: depthwise_conv}
    arithmetic: half_sums
    reason: of the CPU's 16-bit convolutions, only the forward ones in 1-D and 2-D sum in float32
    seen: *seen

  - id: builtin:tensorflow-huge-window-gradient
    when: {platform: cpu, op: [conv, depthwise_conv], phase: backward, options: {taps: ">16384"}}
    status: skip
    reason: the gradient for so large a window can take many minutes
    seen: *seen

  - id: builtin:tensorflow-empty-depthwise-gradient
    when: {platform: cpu, op: depthwise_conv, phase: backward, needs: empty_input}
    status: flaky
    raises: AssertionError
    match: "d_w: \\d+ of"
    reason: the filter's gradient for a batch of 0 is uninitialised memory, which may hold zeros
    seen: *seen

  - id: builtin:tensorflow-max-pool-nan
    when: {platform: cpu, op: max_pool, phase: forward, values: non_finite}
    status: broken
    raises: AssertionError
    match: NaN and infinities must be in the same places
    reason: max pooling drops NaN, so 1, nan, nan, 2 in windows of two gives 1, 2
    seen: *seen

  - id: builtin:tensorflow-max-pool-minus-infinity
    when: {platform: cpu, op: max_pool, phase: forward, values: infinite}
    status: flaky
    raises: AssertionError
    match: got -\d\S*, expected -inf
    reason: a window that holds only -inf gives the lowest finite number
    seen: *seen

  - id: builtin:tensorflow-max-pool-5d-gradient
    when: {platform: cpu, op: max_pool, ndim: 5, phase: backward, values: [tiny, ties]}
    status: broken
    raises: AssertionError
    match: &finite (?s)\A(?!.*same places).*elements are off
    reason: every input within 1e-5 of its window's maximum gets the whole gradient
    seen: *seen

  - id: builtin:tensorflow-max-pool-5d-bfloat16-ties
    when: {platform: cpu, op: max_pool, ndim: 5, phase: backward, dtype: bfloat16}
    unless: &no-chance-ties [{values: [tiny, ties]}, {needs: empty_input}]
    status: broken
    raises: AssertionError
    # In every count of wrong elements, they are few.
    match: '(?s)\A(?!.*: (?!\d of \d\d|\d\d of \d{4}|\d{3} of \d{5}|\d{4} of \d{6})\d+ of).*with tied maxima'
    reason: tied maxima each get the whole gradient, and bfloat16 has so few values that some tie
    seen: *seen

  - id: builtin:tensorflow-max-pool-5d-chance-ties
    when: {platform: cpu, op: max_pool, ndim: 5, phase: backward, dtype: float32}
    unless: *no-chance-ties
    status: flaky
    raises: AssertionError
    match: '(?s)\A(?!.*: (?!\d of \d{4}|\d\d of \d{6})\d+ of).*elements are off'
    reason: the seed decides whether any input in thousands is within 1e-5 of its window's maximum
    seen: *seen

  - id: builtin:tensorflow-cpu-half-max-pool-gradient
    when:
      {platform: cpu, op: max_pool, phase: backward, dtype: half, needs: strided, options: {taps: ">64"}}
    arithmetic: half_sums
    reason: the gradient adds up the shares of overlapping windows in 16 bits
    seen: *seen

  - id: builtin:tensorflow-avg-pool-overflow
    when:
      - &few-huge-values
        <<: &mean {platform: cpu, op: avg_pool, phase: forward}
        dtype: float16
        values: near_limit
        options: {padding: valid, taps: ">1"}
      - &many-large-values
        {<<: *mean, dtype: float16, values: large, options: {padding: valid, taps: ">2200"}}
    unless: &onednn {facts: {onednn: true}}
    status: broken
    raises: AssertionError
    match: got -?inf
    reason: the sum overflows before it is divided, so the float16 mean of 40000 and 40000 is inf
    seen: *seen

  - id: builtin:tensorflow-avg-pool-count
    when:
      - &past-256 {<<: *mean, facts: {onednn: false}, dtype: bfloat16, options: {taps: ">256"}}
      - &past-2048 {<<: *past-256, dtype: float16, options: {taps: ">2048"}}
    unless: [*few-huge-values, *many-large-values, {needs: empty_input}]
    status: broken
    raises: AssertionError
    match: *finite
    reason: a window is counted in 16 bits, so the divisor stops at 256 in bfloat16, and 2048 in float16
    seen: *seen

  - id: builtin:tensorflow-cpu-half-avg-pool
    when: {platform: cpu, op: avg_pool, dtype: half}
    # The wider bound would hide the two faults above.
    unless: [*few-huge-values, *many-large-values, *past-256, *past-2048]
    arithmetic: half_sums
    reason: the CPU's average pooling sums in 16 bits, and its gradient rounds 1 / count to them
    seen: *seen

  ## oneDNN's kernels. They take over a 16-bit dtype only on a processor that has instructions for it.

  - id: builtin:tensorflow-onednn-empty-conv
    when:
      - &empty-forward
        {<<: *onednn, op: [conv, depthwise_conv], phase: forward, dtype: float32, needs: empty_input}
      - &empty-with-bias {<<: *onednn, op: conv, dtype: float32, needs: empty_input, options: {bias: true}}
    # There the input's shape is the right one.
    unless: &keeps-its-shape {op: depthwise_conv, needs: same_padding}
    status: broken
    raises: &misshapen [AssertionError, InvalidArgumentError]
    match: &no-wrong-values (?s)\A(?!.*elements are off)
    reason: oneDNN's convolution of an empty batch has the shape of its input
    seen: *seen

  - id: builtin:tensorflow-onednn-half-empty-conv
    when: [{<<: *empty-forward, dtype: half}, {<<: *empty-with-bias, dtype: half}]
    unless: *keeps-its-shape
    status: flaky
    raises: *misshapen
    match: *no-wrong-values
    reason: where oneDNN has the dtype, its convolution of an empty batch has the shape of its input
    link: https://github.com/tensorflow/tensorflow/blob/master/tensorflow/core/common_runtime/eager/mkl_eager_op_rewrite.cc

  - id: builtin:tensorflow-onednn-huge-window-gradient
    when: {<<: *onednn, op: depthwise_conv, phase: backward, options: {taps: ">8192"}}
    status: crashes
    reason: its memory grows with the square of the window, and 27,132 taps are a segmentation fault
    seen: *seen

  - id: builtin:tensorflow-onednn-avg-pool-count
    when: {<<: [*onednn, *past-256], values: [positive, cancelling]}
    status: flaky
    raises: AssertionError
    # The bound of a 16-bit sum takes up most of the error.
    match: is \d(\.\d+)? times the bound
    reason: where oneDNN has no bfloat16, TensorFlow's own average runs, and its divisor stops at 256
    seen: *seen

  - id: builtin:tensorflow-onednn-avg-pool-overflow
    when: [{<<: [*onednn, *few-huge-values]}, {<<: [*onednn, *many-large-values]}]
    status: flaky
    raises: AssertionError
    match: got -?inf
    reason: where oneDNN has no float16, TensorFlow's own average runs, and its sum overflows
    seen: *seen

  - id: builtin:tensorflow-onednn-softmax-underflow
    when: {<<: *onednn, op: softmax, dtype: [bfloat16, float32], values: wide}
    arithmetic: normwise
    reason: oneDNN's exponential gives 0 for results up to 1.7e-38, a little above the smallest normal
    seen: *seen

  ## FFTs

  - id: builtin:tensorflow-fft-dtypes
    when:
      - {op: [fft, ifft, irfft, fftn, ifftn, irfftn], dtype: floating}
      - {needs: half_fft}
    status: unsupported
    reason: tf.signal takes no 16-bit input, and real input only in rfft
    seen: *seen

  - id: builtin:tensorflow-fft-options
    when:
      - {needs: fft_norm}
      - {op: [fft, ifft, fftn, ifftn], needs: fft_length}
    status: unsupported
    reason: tf.signal's 1-D to 3-D transforms have no norm, and only the real ones take a length
    seen: *seen

  - id: builtin:tensorflow-cropped-fft-gradient
    when: {op: [rfft, irfft, rfftn, irfftn], phase: backward, options: {cropped: true}}
    status: broken
    raises: [AssertionError, InvalidArgumentError]
    reason: >-
      the gradient forgets that the input was cropped: that of real(rfft([1, 2, 3, 4], [1])) is 2.5
      four times, and most other lengths raise
    seen: *seen

  - id: builtin:tensorflow-rfft2d-gradient-memory
    when:
      - {op: rfftn, phase: backward, sizes: {length.len: 2, length.0: ">8192"}}
      - {op: rfftn, phase: backward, sizes: {length.len: 2, input_length.0: ">8192"}}
    status: crashes
    reason: the gradient of rfft2d builds an n by n matrix for n rows, and so runs out of memory
    seen: *seen

  - id: builtin:tensorflow-rfft2d-gradient-angles
    when: &some-rows {op: rfftn, phase: backward, sizes: {length.len: 2, length.0: ">32,<=256"}}
    tolerance_factor: 16
    reason: &angles >-
      the gradient of rfft2d does not reduce its angles, so with n rows it errs by about n / 35 times
      the bound
    seen: *seen

  - id: builtin:tensorflow-rfft2d-gradient-large-angles
    when: {<<: *some-rows, sizes: {length.len: 2, length.0: ">256"}}
    tolerance_factor: 512
    reason: *angles
    seen: *seen

  ## Linear algebra

  - id: builtin:tensorflow-matmul-broadcast-gradient
    when: {op: matmul, phase: backward, dtype: half, needs: broadcast}
    arithmetic: half_sums
    reason: the gradient of a broadcast operand is rounded to 16 bits for each batch, and then summed
    seen: *seen

  - id: builtin:tensorflow-bfloat16-matmul-truncates
    when: {platform: cpu, op: matmul, dtype: bfloat16}
    status: flaky
    raises: AssertionError
    match: is truncated to bfloat16
    reason: where oneDNN has no bfloat16 for the processor, the float32 product is cut, not rounded
    seen: *seen

  - id: builtin:tensorflow-linalg-dtypes
    when:
      - {op: [lu, solve_triangular, expm], dtype: half}
      - {op: logm, dtype: floating}
    status: unsupported
    reason: tf.linalg has no 16-bit LU, solve or exponential, and its logm takes only complex input
    seen: *seen

  - id: builtin:tensorflow-linalg-options
    when: {needs: [rectangular, singular, unit_diagonal]}
    status: unsupported
    reason: tf.linalg.lu takes only square, invertible matrices, and triangular_solve no unit diagonal
    seen: *seen

  - id: builtin:tensorflow-linalg-gradients
    when: {op: [lu, logm], phase: backward}
    status: unsupported
    reason: TensorFlow has no gradient for lu or logm
    seen: *seen

  - id: builtin:tensorflow-expm-scaling
    when: {op: expm, dtype: [float64, complex128], values: decaying}
    status: broken
    raises: AssertionError
    # No array is off by 1e9 times its bound, which is float32's accuracy, or has a stray NaN.
    match: &single (?s)\A(?!.*((e\+09|e\+[1-9]\d+|inf) times the bound|same places|be exact)).*times the bound
    reason: >-
      expm rounds its number of squarings down, so the Padé approximant gets up to twice the norm
      that it is good for: in float64, expm([[-10]]) is off by a relative 2.2e-8
    seen: *seen

  - id: builtin:tensorflow-float32-expm-scaling
    when: {op: expm, dtype: [float32, complex64], values: rotation200, sizes: {n: [2, 3]}}
    status: flaky
    raises: AssertionError
    match: is \d(\.\d+)? times the bound
    reason: expm rounds its number of squarings down, which in float32 may just exceed the bound
    seen: *seen

  - id: builtin:tensorflow-logm-close-eigenvalues
    when: {op: logm, values: defective_dense, options: {scale: large}, sizes: {n: ">2"}}
    status: broken
    raises: AssertionError
    match: *finite
    reason: logm loses every digit on a large matrix whose eigenvalues are close for their size
    seen: *seen

  - id: builtin:tensorflow-logm-eigenvalue-chain
    # From these sizes on, rounding may spread the one eigenvalue into several that are 0.1 apart.
    when:
      - &long-jordan {op: logm, values: defective_dense, options: {scale: null}, sizes: {n: ">19"}}
      - {<<: *long-jordan, dtype: complex64, sizes: {n: ">6"}}
    status: flaky
    raises: AssertionError
    match: *finite
    reason: >-
      logm divides by the distance of any two eigenvalues that are over 0.1 apart, and a chain of
      such divisions loses every digit
    seen: *seen

  - id: builtin:tensorflow-logm-leaves-the-cut
    when: {op: logm, values: on_cut_triangular, options: {scale: null}, sizes: {n: ">6"}}
    status: flaky
    raises: AssertionError
    match: *finite
    reason: >-
      logm rotates a triangular matrix to bring close eigenvalues together, which may push a negative
      one just below the cut
    seen: *seen

  ## Recurrent networks

  - id: builtin:tensorflow-rnn-quick-sample
    when: {op: [rnn, gru, lstm, bidirectional_rnn], params: {in_quick_sample: false}}
    unless: {op: [gru, lstm], dtype: float32}
    status: skip
    reason: >-
      Keras's eager steps are slow, so beside the float32 GRU and LSTM the quick suite runs a sample;
      another --dm-seed picks another, and --dm-cases full runs them all
    seen: *seen

  - id: builtin:tensorflow-rnn-cells
    when: {needs: [clipped_lstm, independent_recurrence]}
    status: unsupported
    reason: neither Keras nor TensorFlow has such a cell
    seen: *seen

  - id: builtin:tensorflow-block-lstm-dtypes
    when: {needs: [peepholes, cell_clip, forget_bias], dtype: [bfloat16, float64]}
    status: unsupported
    reason: only BlockLSTM has these options, and it takes float16 and float32
    seen: *seen

  - id: builtin:tensorflow-half-block-lstm
    when: {platform: cpu, needs: [peepholes, cell_clip, forget_bias], dtype: float16}
    arithmetic: half_sums
    reason: the CPU's BlockLSTM sums its matrix products in float16
    seen: *seen

  - id: builtin:tensorflow-half-rnn-bias-gradient
    when:
      platform: cpu
      op: [rnn, gru, lstm, bidirectional_rnn]
      phase: backward
      dtype: half
      options: {bias: true}
      sizes: {batch: ">64"}
    arithmetic: half_sums
    reason: the gradient of a bias is summed over the batch in 16 bits
    seen: *seen

  - id: builtin:tensorflow-rnn-no-steps
    when: {needs: no_steps}
    status: unsupported
    reason: Keras's recurrent layers read the first step, so there must be one
    seen: *seen

  - id: builtin:tensorflow-bidirectional-options
    when: {op: bidirectional_rnn, needs: [carried_output, mixed_cells]}
    status: unsupported
    reason: >-
      Keras's Bidirectional gives zeros for masked steps, and gives each direction half of the
      initial state
    seen: *seen

  - id: builtin:tensorflow-block-lstm-clip-gradient
    when: {op: lstm, phase: backward, needs: cell_clip}
    status: broken
    raises: AssertionError
    match: *finite
    reason: the gradient of BlockLSTM passes through a clipped cell state as if there were no clip
    seen: *seen

  - id: builtin:tensorflow-masked-nan-gradient
    when: {phase: backward, values: nan_padding}
    status: broken
    raises: AssertionError
    match: NaN and infinities must be in the same places
    reason: Keras computes a masked step and then discards it, so its NaN reaches the gradients
    seen: *seen

  ## Softmax, layer norm and attention

  - id: builtin:tensorflow-half-softmax
    when: {op: softmax, dtype: half}
    arithmetic: half_intermediates
    reason: softmax keeps its exponentials in 16 bits
    seen: *seen

  - id: builtin:tensorflow-half-attention
    when: {op: attention, dtype: half}
    arithmetic: half_sums
    reason: Keras's attention is made of tf.einsum, which sums in 16 bits
    seen: *seen

  - id: builtin:tensorflow-attention-overflow
    # These values are near 4, so a score is about 16 times the width.
    when: {op: attention, dtype: float16, values: offset, sizes: {width: ">3800"}}
    status: flaky
    raises: AssertionError
    match: got nan
    reason: Keras keeps attention's scores in float16 before it scales them, and they overflow
    seen: *seen

  - id: builtin:tensorflow-float64-softmax-gradient
    when: {op: softmax, phase: backward, dtype: float64}
    arithmetic: normwise
    reason: the largest element's gradient is minus the sum of the others, so it has all their errors
    seen: *seen

  - id: builtin:tensorflow-attention-scale
    when:
      - {op: attention, dtype: float64, needs: scale}
      # The default scale is exact where the width is a power of 4.
      - {op: attention, dtype: float64, sizes: {width: "!=1,!=4,!=16,!=64,!=256,!=1024,!=4096"}}
    unless:
      # A query that sees one key gives it all the weight.
      - {sizes: {key_length: 1}}
      - {sizes: {length: 1}, options: {causal: true}}
      - {values: all_zeros}
    status: broken
    raises: AssertionError
    match: *single
    reason: Keras rounds attention's scale to float32, so a float64 result has float32's accuracy
    seen: *seen

  - id: builtin:tensorflow-saturated-attention-scale
    when: {op: attention, dtype: float64, values: offset, sizes: {width: ">1024"}}
    status: flaky
    raises: AssertionError
    match: *single
    reason: the rounded scale does not show where the seed gives one key all the weight
    seen: *seen

  ## GPUs. None of these was seen on a device.

  - id: builtin:tensorflow-gpu-logm
    when: {platform: gpu, op: logm}
    status: unsupported
    reason: logm has only a CPU kernel
    link: https://github.com/tensorflow/tensorflow/blob/master/tensorflow/core/kernels/linalg/matrix_logarithm_op.cc

  - id: builtin:tensorflow-rocm-lu
    when: {platform: rocm, op: lu}
    status: unsupported
    reason: the GPU kernel of lu is built only for CUDA
    link: https://github.com/tensorflow/tensorflow/blob/master/tensorflow/core/kernels/linalg/lu_op_gpu.cu.cc

  - id: builtin:tensorflow-gpu-pool-5d
    when: {platform: gpu, needs: pool_5d, dtype: float64}
    status: unsupported
    reason: a GPU has no float64 kernel for pooling over three dimensions
    link: https://github.com/tensorflow/tensorflow/blob/master/tensorflow/core/kernels/pooling_ops_3d.cc

  - id: builtin:tensorflow-gpu-max-pool-nan
    when: {platform: gpu, op: max_pool, values: non_finite}
    status: flaky
    raises: AssertionError
    match: NaN and infinities must be in the same places
    reason: a GPU's max pooling may drop NaN, unless TF_ENABLE_MAXPOOL_NANPROP is set
    link: https://github.com/tensorflow/tensorflow/blob/master/tensorflow/core/kernels/maxpooling_op.cc

  ## Whole programs

  - id: builtin:tensorflow-quick-sample
    when: {op: program, mode: [graph, jit, offload], params: {in_quick_sample: false}}
    status: skip
    reason: >-
      tracing is slow, so the quick suite runs each program in one dtype in these modes; another
      --dm-seed picks the other, and --dm-cases full runs both
    seen: *seen

  - id: builtin:tensorflow-offload-programs
    when: {op: program, mode: offload}
    unless: {options: {program: [loop, stacked_lstm, stacked_gru]}}
    status: skip
    reason: TensorFlow swaps only the activations of a loop, so the suite runs the programs that have one
    seen: *seen
