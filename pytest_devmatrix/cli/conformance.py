"""Run the built-in suite on the devices present.

It judges reference_ops on each device, and each library's own kernels. Of the current folder it
reads only the backends in conftest.py: no ini file and no matrix. Every argument but
--report goes to pytest, and the exit status is pytest's. The most useful ones:

  --report FILE           write an HTML report, and leave the failures' details to it
  -v                      list every test, and every rule with its cells
  --dm-device PATTERN     run on these devices, and fail if one is missing
  --dm-cases quick|full   the small set of cases (the default) or the large one
  --dm-seed N             other random inputs
  --dm-results FILE       write the results file
  -k EXPRESSION           select by id, such as "conv and native and float32"
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path

from .. import conformance
from ..core.errors import BadInputError
from . import BAD_INPUT

EXAMPLE = 'devmatrix conformance --dm-device torch -k "fft and native"'

# This command has imported the package, so pytest is too late to rewrite its (absent) asserts.
_ALREADY_IMPORTED = "ignore:Module already imported so cannot be rewritten"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--report FILE] [pytest arguments]"
    parser.set_defaults(pytest_args=[], all_to_pytest=True)


def run(options: argparse.Namespace) -> int:
    own = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    own.add_argument("--report", type=Path)
    own.add_argument("--dm-results")
    try:
        given, arguments = own.parse_known_args(options.pytest_args)
    except argparse.ArgumentError as error:
        raise BadInputError(str(error)) from None
    if given.report is None:
        return _run_suite(options.pytest_args)
    from .report import check_target, write_report

    check_target(given.report, [given.dm_results or ""])
    with tempfile.TemporaryDirectory(prefix="devmatrix-") as folder:
        results = Path(folder, "results.jsonl") if given.dm_results is None else given.dm_results
        status = _run_suite(["--tb=no", *arguments, f"--dm-results={results}"])
        try:
            write_report(given.report, [str(results)])
        except BadInputError as error:
            # If the run could not start, pytest has said why.
            if status in (0, 1):
                print(f"error: {error}", file=sys.stderr)
            return status or BAD_INPUT
    print(f"report: {given.report.absolute()}")
    return status


def _run_suite(arguments: list[str]) -> int:
    import pytest

    from .quiet_run import QuietRun

    ini = Path(conformance.__file__).with_name("suite.ini")
    suite = ["-p", "devmatrix", f"-c{ini}", "--rootdir=.", "--pyargs", conformance.__name__]
    return int(pytest.main([*suite, *arguments, "-W", _ALREADY_IMPORTED], [QuietRun()]))
