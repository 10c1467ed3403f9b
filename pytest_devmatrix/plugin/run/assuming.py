"""``--dm-assume``: every cell is judged, and none is run."""

from __future__ import annotations

from collections.abc import Callable

import pytest

from ...core.errors import BadInputError
from ...core.records import CellRecord
from ..events import Listener


class Assuming:
    def __init__(self, judged: Callable[[pytest.Item], CellRecord], listener: Listener) -> None:
        self._judged, self._listener = judged, listener

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if session.testsfailed and not session.config.option.continue_on_collection_errors:
            return None  # pytest's own loop reports the collection errors, and stops.
        try:
            for item in session.items:
                self._listener.finished(self._judged(item))
        except BadInputError as error:
            raise pytest.UsageError(str(error)) from None
        return True
