"""PyTorch's JSON of disabled tests, matched as PyTorch's own ``check_if_enable`` matches it.

Each member reads ``"test_add_cpu_float32 (__main__.TestOpsCPU)": ["link", ["linux", "rocm"]]``.
Its key is the entry, and it names no file.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from pathlib import Path

from ...core.device import DeviceInfo
from ...core.files import text_of_other_tests
from ...core.node_ids import file_of, function_of
from ...core.plurals import counted
from ..document.source import Source
from .clauses import ABSENT, Environment
from .lists import ListFile, cut

_SUFFIX = re.compile(
    r"(_cpu|_cuda|_privateuse1)?_(uint8|int(8|16|32|64)|b?float16|float(32|64)|bool"
    r"|complex(64|128))\Z"
)
"""A key that leaves this off a method's name is for all its dtypes. PyTorch strips no others."""
_CLASS = re.compile(r"^\s*class (\w+)", re.MULTILINE)
_METHOD = re.compile(r"\bdef (test\w*)")
_SYSTEMS = {"mac": "macos", "win": "windows"}
_SPACE = re.compile(r"\s*")
_COLON = re.compile(r"\s*:\s*")
_REST_OF_LINE = re.compile(r"[ \t]*(\r\n?|\n)?")
_EXAMPLE = '"test_add (__main__.TestOps)": ["link", ["linux"]]'


@dataclass(frozen=True, slots=True)
class _Member:
    """Where a key and its value are in the text."""

    key: str
    start: int
    end: int
    """The offset after the comma that follows the value, or after the value if it is the last."""


class DisabledTests(ListFile):
    def __init__(self, source: Source, environment: Environment, root: Path) -> None:
        self._environment, self._root = environment, root
        self._platforms = _platforms_by_key(source)
        super().__init__(source, self._platforms)
        self._by_method: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for key in self._platforms:
            if names := _names_in(key):
                self._by_method[names[0]].append((names[1], key))
        self._holding_on = cache(self._find_holding_on)

    def naming(self, node_id: str) -> list[str]:
        """A key's class need only start the test's, so that ``TestOps`` covers ``TestOpsCPU``."""
        function = function_of(node_id)
        holder, _, method = function.rpartition("::")
        if "::" not in holder:
            return []
        own = holder.rpartition("::")[2].rpartition(".")[2]
        # The brackets may be pytest's, or a part of the name that PyTorch's `parametrize` made.
        names = {method, method + node_id[len(function) :]}
        methods = {*names, *(_SUFFIX.sub("", name) for name in names)}
        keys = (each for name in methods for each in self._by_method.get(name, ()))
        return sorted(key for start, key in keys if own.startswith(start))

    def is_for(self, entry: str, device: DeviceInfo) -> bool:
        """A platform that PyTorch does not know is ignored, and a key with none is for all."""
        holding = self._holding_on(device)
        known = [holding[name] for name in self._platforms[entry] if name in holding]
        return not known or any(known)

    def is_only_for(self, entry: str, device: DeviceInfo) -> bool:
        return all(map(self._holding_on(device).get, filter(None, self._platforms[entry])))

    def _find_holding_on(self, device: DeviceInfo) -> dict[str, bool]:
        """Return each platform that PyTorch knows, with whether it holds on this device."""

        def flag(name: str, *, implied: bool = False) -> bool:
            value = self._environment.variable(f"PYTORCH_TEST_WITH_{name}")
            return implied if value is ABSENT else bool(value == "1")

        systems = ("linux", "mac", "macos", "win", "windows")
        dynamo = flag("DYNAMO", implied=flag("INDUCTOR") or flag("AOT_EAGER"))
        return {
            **{name: device.facts.get("os") == _SYSTEMS.get(name, name) for name in systems},
            **{name: flag(name.upper()) for name in ("asan", "inductor", "slow")},
            **dict.fromkeys(("dynamo", "dynamo_wrapped"), dynamo),
            "rocm": flag("ROCM", implied=device.platform == "rocm"),
            "xpu": device.platform == "xpu",
        }

    def may_name_below(self, prefix: str) -> bool:
        return bool(self.entries)

    def may_be_in(self, entry: str, module: str) -> bool:
        return True

    def extent(self, entry: str, node_id: str) -> str:
        """The copies of a test for other dtypes and devices are generated in its own file."""
        *_, holder, method = node_id.split("::")
        is_exact = entry.startswith(f"{method} ") and entry.endswith((f".{holder})", f"({holder})"))
        return node_id if is_exact else file_of(node_id)

    def reaching_beyond(self, entries: Collection[str], files: Collection[str]) -> dict[str, str]:
        """Another file may have the key's class and method. Only its text can tell."""
        by_start = defaultdict(list)
        for entry in entries:
            if names := _names_in(entry):
                # A generated test's name starts with that of its function.
                for start in accumulate(names[0].split("_"), "{}_{}".format):
                    by_start[start].append((names[1], entry))
        found = {}
        for file, data in text_of_other_tests(self._root, {self._root / file for file in files}):
            text = data.decode(errors="replace")
            classes = _CLASS.findall(text)
            for method in by_start.keys() & _METHOD.findall(text):
                for listed, entry in by_start[method]:
                    if any(_may_cover(listed, written) for written in classes):
                        found[entry] = file
        return found

    def content(self) -> list[str]:
        return sorted("\n".join([key, *sorted(names)]) for key, names in self._platforms.items())

    def warnings(self) -> Iterator[str]:
        known = self._holding_on(DeviceInfo({"backend": "torch", "platform": "cpu"}))
        keys_of = defaultdict(list)
        for key, platforms in self._platforms.items():
            for name in filter(None, set(platforms) - known.keys()):
                keys_of[name].append(key)
        for name, keys in sorted(keys_of.items()):
            yield (
                f"{self.where(keys[0])}: PyTorch knows no platform {name!r}, so it is ignored on "
                f"{counted(len(keys), 'line')}; give such tests a list and a rule of their own"
            )

    def without(self, entries: Collection[str]) -> str:
        text = self.source.text
        members = list(_members(text))
        spans = [_with_its_space(text, each) for each in members if each.key in entries]
        left = [each for each in members if each.key not in entries]
        if left and left[-1] is not members[-1]:
            # JSON allows no comma after the last member.
            comma = left[-1].end - 1
            end = _after(_REST_OF_LINE, text, comma + 1)
            spans.append((comma, comma + 1 if text[end - 1] in "\r\n" else end))
        return cut(text, spans)

    def _starts(self) -> Iterable[tuple[str, int]]:
        return ((member.key, member.start) for member in _members(self.source.text))


