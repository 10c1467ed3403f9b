"""Looking into a failed check: saving its call, and having it shrunk. The outcome stays."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from functools import partial

from ...cases import Case
from ...cases.calls import FailedCheck
from ...cases.shrink import way_of
from ...core.errors import BadInputError, UnsupportedError
from ..collect.parametrize import CaseToken
from ..saving.files import save
from ..saving.script import Scene
from .cell_run import CellRun
from .errors import can_be_excused, is_timeout
from .runner_protocol import RunnerState


class _Aside(str):
    """A note on an error that no rule's ``match`` sees."""

    __slots__ = ()
    is_aside = True


class Failures:
    def __init__(self, runner: RunnerState) -> None:
        self._runner, self._settings = runner, runner.cells.project.settings
        self._failed: Counter[str] = Counter()

    def look_into(self, token: CaseToken, case: Case, failed: FailedCheck) -> None:
        run, shrink = self._runner.current, self._runner.shrink
        if run is None:
            return
        run.failed_checks.append(failed.error)
        try:
            if not will_fail(run, failed.error):
                return
            self._failed[run.cell.id] += 1
            scene = Scene(run.cell, run.path, case)
            can_shrink = way_of(failed.error) is not None and bool(token.spec.space.sizes)
            if shrink is None:
                run.is_shrinkable |= can_shrink and self._settings.shrinks
                for line in self._save(scene, failed, is_smallest=False):
                    failed.error.add_note(_Aside(line))
            elif can_shrink:
                shrink(token, failed, partial(self._save, scene, is_smallest=True))
        except KeyboardInterrupt:
            raise
        except BaseException as trouble:
            cause = "the test's time ran out" if is_timeout(trouble) else trouble
            failed.error.add_note(_Aside(f"could not look further into this failure: {cause}"))

    def _save(self, scene: Scene, failed: FailedCheck, *, is_smallest: bool) -> Iterator[str]:
        if (folder := self._settings.save) is None:
            return
        # A test may make several checks.
        number = self._failed[scene.cell.id]
        suffix = f"-{number}" * (number > 1) + "-smallest" * is_smallest
        try:
            script = shlex.quote(str(save(folder, suffix, failed, scene)))
        except BadInputError as error:
            yield f"the call was not saved: {error}"
        else:
            yield f"to repeat the {'smallest ' * is_smallest}call: python {script}"


def will_fail(run: CellRun, error: Exception) -> bool:
    """Whether the error will fail the cell, unless the test catches it."""
    return (
        can_be_excused(error)
        and not isinstance(error, UnsupportedError)
        and run.excuse(error) is None
        and run.excuse_among(run.blocks, error) is None
    )
