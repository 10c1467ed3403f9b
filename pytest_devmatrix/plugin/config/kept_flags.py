"""The flags of this run that a rerun command keeps.

Any flag may be what made a test fail, as ``-W error``, ``--timeout`` or a project's own may. So all
are kept, but for those that are known to choose tests, to share them out or to report on them.
"""

from __future__ import annotations

import argparse
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import chdir
from typing import Any

import pytest

from ...core.secrets import MASK, Secrets, is_secret_name
from .. import compat

# These are the groups of options of pytest's terminal, and of well-known plugins.
_DROPPED_GROUPS = frozenset(
    (
        *("terminal reporting", "xdist", "cov", "reporting", "jsonreport", "rerunfailures"),
        *("split", "shard", "testmon"),
    )
)
# -m is kept. It selected this test, and it may have replaced an ini file's ``-m "not slow"``.
_DROPPED_OPTIONS = frozenset(
    (
        *("keyword", "maxfail", "deselect", "ignore", "ignore_glob", "pyargs"),
        *("lf", "failedfirst", "newfirst", "last_failed_no_failures", "cacheclear"),
        *("stepwise", "stepwise_skip", "stepwise_reset", "collectonly", "usepdb", "trace"),
        *("basetemp", "debug", "log_file", "continue_on_collection_errors"),
        *("dm_device", "dm_results", "dm_save", "dm_shard", "dm_split", "dm_timings", "dm_job"),
        *("dm_gpus_per_worker", "dm_trial", "dm_backends"),
    )
)
_HAS_CREDENTIALS = re.compile(r"://[^/\s]+@|\b(?:authorization:|bearer )", re.IGNORECASE)
# No credential goes by these names. A "primary key" or a "group key" may be one.
_SORT_KEY = re.compile(r"\b(?:sort|order|partition)[-_]?keys?$", re.IGNORECASE)
_SETTING = re.compile(r"([\w.-]+)=([^\s&;,]*)")


def kept_flags(config: pytest.Config, secrets: Secrets) -> list[str]:
    """Return the words of each flag, quoted for a shell. Those of an ini file apply anyway."""
    given: list[tuple[str, list[str]]] = []

    class Keep(argparse.Action):
        def __call__(self, parser: Any, namespace: Any, values: Any, flag: Any = None) -> None:
            given.append((flag, [values] if isinstance(values, str) else values or []))

    parser = argparse.ArgumentParser(
        add_help=False, allow_abbrev=False, fromfile_prefix_chars="@", conflict_handler="resolve"
    )
    for group, name, flags, count in compat.options_of(config):
        is_dropped = group in _DROPPED_GROUPS or name in _DROPPED_OPTIONS
        parser.add_argument(*flags, nargs=count, action=_Drop if is_dropped else Keep)
    arguments = [*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *config.invocation_params.args]
    # A file of arguments is found from there, and a conftest.py may have left that folder.
    with chdir(config.invocation_params.dir):
        parser.parse_known_args(list(map(str, arguments)))
    texts = (" ".join(_words(flag, values, secrets)) for flag, values in given)
    return [text for text in texts if text != "-p devmatrix"]


class _Drop(argparse.Action):
    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        """The flag is parsed only so that its values are not taken for flags."""


def _words(flag: str, values: list[str], secrets: Secrets) -> Iterator[str]:
    quoted = [_quoted(flag, value, secrets) for value in values]
    # Before a conftest.py has added its option, pytest would take a separate value for a path.
    if flag.startswith("--") and len(quoted) == 1:
        yield f"{flag}={quoted[0]}"
    else:
        yield from (flag, *quoted)


def _quoted(flag: str, value: str, secrets: Secrets) -> str:
    """Leave a secret to a variable: its own, or else one that is named after the flag."""
    masked = secrets.mask(value)
    settings = ((flag, masked), *_SETTING.findall(masked))
    named = (text for name, text in settings if is_secret_name(_SORT_KEY.sub("", name)))
    hidden = (text for text in named if not text.isdecimal())
    has_credentials = _HAS_CREDENTIALS.search(masked) and masked == value
    if has_credentials or not all(map(MASK.search, hidden)):
        # With ":?" the shell stops if the variable is unset, and does not pass an empty value.
        return '"${{{}:?}}"'.format(re.sub(r"\W", "_", flag.lstrip("-")).upper())
    return secrets.for_shell(value) or shlex.quote(masked)
