"""Sets of small whole numbers as the bits of an int, and memos that cannot grow for ever."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeVar

_MEMO_SIZE = 20_000

K = TypeVar("K")
V = TypeVar("V")


def keep(memo: dict[K, V], key: K, value: V) -> V:
    if len(memo) >= _MEMO_SIZE:
        memo.clear()
    memo[key] = value
    return value


def bits(mask: int) -> Iterator[int]:
    while mask:
        position = mask.bit_length() - 1
        yield position
        mask ^= 1 << position


def union(masks: Iterable[int]) -> int:
    total = 0
    for mask in masks:
        total |= mask
    return total
