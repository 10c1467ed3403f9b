# Apple GPUs, through PyTorch. No rule here was seen on a device: each has a link to its source.
# The device has no float64 or complex128, which needs no rule.
devmatrix: 1

rules:
  - id: builtin:mps-pool-5d
    when: {device: torch-mps, version: "<2.9", needs: pool_5d}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no max_pool3d or avg_pool3d for MPS before 2.9
    link: https://github.com/pytorch/pytorch/pull/158877

  - id: builtin:mps-complex-conv-5d
    when: {device: torch-mps, version: "<2.3", op: [conv, depthwise_conv], ndim: 5, dtype: complex}
    unless: {impl: reference}
    status: unsupported
    reason: a complex convolution is made of real ones, and MPS has no conv3d before PyTorch 2.3
    link: https://github.com/pytorch/pytorch/pull/114183

  # The rest is read from PyTorch 2.13's own list of what fails on MPS.
  - id: builtin:mps-expm
    when: {device: torch-mps, version: "<2.14", op: expm}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch has no matrix_exp for MPS before 2.14
    link: https://github.com/pytorch/pytorch/issues/136692

  - id: builtin:mps-complex-solves
    when:
      device: torch-mps
      version: "<2.14"
      needs: complex_blas
      op: [lu, solve_triangular, expm, logm]
    # These two references substitute by themselves; the other two call the library's `solve`.
    unless: {impl: reference, op: [lu, solve_triangular]}
    status: unsupported
    reason: on MPS, PyTorch multiplies complex matrices but cannot factor, invert or solve them
    link: https://github.com/pytorch/pytorch/blob/v2.13.0/torch/testing/_internal/common_mps.py

  - id: builtin:mps-half-fft
    when: {device: torch-mps, needs: half_fft}
    unless: {impl: reference}
    status: unsupported
    reason: PyTorch lists no 16-bit FFT for MPS
    link: https://github.com/pytorch/pytorch/blob/v2.13.0/torch/testing/_internal/opinfo/definitions/fft.py

  - id: builtin:mps-float16-conv-gradient
    when:
      device: torch-mps
      op: [conv, depthwise_conv]
      phase: [backward, second_order]
      dtype: float16
    unless: {impl: reference}
    status: unsupported
    reason: Metal aborts the process, with the assertion "destination datatype must be fp32"
    link: https://github.com/pytorch/pytorch/blob/v2.13.0/torch/testing/_internal/common_mps.py
