"""Turning YAML's syntax errors into advice on what to type."""

from __future__ import annotations

import re

import yaml

_LINE_END = re.compile(r"[\r\n]|\Z")
_MISPLACED_NO_BREAK_SPACE = re.compile(r"(?<![^\r\n :-])\xa0+|\xa0(?=:)")
_VALUE = re.compile(r"(?:\[[^\]\r\n]*\]|,(?= *[<>=!~])|(?<! )#|[^,\[\]{}#\r\n])*")
# Each of these ends where a value that needs quotes starts: >=6.0, t.py::a[1] and "slow: very".
_BEFORE_A_SIGN = re.compile(r"(?:: |- |[\[,]) *(?=[>*!@`%&|=])")
_BEFORE_A_WORD_WITH_BRACKETS = re.compile(r"(?:: |[\[,]) *(?=[^\s\"'\[\]{},]+\[)")
_BEFORE_A_SENTENCE = re.compile(r"[ -]*\w+: +(?=[^\s\"'\[{])")


def value_at(text: str, start: int) -> str:
    """Return the text from `start` on that the writer most likely meant as one value."""
    found = _VALUE.match(text, start, start + 500)
    return found[0].rstrip() if found else ""


def advise_quotes(value: str) -> str:
    quoted = "'" + value.replace("'", "''") + "'" if set(value) & set('"\\') else f'"{value}"'
    return f"put the value in quotes: {quoted}"


def explain(text: str, at: int, error: yaml.MarkedYAMLError) -> tuple[int, str]:
    """Return the offset of the mistake that stopped the parser at `at`, and how to mend it."""
    at = min(at, len(text))
    start = max(text.rfind("\n", 0, at), text.rfind("\r", 0, at)) + 1
    end = next(_LINE_END.finditer(text, at)).start()
    is_in_indent = not text[start:at].strip(" \t-")
    if "\t" in text[start if is_in_indent else at : at + 1]:
        return text.index("\t", start), "YAML does not allow a tab here; indent with spaces"
    if text.startswith("```", start):
        return start, "this line is Markdown, not YAML; remove it"
    if space := _MISPLACED_NO_BREAK_SPACE.search(text, 0, end):
        return space.start(), "a no-break space; type an ordinary one"
    if found := _unquoted_value(text, start, at, end):
        return found[0], f"YAML cannot read this; {advise_quotes(found[1])}"
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    return at, f"{message}; check the indentation, quotes and brackets"


def _unquoted_value(text: str, start: int, at: int, end: int) -> tuple[int, str] | None:
    """Find a value around `at` that needs quotes, on the line from `start` to `end`."""
    for pattern in (_BEFORE_A_SIGN, _BEFORE_A_WORD_WITH_BRACKETS):
        for found in pattern.finditer(text, max(start, at - 500), min(end, at + 500)):
            value = value_at(text, found.end())
            if value and found.end() <= at <= found.end() + len(value):
                return found.end(), value
    block = _BEFORE_A_SENTENCE.match(text, start, end)
    if block and block.end() <= at:
        value = text[block.end() : end].partition(" #")[0].rstrip()
        if text[at : at + 1] == ":" and at < block.end() + len(value):
            return block.end(), value
    return None
