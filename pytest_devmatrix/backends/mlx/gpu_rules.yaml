# MLX on Apple's and NVIDIA's GPUs. No rule here was seen on a device: each links to the source
# that it was read from. These devices have no float64, which needs no rule.
devmatrix: 1

rules:
  - id: builtin:mlx-gpu-linalg
    when: {platform: gpu, op: [lu, solve_triangular]}
    status: unsupported
    reason: MLX factors and solves only on the CPU
    link: https://github.com/ml-explore/mlx/blob/846d176227a0ac13d2667e58d2bb68b322109ab0/mlx/linalg.cpp

  - id: builtin:mlx-cuda-conv
    when: {platform: cuda, op: [conv, depthwise_conv]}
    arithmetic: normwise
    reason: MLX lets cuDNN choose the algorithm, which may be Winograd's or an FFT
    link: https://github.com/ml-explore/mlx/blob/846d176227a0ac13d2667e58d2bb68b322109ab0/mlx/backend/cuda/conv.cpp

  - id: builtin:mlx-cublas-split-sums
    when: {platform: cuda, impl: native, op: [matmul, attention, rnn, gru, lstm, bidirectional_rnn], dtype: half}
    arithmetic: half_intermediates
    reason: cuBLAS may split a long sum and round its parts to 16 bits, and MLX does not forbid it
    link: https://github.com/ml-explore/mlx/blob/846d176227a0ac13d2667e58d2bb68b322109ab0/mlx/backend/cuda/cublas_utils.cpp

  - id: builtin:mlx-metal-conv
    when: {platform: metal, op: conv, ndim: 4, sizes: {window: 3}}
    arithmetic: [normwise, half_intermediates]
    reason: on Metal, large convolutions with a 3 by 3 window use Winograd's algorithm
    link: https://github.com/ml-explore/mlx/blob/846d176227a0ac13d2667e58d2bb68b322109ab0/mlx/backend/metal/conv.cpp
