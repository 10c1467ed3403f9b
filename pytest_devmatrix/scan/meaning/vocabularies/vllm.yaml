# Read from vLLM 0.36's vllm/platforms.
vocabulary: 1
devices: [torch-gpu, torch-cpu]

conditions:
  platforms.current_platform.is_cuda(): {platform: cuda}
  platforms.current_platform.is_rocm(): {platform: rocm}
  platforms.current_platform.is_xpu(): {platform: xpu}
  platforms.current_platform.is_cuda_alike(): {platform: [cuda, rocm]}
  # ROCm reports a capability too, from the architecture's name, and so may a plugin's platform.
  platforms.current_platform.has_device_capability(capability):
    [{compute: ">=${capability:compute}"}, &other {platform: [rocm, unknown], not: unknown}]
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
  platforms.rocm.on_gfx90a(): {arch: gfx90a}
  platforms.rocm.on_gfx942(): {arch: gfx942}
  platforms.rocm.on_gfx950(): {arch: gfx950}
  platforms.rocm.on_mi3xx(): {arch: [gfx942, gfx950]}
  platforms.rocm.on_gfx9(): {arch: [gfx90a, gfx942, gfx950]}
  platforms.rocm.on_gfx11(): {arch: gfx11*}
  platforms.rocm.on_*: unknown
  platforms.rocm.get_cdna_version(): unknown
