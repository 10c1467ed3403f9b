# Read from vLLM 0.36's vllm/platforms.
vocabulary: 1
devices: [torch-gpu, torch-cpu]

conditions:
  # vLLM asks the vendor's management library, which sees even a GPU that is hidden from PyTorch.
  platforms.current_platform.is_cuda(): {build: cuda}
  platforms.current_platform.is_rocm(): {build: rocm}
  platforms.current_platform.is_xpu(): {platform: xpu}
  platforms.current_platform.is_cuda_alike(): {build: [cuda, rocm]}
  # ROCm reports a capability too, from the architecture's name, and so may a plugin's platform.
  platforms.current_platform.has_device_capability(capability):
    [{compute: ">=${capability:compute}"}, &other {build: [cuda, rocm], not: [{platform: cuda}, unknown]}]
  platforms.current_platform.is_device_capability(capability):
    [{compute: "==${capability:compute}"}, *other]
  platforms.current_platform.is_device_capability_family(capability):
    [{compute: "==${capability:major}.*"}, *other]
  platforms.current_platform.is_*: unknown
  platforms.current_platform.has_*: unknown
  platforms.current_platform.support*: unknown
  platforms.current_platform.get_device_*: unknown
  platforms.current_platform.get_cpu_architecture(): unknown
  platforms.current_platform.device_count(): unknown
  platforms.rocm.on_gfx90a(): [{arch: gfx90a}, &hidden {build: rocm, not: {platform: rocm}}]
  platforms.rocm.on_gfx942(): [{arch: gfx942}, *hidden]
  platforms.rocm.on_gfx950(): [{arch: gfx950}, *hidden]
  platforms.rocm.on_mi3xx(): [{arch: [gfx942, gfx950]}, *hidden]
  platforms.rocm.on_gfx9(): [{arch: [gfx90a, gfx942, gfx950]}, *hidden]
  platforms.rocm.on_gfx11(): [{arch: gfx11*}, *hidden]
  platforms.rocm.on_*: unknown
  platforms.rocm.get_cdna_version(): unknown
