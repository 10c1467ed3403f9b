"""The axes, capabilities and devices that learnt rules name, so that their file stands alone.

Two files may define a name if they agree, so each definition is copied as it was typed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from ..core.axes import BUILTIN_AXES, OPS
from ..core.device import BUILTIN_PLATFORMS, DeviceInfo
from ..core.secrets import mask
from ..matrix import Matrix
from ..matrix.document.nodes import Node, Table, listed, to_data
from ..matrix.reading.sections import sections
from ..matrix.writing.yaml_text import flow, unwrapped


class Definitions:
    def __init__(self, project: Matrix, devices: Iterable[DeviceInfo]) -> None:
        self._project = project
        self._own: dict[str, dict[str, Node]] = {"axes": {}, "capabilities": {}, "profiles": {}}
        for name, own in self._own.items():
            for section in sections(project.documents, name):
                own.update(unwrapped(section))
        rules = (rule for each in sections(project.documents, "rules") for rule in listed(each))
        self.rule_ids = {unwrapped(rule)["id"].text.strip() for rule in rules}
        """The ids of the project's rules, disabled ones too."""
        vocabulary = project.vocabulary
        profiled = vocabulary.profiled.union(
            (device.backend, device.platform)
            for device in devices
            if not self._is_known(device.backend, device.platform)
        )
        self.matrix = replace(project, vocabulary=replace(vocabulary, profiled=profiled))
        """The project's matrix, extended so that a rule can name every device in the results."""

    def _is_known(self, backend: str, platform: str) -> bool:
        is_builtin = platform in BUILTIN_PLATFORMS.get(backend, ())
        return is_builtin or backend in self._project.vocabulary.registered

    def lines(self, conditions: Sequence[dict[str, Any]]) -> Iterator[str]:
        """Yield the sections that define what these conditions name."""
        used: dict[str, dict[str, object]] = {name: {} for name in (*self._own, "suite")}
        pending = list(conditions)
        while pending:
            for key, given in pending.pop().items():
                values = given if isinstance(given, list) else [given]
                if key == "needs":
                    pending += self._capabilities(values, used["capabilities"])
                elif key == "op" and not set(values) <= set(self._project.axes()[key]):
                    used["suite"]["op_from"] = list(self._project.suite.op_from)
                elif key == "op" and not set(values) <= set(OPS):
                    used["axes"][key] = [op for op in self._project.axes()[key] if op not in OPS]
                elif key in self._own["axes"] and key not in ("op", "dtype", "ndim"):
                    if not set(values) <= set(BUILTIN_AXES.get(key, ())):
                        used["axes"][key] = self._own["axes"][key]
                elif key in ("device", "backend", "platform"):
                    used["profiles"] |= self._profiles(values)
        for name, entries in used.items():
            if entries:
                yield from ("", f"{name}:")
                yield from (mask(f"  {flow(key)}: {flow(entries[key])}") for key in sorted(entries))

    def _capabilities(self, names: Iterable[Any], used: dict[str, object]) -> Iterator[Any]:
        """Add the project's own capabilities to `used`, and yield their ``needed_by`` mappings."""
        for name in names:
            node = self._own["capabilities"].get(name)
            if node is not None and name not in used:
                used[name] = node
                if isinstance(node, Table):
                    yield from map(to_data, listed(node.get("needed_by")))

    def _profiles(self, names: Sequence[Any]) -> dict[str, object]:
        """Return a profile for each named device that a matrix could not otherwise know."""
        found: dict[str, object] = {}
        for backend, platform in sorted(self.matrix.vocabulary.profiled):
            device = f"{backend}-{platform}"
            if {device, backend, platform} & set(names) and not self._is_known(backend, platform):
                own = [p.name for p in self._project.profiles.values() if p.device == device]
                if own and own[0] in self._own["profiles"]:
                    found[own[0]] = self._own["profiles"][own[0]]
                else:
                    found[f"learnt-{device}"] = {"device": device}
        return found
