"""Hashes by which two processes check that a test's id stands for the same parameters in both.

An id such as ``test_add[dtype0]`` names a place in a list of parameters. If the list comes from a
set, its order differs by process, and two processes mean different things by one id.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b


def parameter_digest(parameter: str, values: Sequence[str]) -> str:
    """Return two hashes joined by a colon: of which values there are, and of which id has which.

    `values` describes the parameter in each of the function's tests, in the order of their ids.
    """
    return f"{digest(parameter, *sorted(values))}:{digest(*values)}"


def reordered(processes: Iterable[Mapping[str, Sequence[str]]]) -> list[str]:
    """Return the test functions for which two processes hold the same values under different ids.

    Each process gives the digests of each function. Values that differ by process, such as random
    data, differ in the first hash too, and so are not reported.
    """
    orders: dict[tuple[str, str], str] = {}
    found = set()
    for digests_of in processes:
        for test, digests in digests_of.items():
            for values, _, order in (text.partition(":") for text in digests):
                if orders.setdefault((test, values), order) != order:
                    found.add(test)
    return sorted(found)


def digest(*texts: str) -> str:
    return blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=6).hexdigest()
