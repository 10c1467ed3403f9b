# Read from CuPy 14's cupy_backends/cuda/api.
vocabulary: 1
devices: [cupy, numpy]

conditions:
  runtime.is_hip: {platform: rocm}

values:
  # The fact is the installed toolkit, and a wheel may be built with another minor version.
  driver.get_build_version(): &wheel
    cuda: {cuda: [1000, 10], only: major}
    rocm: {hip: hip}
  runtimeGetVersion(): *wheel
  get_local_runtime_version():
    cuda: {cuda: [1000, 10]}
    rocm: {hip: hip}
  driverGetVersion():
    cuda: {facts: {driver: [1000, 10]}}
    rocm: {hip: hip}
  # HIP answers too, with the start of the architecture's name: 90 for gfx90a.
  get_compute_capability():
    cuda: {compute: digits}
    rocm: {at_least: 9}
  cusparse.getVersion():
    cuda: {facts: {cusparse: [1000, 100, 1]}}
    rocm: {facts: {hipsparse: [100000, 100, 1]}}
  cufft.getVersion():
    cuda: {facts: {cufft: [1000, 100, 1]}}
    rocm: {facts: {rocfft: [10000, 100, 1]}}
  cusolver._getVersion(): {cuda: unknown, rocm: unknown}
