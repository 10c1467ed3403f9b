"""Find the vendor checks in a suite's source, and move them into a matrix.

It reads the files, and never imports, runs or edits them. Each check is dead, convertible,
manual, or a requirement such as "needs a GPU", which stays where it is. It exits 0, or 1 if
--baseline finds a new check that is no requirement, or a file that it cannot read.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import sys
from pathlib import Path

from ..core.errors import BadInputError
from ..core.garbage_collector import collector_paused
from ..core.outputs import OutputKind, check_output, write_output
from ..core.plurals import counted
from ..core.secrets import mask, secrets_in
from ..scan.output import json_file, summary
from ..scan.output.patch import edited_files, unified_diff
from ..scan.output.rules import lost_rules, matrix_text
from ..scan.scanning import Scan, scan_files
from . import FINDINGS, OK
from .options import add_matrix_option
from .output import print_lines, print_notes
from .progress import tracked

EXAMPLE = "devmatrix scan tests --rules scanned.yaml --diff > checks.patch"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="Python files, or folders of them")
    add("--json", action="store_true", help="print the checks as JSON")
    add("--rules", type=Path, metavar="FILE", help="write a matrix for the convertible checks")
    add("--diff", action="store_true", help="print a patch that removes dead and converted checks")
    add("--baseline", type=Path, metavar="FILE", help="exit 1 on checks that this --json lacks")
    add("--all", action="store_true", help="treat requirements like any other check")
    add(
        "--vocabulary",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="what the project's own helpers mean, repeatable",
    )
    about = "the matrix that says what is supported, repeatable (default: the project's)"
    add_matrix_option(parser, about)


def run(options: argparse.Namespace) -> int:
    # The syntax trees are millions of objects, and each search of them for garbage takes seconds.
    # So they go straight to the oldest generation, and are frozen before the search at exit.
    atexit.register(gc.freeze)
    with collector_paused():
        status = _scan(options)
        gc.freeze()
        gc.unfreeze()
    return status


def _scan(options: argparse.Namespace) -> int:
    if options.json and options.diff:
        raise BadInputError("--json and --diff both print to standard output; choose one")
    if options.rules:
        check_output(options.rules, OutputKind.SCANNED_RULES)
    baseline = json_file.read_baseline(options.baseline) if options.baseline else None
    found = scan_files(
        options.paths, options.matrix, options.vocabulary, tracked, move_requirements=options.all
    )
    print_notes(f"warning: passed over {line}" for line in found.passed_over)
    if options.rules:
        _write_rules(found, options.rules)

    show = print_notes if options.json or options.diff else print_lines
    new = [] if baseline is None else json_file.new_checks(found.checks, baseline)
    if options.json:
        print_lines(json_file.as_json(found.checks).split("\n"))
    elif options.diff:
        _print_patch(found, with_rules=bool(options.rules))
    if baseline is not None:
        count = counted(len(new), "new vendor check") if new else "no new vendor checks"
        result = f"{count} since {options.baseline}"
        if found.passed_over:
            unread = f"cannot compare with {options.baseline}, since some source was not read"
            result = f"{result}; {unread}" if new else unread
        show([*summary.listing(new), result])
    elif options.diff:
        show(summary.totals(found))
    elif not options.json:
        checks = ["", *summary.listing(found.checks)] if found.checks else []
        show([*summary.totals(found), *summary.unknown_names(found), *checks])
    return FINDINGS if new or (baseline is not None and found.passed_over) else OK


def _write_rules(found: Scan, path: Path) -> None:
    others = {rule.id for rule in found.matrix.rules if rule.path.resolve() != path.resolve()}
    text = mask(matrix_text(found.checks, found.devices, found.matrix.suite.device_from, others))
    if lost := lost_rules(path, text):
        raise BadInputError(
            f"{path}: cannot write the rules: the source has no check for its rule {lost[0]!r}, "
            "which would be lost; name another file, or delete this one"
        )
    write_output(path, text, OutputKind.SCANNED_RULES)
    is_included = path.resolve() in map(Path.resolve, found.matrix.files)
    if not is_included and any(check.rules for check in found.checks):
        print_notes([f"note: {path} does nothing until your matrix lists it under 'include'"])


def _print_patch(found: Scan, with_rules: bool) -> None:
    edited, problems = edited_files(found)
    print_notes(f"warning: {problem}" for problem in problems)
    secrets = secrets_in()
    for module, new in edited.items():
        patch = b"".join(unified_diff(module, new))
        # A patch with a mask in it would not apply.
        if secrets.mask(text := patch.decode(errors="replace")) == text:
            sys.stdout.buffer.write(patch)
        else:
            print_notes(
                [f"warning: {module.name} is left out: its patch would show a secret's value"]
            )
    sys.stdout.buffer.flush()
    if not with_rules and any(check.rules for check in found.checks):
        print_notes(["note: apply this patch together with the matrix that --rules writes"])
    if edited and found.root != Path.cwd():
        print_notes([f"note: apply this patch in {found.root}"])
