# Read from JAX 0.10's jax/_src/test_util.py.
vocabulary: 1
devices: [jax-gpu, jax-cpu]
words:
  # A plugin's device may be a GPU too, as oneAPI's is.
  gpu: [cuda, rocm, unknown]

conditions:
  test_device_matches(device_types): {platform: $device_types}
  is_device_rocm(): {platform: rocm}
  is_device_cuda(): {platform: cuda}
  is_device_tpu(): {platform: tpu}
  is_device_tpu(version == 5, variant == 'e'): {platform: tpu, facts: {model: "*v5 lite*"}}
  is_device_tpu(version == 6, variant == 'e'): {platform: tpu, facts: {model: "*v6 lite*"}}
  is_device_tpu(version == 5, variant == 'p'): {platform: tpu, facts: {model: "*v5"}}
  is_device_tpu(version == 7, variant == 'x'): {platform: tpu, facts: {model: "*TPU7x*"}}
  is_device_tpu(version == 2): &plain {platform: tpu, facts: {model: "*v$version*"}}
  is_device_tpu(version == 3): *plain
  is_device_tpu(version == 4): *plain
  is_device_tpu(version == 5): *plain
  is_device_tpu(version == 6): *plain
  is_device_tpu(version == 7): *plain
  # Each new model has had a case of its own, which depends on JAX's release.
  is_device_tpu(version, variant=None): {platform: tpu, not: unknown}
  is_device_tpu_at_least(version): {facts: {tpu: ">=$version"}}
  is_cloud_tpu_at_least(year, month, day): {not: {facts: {libtpu: "<$year.$month.$day"}}}
  is_cloud_tpu(): unknown
  is_cuda_compute_capability_at_least(capability): {compute: ">=$capability"}
  is_cuda_compute_capability_equal(capability): {compute: "==$capability"}
  # This asks the CUDA plugin, which may be installed where the tests run on another device.
  is_cuda_version_at_least(major, minor): unknown
  device_kind_match(patterns): unknown

values:
  device_under_test(): &platform
    cpu: {is: cpu}
    cuda: {is: gpu}
    rocm: {is: gpu}
    tpu: {is: tpu}
  jax.default_backend(): *platform
  get_tpu_version():
    tpu: {facts: {tpu: [1]}}

skips:
  skip_on_devices(*devices, skip_reason=None): {platform: $devices}
  run_on_devices(*devices, skip_reason=None): {not: {platform: $devices}}
  skip_unless_sm90a(): {not: {compute: "==9.0"}}
  skip_unless_tcgen05(): {not: {compute: ">=10,<12"}}
  skip_unless_tcgen05_int8(): {not: {compute: ["==10.0", "==10.1", "==11.0"]}}
