"""A run probes only the libraries that its tests need, and loses no test by that."""

import pytest

CONFTEST = """
    class Logged(Backend):
        def __init__(self, name, *platforms):
            self.name, self.platforms = name, platforms

        def probe(self):
            with open("probed", "a") as file:
                file.write(self.name + " ")
            if self.name == os.environ.get("CRASHES"):
                os.abort()
            return [{"platform": p} for p in self.platforms if p != os.environ.get("HIDDEN")]

    usual = pytest_devmatrix_backends
    def pytest_devmatrix_backends():
        return [*usual(), Logged("alpha", "cpu"), Logged("beta", "cpu", "npu")]
"""
PLAIN = "def test_plain(): pass\n"
RULE = "when: {platform: npu}, status: skip"


def on(device, name="it"):
    return f"@pytest.mark.devmatrix(device={device!r})\ndef test_{name}(device): pass\n"


@pytest.fixture
def run(suite):
    suite.conftest(CONFTEST)

    def run(*args):
        """Return pytest's result, each test's outcome, and the backends that were probed."""
        log = suite.write("probed", "")
        flags = ("-p", "devmatrix", "-p", "no:cacheprovider", "-v")
        result = suite.pytester.runpytest_inprocess(*flags, *args)
        outcomes = [line.split()[:2] for line in result.outlines if line.startswith("test_")]
        return (
            result,
            [pair for pair in outcomes if "::" in pair[0]],
            sorted(log.read_text().split()),
        )

    return run


@pytest.mark.parametrize(
    ("tests", "devices", "probed"),
    [
        (on("numpy"), "", []),
        (on("alpha"), "", ["alpha"]),
        (on("gpu"), "", ["beta"]),
        (on("beta-npu") + on("cpu", "next"), "", ["alpha", "beta"]),
        (on("beta") + on(None, "next"), "", ["alpha", "beta"]),
        (on("cuda"), "", ["alpha", "beta"]),
        (PLAIN, "", ["beta"]),
        (PLAIN, "[alpha, beta]", ["alpha"]),
        (on("numpy") + "supports('tf32')", "", ["beta"]),
    ],
)
def test_only_what_is_needed_is_probed_and_no_test_is_lost(suite, run, tests, devices, probed):
    suite.matrix(RULE, devices=devices)
    suite.tests(tests)
    _, all_outcomes, everything = run("--dm-results=results.jsonl")
    assert all_outcomes and everything == ["alpha", "beta"]
    assert run()[1:] == (all_outcomes, probed)


def test_the_header_names_what_was_not_needed(suite, run):
    suite.matrix(RULE, devices="[numpy, beta]")
    suite.tests(on("numpy"))
    lines = ["devmatrix: devices: numpy-cpu (*)", "*left out: beta (not needed)", "*: 1 rule"]
    run()[0].stdout.fnmatch_lines(lines, consecutive=True)


@pytest.mark.parametrize(
    ("args", "count", "probed"),
    [
        (["test_it.py::test_it"], 1, []),
        (["test_it.py::test_it[numpy-cpu]"], 1, []),
        (["test_it.py::TestIt"], 2, ["beta"]),
        (["test_it.py::test_it", "test_it.py::TestIt::test_in[beta-npu]"], 2, ["beta"]),
        pytest.param(
            *(["test_it.py::test_it", "."], 3, ["beta"]),
            marks=pytest.mark.skipif(
                pytest.version_tuple < (9,), reason="pytest 8 keeps only the first of these"
            ),
        ),
    ],
)
def test_node_ids_spare_the_probes_of_other_tests(suite, run, args, count, probed):
    marked = "@pytest.mark.devmatrix(device='beta')\n"
    suite.tests(f"{on('numpy')}{marked}class TestIt:\n    def test_in(self, device): pass")
    result, _, found = run(*args)
    result.assert_outcomes(passed=count)
    assert found == probed


@pytest.mark.parametrize(
    ("tests", "status"), [(on("numpy"), 0), (on("alpha"), 0), (on("gpu"), 4), (PLAIN, 4)]
)
def test_a_crashing_driver_stops_only_a_run_that_needs_it(suite, run, monkeypatch, tests, status):
    monkeypatch.setenv("CRASHES", "beta")
    suite.matrix("when: {platform: npu}, tolerance_factor: 2", devices="")
    suite.tests(tests)
    result = run()[0]
    assert result.ret == status
    assert ("killed by SIGABRT" in result.stderr.str()) == bool(status)


def test_a_variable_that_a_test_module_sets_hides_no_device(suite, run, monkeypatch):
    monkeypatch.setenv("HIDDEN", "")
    suite.matrix(devices="")
    checks = "def test_kept(): assert os.environ['HIDDEN'] == 'npu'\n"
    suite.tests(f"os.environ['HIDDEN'] = 'npu'\n{on('beta')}{checks}")
    run()[0].assert_outcomes(passed=3)


def test_a_late_probe_that_is_refused_stops_the_run(suite, run, monkeypatch):
    monkeypatch.setenv("DEVMATRIX_PROBE_TIMEOUT", "soon")
    suite.matrix(devices="")
    suite.tests(on("alpha"))
    result = run()[0]
    assert result.ret == 4 and "DEVMATRIX_PROBE_TIMEOUT is 'soon'" in result.stderr.str()
