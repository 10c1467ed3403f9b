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

  # The plugin tells CuPy and PyTorch to add up the parts in float32. XLA has no such switch.
  - id: builtin:xla-cublas-split-sums
    when:
      device: [jax-cuda, tensorflow-cuda]
      impl: native
      op: [matmul, attention, rnn, gru, lstm, bidirectional_rnn]
      dtype: half
    arithmetic: half_intermediates
    reason: cuBLAS may split a long sum and round its parts to 16 bits, and XLA does not forbid it
    link: https://github.com/openxla/xla/blob/001918b702/xla/stream_executor/cuda/cuda_blas.cc

  - id: builtin:jax-gpu-float16-solve
    when: {device: [jax-cuda, jax-rocm], op: solve_triangular, dtype: float16}
    unless: [{impl: reference}, {needs: empty_input}]
    status: unsupported
    reason: on a GPU, XLA's triangular solve refuses float16
    link: https://github.com/openxla/xla/blob/80c095fc2f/xla/backends/gpu/runtime/triangular_solve_thunk.cc

  # PyTorch has since given one of its three fused kernels a check of the address. Nothing is known
  # of the other two, so the rule has no range. None of them takes float64.
  - id: builtin:torch-cuda-unaligned-attention
    when: {device: torch-cuda, op: attention, needs: unaligned}
    unless: [{impl: reference}, {dtype: float64}]
    status: crashes
    reason: >-
      fused attention loads 16 bytes at a time from an address that is not a multiple of 16, which
      ends CUDA for every library in the process
    link: https://github.com/pytorch/pytorch/issues/183484

  # Whether it fails depends on the kernel that PyTorch picks, by dtype, width and release.
  - id: builtin:torch-cuda-attention-grid
    when:
      - &grid {device: torch-cuda, op: attention, sizes: {batch: ">65535"}}
      - {<<: *grid, sizes: {heads: ">65535"}}
    unless: [{impl: reference}, {dtype: float64}]
    status: flaky
    raises: RuntimeError
    reason: fused attention gives the batch and the heads an axis of the grid, which ends at 65,535
    link: https://github.com/pytorch/pytorch/issues/142228

  # PyTorch builds its pools for ROCm from the same source. A pool over one axis is run as one over
  # two, and a view decides whether PyTorch takes the memory for channels-last.
  - id: builtin:torch-gpu-channels-last-avg-pool-gradient
    when:
      - &shifted
        device: [torch-cuda, torch-rocm]
        version: "<2.14"
        op: avg_pool
        phase: [backward, second_order]
        ndim: [3, 4]
        needs: explicit_padding
        layout: channels_last
      - {<<: *shifted, layout: channels_first, options: {view: channels_last}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    match: elements are off
    reason: in channels-last memory, the gradient of avg_pool2d leaves the padding out of its offsets
    link: https://github.com/pytorch/pytorch/issues/188344

  - id: builtin:torch-gpu-channels-last-max-pool-index
    when:
      - &index-zero
        device: [torch-cuda, torch-rocm]
        op: max_pool
        phase: [backward, second_order]
        ndim: [3, 4]
        values: [infinite, non_finite]
        layout: channels_last
      - {<<: *index-zero, layout: channels_first, options: {view: channels_last}}
    unless: {impl: reference}
    status: broken
    raises: AssertionError
    reason: in channels-last memory, a window of -inf alone gets the index 0, so its gradient is lost
    link: https://github.com/pytorch/pytorch/blob/0069b72918/aten/src/ATen/native/cuda/DilatedMaxPool2d.cu

  - id: builtin:torch-gpu-max-pool-empty-window
    when:
      device: [torch-cuda, torch-rocm]
      op: max_pool
      phase: [backward, second_order]
      ndim: 5
      options: {empty_window: true}
    unless: {impl: reference}
    status: crashes
    reason: >-
      a dilated window that covers padding alone gets an index outside the input, where max_pool3d
      then adds its gradient
    link: https://github.com/pytorch/pytorch/blob/010e5e7780/aten/src/ATen/native/cuda/DilatedMaxPool3d.cu

  # The references call the same products.
  - id: builtin:torch-gpu-huge-stride
    when:
      device: [torch-cuda, torch-rocm]
      impl: [native, reference]
      op: [matmul, attention, solve_triangular, rnn, gru, lstm, bidirectional_rnn]
      needs: huge_stride
    status: flaky
    raises: RuntimeError
    reason: PyTorch hands the distance between rows to cuBLAS, and refuses one that 32 bits cannot hold
    link: https://github.com/pytorch/pytorch/blob/main/aten/src/ATen/cuda/CUDABlas.cpp
