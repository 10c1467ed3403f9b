# The two is_available() tell only what MLX was built with.
vocabulary: 1
devices: [mlx-gpu, mlx-cpu]

conditions:
  mlx.core.metal.is_available(): {build: metal}
  mlx.core.cuda.is_available(): {build: cuda}
  mlx.core.is_available(device): unknown

values:
  # A test may have changed it.
  mlx.core.default_device(): {cpu: unknown, metal: unknown, cuda: unknown}
