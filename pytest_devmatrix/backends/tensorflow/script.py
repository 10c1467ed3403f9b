"""How a saved script uses TensorFlow."""

import tensorflow as tf

from ..scripting import ScriptSource

SOURCE = ScriptSource(
    "import tensorflow as tf\n\nxp, DEVICE = tf.experimental.numpy, $native\n"
    "tf.config.experimental.enable_tensor_float_32_execution($tf32)\n"
    "tf.device(DEVICE).__enter__()",
    "tf.identity(tf.constant(x.astype(host_dtype(dtype))))",
    "np.asarray(\n"
    "        tf.sparse.to_dense(tf.sparse.reorder(x))\n"
    "        if isinstance(x, tf.SparseTensor)\n"
    "        else tf.convert_to_tensor(x)\n"
    "    )",
    uncompiled=lambda value: (
        value.python_function
        if isinstance(value, tf.types.experimental.PolymorphicFunction)
        else None
    ),
    compiler=lambda value: f"tf.function({{}}, jit_compile={value.function_spec.jit_compile})",
)
