# Read from PyTorch 2.13's torch/testing/_internal.
vocabulary: 1
devices: [torch-gpu, torch-cpu]
words:
  # PyTorch calls ROCm's devices "cuda" too.
  cuda: [cuda, rocm]

conditions:
  TEST_WITH_ROCM: &hip {build: rocm}
  TEST_CUDA: &gpu {platform: [cuda, rocm]}
  torch.cuda.is_available(): *gpu
  TEST_XPU: &xpu {platform: xpu}
  torch.xpu.is_available(): *xpu
  TEST_MPS: &mps {platform: mps}
  torch.mps.is_available(): *mps
  torch.backends.mps.is_available(): *mps
  torch.accelerator.is_available(): {not: {platform: cpu}}
  TEST_MULTIGPU: {platform: [cuda, rocm], count: ">=2"}
  # ROCm reports a capability too, from the architecture's name: 9.0 for gfx90a, 11.0 for gfx1100.
  SM53OrLater: [{compute: ">=5.3"}, &rocm {platform: rocm}]
  SM60OrLater: [{compute: ">=6.0"}, *rocm]
  SM70OrLater: [{compute: ">=7.0"}, *rocm]
  SM75OrLater: [{compute: ">=7.5"}, *rocm]
  SM80OrLater: [{compute: ">=8.0"}, *rocm]
  SM89OrLater: [{compute: ">=8.9"}, *rocm]
  SM90OrLater: [{compute: ">=9.0"}, *rocm]
  SM100OrLater: [{compute: ">=10.0"}, {platform: rocm, arch: gfx1*}]
  SM120OrLater: [{compute: ">=12.0"}, {platform: rocm, arch: gfx12*}]
  IS_SM89: {compute: "==8.9"}
  IS_SM90: [{compute: "==9.0"}, {platform: rocm, arch: gfx90*}]
  # These also depend on the build, on other packages or on the environment.
  PLATFORM_SUPPORTS_*: unknown
  TEST_CUDA_*: unknown
  TEST_CUDNN*: unknown
  TEST_*SPARSE_GENERIC: unknown
  TEST_*ACCELERATOR: unknown
  TEST_HPU: unknown
  TEST_PRIVATEUSE1: unknown
  HAS_CUDA*: unknown
  HAS_XPU*: unknown
  HAS_*GPU*: unknown
  HAS_MPS: unknown
  HAS_ACCELERATOR: unknown
  RUN_CUDA*: unknown
  RUN_GPU: unknown
  IS_SM1*: unknown
  IS_JETSON: unknown
  IS_THOR: unknown
  IS_A100: unknown
  IS_H100: unknown
  IS_BIG_GPU: unknown
  CDNA*OrLater: unknown
  Xe2_Or_Later: unknown
  isRocmArchAnyOf(arch): unknown
  _get_torch_*_version: unknown
  torch.utils._triton.has_triton(): unknown
  torch.version.xpu: unknown
  torch.cuda.is_*_supported: unknown
  torch.cuda.get_device_name(device=None): unknown
  torch.cuda.get_device_properties(device=None): unknown
  torch.cuda.mem_get_info(device=None): unknown
  torch.xpu.is_*_supported: unknown
  torch.xpu.get_device_*: unknown
  torch.cpu._is_*_supported: unknown
  torch.ops.mkldnn._is_mkldnn_*_supported: unknown
  torch.backends.cuda.is_built(): unknown
  torch.backends.mps.is_built(): unknown
  torch.cpu.get_capabilities(): unknown
  torch.accelerator.current_accelerator(check_available=None): unknown
  torch.accelerator.get_memory_info(device_index=None): unknown
  torch.backends.cudnn.is_available(): unknown
  torch.backends.cudnn.version(): unknown
  torch.npu.is_available(): unknown
  torch.hpu.is_available(): unknown

