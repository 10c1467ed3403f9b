"""When a library is probed without being imported again, and when it must not be."""

import json
import shutil
import sys
from types import ModuleType

import pytest
from support.devices import names
from support.fakes import FAKES

from pytest_devmatrix.backends.torch import BACKEND
from pytest_devmatrix.devices import Discovery
from pytest_devmatrix.devices.probe_cache import ProbeCache


class Store(dict):
    def set(self, key, value):
        self[key] = json.loads(json.dumps(value))


class Machine:
    """A copy of the fake PyTorch, which counts its imports."""

    def __init__(self, folder):
        self.site, self.store, self._log = folder / "site", Store(), folder / "imports"
        self.source = self.site / "torch" / "__init__.py"
        shutil.copytree(FAKES / "other_libraries" / "torch", self.source.parent)
        self.append(f"with open({str(self._log)!r}, 'a') as log: log.write('x')")

    def append(self, code):
        self.source.write_text(f"{self.source.read_text()}\n{code}\n")

    def run(self, *patterns, dies=False):
        """Return what a run finds, and how often it imported PyTorch."""
        self._log.write_text("")
        cache = ProbeCache(self.store)
        found = Discovery([BACKEND()], patterns, cache=cache).of(["torch"])
        if not dies:
            cache.save()
        return names(found) + [absent.why for absent in found.absent], self._log.stat().st_size


@pytest.fixture
def machine(tmp_path, monkeypatch):
    machine = Machine(tmp_path)
    monkeypatch.setenv("FAKE_TORCH", "cpu")
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    monkeypatch.syspath_prepend(machine.site)
    monkeypatch.delitem(sys.modules, "torch._C", raising=False)
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    return machine


def test_a_build_for_the_cpu_alone_is_probed_once(machine, monkeypatch):
    monkeypatch.setenv("A_TOKEN", "hunter2hunter2")
    assert machine.run("torch-cpu") == (["torch-cpu"], 1)
    assert machine.run() == (["torch-cpu"], 1)
    (machine.site / "test_new.py").touch()
    assert machine.run() == machine.run("torch-cpu") == (["torch-cpu"], 0)
    assert "hunter2" not in json.dumps(machine.store)


@pytest.mark.parametrize("build", ["cuda", "cuda-no-gpu", "cuda-segfault", "xpu-no-gpu"])
def test_a_build_for_a_gpu_is_probed_in_every_run(machine, monkeypatch, build):
    monkeypatch.setenv("FAKE_TORCH", build)
    assert machine.run()[1] == machine.run()[1] == 1


def test_a_change_to_the_machine_is_seen(machine, monkeypatch):
    machine.run()
    (machine.site / "plugin-1.0.dist-info").mkdir()
    assert machine.run() == (["torch-cpu"], 1)
    with monkeypatch.context() as patch:
        patch.setenv("FAKE_TORCH", "cuda")
        assert machine.run() == (["torch-cpu", "torch-cuda"], 1)
    machine.run()
    machine.append("os.abort()")
    assert "killed by SIGABRT" in machine.run()[0][0]


def test_a_run_that_dies_leaves_nothing_for_the_next(machine):
    machine.run()
    assert machine.run(dies=True)[1] == 0
    assert machine.run()[1] == 1


def test_a_damaged_entry_is_not_believed(machine):
    machine.run()
    ((key, entry),) = machine.store.items()
    entry["results"][1]["facts"] = {"platform": "cuda"}
    for damaged in (entry, {**entry, "loaded": 3}, "text"):
        machine.store[key] = damaged
        assert ProbeCache(machine.store).take("torch", ["cpu"]) is None


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks for this")
@pytest.mark.parametrize(
    ("in_a_fork", "imports"),
    [
        ("pass", 0),
        ("cuda.get_device_properties = None", 1),
        ("cuda.get_device_properties = lambda index: os.abort()", 1),
        ("cuda.is_available = lambda: False", 1),
    ],
)
def test_a_loaded_library_is_imported_again_only_if_its_fork_fails(
    machine, monkeypatch, in_a_fork, imports
):
    monkeypatch.setenv("FAKE_TORCH", "cuda")
    monkeypatch.setattr("pytest_devmatrix.devices.drivers._DRIVER_FILES", {})
    torch = ModuleType("torch")
    torch.__file__ = str(machine.source)
    exec(f"{machine.source.read_text()}\n{in_a_fork}", vars(torch))
    monkeypatch.setitem(sys.modules, "torch", torch)
    monkeypatch.setitem(sys.modules, "torch._C", torch._C)
    assert machine.run() == (["torch-cpu", "torch-cuda"], imports)
