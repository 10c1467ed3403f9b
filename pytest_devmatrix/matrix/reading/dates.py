"""Reading the date of ``expires``, in any spelling that can mean only one day."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import date

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_SHORT_NAMES = [name[:3] for name in _MONTHS]


def any_case(word: str) -> str:
    """Return a pattern for the word in any letter case. A JSON Schema has no flag for that."""
    return re.sub("[a-z]", lambda letter: f"[{letter[0]}{letter[0].upper()}]", word)


_ANY_NAME = any_case("|".join([*_MONTHS, "sept", *_SHORT_NAMES]))
_YEAR, _MONTH, _DAY = "([0-9]{4})", "(0?[1-9]|1[0-2])", "(0?[1-9]|[12][0-9]|3[01])"
_NAME, _NTH = rf"({_ANY_NAME})\.?", f"{_DAY}(?:st|nd|rd|th)?"
_MARK, _GAP = "[-/.]", r"(?:[-/]|[.,]?\s+)"
_TIME = r"(?:[T ][0-9]{1,2}:[0-9:.]+(?:Z|[-+][0-9:]+)?)?"

# The pattern of each spelling leads to the order of its year, month and day.
_SPELLINGS = {
    f"{_YEAR}{_MARK}{_MONTH}{_MARK}{_DAY}{_TIME}": "ymd",
    f"{_DAY}{_MARK}{_MONTH}{_MARK}{_YEAR}": "dmy",
    f"{_MONTH}{_MARK}{_DAY}{_MARK}{_YEAR}": "mdy",
    f"{_YEAR}{_GAP}{_NAME}{_GAP}{_NTH}": "ymd",
    f"{_NTH}{_GAP}{_NAME}{_GAP}{_YEAR}": "dmy",
    f"{_NAME}{_GAP}{_NTH}{_GAP}{_YEAR}": "mdy",
}
DATE_PATTERN = f"^(?:{'|'.join(_SPELLINGS)})$"
AMBIGUOUS_DATE_PATTERN = rf"^0?([1-9]|1[0-2]){_MARK}(?!0?\1{_MARK}){_MONTH}{_MARK}{_YEAR}$"


def parse_date(text: str) -> date:
    """Raise `ValueError` if the text is no date, or can mean two as ``03/04/2030`` can."""
    found = set()
    for spelling, order in _SPELLINGS.items():
        if parts := re.fullmatch(spelling, text):
            year, month, day = (parts[order.index(letter) + 1] for letter in "ymd")
            with suppress(ValueError):
                found.add(date(int(year), _month_number(month), int(day)))
    if not found:
        raise ValueError(f"bad date {text!r}; write year-month-day, like 2027-06-30")
    if len(found) > 1:
        raise ValueError(f"the date {text!r} is ambiguous; write {min(found)} or {max(found)}")
    return found.pop()


def _month_number(text: str) -> int:
    return int(text) if text.isdigit() else _SHORT_NAMES.index(text[:3].lower()) + 1