values:
  torch.cuda.device_count(): {cuda: &count {count: [1]}, rocm: *count, any: {is: 0}}
  torch.xpu.device_count(): {xpu: *count, any: {is: 0}}
  torch.accelerator.device_count(): {cpu: {is: 0}, cuda: *count, rocm: *count, xpu: *count}
  torch.version.hip:
    rocm: {hip: text}
  torch.version.cuda:
    cuda: {cuda: text}
  cuda.get_device_capability(device=None):
    cuda: {compute: tuple}
    rocm: {at_least: 9}
  ROCM_VERSION: {cpu: unknown, cuda: unknown, rocm: {hip: tuple}}

skips:
  skipIfRocm: *hip
  skipIfRocm(msg=None): *hip
  runOnRocm: {not: *hip}
  skipIfRocmVersionLessThan(version): [{hip: "<${version:pair}"}, {build: rocm, not: *rocm}]
  skipIfRocmArch(arch): unknown
  runOnRocmArch(arch): unknown
  skip_if_rocm_multiprocess: *hip
  skipIfXpu: *xpu
  skipIfXpu(msg=None): *xpu
  skipIfNoXPU: {not: *xpu}
  common_utils.requires_cuda: {not: *gpu}
  skipIfHpu: unknown
  skipIfWindowsXPU*: unknown
  skipRocmIfTorchInductor*: unknown
  skip_if_rocm_*_multiprocess: unknown
  skip_if_no_gpu: unknown
  nccl_skip_if_lt_x_gpu*: unknown
  skip_if_lt_x_gpu*: unknown
  requires_nccl*: unknown
  requires_accelerator_dist_backend*: unknown
  common_utils.requires_cuda_p2p_access(): unknown
  triton_utils.requires_*: unknown
  inductor_utils.requires_*: unknown
  # instantiate_device_type_tests copies each test for each device, and these ask which copy runs.
  onlyCUDA: {not: {copy: cuda}}
  onlyMPS: {not: {copy: mps}}
  onlyXPU: {not: {copy: xpu}}
  onlyOn(device_type): {not: {copy: $device_type}}
  onlyCPU: &other {not: {copy: unknown}}
  onlyHPU: *other
  onlyAccelerator: *other
  only*PRIVATEUSE1: *other
  onlyNativeDeviceTypes*: *other
  skipCUDAIf(dep, reason=None): {copy: cuda, if: $dep}
  skipMPSIf(dep, reason=None): {copy: mps, if: $dep}
  skipXPUIf(dep, reason=None): {copy: xpu, if: $dep}
  skipCUDAIfRocm: &on_rocm {copy: cuda, build: rocm}
  skipCUDAIfRocm(msg=None): *on_rocm
  skipCUDAIfMiopen: *on_rocm
  # These two ask about the build, and so skip the CPU's copy too.
  skipCUDAIfVersionLessThan*: unknown
  skipCUDAVersionIn*: unknown
  skipCUDAIf*: {copy: cuda}
  skipMPS: {copy: mps}
  skipIfMPS: {copy: mps}
  skipXPU: {copy: xpu}
  skipCPUIf*: &some {copy: unknown}
  skipGPUIf*: *some
  skipHPU*: *some
  skipXLA*: *some
  skipMeta*: *some
  skipLazy*: *some
  skipPRIVATEUSE1*: *some
  largeTensorTest*: *some
  deviceCountAtLeast*: *some
  # These are entries of the tables of OpInfo, ModuleInfo and OptimizerInfo.
  DecorateInfo(decorators, cls_name=None, test_name=None, device_type=None, dtypes=None, active_if=None):
    {copy: $device_type, if: $active_if}
  common_device_type.skip(op_name, variant_name=None, device_type=None, dtypes=None): {copy: $device_type}

xfails:
  common_device_type.xfail(op_name, variant_name=None, device_type=None, dtypes=None): {copy: $device_type}
  expectedFailureCUDA: {copy: cuda}
  expectedFailureMPS*: {copy: mps}
  expectedFailureXPU: {copy: xpu}
  expectedFailureCPU: *some
  expectedFailureHPU: *some
  expectedFailureXLA: *some
  expectedFailureMeta: *some
  xfailIfROCm: unknown
  xfailIfSM*: unknown
  xfailCUDAIf*: unknown
