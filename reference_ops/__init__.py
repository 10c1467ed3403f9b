"""Reference implementations of array ops and their gradients, for any array API library.

Each op is imported when it is first used.

PYTEST_DONT_REWRITE: this package ships with a plugin, and without that word pytest would warn if
it was imported before pytest started.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._attention import attention, attention_vjp
    from ._conv import conv, conv_vjp, depthwise_conv, depthwise_conv_vjp
    from ._fft import (
        fft,
        fft_vjp,
        fftn,
        fftn_vjp,
        ifft,
        ifft_vjp,
        ifftn,
        ifftn_vjp,
        irfft,
        irfft_vjp,
        irfftn,
        irfftn_vjp,
        rfft,
        rfft_vjp,
        rfftn,
        rfftn_vjp,
    )
    from ._layer_norm import layer_norm, layer_norm_vjp
    from ._linalg._expm import expm, expm_vjp
    from ._linalg._logm import logm, logm_vjp
    from ._linalg._lu import lu, lu_vjp
    from ._linalg._matmul import matmul, matmul_vjp
    from ._linalg._triangular import solve_triangular, solve_triangular_vjp
    from ._pool import avg_pool, avg_pool_vjp, max_pool, max_pool_vjp
    from ._rnn.cells import ClippedLSTMCell, GRUCell, LSTMCell, RNNCell
    from ._rnn.gradients import bidirectional_rnn_vjp, rnn_vjp
    from ._rnn.loop import bidirectional_rnn, rnn
    from ._rnn.ragged import pad_sequences, unpad_sequences
    from ._rnn.stack import StackedCells
    from ._softmax import softmax, softmax_vjp

__all__ = [
    "ClippedLSTMCell",
    "GRUCell",
    "LSTMCell",
    "RNNCell",
    "StackedCells",
    "attention",
    "attention_vjp",
    "avg_pool",
    "avg_pool_vjp",
    "bidirectional_rnn",
    "bidirectional_rnn_vjp",
    "conv",
    "conv_vjp",
    "depthwise_conv",
    "depthwise_conv_vjp",
    "expm",
    "expm_vjp",
    "fft",
    "fft_vjp",
    "fftn",
    "fftn_vjp",
    "ifft",
    "ifft_vjp",
    "ifftn",
    "ifftn_vjp",
    "irfft",
    "irfft_vjp",
    "irfftn",
    "irfftn_vjp",
    "layer_norm",
    "layer_norm_vjp",
    "logm",
    "logm_vjp",
    "lu",
    "lu_vjp",
    "matmul",
    "matmul_vjp",
    "max_pool",
    "max_pool_vjp",
    "pad_sequences",
    "rfft",
    "rfft_vjp",
    "rfftn",
    "rfftn_vjp",
    "rnn",
    "rnn_vjp",
    "softmax",
    "softmax_vjp",
    "solve_triangular",
    "solve_triangular_vjp",
    "unpad_sequences",
]

# A gradient is in the module of its op, unless it is listed itself.
_MODULES = {
    "._attention": ["attention"],
    "._conv": ["conv", "depthwise_conv"],
    "._fft": ["fft", "fftn", "ifft", "ifftn", "irfft", "irfftn", "rfft", "rfftn"],
    "._layer_norm": ["layer_norm"],
    "._linalg._expm": ["expm"],
    "._linalg._logm": ["logm"],
    "._linalg._lu": ["lu"],
    "._linalg._matmul": ["matmul"],
    "._linalg._triangular": ["solve_triangular"],
    "._pool": ["avg_pool", "max_pool"],
    "._rnn.cells": ["ClippedLSTMCell", "GRUCell", "LSTMCell", "RNNCell"],
    "._rnn.gradients": ["bidirectional_rnn_vjp", "rnn_vjp"],
    "._rnn.loop": ["bidirectional_rnn", "rnn"],
    "._rnn.ragged": ["pad_sequences", "unpad_sequences"],
    "._rnn.stack": ["StackedCells"],
    "._softmax": ["softmax"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

# A type checker that saw this function would accept any name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        home = _HOMES.get(name) or _HOMES[name.removesuffix("_vjp")]
        found = globals()[name] = getattr(import_module(home, __name__), name)
        return found


def __dir__() -> list[str]:
    return __all__
