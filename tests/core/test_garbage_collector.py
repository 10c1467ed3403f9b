"""Importing a library leaves the garbage collector as the program had it."""

import gc
import subprocess
import sys

from pytest_devmatrix.core.garbage_collector import many_imports

SCRIPT = """
import gc, weakref
from pytest_devmatrix.core.garbage_collector import many_imports

class Cycle:
    def __init__(self):
        self.itself = self

with many_imports():
    import colorsys
    garbage = weakref.ref(Cycle())
gc.collect()
assert gc.isenabled() and garbage() is None

gc.freeze()
with many_imports():
    import netrc
assert gc.get_freeze_count() > 1000
"""


def test_garbage_is_still_collected_and_what_was_frozen_stays_so():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)


def test_frozen_objects_are_not_counted_if_nothing_was_imported(monkeypatch):
    counts = []
    monkeypatch.setattr(gc, "get_freeze_count", lambda: counts.append(None) or 1)
    with many_imports():
        pass
    assert not counts
