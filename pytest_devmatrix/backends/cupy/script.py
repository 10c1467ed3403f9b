"""How a saved script uses CuPy."""

from ..scripting import AS_STRIDED, ScriptSource
from .precision import cublas_mode

SOURCE = ScriptSource(
    "import contextlib\nimport os\n\nos.environ['CUPY_TF32'] = str(int($tf32))\n"
    "import cupy as xp\n\nDEVICE = xp.cuda.Device()\n"
    "# cuBLAS adds up 16-bit products in float32, and uses TF32 only if the test did.\n"
    "with contextlib.suppress(ImportError, RuntimeError):\n"
    "    xp.cuda.cublas.setMathMode(\n"
    "        xp.cuda.device.get_cublas_handle(), "
    f"{cublas_mode('tf32')} if $tf32 else {cublas_mode('ieee')}\n"
    "    )",
    "xp.asarray(x.astype(host_dtype(dtype)))",
    "xp.asnumpy(x)",
    AS_STRIDED,
)