def _names_in(key: str) -> tuple[str, str] | None:
    """Return a key's method and class."""
    words = key.split()
    return (words[0], words[1][1:-1].rpartition(".")[2]) if len(words) > 1 else None


def _may_cover(listed: str, written: str) -> bool:
    """Whether a key's class covers one in the source, or a copy of it such as ``TestOpsCPU``."""
    is_a_copy = listed.startswith(written) and listed.removeprefix(written).isupper()
    return is_a_copy or written.startswith(listed)


def _platforms_by_key(source: Source) -> dict[str, tuple[str, ...]]:
    try:
        data = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise source.error_at(error.pos, f"this is not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        data = None
    if not isinstance(data, dict):
        raise source.error_at(0, f"a list in JSON is an object with members such as {_EXAMPLE}")
    platforms = {}
    for key, value in data.items():
        match value:
            case [_, list(names)] if all(type(name) is str for name in names):
                platforms[key] = tuple(names)
            case _:
                start = max(each.start for each in _members(source.text) if each.key == key)
                message = f"{key[:60]!r} needs a link and a list of platforms, as in {_EXAMPLE}"
                raise source.error_at(start, message)
    return platforms


def _members(text: str) -> Iterator[_Member]:
    """Yield the members of a valid JSON object, those with a repeated key too."""
    decode = json.JSONDecoder().raw_decode
    at = _after(_SPACE, text, text.index("{") + 1)
    while text[at] != "}":
        key, after_key = decode(text, at)
        _, end = decode(text, _after(_COLON, text, after_key))
        if text[comma := _after(_SPACE, text, end)] == ",":
            end = comma + 1
        yield _Member(key, at, end)
        at = _after(_SPACE, text, end)


def _with_its_space(text: str, member: _Member) -> tuple[int, int]:
    """Return the member's whole lines if no other text is on them, or else the member alone."""
    start, end = member.start, _after(_REST_OF_LINE, text, member.end)
    while text[start - 1] in " \t":
        start -= 1
    if text[end - 1] not in "\r\n":
        return member.start, end
    return (start, end) if text[start - 1] in "\r\n" else (start, member.end)


def _after(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    assert found is not None
    return found.end()
