"""A library that is installed but does not work."""

import pytest

CONFTEST = """
    class Failing(Absent):
        module = None
        def probe(self):
            raise OSError("libfoo.so: cannot open")

    usual = pytest_devmatrix_backends
    def pytest_devmatrix_backends():
        name = {name!r}
        others = [backend for backend in usual() if backend.name != name]
        return [*others, Failing(name, BUILTIN_PLATFORMS.get(name, ()))]
"""
ANYWHERE = "@pytest.mark.devmatrix\ndef test_it(device): pass"
PLAIN = "def test_plain(): pass"


def on(device):
    return f"@pytest.mark.devmatrix(device={device!r})\ndef test_it(device): pass"


@pytest.fixture
def broken(suite, monkeypatch):
    def broken(name, tests, *rules, devices="", gpu=False):
        driver = str(suite.write("driver", "")) if gpu else str(suite.path / "none")
        files = dict.fromkeys(("cuda", "rocm", "xpu", "tpu"), (driver,))
        monkeypatch.setattr("pytest_devmatrix.devices.drivers._DRIVER_FILES", files)
        suite.conftest(CONFTEST.format(name=name))
        suite.tests(tests)
        suite.matrix(*rules, devices=devices)
        return suite

    return broken


@pytest.mark.parametrize(
    ("name", "tests", "devices", "flags"),
    [
        ("torch", ANYWHERE, "[numpy, torch]", ()),
        ("torch", ANYWHERE, "", ()),
        ("torch", ANYWHERE, "", ("-k", "torch")),
        ("torch", ANYWHERE, "", ("--dm-shard=2/2",)),
        ("torch", on("torch"), "", ()),
        ("torch", PLAIN, "[torch, numpy]", ()),
        ("alpha", ANYWHERE, "", ()),
        ("alpha", on("alpha-npu"), "", ()),
    ],
)
def test_it_stops_a_run_that_would_use_it(broken, name, tests, devices, flags):
    ran = broken(name, tests, devices=devices).run(*flags)
    ran.assert_refused(f"would run on {name}", "libfoo.so: cannot open", "--dm-device numpy-cpu")
    assert not ran.lines


@pytest.mark.parametrize(
    ("tests", "devices", "flags"),
    [
        (ANYWHERE, "[numpy]", ()),
        (ANYWHERE, "[numpy, torch]", ("--dm-device=numpy-cpu",)),
        (ANYWHERE, "", ("-k", "not torch")),
        (ANYWHERE, "", ("test_it.py::test_it[numpy-cpu]",)),
        (f"{ANYWHERE}\n{PLAIN}", "[numpy, torch]", ("-k", "plain")),
        (on("numpy"), "", ()),
        (on("gpu"), "", ()),
        (PLAIN, "", ()),
    ],
)
def test_it_stops_no_other_run(broken, tests, devices, flags):
    ran = broken("torch", tests, devices=devices).run(*flags)
    assert ran.status == 0 and ran.cells, ran.text


def test_the_cells_that_a_rule_skips_need_no_library(broken):
    ran = broken("torch", ANYWHERE, "status: skip, when: {backend: torch}").run()
    assert ran.status == 0 and ran.outcomes["test_it[torch-cpu]"] == "skipped"


@pytest.mark.parametrize(("gpu", "status"), [(False, 0), (True, 4)])
def test_a_gpu_library_matters_only_where_there_is_a_gpu(broken, gpu, status):
    assert broken("cupy", ANYWHERE, devices="[numpy, cupy]", gpu=gpu).run().status == status


def test_a_real_import_that_fails_stops_the_workers_too(suite, monkeypatch):
    suite.write("site/torch/__init__.py", "raise ImportError('libtorch_cpu.so is missing')")
    monkeypatch.setenv("PYTHONPATH", str(suite.path / "site"), prepend=":")
    suite.write("conftest.py", "")
    suite.tests(ANYWHERE)
    suite.matrix(devices="[numpy, torch]")
    suite.run_workers(count=1).assert_refused("would run on torch", "libtorch_cpu.so is missing")
