"""Telling errors apart: which a rule may excuse, and whose fault each is."""

from __future__ import annotations

import dis
import re
import unittest
from pathlib import Path
from types import TracebackType

import pytest

from ...core.arithmetic import VacuousBoundError, remedy_of, shortest
from ...core.error_details import (
    causes_of,
    chain_of,
    details_of,
    fit_to_store,
    message_of,
    notes_of,
)
from ...core.errors import BadInputError
from ...core.records import LONGEST_MESSAGE, Failure, FailureKind
from ...matrix.verdicts.rules import SlowMatchError
from .. import compat

_SLIPS = (NameError, AttributeError, ImportError, SyntaxError, KeyError)
# How Python words a call that does not fit. Other TypeErrors may be a library's refusal of a dtype.
_BAD_CALL = re.compile(
    r"\(\) (missing \d+ required|takes .*argument|got (an unexpected|multiple values|some posit))"
    r"|object is not (callable|subscriptable|iterable)|cannot unpack non-iterable"
)
_CHECKING = ("pytest_devmatrix.cases.", "pytest_devmatrix.judge.", "pytest_devmatrix.core.")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
# These limit a failure's notes, and its causes.
_MOST_ASIDES, _LONGEST_ASIDE = 8, 1500


class BadQuestionError(ValueError):
    """A misspelt capability or axis. No rule excuses this."""


def _steps(error: BaseException) -> list[TracebackType]:
    """Its traceback, from the outermost frame to the one that raised it."""
    steps, step = [], error.__traceback__
    while step is not None:
        steps.append(step)
        step = step.tb_next
    return steps


def _module(step: TracebackType) -> str:
    return str(step.tb_frame.f_globals.get("__name__"))


def is_timeout(error: BaseException) -> bool:
    """Also if the code under test has wrapped it in an exception of its own, or in a group."""
    return any(map(compat.is_timeout_alarm, chain_of(error)))


def can_be_excused(error: BaseException) -> bool:
    """A failure of the test's call, not a skip, time-out, interruption or fixture's error."""
    if isinstance(error, BadQuestionError | SlowMatchError | pytest.xfail.Exception):
        return False
    if isinstance(error, pytest.exit.Exception | pytest.UsageError | unittest.SkipTest):
        return False
    if isinstance(error, VacuousBoundError) or is_timeout(error) or compat.in_fixture(error):
        return False
    return isinstance(error, Exception | pytest.fail.Exception)


def holds_an_assertion(error: BaseException) -> bool:
    """Whether it is a failed assertion, or was raised because of one."""
    return any(isinstance(e, AssertionError | pytest.fail.Exception) for e in chain_of(error))


def came_through_a_check(error: BaseException) -> bool:
    return any(_module(step).startswith(_CHECKING[0]) for step in _steps(error))


def died_with_its_thread(error: BaseException) -> bool:
    """Whether it ended a thread, or a task whose result nobody has asked for."""
    return any(_module(s) in ("threading", "concurrent.futures.thread") for s in _steps(error)[:1])


def is_mistake(error: BaseException, test_file: Path) -> bool:
    """Whether the test's own code is at fault, so that the error says nothing of the device.

    That is a name, attribute, key or module that does not exist, a call with the wrong arguments,
    or an argument or op that our checks refuse. An error that the test raises itself is none.
    """
    if isinstance(error, BadInputError):
        return True
    if isinstance(error, BaseExceptionGroup):
        return any(is_mistake(inner, test_file) for inner in error.exceptions)
    steps = _steps(error)
    # These look a name up for their caller.
    while steps and (
        steps[-1].tb_frame.f_code.co_name in ("__getattr__", "__getattribute__")
        or _module(steps[-1]).startswith(("importlib", "_frozen_importlib", "_pytest.assertion"))
    ):
        steps.pop()
    own = [n for n, step in enumerate(steps) if _is_test_code(step, test_file)]
    if not own:
        return False
    last, beyond = steps[-1], steps[own[-1] + 1 :]
    is_deliberate = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    is_bad_call = isinstance(error, TypeError) and bool(_BAD_CALL.search(str(error)))
    if not beyond:
        return not is_deliberate and (isinstance(error, _SLIPS) or is_bad_call)
    if not all(_module(step).startswith(_CHECKING) for step in beyond):
        return False
    if is_deliberate:
        return isinstance(error, TypeError | ValueError)
    # A kernel that lacks one of the op's options has a gap; one that cannot take its arrays is
    # the wrong function.
    return is_bad_call and "unexpected keyword" not in str(error)


def _is_test_code(step: TracebackType, test_file: Path) -> bool:
    """A test file, a ``conftest.py``, or a helper in the test's own folder of tests."""
    file = Path(step.tb_frame.f_code.co_filename)
    folder = next((each for each in test_file.parents[:3] if each.name in ("test", "tests")), None)
    is_helper = (
        folder is not None
        and file.is_relative_to(folder)
        # A whole project, with its virtual environment, may lie in a folder such as /home/test.
        and "site-packages" not in file.relative_to(folder).parts
    )
    return file == test_file or is_helper or bool(_TEST_FILE.fullmatch(file.name))


def failure_of(error: BaseException) -> Failure:
    if is_timeout(error):
        kind = FailureKind.TIMEOUT
    elif isinstance(error, AssertionError | pytest.fail.Exception):
        kind = FailureKind.ASSERTION
    else:
        kind = FailureKind.EXCEPTION
    remedy, details = remedy_of(error), details_of(error)
    names = shortest(remedy.arithmetic) if remedy else ()
    passes, skips = ((), names) if remedy and remedy.skips else (names, ())
    causes = (
        "\n".join([f"{type(cause).__name__}: {message_of(cause)}", *notes_of(cause)])
        for cause in causes_of(error)
    )
    return Failure(
        kind,
        fit_to_store(message_of(error), LONGEST_MESSAGE),
        type(error).__name__,
        passes,
        skips,
        kernel_call=details.kernel_call and fit_to_store(details.kernel_call, _LONGEST_ASIDE),
        notes=_first_few(notes_of(error)),
        causes=_first_few(list(causes)),
        error_map=details.error_map,
    )


def _first_few(texts: list[str]) -> tuple[str, ...]:
    kept = [fit_to_store(text, _LONGEST_ASIDE) for text in texts[:_MOST_ASIDES]]
    return (*kept, f"and {len(texts) - len(kept):,} more") if texts[_MOST_ASIDES:] else (*kept,)
