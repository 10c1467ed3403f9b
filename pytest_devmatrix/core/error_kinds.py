"""What an error's type and text say about its cause."""

from __future__ import annotations

import re

from .one_line import one_line
from .records import CellRecord, Failure, FailureKind

_DTYPE = r"(?:d?type|(?:b?float|u?int)\d*|floating|half|double|complex|integer|real)"
# NumPy, SciPy, PyTorch, JAX, CuPy and the vendors' libraries say so when they lack something.
_REFUSAL = (
    r"(?i)not (?:yet |currently |been )*(?:implemented|supported)|unsupported|unimplemented"
    r"|(?:does not|doesn't|do not|don't|cannot|only) (?:yet |currently )?supports?\b"
    r"|NOT_(?:SUPPORTED|IMPLEMENTED)|NotImplemented|no (?:\w+ )?(?:support|implementation) for"
    r"|does not accept dtype|not available for|invalid data type for"
    r"|no loop matching|did not contain a loop"
    rf"|\bonly [\w -]{{0,60}}(?:supported|dtypes are allowed)"
    rf"|(?:input|tensor|dtype) must be (?:either )?(?:a )?{_DTYPE}\b"
    rf"|expected (?:a |both inputs to be ){_DTYPE}\b[^.]{{0,60}} tensors?\b"
)
# These are Python's own complaints about a program. Several say "unsupported" or "not supported".
_PYTHON_MISTAKE = (
    r"unsupported operand type|not supported between instances|unsupported format|\bNoneType\b"
    r"|unexpected keyword argument|required (?:positional|keyword-only) argument"
    r"|positional arguments? but|multiple values for (?:keyword )?argument"
    r"|object (?:is not (?:callable|iterable|subscriptable)|does not support)|has no len\(\)"
    r"|can only concatenate|values to unpack|(?:list|tuple|string) index out of range"
    r"|data type '[^']*' not understood|unsupported hash type|unhashable type"
    r"|indices must be integers|cannot be interpreted as an integer|bad operand type for"
    r"|can't multiply sequence|invalid literal for int|could not convert string to"
)
_MISTAKE_TYPES = frozenset(
    (
        *("NameError", "UnboundLocalError", "AttributeError", "SyntaxError", "IndentationError"),
        *("FixtureLookupError", "BadQuestionError", "SlowMatchError"),
    )
)
_MACHINE_TYPES = frozenset(
    (
        *("FileNotFoundError", "IsADirectoryError", "NotADirectoryError", "PermissionError"),
        *("ImportError", "ModuleNotFoundError", "URLError", "HTTPError", "ConnectionError"),
        *("MemoryError", "OutOfMemoryError"),
    )
)
_MACHINE_TROUBLE = (
    r"(?i)\[Errno \d+\]|out of memory|not compiled with \w+ enabled"
    r"|unsupported (?:pickle protocol|locale setting)"
)
_NEVER_REFUSALS = ("Warning", "OSError", "UnsupportedOperation")
_READ = 400
"""Only this many characters are read. Arrays and tracebacks follow, which can say anything."""


def is_refusal(failure: Failure) -> bool:
    """Whether a library said that it lacks something, as opposed to getting it wrong."""
    if failure.kind is not FailureKind.EXCEPTION or (failure.type or "").endswith(_NEVER_REFUSALS):
        return False
    if why_not_the_device(failure):
        return False
    return re.search(_REFUSAL, f"{failure.type}: {failure.message[:_READ]}") is not None


def why_not_the_device(failure: Failure) -> str | None:
    """Return a reason if the error points at the test or the machine, and not at a kernel."""
    if failure.kind in (FailureKind.CRASH, FailureKind.TIMEOUT):
        return None
    first_line = failure.message[:_READ].strip().partition("\n")[0]
    pythons = failure.type in ("TypeError", "ValueError", "IndexError")
    if failure.type in _MISTAKE_TYPES or (pythons and re.search(_PYTHON_MISTAKE, first_line)):
        return "it looks like a mistake in the test"
    if failure.type in _MACHINE_TYPES or re.search(_MACHINE_TROUBLE, first_line):
        return "this machine seems to lack a file, a package or memory"
    return None


def judged_nothing(failure: Failure) -> bool:
    """Whether the test failed for not judging its kernel at all, which no rule excuses."""
    return failure.type in ("NeverChecked", "VacuousBoundError")


def passed_a_strict_xfail(record: CellRecord) -> bool:
    """Whether pytest failed the test only because it passed under ``xfail(strict=True)``."""
    return record.failure is not None and record.failure.message.startswith("[XPASS(strict)]")


def is_wrong_answer(failure: Failure) -> bool:
    """Whether a comparison failed. Its message then describes the comparison, and not the cause."""
    return failure.kind is FailureKind.ASSERTION or failure.type == "GradcheckError"


def error_text(failure: Failure) -> str:
    """Return the error's type and first line."""
    first = next((line for line in failure.message.splitlines() if one_line(line)), "")
    return one_line(": ".join(filter(None, (failure.type, first.strip())))) or failure.kind.value
