"""Write results files, real or assumed, as one report: HTML that needs no network, or Markdown."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from ..core.errors import BadInputError
from ..core.garbage_collector import collector_paused
from ..core.outputs import OutputKind, check_output, write_output
from ..report import report_of, to_html, to_markdown
from ..results.proof import prove, read_evidence
from . import OK
from .output import print_lines

EXAMPLE = "devmatrix report results/*.jsonl -o report.html"

_HTML = to_html, OutputKind.HTML_REPORT
_FORMATS = {".html": _HTML, ".htm": _HTML, ".md": (to_markdown, OutputKind.MARKDOWN_REPORT)}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="what --dm-results or merge wrote")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="an .html or .md file"
    )
    parser.add_argument(
        "--expect", type=Path, metavar="PLAN", help="hold the results to this plan, as merge does"
    )


@collector_paused()
def run(options: argparse.Namespace) -> int:
    check_target(options.output, options.files)
    print_lines(write_report(options.output, options.files, options.expect))
    return OK


def check_target(output: Path, files: Sequence[str]) -> None:
    if output.suffix.lower() not in _FORMATS:
        raise BadInputError(f"{output}: a report's name must end in .html or .md")
    if os.path.realpath(output) in map(os.path.realpath, files):
        raise BadInputError(f"{output}: the report would overwrite a results file; name another")
    check_output(output, _FORMATS[output.suffix.lower()][1])


def write_report(output: Path, files: Sequence[str], plan: Path | None = None) -> list[str]:
    """Write the report, and return its headline and verdict."""
    render, kind = _FORMATS[output.suffix.lower()]
    report = report_of(prove(read_evidence(files, plan)))
    write_output(output, render(report), kind)
    return [f"{output}: {report.headline}", report.verdict]
