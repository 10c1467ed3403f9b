"""The vocabulary: what a project's names for devices mean, read from YAML."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase, translate
from functools import cache
from pathlib import Path
from typing import Any

from ...core.device import BUILTIN_PLATFORMS
from ...core.errors import unknown
from ...matrix import MatrixError
from ...matrix.conditions.vocabulary import PLATFORMS
from ...matrix.document.nodes import Items, Node, Scalar, Table, listed
from ...matrix.document.parsing import parse_yaml
from ...matrix.document.source import Diagnostic, read_source
from ...matrix.reading.condition_reader import NESTED_KEYS
from ...matrix.reading.reader import Reader
from ..logic.formula import TRUE, Doubt, Formula, Not, RuleCriterion, all_of, any_of, atoms
from ..logic.ways import Simplifier
from .comparisons import truth
from .signatures import Arguments, Signature
from .values import ANY_PLATFORM, Known, Quantity, Reading, Value, as_members
from .versions import SPELLINGS, built_for, perhaps_a_stranger

_BUILT_IN = Path(__file__).with_name("vocabularies")
_SECTIONS = {
    "conditions": ("",),
    "values": ("",),
    "skips": ("skips",),
    "xfails": ("skips", "xfails"),
}
"""Each section of a file, with the look-ups that find its entries."""
_KEYS = ("vocabulary", "devices", "words", *_SECTIONS)
_TOOLKITS = ("cuda", "hip")
_VARIABLE = re.compile(r"\$\{?(\w+)(?::(pair|compute|major))?\}?")
ABOUT_A_COPY = "it asks about the device of the test's copy, and a rule would ask about the run's"


@dataclass(frozen=True, slots=True)
class Entry:
    """One name in a vocabulary, with its meaning and its file's ``words`` and ``devices``."""

    section: str
    signature: Signature
    meaning: Node | Quantity
    words: Mapping[str, Sequence[str]]
    devices: tuple[str, ...]
    library: str
    """The package that a built-in entry describes. It is empty for a user's entry."""

    def describes(self, file: Path | None) -> bool:
        """Return whether the entry holds for a name from this file. A suite's own may differ."""
        if file is None or not self.library:
            return True
        return any(p.name == self.library and (p / "__init__.py").exists() for p in file.parents)


