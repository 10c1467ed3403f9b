# What the array libraries lack, or get wrong, as seen on a CPU. A rule that names a backend and no
# device is about the library's interface, and holds on any platform.
devmatrix: 1

rules:
  ## What a library lacks for every op, and matrix products

  - id: builtin:strict-has-no-kernels
    when: {backend: strict, impl: native}
    status: unsupported
    reason: array-api-strict checks code against the standard, and has no kernels of its own
    seen: array-api-strict 2.6, x86-64 CPU

  - id: builtin:no-autodiff
    when: {backend: [numpy, cupy], impl: native, phase: [backward, second_order]}
    status: unsupported
    reason: NumPy and CuPy have no autodiff
    seen: numpy 2.4.6, x86-64 CPU

  # A wrong dtype is reported only if the values are right, so a rule for it hides no wrong value.
  - id: builtin:numpy-bfloat16-matmul
    when: {backend: numpy, impl: native, op: matmul, dtype: bfloat16}
    status: broken
    raises: AssertionError
    match: has dtype float32
    reason: NumPy has no bfloat16 product; it promotes the operands and returns float32
    seen: numpy 2.4.6, x86-64 CPU

  - id: builtin:torch-matmul-mixed-dtypes
    when: {backend: torch, impl: native, op: matmul, needs: mixed_dtypes}
    status: unsupported
    reason: torch.matmul does not promote, and rejects a real operand beside a complex one
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-matmul-broadcast-gradient
    when: {backend: torch, impl: native, op: matmul, phase: backward, dtype: half, needs: broadcast}
    arithmetic: half_intermediates
    reason: >-
      the gradient of a broadcast operand is rounded to 16 bits for each batch and then summed,
      which loses the elements that cancel
    seen: torch 2.13.0, x86-64 CPU

  ## Convolution and pooling

  - id: builtin:torch-uneven-padding
    when: {backend: torch, needs: [uneven_padding, same_lower_padding]}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch's convolutions and pools take one amount of padding for both sides
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-strided-same-conv
    when: {backend: torch, op: [conv, depthwise_conv], needs: same_padding}
    unless: [{impl: reference}, {options: {stride: null}}]
    status: unsupported
    reason: PyTorch has padding="same" only at stride 1
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:conv-mixed-dtypes
    when: {backend: [torch, jax], op: [conv, depthwise_conv], needs: mixed_dtypes}
    unless: {impl: reference}
    status: unsupported
    reason: the convolutions of PyTorch and JAX reject a real operand beside a complex one
    seen: torch 2.13.0 and jax 0.10.2, x86-64 CPU

  - id: builtin:torch-cpu-half-conv-gradient
    when: {device: torch-cpu, op: [conv, depthwise_conv], phase: backward, dtype: half}
    unless: {impl: reference}
    arithmetic: half_sums
    reason: >-
      where oneDNN lacks the dtype, PyTorch adds up a convolution's gradients in 16 bits; in float16,
      conv1d by 1, 1, 1 with the cotangent -2048, 1, 2048 gives the middle input 0, not 1
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-conv-of-padding-alone
    when:
      device: torch-cpu
      machine: x86_64
      op: [conv, depthwise_conv]
      needs: dilated
      options: {empty_window: true, bias: true}
      sizes: {length.-1: "<3"}
    unless: [{impl: reference}, {dtype: [float64, complex128]}, {options: {stride: null}}]
    status: crashes
    reason: >-
      with a bias and channels-last memory, a strided and dilated convolution whose windows all miss
      the last axis is a segmentation fault, as in conv1d of one element by one tap, with stride 2,
      dilation 3, padding 1, and two groups of three filters
    seen: torch 2.13.0, x86-64 CPU with AVX2

  - id: builtin:torch-pool-padding
    when: {backend: torch, op: [max_pool, avg_pool], needs: [same_padding, wide_padding]}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch's pools have no padding="same", and pad by at most half the window
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-dilated-avg-pool
    when: {backend: torch, op: avg_pool, needs: dilated}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch's average pooling has no dilation
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-complex-pool
    when: {backend: torch, op: avg_pool, dtype: complex}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no complex pooling, on any platform
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-half-avg-pool-5d
    when: {device: torch-cpu, op: avg_pool, ndim: 5, dtype: half}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no 16-bit avg_pool3d on the CPU
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-avg-pool-5d-oversized-window
    when: {backend: torch, op: avg_pool, ndim: 5, options: {oversized_window: true}}
    unless: {impl: reference}
    status: unsupported
    reason: avg_pool3d rejects a window that is longer than the input, even if padding makes room
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-max-pool-negative-bit
    when: {device: torch-cpu, op: max_pool, ndim: 3, phase: forward, needs: lazy_view}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: elements are off
    reason: max_pool1d ignores a tensor's negative bit, so of the imaginary part of conj(1j) it gives 1
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-max-pool-empty-window
    when: {device: torch-cpu, op: max_pool, phase: backward, options: {empty_window: true}}
    unless: {impl: reference}
    status: crashes
    reason: >-
      a dilated window that covers padding alone gets an index outside the input, where the gradient
      is then written, as in max_pool1d of one element by a window of 2, with dilation 2 and padding 1
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-max-pool-5d-index
    when:
      - &lost-depth {device: torch-cpu, op: max_pool, ndim: 5, phase: backward, values: infinite, layout: channels_last}
      - {<<: *lost-depth, layout: channels_first, options: {view: channels_last}}
    unless: [{impl: reference}, {sizes: {length.0: 1}}]
    status: broken
    raises: AssertionError
    match: d_x
    reason: >-
      in channels-last memory, a window of -inf alone gets an index in the first plane, so its
      gradient goes to an element outside it
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:half-pool-long-gradient
    when:
      device: [torch-cpu, jax]
      op: [max_pool, avg_pool]
      phase: backward
      dtype: half
      needs: strided
      sizes: {window: ">2"}
    unless: {impl: reference}
    arithmetic: half_sums
    reason: PyTorch and JAX add up the shares of overlapping windows in 16 bits
    seen: torch 2.13.0 and jax 0.10.2, x86-64 CPU

  - id: builtin:torch-cpu-float16-avg-pool-divisor
    when:
      - &divisor
        device: torch-cpu
        op: avg_pool
        phase: backward
        dtype: float16
        ndim: 3
        sizes: {window: ">65519"}
      - {<<: *divisor, ndim: 4, sizes: {window: ">255"}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: "got -?0.0,"
    reason: >-
      the gradient divides by the window's size as a float16, so from 65,520 elements on it is 0, as in
      avg_pool1d of 65,520 elements by one window
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:jax-dilated-max-pool-gradient
    when: {backend: jax, op: max_pool, phase: [backward, second_order], needs: dilated}
    unless: {impl: reference}
    status: unsupported
    reason: JAX has no gradient for a dilated maximum over windows
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-cpu-half-window-sum
    when: {backend: jax, op: avg_pool, phase: forward, dtype: half}
    unless: {impl: reference}
    arithmetic: half_sums
    reason: reduce_window sums in 16 bits, so in float16 a window of 2048, 1, -2048 gives 0
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-cpu-half-bias-gradient
    when: {backend: jax, phase: backward, dtype: half, needs: conv_bias}
    unless: {impl: reference}
    arithmetic: half_sums
    reason: JAX sums a broadcast's gradient in 16 bits, so in float16 2048, 1, -2048 gives 0
    seen: jax 0.10.2, x86-64 CPU

  # Between them, the alternatives take in every input of 4,096 elements.
  - id: builtin:jax-cpu-max-drops-nan
    when:
      - &drops-nan
        device: jax-cpu
        version: "<0.12.1"
        machine: x86_64
        op: max_pool
        dtype: [float32, float64]
        needs: non_finite
        ndim: 5
      - {<<: *drops-nan, ndim: 4, sizes: {length: ">16"}}
      - {<<: *drops-nan, ndim: 3, sizes: {length: ">256"}}
      - {<<: *drops-nan, ndim: [3, 4], sizes: {batch: ">3"}}
      - {<<: *drops-nan, ndim: [3, 4], sizes: {channels: ">5"}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: NaN and infinities must be in the same places
    reason: >-
      from 4,096 elements on, JAX's maximum over windows or axes can drop a NaN: jnp.max of nan and
      4,095 ones is 1
    seen: jax 0.10.2 to 0.12.0, x86-64 CPU

  - id: builtin:jax-cpu-depthwise-nan
    when: {device: jax-cpu, op: [conv, depthwise_conv], dtype: [float64, complex128], needs: non_finite}
    unless: [{impl: reference}, {op: conv, options: {groups: 1}}]
    arithmetic: normwise
    reason: >-
      in double precision a NaN leaks between the groups of a convolution: the channels nan, 1,
      each by a weight of 1, give nan, nan
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-cpu-depthwise-last-channels
    when:
      device: jax-cpu
      version: "<0.12.1"
      op: depthwise_conv
      phase: backward
      needs: channel_multiplier
      sizes: {channels: ">4096"}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: "^d_w: \\d+ of"
    reason: with 4,099 channels of one element and two filters each, the last filters' gradient is wrong
    seen: jax 0.10.2 to 0.12.0, x86-64 CPU

  - id: builtin:jax-cpu-depthwise-gradient-memory
    when: {device: jax-cpu, op: depthwise_conv, phase: backward, sizes: {channels: ">8192"}}
    unless: {impl: reference}
    status: crashes
    reason: >-
      the filters' gradient takes memory that grows with the square of the channels: 77 GB for 40,009
      channels of 3 by 2
    seen: jax 0.10.2 and 0.12.2, x86-64 CPU

  - id: builtin:jax-cpu-huge-window-gradient
    when: {device: jax-cpu, op: [conv, depthwise_conv], phase: backward, options: {taps: ">16384"}}
    unless: {impl: reference}
    status: skip
    reason: a gradient's time grows with the square of the window, so one of 40,009 taps takes minutes
    seen: jax 0.12.2, x86-64 CPU

  - id: builtin:jax-cpu-window-sum-repeats
    when:
      - &repeats
        device: jax-cpu
        version: "<0.12.1"
        op: avg_pool
        phase: forward
        options: {oversized_window: true}
        sizes: {length: 1, batch: ">16"}
      - {<<: *repeats, sizes: {length: 1, channels: ">16"}}
      - {<<: *repeats, sizes: {length: 1, length.0: ">16"}}
      - {<<: *repeats, sizes: {length: 1, length.-1: ">16"}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: elements are off
    reason: >-
      from 4,096 rows on, reduce_window pads an axis of one element with copies of it, so a window
      of 2 over a row of one 1 sums to 2
    seen: jax 0.10.2 to 0.12.0, x86-64 CPU

  - id: builtin:scipy-window-options
    when:
      backend: [numpy, cupy]
      op: [conv, depthwise_conv, max_pool, avg_pool]
      needs:
        - ceil_mode
        - conv_bias
        - count_include_pad
        - dilated
        - explicit_padding
        - same_lower_padding
        - same_padding
    unless: {impl: reference}
    status: unsupported
    reason: the correlation and image filters of SciPy and cupyx.scipy have no such option
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:scipy-conv-empty-batch
    when: {backend: [numpy, cupy], op: [conv, depthwise_conv], needs: empty_input}
    unless: {impl: reference}
    status: unsupported
    reason: correlate takes one item at a time, so an empty batch has no call to make
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:scipy-half-windows
    when: {backend: numpy, op: [conv, depthwise_conv, max_pool, avg_pool], dtype: half}
    unless: {impl: reference}
    status: unsupported
    reason: SciPy's direct correlation and its image filters take no 16-bit floats
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:scipy-filters-nan
    when: {backend: numpy, op: max_pool, needs: non_finite}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: NaN and infinities must be in the same places
    reason: at size 2, maximum_filter drops the NaN of 1, nan
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:scipy-running-sum
    when:
      - {backend: numpy, op: avg_pool, dtype: [float64, complex128]}
      - {backend: numpy, op: avg_pool, needs: non_finite}
    unless: {impl: reference}
    arithmetic: normwise
    reason: >-
      uniform_filter keeps one running sum, in double precision, so a window inherits the rounding
      errors and NaNs of all before it: at size 2, 1e16, 1, 1, 1 ends in 0, not 1
    seen: scipy 1.17.1, x86-64 CPU

  ## FFTs

  - id: builtin:no-complex-numbers
    when:
      backend: torch
      facts: {lacks: "*complex64*"}
      op: [fft, ifft, rfft, irfft, fftn, ifftn, rfftn, irfftn, logm]
    status: unsupported
    reason: the device has no complex numbers, which this op needs even for real input
    seen: torch 2.13.0, a stand-in accelerator

  - id: builtin:torch-cpu-half-fft
    when: {device: torch-cpu, needs: half_fft}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no 16-bit FFT on the CPU
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-mkl-empty-fft
    when:
      device: torch-cpu
      machine: x86_64
      version: "<2.14"
      op: [fft, ifft, rfft, irfft, fftn, ifftn, rfftn, irfftn]
      needs: empty_input
    unless: [{impl: reference}, {dtype: half}]
    status: broken
    raises: RuntimeError
    reason: PyTorch hands an empty batch to MKL, which refuses it, as in fft(torch.zeros(0, 2))
    seen: torch 2.13.0, x86-64 CPU

  # The fix is of August 2026, and we do not know whether every 2.14 release has it.
  - id: builtin:torch-empty-fft
    when:
      backend: torch
      version: "<2.15"
      op: [fft, ifft, rfft, irfft, fftn, ifftn, rfftn, irfftn]
      needs: empty_input
    unless: [{impl: reference}, {platform: cpu, version: "<2.14"}]
    status: flaky
    raises: RuntimeError
    reason: PyTorch hands an empty batch to MKL, cuFFT or MPSGraph, which refuse it
    link: https://github.com/pytorch/pytorch/pull/190483

  - id: builtin:xpu-half-fft
    when: {device: torch-xpu, version: "<2.14", needs: half_fft}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no 16-bit FFT for Intel GPUs before 2.14
    link: https://github.com/pytorch/pytorch/pull/180766

  - id: builtin:jax-half-rfft
    when: {backend: jax, op: [rfft, rfftn], needs: half_fft}
    unless: {impl: reference}
    status: unsupported
    reason: JAX's rfft takes only float32 and float64
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:numpy-half-irfft
    when: {backend: numpy, op: irfft, needs: half_fft}
    unless: {impl: [reference, native]}
    status: unsupported
    reason: NumPy's irfft keeps 16-bit input in 16 bits, where the reference gives single precision
    seen: numpy 2.4.6, x86-64 CPU

  - id: builtin:numpy-half-irfft-dtype
    when: {backend: numpy, impl: native, op: irfft, needs: half_fft}
    status: broken
    raises: AssertionError
    match: has dtype b?float16
    reason: NumPy's irfft keeps 16-bit input in 16 bits, where the reference gives single precision
    seen: numpy 2.4.6, x86-64 CPU

  - id: builtin:numpy-half-irfftn-dtype
    when:
      - {backend: numpy, op: irfftn, dtype: float16, sizes: {length.len: 1}}
      - {backend: numpy, op: irfftn, dtype: bfloat16, sizes: {length.len: 1}, options: {norm: forward}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: has dtype b?float16
    reason: along one axis NumPy's irfftn is its irfft, which keeps 16-bit input in 16 bits
    seen: numpy 2.4.6, x86-64 CPU

  - id: builtin:numpy-float16-fft-scale
    when:
      - {backend: numpy, dtype: float16, op: [ifft, irfft, ifftn, irfftn]}
      - {backend: numpy, dtype: float16, needs: fft_norm}
    unless:
      - {impl: reference}
      # Only the axis that is transformed first is scaled in 16 bits.
      - {op: irfftn, sizes: {length.0: ">65519"}}
      - {op: [fft, ifft, rfft, irfft, fftn, ifftn, rfftn], sizes: {length.-1: ">65519"}}
    arithmetic: half_intermediates
    reason: NumPy rounds the scale to float16, so ifft of float16 [3, 0, 0] gives 0.99976 in complex64
    seen: numpy 2.4.6, x86-64 CPU

  - id: builtin:numpy-float16-fft-length
    when:
      - {backend: numpy, dtype: float16, op: irfftn, sizes: {length.0: ">65519"}}
      - {backend: numpy, dtype: float16, op: [ifft, irfft, ifftn], sizes: {length.-1: ">65519"}}
      - backend: numpy
        dtype: float16
        op: [fft, rfft, fftn, rfftn]
        needs: fft_norm
        sizes: {length.-1: ">65519"}
    unless:
      - {impl: reference}
      - &unscaled {op: [ifft, irfft, ifftn, irfftn], options: {norm: forward}}
    status: broken
    raises: AssertionError
    match: "got \\(?-?0"
    reason: NumPy turns the length into a float16, so from 65,520 points on it scales the result by 0
    seen: numpy 2.4.6, x86-64 CPU

  - id: builtin:numpy-bfloat16-fft-scale
    when:
      - {backend: numpy, dtype: bfloat16, op: [ifft, irfft, ifftn, irfftn]}
      - {backend: numpy, dtype: bfloat16, needs: fft_norm}
    unless: [{impl: reference}, *unscaled]
    status: broken
    raises: TypeError
    reason: NumPy cannot compute the scale in bfloat16
    seen: numpy 2.4.6, x86-64 CPU

  ## Linear algebra

  - id: builtin:no-native-logm
    when: {backend: [torch, jax, cupy], op: logm}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch, JAX and CuPy have no matrix logarithm
    seen: torch 2.13.0 and jax 0.10.2, x86-64 CPU
    link: https://github.com/cupy/cupy/blob/main/cupyx/scipy/linalg/__init__.py

  - id: builtin:scipy-half-linalg
    when: {backend: numpy, op: [lu, solve_triangular, expm, logm], dtype: half}
    unless: [{impl: reference}, {impl: native, packages: {scipy: "<1.18"}}]
    status: unsupported
    reason: SciPy has no 16-bit linear algebra; it widens such input, which 1.18 deprecates
    seen: scipy 1.17.1 and 1.18.1, x86-64 CPU

  - id: builtin:scipy-single-logm
    when: {backend: numpy, op: logm, dtype: [float32, complex64]}
    unless: {impl: [reference, native]}
    status: unsupported
    reason: scipy.linalg.logm returns double precision for single-precision input
    seen: scipy 1.17.1, x86-64 CPU

  # The last two rules' cells, in the suite: there the values can still be judged.
  - id: builtin:scipy-wider-results
    when:
      - {backend: numpy, impl: native, op: [lu, solve_triangular, expm, logm], dtype: half}
      - {backend: numpy, impl: native, op: logm, dtype: [float32, complex64]}
    unless:
      - {op: lu, needs: empty_input}
      - {op: expm, sizes: {n: 1}}
    status: broken
    raises: AssertionError
    match: has dtype (float32|float64|complex128)
    reason: SciPy's linear algebra widens 16-bit input, and its logm single precision too
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:scipy-half-scalar-logm
    when:
      - {backend: numpy, impl: native, op: logm, dtype: half, sizes: {n: 1}}
      - {backend: numpy, impl: native, op: logm, dtype: half, values: [defective, identity]}
    arithmetic: half_intermediates
    reason: >-
      SciPy takes the logarithms of a triangular matrix's diagonal in the input's dtype: in float16,
      logm([[32]]) is 3.4648, not 3.4657
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:scipy-empty-linalg
    when:
      - {backend: numpy, op: [lu, solve_triangular], needs: empty_input, ndim: [3, 4]}
      - {backend: numpy, op: solve_triangular, sizes: {batch: 0}}
      - {backend: numpy, op: logm, needs: empty_input}
    unless: {impl: reference}
    status: unsupported
    reason: SciPy refuses a batch of no matrices here, and its logm fails on a 0 by 0 matrix
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:old-scipy-batches
    when:
      backend: numpy
      packages: {scipy: "<1.16"}
      op: [lu, solve_triangular, logm]
      needs: batched
    unless: {impl: reference}
    status: unsupported
    reason: these SciPy functions take batches from 1.16
    link: https://scipy.github.io/devdocs/release/1.16.0-notes.html

  - id: builtin:torch-half-lu-and-solve
    when: {backend: torch, op: [lu, solve_triangular], dtype: half}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no 16-bit LU or triangular solve
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-half-expm
    when: {device: torch-cpu, op: expm, dtype: half}
    unless: &trivial-expm
      - {impl: reference}
      - {needs: empty_input}
      - {sizes: {n: 1}}
      - {phase: forward, values: zero, options: {batching: null}}
    status: broken
    raises: AssertionError
    reason: >-
      matrix_exp accepts 16-bit input and returns NaN or garbage, even for the 2 by 2 identity
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-gpu-half-expm
    when: {device: [torch-cuda, torch-rocm], op: expm, dtype: half}
    unless: *trivial-expm
    status: broken
    raises: AssertionError
    reason: GPUs run the same matrix_exp as the CPU, where 16-bit input gives NaN or garbage
    link: https://github.com/pytorch/pytorch/blob/v2.13.0/aten/src/ATen/native/LinearAlgebra.cpp

  - id: builtin:torch-expm-gradient-scaling
    when: {backend: torch, op: expm, phase: backward, dtype: [float64, complex128], sizes: {n: ">32"}}
    unless: {impl: reference}
    tolerance_factor: 32
    reason: >-
      the gradient is squared as often as the cotangent's norm asks, and each squaring doubles its
      error: at [[0.1]], a cotangent of 1e6 costs five digits
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:scipy-expm-unscaled
    when: {backend: numpy, op: expm, dtype: [float64, complex128], values: [norm5, norm12]}
    unless: {impl: reference}
    tolerance_factor: 32
    reason: >-
      expm loses four digits where an eigenvalue is just too small for another squaring, as in
      [[4.2, 1e-3], [1e-3, 0]]
    seen: scipy 1.17.1, x86-64 CPU

  - id: builtin:torch-expm-batched-views
    when: {backend: torch, op: expm, ndim: 4, needs: strided_view}
    unless: {impl: reference}
    status: broken
    raises: RuntimeError
    reason: matrix_exp raises if the input is a view whose two batch axes cannot be merged into one
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-solve-mixed-dtypes
    when: {backend: torch, op: solve_triangular, needs: mixed_dtypes}
    unless:
      - {impl: reference}
      - {phase: forward, options: {real: b}}
    status: unsupported
    reason: >-
      solve_triangular casts b to the dtype of a, so [[1.0]] and [[1j]] give [[0.0]];
      with a complex a and a real b its gradient raises
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:jax-half-lu-and-expm
    when: {backend: jax, op: [lu, expm], dtype: half}
    unless: {impl: reference}
    status: unsupported
    reason: JAX has no 16-bit LU or matrix exponential
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-half-solve
    when: {device: jax-cpu, op: solve_triangular, dtype: half}
    unless: [{impl: reference}, {needs: empty_input}]
    arithmetic: half_sums
    reason: >-
      JAX's 16-bit solve computes in 16 bits throughout: in float16, [[1, 0], [3, 3]] and [1, 3]
      give [1, -0.00024], not [1, 0]
    seen: jax 0.10.2, x86-64 CPU

  - id: builtin:jax-expm-scaling
    when:
      - &underscaled {backend: jax, op: expm, dtype: [float64, complex128], values: decaying}
      # Among many matrices, some have a norm just below the next squaring.
      - {<<: *underscaled, values: rotation20, sizes: {batch: ">16"}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    # No more than 1e8 times the bound.
    match: is [\d.]+(e\+0[1-7])? times the bound
    reason: >-
      expm rounds its number of squarings down, so the Padé approximant gets up to twice the norm
      that it is good for: in float64, expm([[10.7]]) is off by a relative 1.6e-7
    seen: jax 0.10.2, x86-64 CPU

  ## Recurrent networks

  - id: builtin:no-rnn-kernels
    when: {backend: [numpy, jax], impl: native, op: [rnn, gru, lstm, bidirectional_rnn]}
    status: unsupported
    reason: NumPy, SciPy and JAX's public modules have no recurrent kernels
    seen: numpy 2.4.6, scipy 1.17.1 and jax 0.10.2, x86-64 CPU

  - id: builtin:torch-rnn-cells
    when:
      backend: torch
      impl: native
      op: [rnn, gru, lstm, bidirectional_rnn]
      needs:
        [cell_clip, clipped_lstm, forget_bias, independent_recurrence, peepholes, reset_before]
    status: unsupported
    reason: torch.nn has only the plain RNN, the plain LSTM and the GRU that resets after the product
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-cpu-half-gru-gradient
    when:
      device: torch-cpu
      impl: native
      op: gru
      phase: backward
      dtype: half
      values: [large, saturated, cancelling]
    arithmetic: half_intermediates
    reason: the gradient of n + z·(h - n) subtracts two 16-bit products, which cancel where z is near 1
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-rnn-options
    when:
      backend: torch
      impl: native
      op: [rnn, gru, lstm, bidirectional_rnn]
      needs: [boolean_mask, carried_output, elementwise_merge, mixed_cells, rnn_memory, rnn_reverse]
    status: unsupported
    reason: torch.nn's RNNs have no argument for this
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-bidirectional-stacks
    when: {backend: torch, impl: native, op: bidirectional_rnn, needs: stacked_cells}
    status: unsupported
    reason: torch.nn feeds both directions to the next layer, so it cannot run two separate stacks
    seen: torch 2.13.0, x86-64 CPU

  - id: builtin:torch-rnn-empty-sequences
    when:
      backend: torch
      impl: native
      op: [rnn, gru, lstm, bidirectional_rnn]
      needs: [no_steps, zero_length]
    status: unsupported
    reason: torch.nn's RNNs and pack_padded_sequence reject a sequence of length 0
    seen: torch 2.13.0, x86-64 CPU

  ## Whole programs

  - id: builtin:programs-need-autodiff
    when: {backend: [numpy, cupy, strict], op: program, phase: [backward, second_order]}
    status: unsupported
    reason: NumPy, CuPy and array-api-strict have no autodiff
    seen: numpy 2.4.6 and array-api-strict 2.6, x86-64 CPU

  - id: builtin:jax-offload-second-order
    when:
      backend: jax
      op: program
      mode: offload
      phase: second_order
      options: {program: [dense, conv]}
    status: broken
    raises: [ValueError, RuntimeError]
    reason: >-
      JAX cannot take the gradient of a gradient through a product that was offloaded, as in
      tanh(x @ x) with a 1×1 x; forward over reverse works
    seen: jax 0.10.2 to 0.12.2, x86-64 CPU

  - id: builtin:torch-compile-second-order
    when: {backend: torch, op: program, mode: jit, phase: second_order}
    status: unsupported
    reason: torch.compile has no double backward
    seen: torch 2.13.0, x86-64 CPU
