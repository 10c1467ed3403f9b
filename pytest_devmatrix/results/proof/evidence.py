"""What the proof is given: the runs of some results files, and the plan that they should follow."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...core.errors import BadInputError
from ...core.secrets import secrets_in
from .. import ExpectedJob, MergeRecord, Run
from ..masking import masked
from ..plan_file import read_expected_jobs
from ..reader import NoResultsError, read_masked
from ..writer import line_of


@dataclass(frozen=True, slots=True)
class Evidence:
    runs: Sequence[Run]
    expected: Sequence[ExpectedJob] = ()
    """The jobs of the plan, if there is one."""
    unusable: Sequence[str] = ()
    """A message for each file that its run left without results."""

    def merged(self, runs: Sequence[Run]) -> str:
        """Return the text of one file that holds `runs`, and is judged as their own files were."""
        lines = [line for run in runs for line in run.lines]
        if self.expected or self.unusable or len(runs) == 1:
            record = MergeRecord(tuple(self.expected), tuple(self.unusable))
            lines.append(json.dumps(masked(line_of(record), secrets_in())))
        return "\n".join([*lines, ""])


def read_evidence(files: Sequence[str | Path], plan: str | Path | None = None) -> Evidence:
    """Read results files. `plan` takes the place of any plan that a merged file remembers.

    A file without results is evidence of a lost run, if some other file has results. A damaged
    file is bad input.
    """
    planned = None if plan is None else read_expected_jobs(plan)
    runs: list[Run] = []
    remembered: dict[str, ExpectedJob] = {}
    unusable: list[str] = []
    given = tuple(f"{file}:" for file in files)
    for file in {os.path.realpath(file): file for file in files}.values():
        try:
            its_runs, merges = read_masked(file)
        except NoResultsError as error:
            unusable.append(str(error))
            continue
        runs += its_runs
        for merge in merges:
            remembered |= {each.job: each for each in merge.expected}
            # An old message about a file that is given again is dropped: it may have been rerun.
            unusable += [message for message in merge.unusable if not message.startswith(given)]
    if unusable and not runs:
        raise BadInputError(unusable[0])
    return Evidence(runs, planned or list(remembered.values()), list(dict.fromkeys(unusable)))
