vocabulary: 1
devices: [tensorflow-gpu, tensorflow-cpu]

conditions:
  is_built_with_rocm(): &rocm {build: rocm}
  IsBuiltWithROCm(): *rocm
  is_built_with_cuda(): &cuda {build: cuda}
  IsGoogleCudaEnabled(): *cuda
  is_built_with_gpu_support(): {build: [cuda, rocm]}
  # TensorFlow ignores cuda_only, here and in run_cuda_only. A plugin's device may be a GPU too.
  test.is_gpu_available(cuda_only=None): &gpu {not: {platform: cpu}}
  test_util.is_gpu_available(cuda_only=None): *gpu
  is_gpu_available(cuda_only=None, min_cuda_compute_capability=None): unknown

skips:
  run_gpu_only: {not: *gpu}
  run_cuda_only: {not: *gpu}
  disable_for_rocm: *rocm
  disable_for_rocm(skip_message=None): *rocm
