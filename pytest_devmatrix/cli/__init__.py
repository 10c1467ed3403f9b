"""The ``devmatrix`` command. Each subcommand is a module with ``configure`` and ``run``."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from ..core.errors import BadInputError, unknown
from ..core.secrets import mask

OK, FINDINGS, BAD_INPUT = 0, 1, 4
_INTERRUPTED = 130

_COMMANDS = {
    "devices": "list each device with its facts, or why it is not usable",
    "conformance": "run the built-in suite on the devices present",
    "export": "write the cases as golden vectors, in npz or ONNX",
    "check": "validate the matrices and find rules that are expired, dead or redundant",
    "show": "print the grid of capabilities by devices or profiles",
    "explain": "say why a test gets its verdict",
    "schema": "print the JSON Schema of the matrix format",
    "scan": "find the vendor checks in a suite's source, and turn them into rules",
    "audit": "run what the rules skip or excuse, and find the stale ones",
    "learn": "propose rules for the failures in results files",
    "diff": "compare two results files",
    "report": "write results files as an HTML or Markdown report",
    "plan": "size the CI jobs and print a GitHub Actions matrix",
    "merge": "join results files and prove that every test ran exactly once",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInputError(f"{message} (see '{self.prog} --help')")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit 0 when all is well, 1 on findings and 4 on bad input."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        return _dispatch(list(sys.argv[1:] if argv is None else argv))
    except BadInputError as error:
        print(mask(f"error: {error}"), file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # The reader, `head` say, has gone; Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return OK


def _dispatch(argv: list[str]) -> int:
    if not argv or argv[0] in ("-h", "--help"):
        print(_overview(), file=sys.stdout if argv else sys.stderr)
        return OK if argv else BAD_INPUT
    if argv[0] == "--version":
        from importlib.metadata import version

        print(f"devmatrix {version('pytest-devmatrix')}")
        return OK
    name, *arguments = argv
    if name not in _COMMANDS:
        raise BadInputError(unknown("command", name, _COMMANDS))

    command = import_module(f"{__name__}.{name}")
    parser = _Parser(
        prog=f"devmatrix {name}",
        description=command.__doc__,
        epilog=f"example:\n  {command.EXAMPLE}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    command.configure(parser)
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    own, for_pytest = arguments[:cut], arguments[cut + 1 :]
    if parser.get_default("all_to_pytest") and not {"-h", "--help"} & set(own):
        own, for_pytest = [], own + for_pytest
    if for_pytest and parser.get_default("pytest_args") is None:
        parser.error("this command does not run pytest, so nothing may follow '--'")
    options = parser.parse_intermixed_args(own)
    options.pytest_args = for_pytest
    status: int = command.run(options)
    return status


def _overview() -> str:
    commands = "\n".join(f"  {name:<12} {about}" for name, about in _COMMANDS.items())
    return (
        f"usage: devmatrix COMMAND [arguments]\n\ncommands:\n{commands}\n\n"
        "'devmatrix COMMAND --help' gives a command's arguments and an example."
    )
