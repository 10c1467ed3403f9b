# Devices that need not be present, for --dm-assume, show, explain and plan.
devmatrix: 1

profiles:
  cpu: {device: numpy-cpu, os: linux, machine: x86_64, count: 1, runner: ubuntu-latest}

  # The libraries are those of NVIDIA's wheels for CUDA 13.0 and 12.9, with the cuDNN that PyTorch
  # 2.13 pins, or the oldest that TensorFlow 2.22 accepts. `driver` is the newest CUDA that the
  # driver runs.
  h100:
    <<: &h100 {arch: sm_90, compute: 9.0, count: 1, os: linux, machine: x86_64, runner: linux-h100}
    device: cupy-cuda
    version: 14.2
    cuda: 13.0
    facts: &cuda13 {driver: 13.0, cublas: 13.1.1, cufft: 12.0.0, cusolver: 12.0.4, cusparse: 12.6.3}
  h100-torch:
    <<: *h100
    device: torch-cuda
    version: 2.13
    cuda: 13.0
    facts: {<<: *cuda13, cudnn: 9.20.0}
  h100-jax:
    <<: *h100
    device: jax-cuda
    version: 0.10.2
    cuda: 13.0
    facts: {<<: *cuda13, cudnn: 9.20.0}
  t4:
    device: cupy-cuda
    version: 14.2
    arch: sm_75
    compute: 7.5
    cuda: 12.9
    count: 1
    os: linux
    machine: x86_64
    runner: linux-t4
    facts: &cuda12 {driver: 12.9, cublas: 12.9.1, cufft: 11.4.1, cusolver: 11.7.5, cusparse: 12.5.10}
  h100-tensorflow:
    <<: *h100
    device: tensorflow-cuda
    version: 2.22
    cuda: 12.5
    facts: {<<: *cuda12, driver: 13.0, cudnn: 9.10.2}

  # The libraries are those of ROCm 7.1, and `driver` is the amdgpu module that comes with it.
  mi300:
    <<: &mi300
      {arch: gfx942, rocm: 7.1, hip: 7.1, count: 1, os: linux, machine: x86_64, runner: linux-mi300}
    device: cupy-rocm
    version: 14.2
    facts: &rocm7 {driver: 6.16.6, rocblas: 5.1.0, rocfft: 1.0.35, rocsolver: 3.31.0, hipsparse: 4.1.0}
  mi300-torch:
    <<: *mi300
    device: torch-rocm
    version: 2.13
    facts: &with-miopen {<<: *rocm7, miopen: 3.5.1}
  mi300-jax: {<<: *mi300, device: jax-rocm, version: 0.10.2, facts: *with-miopen}
  # AMD's image for this pair is rocm/tensorflow:rocm7.1.1-py3.12-tf2.20-dev.
  mi300-tensorflow: {<<: *mi300, device: tensorflow-rocm, version: 2.20, facts: *with-miopen}
  mi50-rocm2:
    device: cupy-rocm
    arch: gfx906
    rocm: 2.6
    count: 1
    os: linux
    machine: x86_64
    runner: linux-mi50

  m2: {device: torch-mps, version: 2.13, count: 1, os: macos, machine: arm64, runner: macos-m2}
