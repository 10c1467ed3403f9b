# Read from PyTorch 2.13's torch/testing/_internal.
vocabulary: 1
devices: [torch-gpu, torch-cpu]

conditions:
  TEST_WITH_ROCM: &hip {build: rocm}
  TEST_CUDA: &gpu {platform: [cuda, rocm]}
  torch.cuda.is_available(): *gpu
  torch.xpu.is_available(): {platform: xpu}
  torch.backends.mps.is_available(): {platform: mps}
  torch.accelerator.is_available(): {not: {platform: cpu}}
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

values:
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
  skipIfRocmVersionLessThan(version): {hip: "<${version:pair}"}
  skipIfRocmArch(arch): unknown
  runOnRocmArch(arch): unknown
  # These skip a test's copy for the GPU, and leave its copy for the CPU.
  skipCUDAIfRocm: unknown
  skipCUDAIfRocm(msg=None): unknown
  skipCUDAIfNotRocm: unknown
  skipCUDAIfRocmVersionLessThan(version=None): unknown
