"""What the proof is given, read from results files and written to a merged one."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...core.errors import BadInputError
from .. import ExpectedJob, MergeRecord, Run
from ..plan_file import read_expected_jobs
from ..reader import NoResultsError, read_file
from ..writer import merge_line


@dataclass(frozen=True, slots=True)
class Evidence:
    runs: Sequence[Run]
    expected: Sequence[ExpectedJob] = ()
    """The jobs of the plan; none if there is no plan."""
    unusable: Sequence[str] = ()
    """A message for each file that its run left without results."""
    texts: Mapping[int, str] = field(default_factory=dict, repr=False)
    """The lines of each run as they were written, by the `id` of the run."""

    def merged(self, runs: Sequence[Run]) -> str:
        """The text of one file that holds `runs`, and is judged as their own files were."""
        text = "".join(self.texts[id(run)] for run in runs)
        if self.expected or self.unusable or len(runs) == 1:
            text += merge_line(MergeRecord(tuple(self.expected), tuple(self.unusable)))
        return text


def read_evidence(files: Iterable[str | Path], plan: str | Path | None = None) -> Evidence:
    """A file without results is evidence too, unless no other has any. Damage is bad input.

    `plan` takes the place of any plan that a merged file remembers.
    """
    planned = None if plan is None else read_expected_jobs(plan)
    runs: list[Run] = []
    texts: dict[int, str] = {}
    remembered: dict[str, ExpectedJob] = {}
    unusable: list[str] = []
    files = list(files)
    given = tuple(f"{file}:" for file in files)
    for file in {os.path.realpath(file): file for file in files}.values():
        try:
            verbatim, merges = read_file(file)
        except NoResultsError as error:
            unusable.append(str(error))
            continue
        for run, text in verbatim:
            runs.append(run)
            texts[id(run)] = text
        for merge in merges:
            remembered |= {job.name: job for job in merge.expected}
            # A file that is given again speaks for itself: its shard may have been run since.
            unusable += [message for message in merge.unusable if not message.startswith(given)]
    if unusable and not runs:
        raise BadInputError(unusable[0])
    expected = planned or list(remembered.values())
    return Evidence(runs, expected, list(dict.fromkeys(unusable)), texts)
