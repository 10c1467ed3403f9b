"""A cell as a report shows it, and the heat maps that cells fall into."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..core.dtypes import DTYPES
from ..core.node_ids import file_of
from ..core.one_line import readable
from ..core.status import Outcome
from ..diagnosis import LikeFailures, like_failures
from ..results import CellRecord, RuleRecord, Run, RunRecord
from ..results.attempts import job_of
from .absent_cells import module_as_cell
from .outcome_kinds import OutcomeKind, kind_of
from .stories import Story, error_of, stories_of

_NO_DTYPE = "no dtype"
_NO_DEVICE = "no device"
_SHOWN_FACTS = ("version", "arch", "cuda", "rocm")


@dataclass(frozen=True, slots=True)
class Entry:
    cell: CellRecord
    kind: OutcomeKind
    rules: tuple[RuleRecord, ...]
    header: RunRecord

    @property
    def row(self) -> str:
        """The op, or for a test that has none its file."""
        return str(self.cell.axes.get("op") or file_of(self.cell.id))

    @property
    def column(self) -> str:
        return str(self.cell.axes.get("dtype", _NO_DTYPE))

    @property
    def stories(self) -> list[Story]:
        return stories_of(self.cell)

    @property
    def error(self) -> str:
        """All that is known of its failures, as one text."""
        return "\n".join(f"{story.label}\n{story.text}".lstrip() for story in self.stories)

    @property
    def shrunk(self) -> str:
        """What shrinking found."""
        return readable("\n".join(line for found in self.cell.shrunk for line in found.lines))

    @property
    def own_reason(self) -> str:
        """Why it was skipped, not run or expected to fail, unless one of its rules says that."""
        by_rule = self.cell.status.skips and any(r.status and r.status.skips for r in self.rules)
        return "" if by_rule else readable(self.cell.reason or "")

    @property
    def rerun(self) -> str:
        """The command that runs a failed cell alone. If the file has none, it is put together."""
        cell, header = self.cell, self.header
        if cell.rerun or cell.failure is None:
            return cell.rerun or ""
        words = ["pytest", "-p", "devmatrix", f"./{cell.id}" if cell.id[:1] in "-@" else cell.id]
        if cell.device is not None and (cell.marked or header.required):
            words.append(f"--dm-device={cell.device}")
        if header.cases != "quick":
            words.append(f"--dm-cases={header.cases}")
        if header.search:
            words.append(f"--dm-search={header.search}")
        if header.seed:
            words.append(f"--dm-seed={header.seed}")
        return shlex.join(words)


@dataclass(frozen=True, slots=True)
class Panel:
    """The cells of one device in one job, which make one heat map."""

    title: str
    facts: str
    assumed: bool
    entries: tuple[Entry, ...]
    names: tuple[str, ...]
    """The titles that it has with and without its job. A link may give either."""

    def groups(self) -> Iterator[tuple[LikeFailures, list[Entry]]]:
        """Yield each group of like failures, with its cells as entries."""
        entry_of = {id(entry.cell): entry for entry in self.entries if entry.kind.is_failure}
        for group in like_failures(entry.cell for entry in self.entries) if entry_of else ():
            yield group, [entry_of[id(cell)] for cell in group.cells]


def what_happened(cell: CellRecord) -> str:
    """Return the error, or else why the cell did not run."""
    return readable(error_of(cell.failure) if cell.failure else cell.reason or "")


def rules_named(ids: Iterable[str], known: Mapping[str, RuleRecord]) -> tuple[RuleRecord, ...]:
    """Return the rules with these ids. Of one that its run does not list, only the id is known."""
    return tuple(known.get(name) or RuleRecord(name, "", "") for name in ids)


def rows_of(entries: Iterable[Entry]) -> list[str]:
    """Return the names of a heat map's rows: first the ops, then the files."""
    rows = {(not entry.cell.axes.get("op"), entry.row) for entry in entries}
    return list(dict.fromkeys(row for _, row in sorted(rows)))


def columns_of(entries: Iterable[Entry]) -> list[str]:
    """Return the names of a heat map's columns: the known dtypes in order, then the rest."""
    rank = {name: place for place, name in enumerate(DTYPES)}
    names = {entry.column for entry in entries}
    return sorted(names, key=lambda name: (name == _NO_DTYPE, rank.get(name, len(rank)), name))


def panels_of(runs: Sequence[Run]) -> Iterator[Panel]:
    entries: dict[tuple[str, str, str], list[Entry]] = defaultdict(list)
    facts: dict[tuple[str, str, str], dict[str, None]] = defaultdict(dict)
    modules = set()
    for run in runs:
        header, job, profile = run.header, job_of(run.header), run.header.assumed or ""
        for device in header.devices:
            shown = [f"{n} {device.facts[n]}" for n in _SHOWN_FACTS if n in device.facts]
            facts[profile, device.name, job].update(dict.fromkeys(shown))
        cells = list(run.cells)
        for module in run.modules:
            # Each shard imports every module, but the job has it once.
            key = (profile, job, module.id, module.outcome)
            if module.outcome in (Outcome.SKIPPED, Outcome.ERROR) and key not in modules:
                modules.add(key)
                cells.append(module_as_cell(module))
        rules = {rule.id: rule for rule in header.rules}
        for cell in cells:
            kind = kind_of(cell, assumed=bool(profile))
            entry = Entry(cell, kind, rules_named(cell.rules, rules), header)
            entries[profile, cell.device or _NO_DEVICE, job].append(entry)

    jobs = Counter((profile, device) for profile, device, _ in entries)
    for place in sorted(entries, key=lambda place: (place[0], place[1] == _NO_DEVICE, place)):
        profile, name, job = place
        suffix = f" as {profile}" if profile else ""
        names = (name + suffix, f"{name} in {job}{suffix}")
        title = names[jobs[profile, name] > 1]
        yield Panel(title, ", ".join(facts[place]), bool(profile), tuple(entries[place]), names)
