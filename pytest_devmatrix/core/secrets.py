"""Keeping the values of secret environment variables out of everything that we write.

A secret is replaced by a *mask* that names its variable, such as ``<$API_TOKEN>``. A mask tells
nothing of the value, so it is the same in every shard, even if each has a token of its own. An
escaped secret, or a part of one, gets a mask of its own, so texts that differ still differ masked.
"""

from __future__ import annotations

import json
import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from .device import BUILTIN_PLATFORMS
from .dtypes import DTYPES

MASK = re.compile(r"<\$([\w.-]+)(?:~(\d+))?(?:@(\d+)-(\d+))?>")
"""The variable; the number of the spelling, if it was escaped; the span, if it is only a part."""

_SECRET_WORDS = re.compile(
    r"(?<![A-Z0-9])((TOKEN|SECRET|(API)?KEY|CREDENTIAL|(PG)?PASSWORD)S?|PASS(WD|PHRASE)?|PAT|(?<=_)PWD)"
    r"(?![A-Z])"
)
# Buildkite sets these to the names of a pipeline's steps, which often name a job or folder too.
_PUBLIC_VARIABLES = ("BUILDKITE_STEP_KEY", "BUILDKITE_GROUP_KEY")
# A variable such as CACHE_KEY may hold one of these, and no command would know it by its mask.
_PUBLIC_VALUES = frozenset((*DTYPES, *BUILTIN_PLATFORMS)).union(
    f"{backend}-{platform}" for backend, known in BUILTIN_PLATFORMS.items() for platform in known
)
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?"
_PATH_OR_URL = r"[/~]|\w+://|\w:\\"
_SHORTEST = 8
_SHORTEST_LOOSE_PART = 2 * _SHORTEST
_MOST_BLOCKS_SEARCHED = 500
_CUTS = ("...", "…", "\n[...", "...]\n")

# Masks hold places in this list, so add to its end.
_ESCAPES: tuple[Callable[[str], str], ...] = (
    lambda text: text,
    lambda text: text.encode("unicode_escape").decode(),  # as in pytest's ids
    lambda text: repr(text)[1:-1],
    lambda text: repr(f'{text}"')[1:-2],  # inside a longer text that has both kinds of quote
    lambda text: ascii(text)[1:-1],
    lambda text: repr(os.fsencode(text))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: text.replace("'", "'\"'\"'"),  # shlex
    lambda text: text.replace("'", "''"),  # YAML and SQL
    lambda text: quote(os.fsencode(text), safe=""),
    lambda text: quote(os.fsencode(text)),
    lambda text: quote_plus(os.fsencode(text)),
    re.escape,
)


@dataclass(frozen=True, slots=True)
class _Spelling:
    """One way in which a variable's value can stand in a text."""

    variable: str
    number: int
    text: str

    def mask(self, start: int, stop: int) -> str:
        span = "" if stop - start == len(self.text) else f"@{start}-{stop}"
        return f"<${self.variable}{f'~{self.number}' if self.number else ''}{span}>"


