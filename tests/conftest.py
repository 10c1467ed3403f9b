import gc
import os
import sys

import pytest
from _pytest.pytester import SysModulesSnapshot

# The tests run side by side, and their arrays are too small to gain from threads.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


@pytest.fixture(autouse=True)
def _inner_runs_inherit_no_plugin_and_no_worker(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("DEVMATRIX_STRICT_BUILTIN", raising=False)
    for name in ("WORKER", "WORKER_COUNT", "TESTRUNUID"):
        monkeypatch.delenv(f"PYTEST_XDIST_{name}", raising=False)


@pytest.fixture(scope="module", autouse=True)
def _the_collector_passes_over_what_earlier_files_loaded():
    """Each pytest.main ends by collecting garbage, which takes a second among large libraries."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _pytester_keeps_libraries_loaded():
    """It unloads whatever a test imported, and extension modules cannot be loaded twice."""
    restore = SysModulesSnapshot.restore

    def restore_only_scratch_modules(snapshot):
        kept = {name: module for name, module in sys.modules.items() if is_library(name)}
        restore(snapshot)
        sys.modules.update(kept)

    def is_library(name):
        top = name.partition(".")[0]
        file = vars(sys.modules.get(top) or sys).get("__file__") or sys.prefix
        ours = top in ("pytest_devmatrix", "reference_ops")
        return ours or file.startswith((sys.prefix, sys.base_prefix))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SysModulesSnapshot, "restore", restore_only_scratch_modules)
        yield
