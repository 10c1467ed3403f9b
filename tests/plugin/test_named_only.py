"""The backends that a run has only if it names them, and the mode that only one of them has."""

import pytest

from pytest_devmatrix import cli
from pytest_devmatrix.devices import probe
from pytest_devmatrix.matrix.reading.files import Files

MODES = """
    @pytest.mark.devmatrix({})
    def test(device, mode): pass
"""


def test_an_argument_takes_graph_which_a_device_without_it_skips(suite):
    suite.matrix("when: {mode: graph, backend: torch}, status: skip")
    suite.tests(MODES.format(""))
    eager, *_, graph = suite.run().cells.values()
    assert (eager["outcome"], graph["reason"]) == ("passed", "numpy-cpu has no mode graph")


def test_a_matrix_with_modes_of_its_own_keeps_its_meaning_of_graph(suite):
    suite.matrix(more="axes: {mode: [eager, graph]}")
    suite.tests(MODES.format(""))
    assert list(suite.run().outcomes.values()) == ["passed", "passed"]


@pytest.fixture
def rules_read(monkeypatch):
    read, add = [], Files._add_of_backend
    monkeypatch.setattr(
        Files, "_add_of_backend", lambda *given: read.append(given[1]) or add(*given)
    )
    return read


def test_a_run_that_names_no_backend_neither_probes_them_nor_reads_their_rules(suite, rules_read):
    suite.matrix(devices=None)
    suite.tests("@pytest.mark.devmatrix\ndef test(device): pass")
    ran = suite.run()
    assert list(ran.outcomes) == ["test[numpy-cpu]", "test[strict-cpu]"] and rules_read == []
    assert "tensorflow" not in "".join(x for x in ran.result.outlines if x.startswith("devmatrix:"))


@pytest.mark.parametrize(
    ("more", "flags"),
    [("disable: [builtin:tensorflow-has-no-views]", []), ("", ["--dm-assume=h100-tensorflow"])],
)
def test_the_rules_are_there_for_whatever_asks_about_them(suite, rules_read, more, flags):
    suite.matrix(more=more)
    suite.tests("@pytest.mark.devmatrix\ndef test(device): pass")
    ran = suite.run(*flags)
    assert "tensorflow" in rules_read and "not a built-in rule" not in ran.text


NAMED_ONLY = """
    class Shy(Backend):
        name, platforms, only_if_named = "shy", ("cpu", "npu"), True
        def probe(self):
            return [{"platform": "cpu"}, {"platform": "npu"}]

    others = pytest_devmatrix_backends
    def pytest_devmatrix_backends():
        return [*others(), Shy()]
"""


@pytest.mark.parametrize("devices", [None, "[numpy, shy]"])
def test_a_test_that_is_one_cell_is_on_the_backend_that_its_marker_names(suite, devices):
    suite.conftest(NAMED_ONLY)
    suite.matrix("when: {device: shy-npu, op: fft}, status: unsupported", devices=devices)
    suite.tests("""
        import unittest

        @pytest.mark.devmatrix(device="shy")
        class Test(unittest.TestCase):
            def test_any(self): pass
            @pytest.mark.devmatrix(device="shy-cpu")
            def test_cpu(self): pass
            @pytest.mark.devmatrix(op="fft")
            def test_ruled(self): pass

        @pytest.mark.devmatrix(device="shy")
        @pytest.mark.parametrize("device", ["own"])
        def test_filled(device): pass
    """)
    ran = suite.run()
    assert {name: (c["device"], c["outcome"]) for name, c in ran.cells.items()} == {
        "test_any": ("shy-npu", "passed"),
        "test_cpu": ("shy-cpu", "passed"),
        "test_ruled": ("shy-npu", "skipped"),
        "test_filled[own]": ("shy-npu", "passed"),
    }


def test_a_platform_alone_is_told_that_the_backend_must_be_named(suite):
    suite.matrix(devices=None)
    suite.tests("@pytest.mark.devmatrix(device='metal')\ndef test(device): pass")
    cause = "mlx: used only where it is named"
    suite.run("--dm-device=metal").assert_refused("no working device matches 'metal'", cause)
    suite.run("--dm-device=tensorflw").assert_refused("did you mean 'tensorflow'?")
    assert suite.run().cells["test"]["reason"].endswith(cause)


@pytest.mark.parametrize("backend", ["tensorflow", "mlx"])
def test_a_missing_library_comes_with_the_command_that_installs_it(suite, monkeypatch, backend):
    installed = probe._is_installed
    monkeypatch.setattr(probe, "_is_installed", lambda m: backend not in m and installed(m))
    suite.matrix(devices=None)
    suite.tests(f"@pytest.mark.devmatrix(device='{backend}')\ndef test(device): pass")
    cause = f"{backend}: not installed (pip install 'pytest-devmatrix[{backend}]'"
    suite.run(f"--dm-device={backend}").assert_refused(cause)
    assert cause in suite.run().cells["test"]["reason"]


def test_the_results_describe_a_device_that_only_a_marker_names(suite):
    suite.conftest(NAMED_ONLY)
    suite.matrix(devices=None)
    suite.tests("@pytest.mark.devmatrix(device='shy-npu')\ndef test(device): assert False")
    ran = suite.run()
    assert "shy-npu" in [device["name"] for device in ran.header["devices"]]
    assert ran.header["job"] == "numpy-cpu+strict-cpu"


def test_shards_do_not_differ_by_a_device_that_one_file_names(suite, capsys):
    suite.conftest(NAMED_ONLY)
    suite.tests("@pytest.mark.devmatrix(device='shy')\ndef test(device): pass", "test_a.py")
    suite.tests("def test(): pass", "test_b.py")
    has_it = set()
    for shard in (1, 2):
        ran = suite.run(f"--dm-shard={shard}/2", "--dm-split=files")
        has_it.add("shy-npu" in str(ran.header["devices"]))
        (suite.path / "results.jsonl").rename(suite.path / f"{shard}.jsonl")
    capsys.readouterr()
    assert has_it == {True, False} and cli.main(["merge", "1.jsonl", "2.jsonl"]) == 0
    assert "differ" not in capsys.readouterr().out
