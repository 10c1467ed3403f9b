"""What the terminal shows: the grid and the rules after a run."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ...core.arithmetic import ADMITS_ZEROS, spelled
from ...core.axes import OPS
from ...core.plurals import counted
from ...core.records import Ask, CellRecord, ModuleRecord
from ...core.status import Outcome, Status
from ...matrix import Rule
from .folding import Causes

_NO_OP = "(no op)"
_EXAMPLES = 3
_MOST_RULES, _MOST_ROWS = 12, 40
"""A longer list is folded, unless the run is verbose."""
_WORDS = {
    Outcome.PASSED: "pass",
    Outcome.FAILED: "FAIL",
    Outcome.ERROR: "ERROR",
    Outcome.CRASHED: "CRASH",
    Outcome.XFAILED: "xfail",
    Outcome.XPASSED: "xpass",
    Outcome.SKIPPED: "skip",
    Outcome.NOT_RUN: "not run",
}
_THROUGH = {
    "subtest": "in subtests",
    "operator": "for operators",
    "import": "that cannot be imported",
}
_WORD_ORDER = ("run", *_WORDS.values())


def duration(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


class Tally:
    """Counts cells as they finish. What it prints does not depend on their order."""

    def __init__(self, *, assumed: bool) -> None:
        self._assumed = assumed
        self._grid: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self._cells_of_rule: dict[str, list[str]] = defaultdict(list)
        self._calls_of_rule: dict[str, Counter[str]] = defaultdict(Counter)
        self._without_a_bound: dict[str, list[str]] = defaultdict(list)
        self._without_a_case: dict[str, list[str]] = defaultdict(list)
        self._without_a_rule: Counter[str] = Counter()
        self.supplied: set[str] = set()
        """The axes and parameters that tests came up with as they ran."""
        self._causes = Causes(assumed=assumed)
        self._in_trouble: set[str] = set()
        """The rules of the cells that failed, stale ones too. These are never folded away."""
        self._failing_rows: set[str] = set()
        self._unfit: list[str] = []
        self._not_judged: list[str] = []

    def add(self, cell: CellRecord) -> None:
        if cell.device is None and cell.status.skips:
            self._unfit.append(f"{cell.id}: {cell.reason}")
            return
        self.supplied.update(cell.unrecorded)
        self._causes.add(cell)
        row = str(cell.axes.get("op", _NO_OP))
        if cell.outcome.is_failure:
            self._in_trouble.update(cell.rules)
            self._failing_rows.add(row)
        self._grid[row, cell.device or "?"][self._word(cell)] += 1
        for rule in cell.rules:
            self._cells_of_rule[rule].append(cell.id)
            if cell.outcome is not Outcome.PASSED or cell.operators is not None:
                continue
            if cell.bound_used is None and not cell.took_factor:
                self._without_a_bound[rule].append(cell.id)
            if cell.arithmetic is None:
                self._without_a_case[rule].append(cell.id)
        if cell.arithmetic:
            self._without_a_rule[f"{spelled(cell.arithmetic)}: {{}} judged under it"] += 1
        if cell.outcome is Outcome.SKIPPED and (cell.reason or "").startswith(ADMITS_ZEROS):
            under = str(cell.reason).partition(" under ")[2].partition(", for ")[0].replace("'", "")
            self._without_a_rule[f"{under}: {{}} skipped, since {ADMITS_ZEROS}"] += 1
        elif cell.outcome is Outcome.SKIPPED and not (cell.status.skips or cell.asks):
            self._without_a_rule["{} skipped without a rule; -rs says why"] += 1
        if cell.status.skips and not cell.rules and not cell.asks:
            self._without_a_rule[f"{cell.reason}: {{}} skipped"] += 1
        self._add_asks(cell.asks, cell.device)

    def add_module(self, module: ModuleRecord) -> None:
        if module.outcome is Outcome.NOT_RUN:
            self._not_judged.append(f"{module.id}: {module.reason}")
        for rule in {rule for ask in module.asks for rule in ask.rules}:
            self._cells_of_rule[rule].append(module.id)
        self._add_asks(module.asks, "the primary device")

    def _add_asks(self, asks: Iterable[Ask], device: str | None) -> None:
        for ask in asks:
            self.supplied.update(ask.axes)
            for rule in ask.rules:
                self._calls_of_rule[rule][ask.call] += 1
            if not ask.rules:
                axes = ", ".join(f"{name}={value}" for name, value in ask.axes.items())
                self._without_a_rule[f"{ask.call}({axes}) is unsupported on {device}: {{}}"] += 1

    def _word(self, cell: CellRecord) -> str:
        if not self._assumed or cell.outcome is Outcome.SKIPPED:
            return _WORDS[cell.outcome]
        return "skip" if cell.status.skips else "xfail" if cell.status.expects_failure else "run"

    def grid(self, devices: Sequence[str], *, verbose: bool) -> list[str]:
        if not self._grid:
            return []
        seen = {device for _, device in self._grid}
        columns = [name for name in devices if name in seen] + sorted(seen.difference(devices))
        ops = {op for op, _ in self._grid}
        rows = [op for op in OPS if op in ops] + sorted(ops - {*OPS, _NO_OP})
        rows += [_NO_OP] if _NO_OP in ops else []
        ops_of = {op: [op] for op in rows}
        if len(rows) > _MOST_ROWS and not verbose:
            ops_of = {op: [op] for op in rows if op in self._failing_rows}
            if others := [op for op in rows if op not in self._failing_rows]:
                ops_of[f"{counted(len(others), 'op')} with no failure (-v lists them)"] = others
        table = [["op", *columns]]
        table += [[name, *(self._square(row, d) for d in columns)] for name, row in ops_of.items()]
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]

    def _square(self, ops: Iterable[str], device: str) -> str:
        counts = sum((self._grid.get((op, device), Counter()) for op in ops), Counter[str]())
        return ", ".join(f"{counts[word]} {word}" for word in _WORD_ORDER if counts[word]) or "-"

    @property
    def rule_ids(self) -> set[str]:
        """Of the rules that applied to some cell."""
        return set(self._cells_of_rule)

    def rules(self, rules: Iterable[Rule], *, verbose: bool) -> Iterator[str]:
        used = {rule.id: rule for rule in rules if self._cells_of_rule.get(rule.id)}
        folded = len(used) > _MOST_RULES and not verbose
        for rule in sorted(used.values(), key=lambda rule: rule.id):
            if folded and rule.id not in self._in_trouble:
                continue
            ids = self._cells_of_rule[rule.id]
            effects = [] if rule.status in (None, Status.SUPPORTED) else [str(rule.status)]
            effects += [f"bound x{rule.tolerance_factor:g}"] if rule.tolerance_factor else []
            effects += [spelled(rule.arithmetic)] if rule.arithmetic else []
            calls = sorted(self._calls_of_rule[rule.id].items())
            through = "".join(
                f", {count} {_THROUGH.get(call, f'through {call}()')}" for call, count in calls
            )
            yield (
                f"{rule.id} ({rule.where}): {', '.join(effects)}, "
                f"{counted(len(ids), 'cell')}{through}"
            )
            yield f"    {' '.join(rule.reason.split())}"
            # The conformance suite has many rules of ours, and its grid should stay in sight.
            if verbose or not rule.builtin:
                yield from _some(ids, verbose)
        if folded:
            yield from self._causes.lines(used)
            yield f"{counted(len(used), 'rule')} applied; -v lists each with its cells"
        else:
            for line, count in sorted(self._without_a_rule.items()):
                yield line.replace("{}", counted(count, "cell"))
        if self._unfit:
            yield f"{counted(len(self._unfit), 'test')} that no device fits:"
            yield from _some(self._unfit, verbose)
        if self._not_judged:
            yield f"{counted(len(self._not_judged), 'module')} that cannot be imported:"
            yield from _some(self._not_judged, verbose=True)

    def idle_tolerances(self, rules: Iterable[Rule]) -> Iterator[str]:
        for rule in rules:
            if rule.tolerance_factor and (ids := self._without_a_bound.get(rule.id)):
                yield (
                    f"{rule.where}: the tolerance_factor of rule {rule.id} did nothing for "
                    f"{counted(len(ids), 'cell')} that never used a bound, such as {min(ids)}; "
                    "it only scales assert_close, case.check and tolerance_factor()"
                )
            if rule.arithmetic and not rule.builtin and (ids := self._without_a_case.get(rule.id)):
                yield (
                    f"{rule.where}: the arithmetic of rule {rule.id} did nothing for "
                    f"{counted(len(ids), 'cell')} that never called case.check, such as {min(ids)}"
                )


def _some(lines: Sequence[str], verbose: bool) -> Iterator[str]:
    shown = sorted(lines)[: None if verbose else _EXAMPLES]
    yield from (f"      {line}" for line in shown)
    if len(shown) < len(lines):
        yield f"      and {len(lines) - len(shown)} more (-v lists them)"
