"""Between sequences of different lengths and one padded array."""

from __future__ import annotations

from collections.abc import Sequence

from array_api_compat import device, is_array_api_obj

from .._arrays import Array, array_namespace
from .operands import describe, fresh
from .steps import read_lengths


def pad_sequences(sequences: Sequence[Array]) -> tuple[Array, Array]:
    """Pad sequences with zeros at their ends, into one batch for `rnn`.

    Parameters
    ----------
    sequences : list of arrays of shape (length, ...)
        Of one library and one dtype. A length may be 0.

    Returns
    -------
    x : array of shape (batch, longest length, ...)
    lengths : integer array of shape (batch,), on the same device

    Examples
    --------
    >>> import numpy as np
    >>> pad_sequences([np.array([1.0, 2.0]), np.array([3.0])])
    (array([[1., 2.],
           [3., 0.]]), array([2, 1]))
    """
    if not isinstance(sequences, list | tuple) or not all(map(is_array_api_obj, sequences)):
        raise TypeError(f"sequences must be a list of arrays, not {describe(sequences)}")
    if not sequences:
        raise ValueError("sequences must hold at least one array")
    first = sequences[0]
    xp, where = array_namespace(first), device(first)
    for index, sequence in enumerate(sequences):
        if sequence.ndim == 0 or sequence.shape[1:] != first.shape[1:]:
            raise ValueError(
                f"sequences must be (length, ...) and differ only in length, but sequences[0] "
                f"has shape {tuple(first.shape)} and sequences[{index}] {tuple(sequence.shape)}"
            )
        if array_namespace(sequence) is not xp or sequence.dtype != first.dtype:
            raise TypeError(
                f"sequences must be of one library and dtype, but sequences[0] is {first.dtype} "
                f"and sequences[{index}] is {sequence.dtype}"
            )
    lengths = [sequence.shape[0] for sequence in sequences]
    longest = max(lengths)

    def padded(sequence: Array) -> Array:
        shape = (longest - sequence.shape[0], *sequence.shape[1:])
        return xp.concat((sequence, xp.zeros(shape, dtype=first.dtype, device=where)))

    return xp.stack([padded(sequence) for sequence in sequences]), xp.asarray(lengths, device=where)


def unpad_sequences(x: Array, lengths: Array | Sequence[int]) -> list[Array]:
    """Cut a padded batch back into its sequences; the inverse of `pad_sequences`.

    Parameters
    ----------
    x : array of shape (batch, time, ...)
    lengths : integers of shape (batch,)

    Returns
    -------
    list of arrays of shape (length, ...)

    Examples
    --------
    >>> import numpy as np
    >>> unpad_sequences(np.array([[1.0, 2.0], [3.0, 0.0]]), [2, 1])
    [array([1., 2.]), array([3.])]
    """
    if not is_array_api_obj(x):
        raise TypeError(f"x must be an array, not {describe(x)}")
    shape = tuple(x.shape)
    if len(shape) < 2:
        raise ValueError(f"x must be (batch, time, ...), but has shape {shape}")
    counts = read_lengths(lengths, shape[0], shape[1], shape).tolist()
    return [fresh(x[row, :count, ...]) for row, count in enumerate(counts)]