class Vocabulary:
    """The entries of all the vocabulary files. The user's files come first, so theirs win."""

    def __init__(self, files: Sequence[Path], simplifier: Simplifier) -> None:
        self._simplifier = simplifier
        self._reader = Reader()
        self._entries: list[Entry] = []
        self.devices: dict[str, None] = {}
        """The ``devices`` of each vocabulary that the source has used, in order."""
        for path in (*files, *sorted(_BUILT_IN.glob("*.yaml"))):
            self._read(path)
        self._reader.finish()
        signatures = [entry.signature for entry in self._entries]
        self._is_last_name = re.compile("|".join(translate(s.last_name) for s in signatures)).match
        self._ending_in = cache(self._find_ending_in)
        self.parts = {part for each in signatures for part in re.findall(r"[\w*]+", each.name)}
        """Each part of each entry's name, such as ``runtime`` and ``is_hip``."""
        self.objects = {p for each in signatures for p in each.name.split(".") if "()" in p}
        """Each call whose result has entries, such as ``get_accelerator()``."""

    def may_know(self, section: str, name: str) -> bool:
        return bool(self._ending_in(section, name.rpartition(".")[2]))

    def _find_ending_in(self, section: str, last_name: str) -> list[Entry]:
        return [
            entry
            for entry in (self._entries if self._is_last_name(last_name) else ())
            if section in _SECTIONS[entry.section]
            and fnmatchcase(last_name, entry.signature.last_name)
        ]

    def look_up(
        self, section: str, name: str, arguments: Arguments | None, defined_in: Path | None
    ) -> tuple[Value, dict[str, Value]] | None:
        """Return what the name means, and its arguments. An entry fits any name that ends in it."""
        doubt = Doubt(f"the vocabulary has no rule for this use of `{name}`", device=True)
        found: tuple[Value, dict[str, Value]] | None = None
        for entry in self._ending_in(section, name.rpartition(".")[2]):
            if not entry.signature.fits(name) or not entry.describes(defined_in):
                continue
            if (bound := entry.signature.bind(arguments)) is None:
                found = (doubt, {}) if arguments is not None else found
                continue
            if not isinstance(entry.meaning, Scalar):
                self.devices.update(dict.fromkeys(entry.devices))
            if isinstance(entry.meaning, Quantity):
                return entry.meaning, bound
            if not all(isinstance(bound[each], Known) for each in entry.signature.fixed):
                return doubt, bound
            try:
                formula = self._formula(entry.meaning, bound, entry, name)
                for atom in atoms(formula):
                    if isinstance(atom, RuleCriterion):
                        self._simplifier.clause(atom)
            except (KeyError, IndexError, MatrixError):
                return doubt, bound
            return formula, bound
        return found

    def _formula(self, node: Node, bound: Mapping[str, Value], entry: Entry, name: str) -> Formula:
        if isinstance(node, Items):
            return any_of(*(self._formula(item, bound, entry, name) for item in node.items))
        if isinstance(node, Scalar):
            return Doubt(f"no fact tells `{name}`", device=True)
        parts: list[Formula] = []
        for label, value in _labelled(node):
            if label == "not":
                parts.append(Not(self._formula(value, bound, entry, name)))
                continue
            scalars = [item for item in listed(value) if isinstance(item, Scalar)]
            if label == "if":
                parts += (truth(bound.get(each.text[1:], Known(True))) for each in scalars)
            elif label == "copy":
                parts.append(any_of(*(_copy_for(each, bound, entry) for each in scalars)))
            else:
                values = [each for item in scalars for each in _filled(item, bound, entry)]
                parts.append(_criterion(label, values, entry, name))
        return all_of(*parts)

    def _read(self, path: Path) -> None:
        reader = self._reader
        if (document := parse_yaml(read_source(path, str(path)))) is None:
            raise MatrixError(Diagnostic(str(path), 0, 0, "it is empty; start with vocabulary: 1"))
        if (table := reader.table(document, "a vocabulary", "{vocabulary: 1}")) is None:
            return
        reader.check_keys(table, _KEYS)
        version = reader.scalar(table.get("vocabulary"), "'vocabulary'")
        if version is not None and version.text.strip() != "1":
            reader.complain(version, "this release reads version 1 of the vocabulary")
        named = reader.scalars(table.get("devices"), "'devices'")
        for each in named:
            self._check_criterion(each, RuleCriterion.of("device", [each.text]))
        devices = tuple(each.text for each in named)
        words = {
            word.text: reader.values(value, word.text, str)
            for word, value in reader.entries(table.get("words"), "'words'", "{gpu: [cuda, rocm]}")
        }
        for section in _SECTIONS:
            for key, node in reader.entries(table.get(section), repr(section), "{name: meaning}"):
                try:
                    signature = Signature.parse(key.text)
                except (SyntaxError, ValueError):
                    reader.complain(key, f"bad name {key.text!r}; write it like a.b or a.b(x, *y)")
                    continue
                meaning: Node | Quantity = node
                if section == "values":
                    meaning = self._quantity(signature.name + "()" * signature.called, node)
                else:
                    self._check(node, signature)
                library = path.stem if path.parent == _BUILT_IN else ""
                self._entries.append(Entry(section, signature, meaning, words, devices, library))

    def _check(self, node: Node, signature: Signature) -> None:
        names = [*signature.required, *signature.optional, *filter(None, [signature.rest])]
        for item in self._reader.one_or_more(node, "the condition"):
            if isinstance(item, Scalar) and item.text == "unknown":
                continue
            table = self._reader.table(item, "a condition", "{platform: rocm}")
            if table is not None and not table.entries:
                self._reader.complain(item, "the condition is empty; name at least one key")
            for label, value in _labelled(table) if table else ():
                if label == "not":
                    self._check(value, signature)
                    continue
                for scalar in self._reader.scalars(value, repr(label)):
                    variables = [name for name, _ in _VARIABLE.findall(scalar.text)]
                    for name in variables:
                        if name not in names:
                            self._reader.complain(scalar, unknown("argument", name, names))
                    if label == "if" and not re.fullmatch(r"\$\w+", scalar.text):
                        self._reader.complain(scalar, "'if' takes an argument, such as $condition")
                    elif (label, scalar.text) == ("platform", "unknown") or label == "copy":
                        continue
                    elif not variables:
                        key = "platform" if label == "build" else label
                        self._check_criterion(scalar, RuleCriterion.of(key, [scalar.value]))

    def _check_criterion(self, node: Node, criterion: RuleCriterion) -> None:
        try:
            self._simplifier.clause(criterion)
        except MatrixError as error:
            self._reader.complain(node, error.problems[0].message)

    def _quantity(self, name: str, node: Node) -> Quantity:
        readings = dict(self._readings(node))
        # The text of a toolkit's version comes from the build, as ``torch.version.hip`` does.
        built = [p for p, r in readings.items() if r.spelling == "text" and r.fact in _TOOLKITS]
        return Quantity(name, readings, build=built[0] if len(built) == len(readings) == 1 else "")

    def _readings(self, node: Node) -> Iterator[tuple[str, Reading]]:
        reader = self._reader
        for platform, value in reader.entries(node, "a value", "{cuda: {cuda: [1000, 10]}}"):
            if platform.text != ANY_PLATFORM:
                self._check_criterion(platform, RuleCriterion.of("platform", [platform.text]))
            if isinstance(value, Scalar) and value.text == "unknown":
                yield platform.text, Reading()
                continue
            if (table := reader.table(value, repr(platform.text), "{cuda: [1000, 10]}")) is None:
                continue
            entries = [(label, how) for label, how in _labelled(table) if label != "only"]
            only = reader.scalar(table.get("only"), "'only'")
            if only is not None and only.text != "major":
                reader.complain(only, "'only' takes the word major")
            if len(entries) != 1:
                reader.complain(table, "name one fact, such as {cuda: [1000, 10]}")
            for label, how in entries[:1]:
                scalars = reader.scalars(how, repr(label))
                text = scalars[0].text if scalars else ""
                numbers = [each.text for each in scalars if re.fullmatch("[0-9]{1,12}", each.text)]
                whole = tuple(map(int, numbers)) if len(numbers) == len(scalars) else ()
                if label == "is" and scalars:
                    yield platform.text, Reading(constant=whole[0] if whole else text)
                elif label == "at_least" and whole:
                    yield platform.text, Reading(lowest=whole)
                elif text in SPELLINGS or (whole and all(whole)):
                    self._check_criterion(how, RuleCriterion.of(label, [">=1"]))
                    yield platform.text, Reading(label, whole or text, is_rough=only is not None)
                else:
                    choices = ", ".join(SPELLINGS)
                    reader.complain(how, f"give weights such as [1000, 10], or one of {choices}")