class Secrets:
    """The secrets of one environment. It is false if there are none, and then does no work."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self._spellings: dict[tuple[str, int], _Spelling] = {}
        # Any part that is worth masking holds one of these blocks of `_SHORTEST` characters.
        self._blocks: dict[str, list[tuple[_Spelling, int]]] = {}
        self._names = {re.sub(r"[^\w.-]", "_", name): name for name in sorted(values)}
        seen = set()
        for variable, name in self._names.items():
            # A text may have been escaped twice, as when an error's message quotes some JSON.
            twice = (outer(inner(values[name])) for outer in _ESCAPES[:9] for inner in _ESCAPES)
            for number, text in enumerate(twice):
                if text not in seen:
                    seen.add(text)
                    self._add(_Spelling(variable, number, text))

    def _add(self, spelling: _Spelling) -> None:
        self._spellings[spelling.variable, spelling.number] = spelling
        last = len(spelling.text) - _SHORTEST
        for start in (*range(0, last, _SHORTEST), last):
            block = spelling.text[start : start + _SHORTEST]
            self._blocks.setdefault(block, []).append((spelling, start))

    def __bool__(self) -> bool:
        return bool(self._blocks)

    def mask(self, text: str) -> str:
        """Replace each secret in the text. Masks that it already has are left alone."""
        if not self._blocks or len(text) < _SHORTEST:
            return text
        if not (found := sorted(set(self._occurrences(text)))):
            return text
        masks = [match.span() for match in MASK.finditer(text)]
        parts, done = [], 0
        for start, negated_stop, _, mask in found:
            stop = -negated_stop
            if stop > done and not any(low <= start and stop <= high for low, high in masks):
                parts += [text[done:start], mask]
                done = stop
        return "".join([*parts, text[done:]])

    def _occurrences(self, text: str) -> Iterator[tuple[int, int, tuple[bool, int], str]]:
        """Each place of a secret, in a form that sorts the first, longest and plainest first."""
        if len(self._blocks) < 2 * len(text):
            blocks = {block for block in self._blocks if block in text}
        else:
            blocks = self._blocks.keys() & {text[i : i + _SHORTEST] for i in range(len(text))}
        reached: dict[tuple[_Spelling, int], range] = {}
        for block in blocks:
            at = -1
            while (at := text.find(block, at + 1)) >= 0:
                for spelling, offset in self._blocks[block]:
                    shift = at - offset
                    if offset in reached.get((spelling, shift), ()):
                        continue
                    start, stop = _shared_span(spelling.text, text, offset, shift)
                    reached[spelling, shift] = range(start, stop)
                    is_part = stop - start < len(spelling.text)
                    if not is_part or _is_a_leak(spelling.text, text, start + shift, stop + shift):
                        rank = is_part, spelling.number
                        yield start + shift, -(stop + shift), rank, spelling.mask(start, stop)

    def may_be_in(self, json_text: str) -> bool:
        """False if `mask_all` would surely change nothing in the value that has this ASCII JSON."""
        is_slow = len(self._blocks) > _MOST_BLOCKS_SEARCHED
        return is_slow or any(block in json_text for block in self._blocks_as_json)

    @cached_property
    def _blocks_as_json(self) -> list[str]:
        return [json.dumps(block)[1:-1] for block in self._blocks]

    def mask_all(self, value: Any) -> Any:
        """Mask every text in a value of JSON's types, the keys of its objects too."""
        if not self._blocks:
            return value
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {self.mask_all(key): self.mask_all(item) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(map(self.mask_all, value))
        return value

    def unmask(self, text: str) -> str:
        """Put back the secrets that this environment has. Never write the result anywhere."""
        return MASK.sub(lambda mask: self._hidden_by(mask) or mask[0], text) if self else text

    def _hidden_by(self, mask: re.Match[str]) -> str | None:
        spelling = self._spellings.get((mask[1], int(mask[2] or 0)))
        if spelling is None:
            return None
        return spelling.text[int(mask[3]) : int(mask[4])] if mask[3] else spelling.text

    def for_shell(self, word: str) -> str | None:
        """A quoted word in which the shell expands each secret; ``None`` if no shell could."""
        masked, parts, done = self.mask(word), [], 0
        for mask in MASK.finditer(masked) if masked != word else ():
            name = self._names.get(mask[1], "")
            if mask[0] != f"<${name}>" or not name.isidentifier():
                return None
            parts += [shlex.quote(masked[done : mask.start()]), f'"${name}"']
            done = mask.end()
        return (
            "".join(part for part in (*parts, shlex.quote(masked[done:])) if part != "''") or "''"
        )

    def for_python(self, text: str) -> str:
        """An expression for the text that gets each secret from ``secret(NAME)`` when it runs.

        A secret that was escaped, or that its variable no longer holds, stays masked.
        """
        masked, parts, done = self.mask(text), [], 0
        for mask in MASK.finditer(masked) if masked != text else ():
            if mask[1] in self._names and not mask[2] and not mask[1].endswith(".old"):
                span = f"[{mask[3]}:{mask[4]}]" if mask[3] else ""
                value = f"secret({self._names[mask[1]]!r}){span}"
                parts += [repr(masked[done : mask.start()]), value]
                done = mask.end()
        return " + ".join(part for part in (*parts, repr(masked[done:])) if part != "''") or "''"


_remembered: list[dict[str, str]] = []


def secrets_in(environ: Mapping[str, str] = os.environ) -> Secrets:
    """The secrets that the environment has now. Keep the result if there are many texts to mask."""
    values = _secret_variables(environ)
    for earlier in _remembered:
        for name, value in earlier.items():
            if values.setdefault(name, value) != value:
                values[f"{name}.old"] = value
    return _secrets_of(tuple(values.items()))


def remember_secrets() -> Callable[[], None]:
    """Go on masking today's secrets if a suite unsets them, until the result is called."""
    _remembered.append(values := _secret_variables(os.environ))
    return lambda: _remembered.remove(values)


def mask(text: str) -> str:
    """Mask the secrets that the environment has now. Do it before cutting a text short."""
    return secrets_in().mask(text)


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """Whether a whole word of it says so: ``HF_TOKEN`` and ``apiKey``, but not ``TOKENIZER``."""
    return _SECRET_WORDS.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()) is not None


def _secret_variables(environ: Mapping[str, str]) -> dict[str, str]:
    named = ((name, environ.get(name, "").strip()) for name in environ if is_secret_name(name))
    return {
        name: value
        for name, value in named
        if len(value) >= _SHORTEST and re.fullmatch(_NUMBER, value) is None
        if name not in _PUBLIC_VARIABLES and value not in _PUBLIC_VALUES
    }


@lru_cache(maxsize=2)
def _secrets_of(values: tuple[tuple[str, str], ...]) -> Secrets:
    return Secrets(dict(values))


def _shared_span(secret: str, text: str, offset: int, shift: int) -> tuple[int, int]:
    """The longest span of the secret around `offset` that `text` has `shift` places later."""
    start, stop = offset, offset + _SHORTEST
    while start > max(0, -shift) and secret[start - 1] == text[start - 1 + shift]:
        start -= 1
    while stop < min(len(secret), len(text) - shift) and secret[stop] == text[stop + shift]:
        stop += 1
    return start, stop


def _is_a_leak(secret: str, text: str, start: int, stop: int) -> bool:
    """Whether `text[start:stop]`, a part of the secret, is too telling to be there by chance.

    pytest and `reprlib` cut long texts with an ellipsis. A path or URL shares long parts with
    harmless ones.
    """
    if text.startswith(_CUTS, stop) or text.endswith(_CUTS, 0, start):
        return True
    return stop - start >= _SHORTEST_LOOSE_PART and re.match(_PATH_OR_URL, secret) is None
