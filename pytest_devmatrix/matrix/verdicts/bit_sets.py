"""Masks, and memos that cannot grow for ever.

A mask is a set of whole numbers, kept as the bits of an int so that ``&`` and ``|`` are quick.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from operator import or_
from typing import TypeVar

_MEMO_SIZE = 20_000
memoized = lru_cache(_MEMO_SIZE)

K = TypeVar("K")
V = TypeVar("V")


def keep(memo: dict[K, V], key: K, value: V) -> V:
    """Store the value and return it. A memo that is full starts afresh."""
    if len(memo) >= _MEMO_SIZE:
        memo.clear()
    memo[key] = value
    return value


def bits(mask: int) -> Iterator[int]:
    """Yield the numbers in the mask, smallest first."""
    digits = bin(mask)[:1:-1]
    at = digits.find("1")
    while at >= 0:
        yield at
        at = digits.find("1", at + 1)


def mask_of(numbers: Iterable[int]) -> int:
    """Return the mask of these numbers. Setting an int's bits one by one would be quadratic."""
    listed = list(numbers)
    packed = bytearray(max(listed, default=0) // 8 + 1)
    for number in listed:
        packed[number >> 3] |= 1 << (number & 7)
    return int.from_bytes(packed, "little")


def union(masks: Iterable[int]) -> int:
    return reduce(or_, masks, 0)