def _criterion(label: str, values: Sequence[Any], entry: Entry, name: str) -> Formula:
    """Return where one key of the entry holds, or raise `KeyError` if a rule would misread it."""
    if label == "build":
        return any_of(*map(built_for, values))
    if label != "platform":
        return RuleCriterion.of(label, values)
    named = [each for each in values if each != "unknown"]
    # To a rule, "CUDA" is cuda and "metal" is a platform. To JAX, neither names one.
    if not set(named) <= set(BUILTIN_PLATFORMS.get(entry.library, named)):
        raise KeyError(values)
    criterion = RuleCriterion.of(label, named)
    return criterion if named == values else any_of(criterion, perhaps_a_stranger(name))


def _copy_for(device_type: Scalar, bound: Mapping[str, Value], entry: Entry) -> Formula:
    """Return where the running test is the copy that PyTorch made for this type of device.

    A copy for an accelerator runs only where that is present, but other copies run there too. So
    the platform can only rule a copy out. An argument that is left out stands for every copy.
    """
    variable = _VARIABLE.fullmatch(device_type.text)
    if variable and bound.get(variable[1], Known(None)) == Known(None):
        return TRUE
    where = TRUE
    with suppress(KeyError):
        words = _filled(device_type, bound, entry)
        platforms = [*dict.fromkeys(p for word in words for p in entry.words.get(word, [word]))]
        if platforms and set(platforms) <= set(PLATFORMS) - {"cpu"}:
            where = RuleCriterion.of("platform", platforms)
    return Doubt(ABOUT_A_COPY, device=True, where=where)


def _labelled(table: Table) -> Iterator[tuple[str, Node]]:
    """Yield a condition's entries, with ``facts: {tpu: 4}`` under the label ``facts.tpu``."""
    for key, (_, value) in table.entries.items():
        if key in NESTED_KEYS and isinstance(value, Table):
            yield from ((f"{key}.{name}", each) for name, (_, each) in value.entries.items())
        else:
            yield key, value


def _filled(scalar: Scalar, bound: Mapping[str, Value], entry: Entry) -> list[Any]:
    """Put the call's argument in place of each ``$name``, or raise `KeyError` if one is unknown."""
    values = zip(bound, map(as_members, bound.values()), strict=True)
    known = {n: each.value for n, each in values if isinstance(each, Known) and each != Known(None)}
    if (whole := _VARIABLE.fullmatch(scalar.text)) and not whole[2]:
        given = known[whole[1]]
        words = map(str, given if isinstance(given, tuple | list) else [given])
        return list(dict.fromkeys(v for word in words for v in entry.words.get(word, [word])))
    if not _VARIABLE.search(scalar.text):
        return [scalar.value]

    def text(variable: re.Match[str]) -> str:
        value = known[variable[1]]
        if variable[2] in ("compute", "major") and type(value) is int:
            value = divmod(value, 10)
        if variable[2]:
            value = _first_pair_from(value)[: 1 if variable[2] == "major" else 2]
        return ".".join(map(str, value)) if isinstance(value, tuple | list) else str(value)

    return [_VARIABLE.sub(text, scalar.text)]


def _first_pair_from(version: object) -> tuple[int, ...]:
    """Return the first pair that is not below a tuple. To Python, (6, 2) is below (6, 2, 0)."""
    if not (isinstance(version, tuple | list) and all(type(each) is int for each in version)):
        raise KeyError(version)
    return (version[0], version[1] + 1) if len(version) > 2 else tuple(version)
