# NVIDIA GPUs. No rule here was seen on a device: each has a link to its source. A dtype or precision
# that a card lacks, such as TF32 on a T4, needs no rule.
devmatrix: 1

rules:
  - id: builtin:cuda-half-fft
    when:
      - {device: torch-cuda, needs: half_fft, compute: "<5.3"}
      - {device: torch-cuda, needs: half_fft, dtype: bfloat16, version: "<2.14"}
    unless: [{impl: reference}, {dtype: bfloat16, version: ">=2.14"}]
    status: unsupported
    reason: cuFFT's float16 needs compute capability 5.3, and bfloat16 needs PyTorch 2.14
    link: https://github.com/pytorch/pytorch/blob/main/aten/src/ATen/native/cuda/CuFFTPlanCache.h

  - id: builtin:cuda-half-fft-sizes
    when: {device: torch-cuda, needs: half_fft}
    unless: [{impl: reference}, {dtype: bfloat16, compute: "<8.0"}]
    status: flaky
    raises: RuntimeError
    match: powers of two
    reason: in 16 bits cuFFT takes only sizes that are powers of two
    link: https://github.com/pytorch/pytorch/pull/74857

  - id: builtin:torch-gpu-half-fft-result
    when: {device: [torch-cuda, torch-rocm], impl: native, needs: half_fft}
    # Where the library has no bfloat16 transform, PyTorch 2.14 promotes to single precision:
    # https://github.com/pytorch/pytorch/pull/180766
    unless:
      - {dtype: bfloat16, version: ">=2.14", platform: rocm}
      - {dtype: bfloat16, version: ">=2.14", compute: "<8.0"}
    status: unsupported
    reason: PyTorch transforms 16-bit input in 16 bits, where the reference gives single precision
    link: https://github.com/pytorch/pytorch/pull/74857

  - id: builtin:cuda-non-hermitian-irfft
    when: {platform: cuda, needs: non_hermitian_irfft}
    unless: {impl: reference}
    status: flaky
    raises: AssertionError
    reason: cuFFT often ignores the stray parts of a spectrum that is not Hermitian, but not always
    link: https://github.com/pytorch/pytorch/issues/154496

  # CuPy's own convolution is a direct correlation.
  - id: builtin:cudnn-conv-algorithms
    when: {platform: cuda, impl: native, op: [conv, depthwise_conv]}
    unless: {backend: cupy}
    arithmetic: normwise
    reason: cuDNN may choose Winograd's method or the FFT, which spread error and NaN over an image
    link: https://github.com/pytorch/pytorch/blob/01b468ad1c/aten/src/ATen/native/cudnn/Conv_v7.cpp
