"""How a saved script uses MLX."""

from ..scripting import ScriptSource

SOURCE = ScriptSource(
    "import os\n\nos.environ['MLX_ENABLE_TF32'] = str(int($tf32))\nimport mlx.core as xp\n\n"
    "DEVICE = xp.Device(xp.cpu if $platform == 'cpu' else xp.gpu)\nxp.set_default_device(DEVICE)",
    "xp.array(x, getattr(xp, 'bool_' if dtype == 'bool' else dtype))",
    "np.asarray(x.astype(xp.float32) if name_of(x.dtype) == 'bfloat16' else x)",
    "xp.as_strided(x, shape, strides)",
)
