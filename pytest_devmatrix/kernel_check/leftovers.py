"""Finding a store that a kernel misses, where its output buffer held the right answer already.

Memory from ``empty`` often holds an earlier test's result. So if a right call has left some of an
output as it was, the kernel is called again with other values there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..cases.bands import OUTPUT, filler
from ..cases.placing import identical
from ..judge.roundoff import is_inexact, widen
from .problems import Answers

__tracebackhide__ = True


@np.errstate(all="ignore")
def check_stores(
    name: str,
    host: np.ndarray,
    answers: Answers,
    outcome: Sequence[np.ndarray],
    again: Callable[[np.ndarray], Sequence[np.ndarray]],
) -> None:
    """Assert that the kernel's results are not right only because a buffer held them.

    Parameters
    ----------
    name, host
        An array that the reference writes or ignores, and what the kernel was given in it.
    outcome
        The kernel's results, and then what it left in that array.
    again
        Calls the kernel with other values there. It returns nothing if the kernel refuses them.
    """
    own, (*results, left) = answers.places.get(name), outcome
    if own is None:
        # The kernel may return any view of a buffer that the reference ignores.
        outputs, answer = np.ones(host.shape, bool), results
    elif left.shape == host.shape and host.any():
        outputs = _overwritten(name, answers, _same(left, host))
        answer = [left[outputs]]
    else:
        return
    if not (held := host[outputs]).size:
        return
    # The caller may have filled it for the kernel, as with zeros for atomic additions.
    is_filled = _same(held, fill := held[0]).all()
    if is_filled and (fill == 0 or not any(_same(y, fill).all() for y in answer)):
        return
    if not (others := again(_spoiled(host, outputs))):
        return
    # A kernel that changed what it depends on, as by adding to it, reads the buffer by design.
    if left.shape == host.shape and not _same(left, host)[_differs(left, others[-1])].all():
        return
    for place in range(len(results)) if own is None else [own]:
        depends = _differs(y := results[place], others[place])
        # A flag or a running maximum may start at its answer, so that nothing is stored.
        is_idle = is_filled and depends.sum() == held.size and _is_a_start(fill)
        if not depends.any() or is_idle:
            continue
        if (
            _among(y[depends], held).all()
            if own is None
            else _ignores_sizes(name, answers, depends)
        ):
            raise AssertionError(
                f"{answers.forward.names[place]}: {_counted(depends)} are right only because "
                f"{name} held them already\n"
                f"hint: is a store missing? If the kernel counts on what {name} holds, let the "
                "reference use that too"
            )


def _counted(mask: np.ndarray) -> str:
    first = tuple(map(int, np.unravel_index(mask.argmax(), mask.shape)))
    return f"{mask.sum():,} of {mask.size:,} elements, the first at {first},"


def _overwritten(name: str, answers: Answers, kept: np.ndarray) -> np.ndarray:
    """Return a mask of the elements that the reference writes without using their old values.

    It may be left empty if none of those is among the `kept` ones.
    """
    mask, place, expected = answers.written(name), answers.places[name], answers.forward.expected
    # The tape shows `x += 1` and `x[indices] = y` as writes to all of x. The first try sorts those.
    for _ in range(2):
        if not (mask & kept).any():
            break
        found = answers.given(name, _spoiled(answers.hosts[name], mask))
        if [y.shape for y in found] != [y.shape for y in expected]:
            break
        if all(map(identical, found, expected)):
            return mask
        mask &= _same(found[place], expected[place])
    return np.zeros_like(mask)


def _ignores_sizes(name: str, answers: Answers, mask: np.ndarray) -> bool:
    """Whether the reference ignores infinities in these elements too. A clamp may drop a NaN."""
    host = answers.hosts[name]
    return not is_inexact(host) or all(
        all(
            map(
                identical,
                answers.given(name, np.where(mask, x, widen(host))),
                answers.forward.expected,
            )
        )
        for x in (np.inf, -np.inf)
    )


def _spoiled(x: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Return a copy with other values in the mask: NaN, or an integer's neighbour."""
    if not is_inexact(x):
        return np.asarray(x ^ mask)
    other = np.where(x == x, filler(x.dtype, OUTPUT), np.zeros((), x.dtype))
    return np.where(mask, other, x)


def _same(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray((a == b) | ((a != a) & (b != b)))


def _differs(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """A right kernel need not round alike in two calls, so for floats only NaN counts."""
    return np.asarray((a != a) != (b != b) if is_inexact(a) else a != b)


def _among(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(np.nan_to_num(widen(values)), np.nan_to_num(widen(others)))


def _is_a_start(fill: Any) -> bool:
    """Whether it is 1 or -1, or lies at an end of its dtype's range."""
    if fill.dtype.kind in "iu":
        return int(fill) in (1, -1, np.iinfo(fill.dtype).min, np.iinfo(fill.dtype).max)
    return bool(abs(fill) == 1 or np.isinf(fill + fill))
