# AMD GPUs. No rule here was seen on a device: each has a link to its source.
#
# The reference ops call BLAS, but neither MIOpen nor rocFFT. CuPy has no MIOpen bindings, and
# PyTorch uses MIOpen only for convolutions and RNNs, in the dtypes that MIOpen has. TensorFlow
# uses it for pooling too, so every rule that spares no backend by name holds for tensorflow-rocm.
devmatrix: 1

rules:
  - id: builtin:rocm-complex-blas
    when: {rocm: "<2.10", needs: complex_blas}
    status: unsupported
    reason: rocBLAS has no complex matrix product before ROCm 2.10
    link: https://github.com/ROCm/rocBLAS/commit/c089d7462

  - id: builtin:rocm-complex-trsm
    when: {rocm: "<3.3", needs: complex_blas, op: [lu, solve_triangular, expm, logm]}
    # These two references substitute by themselves; the other two call the library's `solve`.
    unless: {impl: reference, op: [lu, solve_triangular]}
    status: unsupported
    reason: rocBLAS has no complex triangular solve before ROCm 3.3
    link: https://github.com/ROCm/rocBLAS/commit/df0f1855d

  - id: builtin:rocm-pool-5d
    when: {rocm: "<3.3", needs: pool_5d}
    unless: [{impl: reference}, {impl: native, backend: [cupy, torch]}]
    status: unsupported
    reason: MIOpen pools 4-D tensors only before ROCm 3.3
    link: https://github.com/ROCm/MIOpen/blob/develop/CHANGELOG.md

  - id: builtin:rocm-bfloat16-conv
    when: {rocm: "<2.6", op: [conv, depthwise_conv], dtype: bfloat16}
    unless: [{impl: reference}, {backend: cupy}]
    status: unsupported
    reason: MIOpen has no bfloat16 convolution before ROCm 2.6
    link: https://github.com/ROCm/MIOpen/blob/develop/CHANGELOG.md

  # No release has closed the two float64 gaps, so they have no range.
  - id: builtin:rocm-float64-conv
    when:
      - {platform: rocm, needs: float64_conv}
      # JAX makes a complex convolution out of three real ones.
      - {device: jax-rocm, op: [conv, depthwise_conv], dtype: complex128}
    unless: [{impl: reference}, {backend: [cupy, torch]}]
    status: unsupported
    reason: MIOpen has no float64 convolution, and XLA aborts the process when asked for one
    link: https://github.com/ROCm/jax/issues/352

  - id: builtin:rocm-float64-rnn
    when: {platform: rocm, needs: float64_rnn}
    # JAX's native RNNs in the conformance suite are made of `jax.lax` operations.
    unless: [{impl: reference}, {backend: [cupy, torch]}, {backend: jax, impl: native}]
    status: unsupported
    reason: MIOpen rejects a float64 RNN as a bad parameter
    link: https://github.com/ROCm/rocm-libraries/blob/1084f0b186/projects/miopen/src/rnn.cpp

  - id: builtin:rocm-rnn-masking
    when: {rocm: "<6.0", needs: rnn_masking}
    # PyTorch gives MIOpen packed sequences, which need no padding.
    unless: [{impl: reference}, {backend: torch}, {impl: native, backend: [cupy, jax]}]
    status: unsupported
    reason: MIOpen takes no padded RNN input before ROCm 6.0
    link: https://github.com/ROCm/MIOpen/blob/develop/CHANGELOG.md

  - id: builtin:rocm-non-hermitian-irfft
    when: {platform: rocm, needs: non_hermitian_irfft}
    # CuPy zeroes the stray imaginary parts, which is enough in one dimension.
    unless: [{impl: reference}, {backend: cupy, op: irfft}]
    status: flaky
    raises: AssertionError
    reason: rocFFT's result is undefined for a spectrum that is not Hermitian
    link: https://github.com/ROCm/rocFFT/issues/284

  # The source is of March 2022, when ROCm 5.0 was current; nothing is known of later releases.
  - id: builtin:rocm-irfft-gradient
    when: {backend: torch, rocm: "<5.1", op: [irfft, irfftn], phase: [backward, second_order]}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch turned off its checks of FFT gradients on ROCm, and named no cause
    link: https://github.com/pytorch/pytorch/pull/74713

  - id: builtin:rocm-half-fft
    when: {backend: torch, rocm: "<5.6", needs: half_fft}
    unless: [{impl: reference}, {dtype: bfloat16, version: ">=2.14"}]
    status: unsupported
    reason: rocFFT has no float16 transform before ROCm 5.6
    link: https://github.com/ROCm/rocFFT/blob/develop/CHANGELOG.md

  - id: builtin:rocm-bfloat16-fft
    when: {device: torch-rocm, needs: half_fft, dtype: bfloat16}
    unless: [{impl: reference}, {version: ">=2.14"}]
    status: unsupported
    reason: rocFFT has no bfloat16 transform, and PyTorch promotes the input only from 2.14
    link: https://rocm.docs.amd.com/projects/hipFFT/en/docs-7.14.0/reference/data-type-support.html

  # CuPy's own convolution is a direct correlation.
  - id: builtin:miopen-conv-algorithms
    when: {platform: rocm, impl: native, op: [conv, depthwise_conv]}
    unless: {backend: cupy}
    arithmetic: normwise
    reason: MIOpen may choose Winograd's method or the FFT, which spread error and NaN over an image
    link: https://github.com/ROCm/MIOpen/blob/develop/include/miopen/miopen.h
