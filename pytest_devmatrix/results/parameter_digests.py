"""What tests' ids stand for, in a form that two processes can compare.

An id such as ``test_add[dtype0]`` names a place in a list of parameters. If the list comes from a
set, its order differs by process, and two processes mean different things by one id.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from hashlib import blake2b

Meanings = Mapping[str, Sequence[str]]
"""For each parametrized test function, the `meaning` of each way to describe each parameter."""


def meaning(parameter: str, values: Sequence[str]) -> str:
    """``WHAT:WHERE``: a hash of which values there are, and one of which id has which.

    `values` describes the parameter in each of the function's tests, in the order of their ids.
    """
    return f"{digest(parameter, *sorted(values))}:{digest(*values)}"


def reordered(processes: Iterable[Meanings]) -> list[str]:
    """The test functions for which two processes hold the same values under different ids.

    Values that differ by process, such as random data, are not the same values.
    """
    places: dict[tuple[str, str], str] = {}
    found = set()
    for meanings in processes:
        for test, hashes in meanings.items():
            for what, _, where in (text.partition(":") for text in hashes):
                if places.setdefault((test, what), where) != where:
                    found.add(test)
    return sorted(found)


def digest(*texts: str) -> str:
    return blake2b("\0".join(texts).encode(errors="surrogatepass"), digest_size=6).hexdigest()
