# CuPy's own limits, on CUDA and ROCm alike. No rule here was seen on a device: each has a link to its
# source. The limits that it shares with NumPy and SciPy are in cpu.yaml.
devmatrix: 1

rules:
  - id: builtin:cupy-rocm-bfloat16-matmul
    when: {device: cupy-rocm, op: matmul, dtype: bfloat16}
    unless: {impl: reference}
    status: unsupported
    reason: CuPy cannot name bfloat16 to hipBLAS, and the C++ exception aborts the process
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupy_backends/hip/cupy_hipblas.h

  - id: builtin:cupy-bfloat16-batched-matmul
    when: {backend: cupy, op: matmul, dtype: bfloat16, needs: [batched, broadcast]}
    unless: {impl: reference}
    status: unsupported
    reason: CuPy sends a batch of bfloat16 products to its kernel for integers, which raises
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupy/_core/_routines_linalg.pyx

  - id: builtin:cupy-half-inner-product
    when: {device: cupy-cuda, impl: native, op: matmul, dtype: half, sizes: {m: 1, n: 1}}
    unless: {needs: [batched, broadcast]}
    arithmetic: half_sums
    reason: for a result of one element, CuPy skips cuBLAS, and multiplies and sums in 16 bits
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupy/_core/_routines_linalg.pyx

  - id: builtin:cupy-half-correlate
    when: {backend: cupy, op: [conv, depthwise_conv], dtype: half}
    unless: {impl: reference}
    status: unsupported
    reason: >-
      CuPy's direct correlation rejects float16 above one dimension, and sums in the dtype of its
      operands
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupyx/scipy/signal/_signaltools_core.py

  - id: builtin:cupy-half-uniform-filter
    when: {backend: cupy, impl: native, op: avg_pool, dtype: half}
    arithmetic: half_intermediates
    reason: uniform_filter takes one axis at a time, and rounds to 16 bits after each
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupyx/scipy/ndimage/_filters_core.py

  - id: builtin:cupy-maximum-filter-nan
    when: {backend: cupy, impl: native, op: max_pool, needs: non_finite}
    status: flaky
    raises: AssertionError
    match: NaN and infinities must be in the same places
    reason: maximum_filter uses the GPU's max of two doubles, which may drop a NaN
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupyx/scipy/ndimage/_filters.py

  - id: builtin:cupy-bfloat16-fft
    when: {backend: cupy, impl: native, needs: half_fft, dtype: bfloat16}
    status: unsupported
    reason: cupy.fft has no bfloat16 transform; it promotes the input to double precision
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupy/fft/_fft.py

  - id: builtin:cupy-float16-irfft
    when: {backend: cupy, version: ">=14", impl: native, op: [irfft, irfftn], dtype: float16}
    status: flaky
    raises: AssertionError
    match: has dtype float16
    reason: along one axis CuPy's irfft returns float16, where the reference gives single precision
    link: https://github.com/cupy/cupy/blob/v14.2.0/cupy/fft/_fft.py

  # Along one axis, or where it must crop, pad or convert, CuPy happens to copy the input first.
  - id: builtin:cupy-unaligned-rfftn
    when: {device: cupy-cuda, op: rfftn, needs: unaligned}
    unless: {impl: reference}
    status: flaky
    raises: CuFFTError
    reason: cuFFT refuses real input that is not aligned as complex numbers are
    link: https://github.com/cupy/cupy/issues/9229

  - id: builtin:cupy-empty-matrix
    when: {device: cupy-cuda, op: [lu, solve_triangular], needs: empty_input}
    unless: {impl: reference}
    status: flaky
    raises: RuntimeError
    reason: for a matrix of no rows CuPy passes a leading dimension of 0, which CUDA refuses
    link: https://github.com/cupy/cupy/issues/4330

  - id: builtin:cupy-singular-lu
    when: {device: cupy-cuda, op: lu, needs: singular}
    unless: {impl: reference}
    status: flaky
    raises: AssertionError
    match: NaN|nan
    reason: CuPy says that its lu_factor returns NaN for a singular matrix
    link: https://github.com/cupy/cupy/pull/2051

  - id: builtin:cupy-linalg-batches
    when: {backend: cupy, op: [lu, expm], needs: batched}
    unless: {impl: reference}
    status: unsupported
    reason: CuPy's lu_factor and expm take one matrix
    link: https://github.com/cupy/cupy/tree/main/cupyx/scipy/linalg

  - id: builtin:cupy-half-linalg
    when: {backend: cupy, op: [lu, solve_triangular, expm], dtype: half}
    unless: {impl: reference}
    status: unsupported
    reason: CuPy has no 16-bit LU, triangular solve or expm; it refuses or promotes the input
    link: https://github.com/cupy/cupy/tree/main/cupyx/scipy/linalg

  - id: builtin:cupy-solve-operands
    when:
      - {backend: cupy, op: solve_triangular, needs: broadcast}
      - {backend: cupy, op: solve_triangular, needs: empty_input, ndim: [3, 4]}
      - {backend: cupy, op: solve_triangular, needs: mixed_dtypes, options: {real: a}}
    unless: {impl: reference}
    status: unsupported
    reason: CuPy needs equal batch shapes that are not empty, and casts b to the dtype of a
    link: https://github.com/cupy/cupy/blob/main/cupyx/scipy/linalg/_solve_triangular.py

  - id: builtin:cupy-no-rnn-kernels
    when: {backend: cupy, impl: native, op: [rnn, gru, lstm, bidirectional_rnn]}
    status: unsupported
    reason: CuPy has no recurrent kernels; its cuDNN bindings were removed in version 14
    link: https://github.com/cupy/cupy/blob/v14.2.0/docs/source/upgrade.rst
