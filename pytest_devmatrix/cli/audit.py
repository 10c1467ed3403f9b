"""Run what the rules skip, excuse or loosen with the rules lifted, and give each its verdict.

  holds      its cells still fail
  stale      every cell passes
  too_broad  some pass
  untested   it has no cell on these devices, or they are skipped anyway

It exits 1 if a rule that --fix could mend is stale or too broad. Arguments after -- go to pytest.
If a rule names an operator, the tests run under --dm-check-operators.
"""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec

from ..audit import output
from ..audit.claim_testing import ClaimTester
from ..audit.fixes import audit
from ..audit.trials import TrialRunner, exiting_on_signals
from ..audit.verdicts import AuditedRule
from ..core.errors import BadInputError
from ..core.secrets import mask, secrets_in
from ..matrix.conditions.operators import name_an_operator
from ..matrix.writing.pending_edits import PendingEdits
from ..plugin.commands import open_project
from ..plugin.config.options import with_values_joined
from ..plugin.trial_process import ChildPytest
from . import FINDINGS, OK
from .options import add_project_options
from .progress import progress_bar

EXAMPLE = "devmatrix audit --fix -- --dm-device rocm -n 4"

_DEFAULT_SECONDS = 300.0
_MOST_SECONDS = 1e6
_SELECTING = ("file_or_dir", "keyword", "markexpr", "deselect", "ignore", "ignore_glob")
_RUNS_NOTHING = {
    "dm_assume": "--dm-assume",
    "collectonly": "--collect-only",
    "setuponly": "--setup-only",
    "setupplan": "--setup-plan",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the verdicts as JSON")
    parser.add_argument(
        "--fix", action="store_true", help="free what passed in the project's files; show the diff"
    )
    parser.add_argument(
        "--timeout",
        type=_seconds,
        default=_DEFAULT_SECONDS,
        metavar="SECONDS",
        help=f"how long a cell may take before it counts as hung (default: {_DEFAULT_SECONDS:g})",
    )
    add_project_options(parser)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), _MOST_SECONDS)
    raise argparse.ArgumentTypeError(f"must be a number of seconds above 0, not {text!r}")


def run(options: argparse.Namespace) -> int:
    arguments = [f"--dm-matrix={path}" for path in options.matrix]
    arguments += with_values_joined(options.pytest_args)
    # Opening the project adds the folders of its conftest.py files to the path.
    path = list(sys.path)
    with open_project(options.matrix, options.pytest_args) as project:
        for name, flag in _RUNS_NOTHING.items():
            if project.config.getoption(name, None):
                raise BadInputError(f"an audit has to run the tests, which {flag} does not")
        matrix, primary = project.matrix, project.primary
        edits = PendingEdits(project.matrix_with)
        selects = any(project.config.getoption(name, None) for name in _SELECTING)
        has_cache = project.config.pluginmanager.has_plugin("cacheprovider")
        if hasattr(project.config.option, "no_cov"):
            arguments.append("--no-cov")
        names_operators = any(name_an_operator(r.when.clauses()) for r in matrix.project_rules)
        if names_operators and find_spec("torch") is not None:
            arguments.insert(0, "--dm-check-operators")

    with exiting_on_signals(), progress_bar() as progress:
        trials = TrialRunner(ChildPytest(arguments, path), options.timeout, has_cache, progress)
        rules = audit(ClaimTester(matrix, primary, trials), matrix, edits)
    mendable = any(each.fix for each in rules)
    if options.fix:
        try:
            edits.write()
        except BadInputError:
            # The runs may have taken hours, so their verdicts are shown all the same.
            _show(rules, edits.diff(), fixed=False, as_json=options.json)
            raise
    _show(rules, edits.diff() if options.fix else "", fixed=options.fix, as_json=options.json)
    if options.fix and mendable and selects:
        note = "the fixes were tried on the selected tests only; run the others before you commit"
        print(f"note: {note}", file=sys.stderr)
    return FINDINGS if mendable and not options.fix else OK


def _show(rules: Sequence[AuditedRule], diff: str, *, fixed: bool, as_json: bool) -> None:
    if as_json:
        entries = secrets_in().mask_all(list(map(output.as_json, rules)))
        print(json.dumps({"rules": entries}, indent=2))
        print(mask(diff), end="", file=sys.stderr)
    else:
        lines = [*output.as_lines(rules, fixed=fixed), *([f"\n{diff}"] if diff else [])]
        print(mask("\n".join([*lines, output.summary(rules, fixed=fixed)])))
