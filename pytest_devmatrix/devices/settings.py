"""A library's process-wide settings, and putting back those that a test changes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple


class GlobalSetting(NamedTuple):
    read: Callable[[], Any]
    write: Callable[[Any], object]


@contextmanager
def restored(settings: Iterable[GlobalSetting]) -> Iterator[None]:
    """Only what has changed is written, since some settings clear caches when they are set."""
    before = [(setting, setting.read()) for setting in settings]
    try:
        yield
    finally:
        for setting, value in before:
            # A dead device fails some of these; the health check reports it.
            with suppress(RuntimeError):
                if setting.read() != value:
                    setting.write(value)


@contextmanager
def set_to(setting: GlobalSetting, value: object) -> Iterator[None]:
    """Give the setting a value until the block ends."""
    with restored([setting]):
        setting.write(value)
        yield
