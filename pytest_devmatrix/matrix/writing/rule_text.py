"""The text of a new rule, as ``scan``, ``learn`` and ``audit --fix`` all write it."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import count
from typing import Any

from ..conditions.ranges import release
from .yaml_text import block, condition


def unused_id(stem: str, taken: Container[str]) -> str:
    """Return `stem`, or the first of ``stem-2``, ``stem-3`` and so on that is not taken."""
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)


def put(when: dict[str, Any], key: str, name: str | None, value: object) -> None:
    """Set a key of a condition, or a `name` under a key such as ``params``."""
    if name is None:
        when[key] = value
    else:
        when.setdefault(key, {})[name] = value


def range_from(sign: str, version: object) -> str | None:
    """Return a range such as ``>=2.4`` for a version, or ``None`` if it is not one."""
    numbers = None if version is None else release(version)
    return None if numbers is None else sign + ".".join(map(str, numbers or (0,)))


def rule_lines(entries: Mapping[str, Any], indent: str = "  ") -> list[str]:
    """Return the lines of one item of ``rules``. A key whose value is empty is left out.

    A ``when`` or ``unless`` that is given as a list gets a line for each of its alternatives.
    """
    lines: list[str] = []
    for key, value in entries.items():
        lead = f"{indent}  {key}:"
        if key in ("when", "unless") and isinstance(value, list):
            lines += condition(lead, value)
        elif value:
            lines += block(lead, value)
    return [f"{indent}- {lines[0].lstrip()}", *lines[1:]]


def matrix_file(
    comments: Iterable[str], sections: Iterable[str], rules: Sequence[list[str]]
) -> str:
    """Return a whole matrix. `sections` are the lines between its version and its `rules`."""
    head = [*map(comment, comments), "devmatrix: 1", *sections, "rules:" if rules else "rules: []"]
    return "\n".join([*head, "\n\n".join(map("\n".join, rules))]).rstrip() + "\n"


def comment(text: str) -> str:
    """Return a comment in ASCII, since a shell's ``>`` may save it in any encoding."""
    return "# " + text.encode("ascii", "backslashreplace").decode()
