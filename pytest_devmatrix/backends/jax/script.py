"""How a saved script uses JAX."""

from ..scripting import ScriptSource

SOURCE = ScriptSource(
    "import jax\nimport jax.numpy as xp\n\nDEVICE = jax.devices($platform)[0]\n"
    "jax.config.update('jax_enable_x64', $is_64_bit)\n"
    "jax.config.update('jax_default_matmul_precision', 'high' if $tf32 else 'highest')",
    "jax.device_put(x.astype(host_dtype(dtype)), DEVICE)",
    "np.asarray(x)",
    uncompiled=lambda value: value.__wrapped__ if type(value).__name__ == "PjitFunction" else None,
)
