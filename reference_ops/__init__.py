"""Reference implementations of array ops and their gradients, for any array API library.

Each op is imported when it is first used.

PYTEST_DONT_REWRITE: this package ships with a plugin, and without that word pytest would warn if
it was imported before pytest started.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._attention import attention as attention
    from ._attention import attention_vjp as attention_vjp
    from ._conv import conv as conv
    from ._conv import conv_vjp as conv_vjp
    from ._conv import depthwise_conv as depthwise_conv
    from ._conv import depthwise_conv_vjp as depthwise_conv_vjp
    from ._fft import fft as fft
    from ._fft import fft_vjp as fft_vjp
    from ._fft import fftn as fftn
    from ._fft import fftn_vjp as fftn_vjp
    from ._fft import ifft as ifft
    from ._fft import ifft_vjp as ifft_vjp
    from ._fft import ifftn as ifftn
    from ._fft import ifftn_vjp as ifftn_vjp
    from ._fft import irfft as irfft
    from ._fft import irfft_vjp as irfft_vjp
    from ._fft import irfftn as irfftn
    from ._fft import irfftn_vjp as irfftn_vjp
    from ._fft import rfft as rfft
    from ._fft import rfft_vjp as rfft_vjp
    from ._fft import rfftn as rfftn
    from ._fft import rfftn_vjp as rfftn_vjp
    from ._layer_norm import layer_norm as layer_norm
    from ._layer_norm import layer_norm_vjp as layer_norm_vjp
    from ._linalg._expm import expm as expm
    from ._linalg._expm import expm_vjp as expm_vjp
    from ._linalg._logm import logm as logm
    from ._linalg._logm import logm_vjp as logm_vjp
    from ._linalg._lu import lu as lu
    from ._linalg._lu import lu_vjp as lu_vjp
    from ._linalg._matmul import matmul as matmul
    from ._linalg._matmul import matmul_vjp as matmul_vjp
    from ._linalg._triangular import solve_triangular as solve_triangular
    from ._linalg._triangular import solve_triangular_vjp as solve_triangular_vjp
    from ._pool import avg_pool as avg_pool
    from ._pool import avg_pool_vjp as avg_pool_vjp
    from ._pool import max_pool as max_pool
    from ._pool import max_pool_vjp as max_pool_vjp
    from ._rnn.cells import ClippedLSTMCell as ClippedLSTMCell
    from ._rnn.cells import GRUCell as GRUCell
    from ._rnn.cells import LSTMCell as LSTMCell
    from ._rnn.cells import RNNCell as RNNCell
    from ._rnn.gradients import bidirectional_rnn_vjp as bidirectional_rnn_vjp
    from ._rnn.gradients import rnn_vjp as rnn_vjp
    from ._rnn.loop import bidirectional_rnn as bidirectional_rnn
    from ._rnn.loop import rnn as rnn
    from ._rnn.ragged import pad_sequences as pad_sequences
    from ._rnn.ragged import unpad_sequences as unpad_sequences
    from ._rnn.stack import StackedCells as StackedCells
    from ._softmax import softmax as softmax
    from ._softmax import softmax_vjp as softmax_vjp

_MODULES = {
    "._attention": "attention attention_vjp",
    "._conv": "conv conv_vjp depthwise_conv depthwise_conv_vjp",
    "._fft": "fft fft_vjp fftn fftn_vjp ifft ifft_vjp ifftn ifftn_vjp "
    "rfft rfft_vjp rfftn rfftn_vjp irfft irfft_vjp irfftn irfftn_vjp",
    "._layer_norm": "layer_norm layer_norm_vjp",
    "._linalg._expm": "expm expm_vjp",
    "._linalg._logm": "logm logm_vjp",
    "._linalg._lu": "lu lu_vjp",
    "._linalg._matmul": "matmul matmul_vjp",
    "._linalg._triangular": "solve_triangular solve_triangular_vjp",
    "._pool": "avg_pool avg_pool_vjp max_pool max_pool_vjp",
    "._rnn.cells": "ClippedLSTMCell GRUCell LSTMCell RNNCell",
    "._rnn.gradients": "bidirectional_rnn_vjp rnn_vjp",
    "._rnn.loop": "bidirectional_rnn rnn",
    "._rnn.ragged": "pad_sequences unpad_sequences",
    "._rnn.stack": "StackedCells",
    "._softmax": "softmax softmax_vjp",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}

# A type checker that saw this would accept any name.
if not TYPE_CHECKING:
    __all__ = sorted(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
