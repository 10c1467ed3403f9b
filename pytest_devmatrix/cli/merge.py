"""Join results files, from one job or several, and prove that every test ran exactly once.

Exits 1, naming the job, shard and tests, if a shard is missing or unfinished, a job's shards
disagree, a test ran twice or never, a required device ran no cell, the plan was not followed, or a
test failed. The outputs are written then too, but never on bad input.
"""

from __future__ import annotations

import argparse
import os
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from .. import results
from ..core.errors import BadInputError
from ..core.garbage_collector import collector_paused
from ..core.operators import OperatorTally
from ..core.outputs import OutputKind, check_output, write_output
from ..core.plurals import counted
from ..core.status import Outcome
from ..results.locking import locked
from ..results.proof import Proof, prove, read_evidence
from ..results.reader import was_written_by_a_run
from ..shards import timings
from . import FINDINGS, OK
from .output import listed, print_lines

EXAMPLE = (
    "devmatrix merge results/*.jsonl -o merged.jsonl --timings timings.json --expect plan.json"
)

_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="what --dm-results wrote")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="MERGED", help="write the runs that count as one file"
    )
    parser.add_argument(
        "--timings", type=Path, metavar="OUT", help="write timings for --dm-timings and plan"
    )
    parser.add_argument(
        "--expect", type=Path, metavar="PLAN", help="require the plan's jobs and their devices"
    )
    parser.add_argument(
        "-v", "--verbose", action="store_true", help=f"list every test, not the first {_LISTED}"
    )


@collector_paused()
def run(options: argparse.Namespace) -> int:
    evidence = read_evidence(options.files, options.expect)
    proof = prove(evidence)
    for assumed in proof.assumed:
        raise BadInputError(
            f"{assumed.source}: written under --dm-assume {assumed.header.assumed}, which runs "
            "nothing; merge takes the results of real runs only"
        )

    _check_outputs(options)
    if options.output:
        write_output(options.output, evidence.merged(proof.runs), OutputKind.RESULTS)
    if options.timings:
        earlier = {} if proof.is_whole else _earlier_timings(options.timings)
        text = timings.to_text(timings.measure(proof.runs, earlier))
        write_output(options.timings, text, OutputKind.TIMINGS)

    print_lines(_summary(proof, None if options.verbose else _LISTED))
    return FINDINGS if proof.findings else OK


def _check_outputs(options: argparse.Namespace) -> None:
    """Refuse before either output is written. An earlier merged file may be one of the inputs."""
    if options.timings:
        check_output(options.timings, OutputKind.TIMINGS)
        # Compare paths too, because a results file may be empty or not yet written.
        results_files = map(os.path.realpath, filter(None, [options.output, *options.files]))
        if os.path.realpath(options.timings) in results_files:
            raise BadInputError(
                f"--timings {options.timings} would overwrite a results file; name another file"
            )
    if options.output:
        check_output(options.output, OutputKind.RESULTS)
        _refuse_to_overwrite_a_run(options.output, options.files)


def _refuse_to_overwrite_a_run(output: Path, files: Sequence[str]) -> None:
    if not output.is_file():
        return
    # An empty file is a shard's if it is given as one, or if a run has only just begun it.
    is_given = os.path.realpath(output) in map(os.path.realpath, files)
    if was_written_by_a_run(output) or (is_given and not output.stat().st_size):
        raise BadInputError(
            f"-o {output} would overwrite the results of a run, which merge did not write; "
            "name another file, as in '-o merged.jsonl', or delete this one"
        )
    with suppress(OSError), locked(output):
        pass


def _earlier_timings(path: Path) -> dict[str, timings.Timings]:
    """Return what the file holds now, so that the tests of a lost shard keep their timings."""
    with suppress(BadInputError):
        if path.is_file():
            return timings.read_jobs(path)
    return {}


def _summary(proof: Proof, most: int | None) -> list[str]:
    lines = [_job_line(job, runs) for job, runs in proof.jobs.items()]
    lines += [f"note: {note}" for note in (*proof.notes, *proof.narrowed)]
    operators = OperatorTally()
    for cell in (cell for run in proof.runs for cell in run.cells):
        operators.add(cell)
    lines += operators.lines(were_checked=any(run.header.checks_operators for run in proof.runs))
    if skipped := results.skipped_everywhere(proof.runs):
        lines += ["", f"skipped on every device ({len(skipped):,}):", *listed(skipped, most)]
    for finding in proof.findings:
        lines += ["", finding.text + (":" if finding.items else ""), *listed(finding.items, most)]
    return [*lines, "", proof.verdict]


def _job_line(job: str, runs: list[results.Run]) -> str:
    outcomes = Counter(cell.outcome for run in runs for cell in run.cells)
    tally = ", ".join(f"{outcomes[kind]:,} {kind}" for kind in Outcome if outcomes[kind])
    line = f"job {job}: {counted(len(runs), 'shard')}, {tally or 'no tests'}"
    if slowest := max(run.end.seconds if run.end else 0.0 for run in runs):
        line += f"; the slowest took {slowest:,.1f} s"
    return line
