# A build is taken to run on the platform that it is for.
vocabulary: 1
devices: [mlx-gpu, mlx-cpu]

conditions:
  mlx.core.metal.is_available(): {platform: metal}
  mlx.core.cuda.is_available(): {platform: cuda}
  mlx.core.is_available(device): unknown

values:
  # A test may have changed it.
  mlx.core.default_device(): {cpu: unknown, metal: unknown, cuda: unknown}
