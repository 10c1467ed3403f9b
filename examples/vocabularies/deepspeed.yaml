# DeepSpeed's names for its accelerator: devmatrix scan tests --vocabulary deepspeed.yaml
vocabulary: 1
devices: [torch-gpu, torch-cpu]

conditions:
  # DS_ACCELERATOR may choose another accelerator than the machine's, so no fact gives these.
  get_accelerator().is_*: unknown
  get_accelerator().device_name(): unknown
  get_accelerator().device_count(): unknown
  get_accelerator().supported_dtypes(): unknown
  get_accelerator().available_memory(): unknown
  # Which kernels were built depends on the accelerator.
  ops.__compatible_ops__: unknown
  OpBuilder.installed_rocm_version(): unknown
  pytest.cpu_vendor: unknown
